"""Masks, missing entries and tables: each gives the clean result, or says what to do."""

from collections import deque

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import reference
import softwarp as sw

MASKED = np.ma.masked_array([1.0, 2, 3], [False, True, False])
Y = [[1.0], [2.0]]
RAGGED = [[1.0, 2, 3], [1.0, 2]]
VALUES = [[float(reference.textbook(a, b).value) for b in RAGGED] for a in RAGGED]


def objects(*entries):
    array = np.empty(len(entries), object)
    array[:] = entries
    return array


@pytest.mark.parametrize("container", [list, tuple, deque, lambda rows: objects(*rows)])
def test_a_mask_inside_a_container_spoils_its_own_pair(container):
    batch = container([MASKED[:, None], MASKED.data[:, None]])
    expected = [np.nan, float(reference.textbook(MASKED.data, Y).value)]
    assert_allclose(sw.soft_dtw(batch, Y), expected)
    assert_allclose(sw.soft_dtw([batch], Y), [expected])
    assert sw.soft_dtw(batch, Y, x_lengths=1).tolist() == [1, 1]


@pytest.mark.parametrize(
    "call",
    [
        lambda: sw.soft_dtw([1, np.ma.masked, 3], Y),
        lambda: sw.soft_dtw_from_cost([MASKED, [1, 2, 3]]),
        lambda: sw.derivative_from_cost(np.ones((2, 3)), [MASKED, MASKED]),
        lambda: sw.soft_dtw_hvp(np.ones((2, 3)), np.eye(3), ([MASKED] * 2, np.eye(3)))[0],
        lambda: sw.softmin([MASKED, MASKED]),
    ],
)
def test_a_mask_inside_a_list_counts_in_every_argument(call):
    assert np.isnan(call()).any()


def test_masks_inside_the_members_of_a_data_set_are_padding():
    rows = np.ma.masked_array([[1.0], [2], [9]], [[False], [False], [True]])
    assert_allclose(sw.cdist([RAGGED[0], list(rows)]), VALUES)


@pytest.mark.parametrize(
    "options",
    [
        {"gamma": np.ma.masked},
        {"warp_penalty": np.ma.masked_array(2.0, True)},
        {"x_lengths": np.ma.masked_array(1, True)},
        {"band": [np.ma.masked_array([0, 2], [False, True])] * 2},
    ],
    ids=lambda options: next(iter(options)),
)
def test_a_masked_option_is_refused(options):
    with pytest.raises(ValueError, match=f"^soft_dtw: {next(iter(options))} has a masked entry"):
        sw.soft_dtw(Y, Y, **options)


TABLES = {
    "nullable frame": lambda: pd.DataFrame(RAGGED).convert_dtypes(),
    "nullable floats": lambda: pd.DataFrame(RAGGED, dtype="Float64"),
    "lists with NA": lambda: [RAGGED[0], [*RAGGED[1], pd.NA]],
    "pandas lists": lambda: pd.Series(RAGGED),
    "pandas frame of lists": lambda: pd.DataFrame({"series": RAGGED}),
    "polars lists": lambda: pl.Series(RAGGED, strict=False),
    "polars frame of lists": lambda: pl.DataFrame({"series": pl.Series(RAGGED, strict=False)}),
    "polars lists of steps": lambda: pl.Series([[[float(a)] for a in row] for row in RAGGED]),
    "polars nulls": lambda: pl.DataFrame({"a": [1, 1], "b": [2, 2], "c": [3, None]}),
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_a_table_of_ragged_series_is_a_data_set(table):
    assert_allclose(sw.cdist(table()), VALUES)


@pytest.mark.parametrize("column", [pd.Series, pl.Series])
def test_a_column_of_lists_is_read_as_a_list_of_lists(column):
    x, y = [[1.0, 0.0], [2.0, 1.0], [3.0, 5.0]], np.eye(2)
    value, (gx, _) = sw.soft_dtw_value_and_grad(column(x), y)
    assert value == pytest.approx(float(reference.textbook(x, y).value))
    reference.assert_gradient(gx, reference.textbook(x, y).gx)
    with pytest.raises(ValueError, match=r"^soft_dtw: x is not a rectangular array; pad"):
        sw.soft_dtw(column([[1.0, 2.0], [1.0]]), y)


def test_a_nullable_table_of_integers_is_a_band():
    band = [[0, 1], [1, 2]]
    assert sw.soft_dtw([1, 2], [2, 4], band=pd.DataFrame(band).convert_dtypes()) == pytest.approx(5)


@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.csr_matrix])
@pytest.mark.parametrize("function", [sw.soft_dtw_from_cost, sw.cdist])
def test_a_sparse_matrix_is_told_to_become_dense(function, kind):
    with pytest.raises(TypeError, match=rf"^{function.__name__}: \w+ is sparse.*toarray"):
        function(kind(np.eye(2)))
