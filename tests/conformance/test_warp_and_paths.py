import itertools
from math import inf

import numpy as np
import pytest

import reference
from conformance.test_moves_and_slack import GENERAL, options_of
from conformance.test_oracles import normal
from reference import assert_gradient
from sampling import sample
from softwarp import Moves


def textbook_warp(x, y, values, **options):
    alignment = reference.textbook(x, y, **options).alignment
    mass = alignment.sum(1, keepdims=True)
    return np.where(mass < 1e-6, 0, alignment @ values / np.maximum(mass, 1e-6))


CASES = [
    (*shape, gamma, *general)
    for shape, gamma, general in zip(
        itertools.cycle([(5, 9, 1), (70, 131, 3), (140, 40, 9)]),
        itertools.cycle([0.0, 0.4, 3.0, 0.4]),
        [("default", "none"), *GENERAL],
    )
]


@pytest.mark.parametrize("case", sample(CASES, 8), ids=str)
def test_warp_is_the_mean_of_the_matched_steps(backend, case):
    n, m, channels, gamma, *general = case
    x, y, values = normal(n, (n, 2), (m, 2), (m, channels))
    options = options_of(*general, gamma=gamma)
    assert_gradient(backend.warp(x, y, values, **options), textbook_warp(x, y, values, **options))


def test_warp_keeps_its_digits_in_float32_under_a_band(backend):
    x, y = normal(0, (200, 3), (260, 3))
    got = backend.warp(np.float32(x), np.float32(y), band=12)
    assert got.dtype == np.float32
    assert_gradient(got, textbook_warp(x, y, y, band=12))


def test_warp_reads_no_padding_and_gives_it_zeros(backend, rng):
    x, y, values = rng.standard_normal((3, 10, 12, 2))
    n, m = rng.integers(1, 13, (2, 10))
    for k in range(10):
        x[k, n[k] :] = y[k, m[k] :] = values[k, m[k] :] = np.nan
    got = backend.warp(x, y, values, x_lengths=n, y_lengths=m)
    for k in range(10):
        expected = textbook_warp(x[k, : n[k]], y[k, : m[k]], values[k, : m[k]])
        assert_gradient(got[k], np.pad(expected, ((0, 12 - n[k]), (0, 0))))


def test_a_gap_in_the_values_spoils_only_the_steps_that_it_is_matched_with(backend):
    x, y = np.array([0.0, 5, 9]), np.array([0.0, 0, 4, 6, 9])
    got = backend.warp(x, y, np.array([1, 3, np.nan, 4, 7]), gamma=0.0)
    np.testing.assert_array_equal(got, [2, np.nan, 7])
    got = backend.warp(x, y, np.array([inf, 3, inf, -inf, -inf]), gamma=0.0)
    np.testing.assert_array_equal(got, [inf, np.nan, -inf])


def test_a_nearly_free_move_still_matches_its_steps(backend):
    x, y = np.array([1.0, 5, 5, 5, 9]), np.array([1.0, 5, 9])
    got = backend.warp(x, y, gamma=0.0, moves=Moves((1, 1e-9, 1)))
    np.testing.assert_allclose(got, x)


def test_bad_series_spoil_their_own_warp_alone(backend, rng):
    x, y = rng.standard_normal((2, 3, 5, 1))
    x[1, 2] = inf
    assert np.isnan(backend.warp(x, y)).all((1, 2)).tolist() == [False, True, False]


@pytest.mark.parametrize("shape", [(2, 5, 9, 30), (1, 3, 140, 150)], ids=str)
@pytest.mark.parametrize("general", [("default", "none"), ("uneven", "both")], ids=str)
def test_a_ragged_batch_has_the_paths_of_its_pairs(backend, rng, shape, general):
    *batch, rows, columns = shape
    x, y = rng.standard_normal((*batch, rows, 2)), rng.standard_normal((batch[1], columns, 2))
    n, m = rng.integers(rows - 8, rows + 1, batch), rng.integers(1, columns + 1, batch[1])
    options = options_of(*general, warp_penalty=0.2)
    cost = ((x[..., None, :] - y[:, None]) ** 2).sum(-1)
    lengths = {"x_lengths": n, "y_lengths": m}
    fused = backend.best_path(x, y, **lengths, **options)
    given = backend.best_path_from_cost(cost, **lengths, **options)
    assert [len(row) for row in fused] == [batch[1]] * batch[0]
    for a, b in np.ndindex(*batch):
        expected = reference.textbook_from_cost(cost[a, b, : n[a, b], : m[b]], 0, **options)
        np.testing.assert_array_equal(fused[a][b], np.argwhere(expected.alignment), strict=True)
        np.testing.assert_array_equal(given[a][b], fused[a][b], strict=True)


def test_a_pair_with_no_path_is_named(backend):
    cost = np.zeros((2, 3, 4, 4))
    with pytest.raises(ValueError, match=r"in the pair at index \(1, 2\), there is no path"):
        backend.best_path_from_cost(cost, moves="monotonic", y_lengths=[[4, 4, 4], [4, 4, 3]])
    cost[0, 1, 2, 2] = np.nan
    with pytest.raises(ValueError, match=r"in the pair at index 1, (cost|an argument) holds NaN"):
        backend.best_path_from_cost(cost[0])
