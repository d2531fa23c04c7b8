import subprocess
import sys

import ml_dtypes
import numpy as np
import pandas as pd
import pytest

import softwarp as sw
from reference import assert_same_numbers


def strided(array):
    spaced = np.full([2 * extent for extent in array.shape], np.nan, array.dtype)
    view = spaced[(slice(None, None, -2),) * array.ndim]
    view[...] = array
    return view


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def field_of_records(array):
    records = np.zeros(array.shape, [("value", array.dtype), ("flag", np.uint8)])
    records["value"] = array
    return records["value"]


LAYOUTS = [
    strided,
    read_only,
    unaligned,
    field_of_records,
    np.asfortranarray,
    np.ma.masked_array,
    lambda array: array.astype(array.dtype.newbyteorder()),
]


def results(x, y, cost, **options):
    value, gradients = sw.divergence_value_and_grad(x, y, **options)
    return [
        value,
        *gradients,
        *sw.soft_dtw_hvp(x, y, (x, y), **options),
        sw.alignment(x, y, **options),
        sw.soft_dtw_from_cost(cost, **options),
        sw.derivative_from_cost(cost, cost, **options),
        sw.softmin(cost, axis=0),
        sw.softmin_weights(cost, axis=0),
    ]


def assert_same(got, expected):
    for result, wanted in zip(got, expected, strict=True):
        assert isinstance(result, np.ndarray | np.generic)
        assert_same_numbers(result, wanted, strict=True)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_memory_layout_does_not_matter(rng, dtype, layout):
    arrays = [rng.random(shape).astype(dtype) for shape in [(2, 70, 3), (2, 50, 3), (2, 70, 50)]]
    lengths = np.array([70, 33])
    odd_lengths = lengths[::-1].copy()[::-1] if layout is strided else layout(lengths)
    assert_same(
        results(*map(layout, arrays), x_lengths=odd_lengths), results(*arrays, x_lengths=lengths)
    )


def nullable(array):
    return pd.DataFrame(array).convert_dtypes()


@pytest.mark.parametrize("convert", [np.ndarray.tolist, pd.DataFrame, nullable, np.int8, np.uint16])
def test_other_containers_and_integers_become_float64(rng, convert):
    arrays = [rng.integers(0, 100, shape) for shape in [(6, 2), (5, 2), (6, 5)]]
    assert_same(results(*map(convert, arrays)), results(*map(np.float64, arrays)))


def test_a_pandas_series_is_read_by_position():
    x, y = pd.Series([1.0, 2, 2, 3], index=[3, 1, 2, 0]), pd.Series([1.0, 2, 3, 4])
    value, (gx, _) = sw.soft_dtw_value_and_grad(x, y)
    assert value == pytest.approx(-0.8954437807217474)
    assert gx.shape == (4,)


@pytest.mark.parametrize(
    ("first", "second", "result"),
    [
        ("float32", "float32", "float32"),
        ("float32", "float64", "float64"),
        ("float32", "int8", "float64"),
        ("bool", "bool", "float64"),
        ("float16", "float16", "float32"),
        ("float16", "float32", "float32"),
        (ml_dtypes.bfloat16, ml_dtypes.bfloat16, "float32"),
        ("longdouble", "float32", "float64"),
    ],
)
def test_result_dtype(first, second, result):
    x, y = np.array([1, 0, 1], first), np.array([0, 1], second)
    value, (gx, gy) = sw.soft_dtw_value_and_grad(x, y)
    assert value.dtype == gx.dtype == gy.dtype == result
    assert value == sw.soft_dtw(x.astype(result), y.astype(result))


def test_a_masked_entry_is_missing():
    x = np.ma.masked_array([1.0, 2, 3], [False, False, True])
    assert np.isnan(sw.soft_dtw(x, [1, 2]))
    assert sw.soft_dtw(x, [1, 2], x_lengths=2) == sw.soft_dtw([1, 2], [1, 2])


def test_numpy_scalars_serve_as_options(rng):
    x, y = rng.random((2, 9))
    expected = sw.soft_dtw(x, y, gamma=0.5, band=2, warp_penalty=1.0, x_lengths=7)
    for number, integer in (np.float32, np.uint8), (np.array, np.array):
        options = {"band": integer(2), "x_lengths": integer(7), "threads": np.int32(1)}
        assert sw.soft_dtw(x, y, gamma=number(0.5), warp_penalty=number(1), **options) == expected
    assert sw.soft_dtw(x, y, band=10**30) == sw.soft_dtw(x, y)


def test_a_shared_series_may_have_a_length_for_each_pair(rng):
    x, y = rng.random((6, 1)), rng.random((2, 5, 1))
    expected = [sw.soft_dtw(x[:3], y[0]), sw.soft_dtw(x, y[1])]
    assert_same_numbers(sw.soft_dtw(x, y, x_lengths=[3, 6]), expected)


def test_inputs_are_not_written_and_results_are_fresh(rng):
    arrays = [rng.random((3, 8, 8)) for _ in range(3)]
    copies = [array.copy() for array in arrays]
    everything = [*arrays, *results(*arrays), *results(*arrays)]
    assert_same(arrays, copies)
    for k, array in enumerate(everything):
        assert not any(np.shares_memory(array, other) for other in everything[:k])


def test_import_needs_numpy_alone():
    script = (
        "import sys, numpy; before = set(sys.modules); import softwarp;"
        "softwarp.soft_dtw([1], [2]);"
        "new = {name.partition('.')[0] for name in set(sys.modules) - before};"
        "print(*sorted(name for name in new - sys.stdlib_module_names if name[0] != '_'))"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert set(loaded) - {"numpy", "cython_runtime"} == {"softwarp"}
