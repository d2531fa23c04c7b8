import functools
import itertools

import numpy as np
import pytest

import reference
from reference import METRICS, assert_gradient, assert_value
from sampling import sample


def normal(seed, *shapes):
    """Numbers that are the same in float32 and in float64."""
    rng = np.random.default_rng(seed)
    return [rng.standard_normal(shape, np.float32).astype(np.float64) for shape in shapes]


def assert_solution(backend, x, y, options, expected):
    gamma, steps = options["gamma"], len(x) + len(y)
    value, (gx, gy) = backend.soft_dtw_value_and_grad(x, y, **options)
    assert value.dtype == gx.dtype == gy.dtype == x.dtype
    assert value == backend.soft_dtw(x, y, **options)
    assert_value(value, expected.value, gamma, steps)
    assert_gradient(gx, expected.gx)
    assert_gradient(gy, expected.gy)
    assert_gradient(backend.alignment(x, y, **options), expected.alignment)


@functools.cache
def solved(oracle, n, m, channels, metric, gamma, band, penalty):
    x, y = normal([n, m], (n, channels), (m, channels))
    options = {"metric": metric, "gamma": gamma, "band": band, "warp_penalty": penalty}
    return x, y, options, oracle(x, y, **options)


SMALL = itertools.product(
    [1, 2, 3, 5], [1, 2, 4, 5], [2], METRICS, [0.05, 1.0, 30.0], [None, 1], [0.0, 0.3]
)


@pytest.mark.parametrize("case", sample(SMALL, 40), ids=str)
def test_agrees_with_the_sum_over_all_paths(backend, dtype, case):
    x, y, options, expected = solved(reference.enumerated, *case)
    assert_solution(backend, x.astype(dtype), y.astype(dtype), options, expected)


# Lanes own 4 rows, strips have 4 to 128 rows, and tiles have 32 ticks.
EDGES = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 18, 25, 26, 31, 32, 33, 34, 49, 50, 63, 64, 65, 129]


@pytest.mark.parametrize(("n", "m"), sample(itertools.product(EDGES, EDGES), 2 * len(EDGES)))
def test_every_length_around_the_strip_and_tile_edges(backend, dtype, n, m):
    x, y, options, expected = solved(reference.textbook, n, m, 1, METRICS[0], 0.5, None, 0.0)
    assert_solution(backend, x.astype(dtype), y.astype(dtype), options, expected)


LARGER = [
    (*shape, *rest)
    for shape in [(37, 90, 3), (131, 45, 2), (70, 70, 17), (290, 301, 2)]
    for rest in itertools.product(METRICS, [0.0, 0.1, 5.0], [None, 0, 9], [0.0, 0.4, -0.25])
]


@pytest.mark.parametrize("case", sample(LARGER, 24), ids=str)
def test_every_option_agrees_with_the_textbook(backend, dtype, case):
    x, y, options, expected = solved(reference.textbook, *case)
    if options["gamma"] == 0 and dtype == np.float32:
        # Rounding may pick another of two nearly equal paths, so only the value is defined.
        value = backend.soft_dtw(x.astype(dtype), y.astype(dtype), **options)
        assert_value(value, expected.value, 0.25, len(x) + len(y))
    else:
        assert_solution(backend, x.astype(dtype), y.astype(dtype), options, expected)


@pytest.mark.parametrize("case", sample([case for case in LARGER if case[0] < 200], 10), ids=str)
def test_divergence_agrees_with_its_three_terms(backend, case):
    x, y, options, expected = solved(reference.textbook_divergence, *case)
    value, (gx, gy) = backend.divergence_value_and_grad(x, y, **options)
    assert value == backend.divergence(x, y, **options)
    assert_value(value, expected.value, options["gamma"], len(x) + len(y))
    assert_gradient(gx, expected.gx)
    assert_gradient(gy, expected.gy)


def random_ranges(rng, n, m):
    corners = np.sort(rng.integers(0, m, n - 1))
    begin = np.maximum.accumulate(np.r_[0, corners] - rng.integers(0, 6, n)).clip(0)
    end = np.maximum.accumulate(np.r_[corners + 1, m] + rng.integers(0, 6, n)).clip(max=m)
    return np.stack([begin, end], 1)


@pytest.mark.parametrize("gamma", [0.0, 0.7])
@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (20, 23), (150, 40), (70, 400)], ids=str)
def test_a_band_of_ranges(backend, rng, shape, gamma):
    x, y = normal(1, (shape[0], 2), (shape[1], 2))
    options = {"gamma": gamma, "band": random_ranges(rng, *shape)}
    assert_solution(backend, x, y, options, reference.textbook(x, y, **options))


COSTS = itertools.product(
    [(1, 6, 5), (1, 33, 70), (1, 200, 170), (19, 11, 37)], [0.3, 4.0], [None, 4], [0.0, 0.5]
)


@pytest.mark.parametrize(("shape", "gamma", "band", "penalty"), sample(COSTS, 10), ids=str)
def test_given_costs_of_any_sign_with_forbidden_cells(backend, dtype, shape, gamma, band, penalty):
    cost, chance = normal(2, shape, shape)
    cost[(chance > 1.6) & ~reference.window(*shape[1:], 0)] = np.inf
    options = {"gamma": gamma, "band": band, "warp_penalty": penalty}
    values = backend.soft_dtw_from_cost(cost.astype(dtype), **options)
    alignments = backend.alignment_from_cost(cost.astype(dtype), **options)
    for matrix, value, alignment in zip(cost, values, alignments, strict=True):
        expected = reference.textbook_from_cost(matrix, **options)
        assert_value(value, expected.value, gamma, sum(matrix.shape))
        assert_gradient(alignment, expected.alignment)
        assert not alignment[np.isinf(matrix) | ~reference.window(*matrix.shape, band)].any()


@pytest.mark.parametrize(
    ("length", "gamma"), sample(itertools.product([1024, 4096], [0.1, 0.01, 0.001]), 3)
)
def test_float32_gradients_of_long_series_keep_their_digits(backend, length, gamma):
    x, y = normal(length, length, length)
    _, exact = backend.soft_dtw_value_and_grad(x, y, gamma=gamma)
    _, rounded = backend.soft_dtw_value_and_grad(np.float32(x), np.float32(y), gamma=gamma)
    assert np.any(exact, axis=1).all()
    assert_gradient(rounded[0], exact[0])
    assert_gradient(rounded[1], exact[1])


def test_float64_keeps_its_digits_on_a_long_pair(backend):
    x, y, options, expected = solved(reference.textbook, 1024, 1000, 1, METRICS[0], 0.01, None, 0.0)
    assert_solution(backend, x, y, options, expected)


@pytest.mark.parametrize("gamma", [0.01, 1.0, 1e3])
def test_softmin_agrees_with_its_definition(backend, dtype, gamma):
    (a,) = normal(3, (4, 7, 3))
    terms = np.exp(-a.astype(np.longdouble) / gamma)
    for axis in range(-3, 3):
        value = backend.softmin(a.astype(dtype), gamma=gamma, axis=axis)
        weights = backend.softmin_weights(a.astype(dtype), gamma=gamma, axis=axis)
        assert value.dtype == weights.dtype == dtype
        bound = 4 * np.finfo(dtype).eps
        assert reference.relative_error(value, -gamma * np.log(terms.sum(axis))) < bound
        assert reference.relative_error(weights, terms / terms.sum(axis, keepdims=True)) < bound
