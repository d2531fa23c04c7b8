"""What holds alike for the tensors of every framework."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import reference
import softwarp as sw
from adapters.libraries import Jax, Torch, climb, dtype_name
from adapters.problems import A, B


def test_the_published_value_gradient_and_hessian(library):
    a, b, gamma = (library.tensor(array) for array in (A, B, 1.0))
    value = sw.soft_dtw(a, b)
    assert isinstance(value, library.kind)
    assert float(value) == pytest.approx(-0.8954437807217474, rel=1e-14)
    assert float(sw.divergence(a, a)) == 0

    ga, slope = library.grad(lambda a, gamma: sw.soft_dtw(a, b, gamma=gamma))(a, gamma)
    assert_allclose(library.numpy(ga), [-0.378995, 0.502965, -0.98696, -1.736701], atol=1e-6)
    assert library.numpy(slope) == pytest.approx(-3.255241, abs=1e-6)
    (row,) = climb(library, lambda a: sw.soft_dtw(a, b), [library.tensor([1.0, 0, 0, 0])], 2)(a)
    assert_allclose(library.numpy(row), [1.757263, -0.317963, -0.092835, -0.018452], atol=1e-6)


HARD = {
    "one step": ([2.0], [5.0], {}, [-6]),
    "gamma 0": (A, B, {"gamma": 0}, [0, 0, 0, -2]),
    "large cost": (
        [1000.1, 2000.2, 3000.3],
        [0, 500, 100],
        {"gamma": 0.01},
        [2000.2, 3000.4, 5800.6],
    ),
    "tiny gamma": ([0.1, 0.7, 0.3], [1.3, 2.1, 1.7], {"gamma": 1e-9}, [-2.4, -2.8, -2.8]),
    "band": (range(6), [0, 2.5, 5], {"band": 1}, [0, 2, -1, 1, -2, 0]),
}


@pytest.mark.parametrize(("x", "y", "options", "expected"), HARD.values(), ids=HARD)
def test_hard_gradients_in_float32(library, x, y, options, expected):
    x, y = library.tensor(np.float32(x)), library.tensor(np.float32(y))
    (gx,) = library.grad(lambda x: sw.soft_dtw(x, y, **options))(x)
    assert_allclose(library.numpy(gx), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    ("x", "y", "gamma", "expected"),
    [
        (np.int64(A), np.int64(B), 0.5, 0.5621162053117084),
        (np.uint8([0, 20, 200]), np.uint8([10, 100, 250]), 1.0, 9000),
        (np.float32([10000, 10001, 10002]), np.float32([10000, 10002, 10003]), 1.0, 0.660533),
    ],
    ids=["integers", "wrap-around", "offset"],
)
def test_hard_values(library, x, y, gamma, expected):
    value = sw.soft_dtw(library.tensor(x), library.tensor(y), gamma=gamma)
    assert float(value) == pytest.approx(expected, rel=2e-6)


def test_every_function_gives_what_it_gives_for_numpy(library, rng):
    x, y, cost = (
        rng.standard_normal((3, 1, 5, 2)),
        rng.standard_normal((2, 4, 2)),
        rng.random((2, 5, 4)),
    )
    options = {"gamma": 0.3, "warp_penalty": 0.1, "band": 2, "y_lengths": np.array([4, 2])}

    def results(x, y, cost):
        value, gradients = sw.divergence_value_and_grad(x, y, **options)
        return [
            value,
            *gradients,
            *sw.soft_dtw_value_and_grad(x[0, 0, :, 0], y[0, :, 0])[1],
            *sw.soft_dtw_hvp(x, y, (x, y), metric="cosine", **options),
            sw.soft_dtw(x, y, metric="manhattan", **options),
            sw.soft_dtw(x[:0], y),
            sw.alignment(x, y, **options),
            sw.best_path(x[0, 0], y[0], band=2, x_lengths=4),
            sw.soft_dtw_from_cost(cost, **options),
            sw.alignment_from_cost(cost, **options),
            sw.derivative_from_cost(cost, cost, cost, **options),
            sw.softmin(cost, gamma=0.3, axis=0),
            sw.softmin_weights(cost, gamma=0.3, axis=1),
        ]

    got = results(*map(library.tensor, (x, y, cost)))
    for tensor, expected in zip(got, results(x, y, cost), strict=True):
        assert isinstance(tensor, library.kind)
        assert_allclose(
            library.numpy(tensor), expected, rtol=1e-12, atol=1e-14, strict=True, equal_nan=False
        )


@pytest.mark.parametrize("gamma", [0.0, 1e-30, 1.0])
def test_softmin_at_the_edges_is_that_of_numpy(library, gamma):
    inf, nan = np.inf, np.nan
    a = np.array(
        [[2, 1, 1], [inf, 3, inf], [inf] * 3, [1, nan, 0], [0, -inf, -inf], [1e308, -1e308, 0]]
    )
    tensor, weights = library.tensor(a), sw.softmin_weights(a, gamma=gamma)
    assert_allclose(library.numpy(sw.softmin(tensor, gamma=gamma)), sw.softmin(a, gamma=gamma))
    assert_allclose(library.numpy(sw.softmin_weights(tensor, gamma=gamma)), weights)
    (gradient,) = library.grad(lambda a: sw.softmin(a, gamma=gamma))(tensor)
    assert_allclose(library.numpy(gradient), weights)


def test_the_float32_gradient_in_a_small_gamma_keeps_its_digits(library, rng):
    cost = (1 + 1e-4 * rng.random((5, 5))).astype(np.float32)
    paths = reference.Paths(cost[:, :3], gamma=float(np.float32(1e-4)))
    args = [library.tensor(np.float32(a)) for a in (cost[:, :3], 1e-4, 0)]
    f = lambda c, gamma, w: sw.soft_dtw_from_cost(c, gamma=gamma, warp_penalty=w)  # noqa: E731
    _, gamma_slope, penalty_slope = map(library.numpy, library.grad(f)(*args))
    assert gamma_slope == pytest.approx(paths.gamma_slope, rel=1e-3)
    assert penalty_slope == pytest.approx(paths.penalty_slope, rel=1e-5)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_is_computed_in_float32(library, rng, dtype):
    x, y = (library.tensor(100 * a, dtype) for a in rng.standard_normal((2, 30, 2)))
    expected = reference.textbook(library.numpy(x), library.numpy(y), gamma=512.0)
    gamma = library.tensor(512.0, dtype)
    reference.assert_value(library.numpy(sw.soft_dtw(x, y, gamma=gamma)), expected.value, 512, 60)
    gx, slope = library.grad(lambda x, gamma: sw.soft_dtw(x, y, gamma=gamma))(x, gamma)
    assert dtype_name(gx) == dtype_name(slope) == dtype
    assert reference.relative_error(library.numpy(gx), expected.gx) < 2**-8


@pytest.mark.parametrize(
    ("other", "dtype"),
    [(B, "float64"), (np.float32(B), "float32"), (np.broadcast_to(B, 4)[::-1], "float64")],
    ids=["list", "float32", "read-only"],
)
def test_a_tensor_goes_with_a_list_or_a_numpy_array(library, other, dtype):
    a = library.tensor(A, "float32")
    assert dtype_name(sw.soft_dtw(other, a)) == dtype
    (gradient,) = library.grad(lambda a: sw.soft_dtw(other, a))(a)
    reference.assert_gradient(library.numpy(gradient), reference.textbook(other, A).gy)


def test_gamma_alone_may_be_a_tensor(library):
    (slope,) = library.grad(lambda gamma: sw.soft_dtw(A, B, gamma=gamma))(library.tensor(1.0))
    assert library.numpy(slope) == pytest.approx(-3.255241, abs=1e-6)


def test_traced_lengths_are_read_at_each_call(library, rng):
    x, y = rng.standard_normal((2, 2, 5, 1))
    compiled = library.compile(lambda x, n: sw.divergence(x, y, x_lengths=n))
    for lengths in [5, 2], [1, 4]:
        got = compiled(library.tensor(x), library.tensor(lengths, "int32"))
        expected = [
            reference.textbook_divergence(x[k, :n], y[k]).value for k, n in enumerate(lengths)
        ]
        assert_allclose(library.numpy(got), np.float64(expected), rtol=1e-12)


def test_a_bad_traced_gamma_gives_nan(library):
    a, b = library.tensor(A), library.tensor(B)

    def results(a, gamma):
        return [
            sw.soft_dtw(a, b, gamma=gamma),
            sw.soft_dtw(a, b, warp_penalty=gamma**0.5),
            sw.alignment(a, b, gamma=gamma),
            sw.divergence_value_and_grad(a, b, gamma=gamma)[1][0],
            sw.softmin(a, gamma=gamma),
            sw.softmin_weights(a, gamma=gamma),
        ]

    compiled = library.compile(results)
    assert all(np.isfinite(library.numpy(r)).all() for r in compiled(a, library.tensor(1.0)))
    for gamma in -1.0, np.nan, np.inf:
        assert all(np.isnan(library.numpy(r)).all() for r in compiled(a, library.tensor(gamma)))


def test_only_the_gradients_asked_for_are_computed_and_in_one_pass(library, native_calls):
    a, b, gamma = (library.tensor(array) for array in (A, B, 1.0))
    sw.soft_dtw(a, b, gamma=gamma)
    library.grad(lambda b: sw.soft_dtw(a, b, gamma=gamma))(b)
    library.grad(lambda a, gamma: sw.divergence(a, b, gamma=gamma))(a, gamma)
    assert [call.gradients for call in native_calls] == [[], ["y"], ["x", "gamma"]]


def test_a_contiguous_tensor_is_not_copied(library, native_calls):
    x = library.tensor(np.ones((2, 5, 3), np.float32))
    sw.soft_dtw(x, x)
    assert native_calls[0].address == np.from_dlpack(x).ctypes.data


def test_a_nan_cotangent_does_not_reach_the_padding(library):
    f = lambda a: sw.soft_dtw(a, B, x_lengths=3) * np.nan  # noqa: E731
    assert_array_equal(library.numpy(library.grad(f)(library.tensor(A))[0]), [np.nan] * 3 + [0])


@pytest.mark.parametrize(
    ("name", "value", "error", "message"),
    [
        ("y", np.ones((3, 1)), ValueError, "x has 2 channels and y has 1"),
        (
            "y",
            np.ones((3, 2), complex),
            TypeError,
            "y must hold real numbers, got dtype complex128",
        ),
        ("gamma", np.ones(1), ValueError, r"gamma must be a scalar, got shape \(1,\)"),
        ("gamma", True, TypeError, "gamma must be a real number"),
        ("x_lengths", 2.0, TypeError, "x_lengths must hold integers, got dtype float64"),
        ("x_lengths", [2, 2], ValueError, r"x_lengths has shape \(2,\)"),
        ("x_lengths", 4, ValueError, r"x_lengths\[0\] is 4, and must be from 1 to 3"),
        ("band", -1, ValueError, "band must not be negative"),
    ],
)
def test_a_bad_tensor_is_named(library, name, value, error, message):
    arguments = {"x": np.ones((3, 2)), "y": np.ones((3, 2)), name: value}
    with pytest.raises(error, match=f"^soft_dtw: {message}"):
        sw.soft_dtw(**{name: library.tensor(array) for name, array in arguments.items()})


def test_a_result_past_the_memory_limit_is_refused_before_its_pairs_are_listed(library):
    x, y = np.zeros((2**13, 1, 2**8, 1), np.float32), np.zeros((2**13, 2**8, 1), np.float32)
    for series in x, library.tensor(x):
        with pytest.raises(MemoryError, match=r"a result of shape \(8192, 8192, 256, 256\)"):
            sw.alignment(series, y)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [np.float16, np.float32, np.int8])
def test_a_narrow_numpy_gamma_raises_no_warning(kind):
    value = sw.soft_dtw(A, B, gamma=kind(1), warp_penalty=kind(0))
    assert value == pytest.approx(-0.8954437807217474, rel=1e-14)


def test_two_frameworks_are_refused():
    with pytest.raises(TypeError, match=r"^divergence: got arrays of both torch and jax"):
        sw.divergence(Torch().tensor(A), Jax().tensor(B))


@pytest.mark.parametrize("name", ["torch", "keras"])
def test_a_missing_framework_names_its_extra(name):
    code = f"import sys; sys.modules[{name!r}] = None; import softwarp.{name}"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert f"pip install 'softwarp[{name}]'" in run.stderr
