"""Moves and slack, mixed with the other options."""

import functools
import itertools
from math import inf

import numpy as np
import pytest

import reference
from conformance.test_derivatives import slope
from conformance.test_oracles import EDGES, assert_solution, normal, random_ranges
from reference import METRICS, assert_gradient, assert_value
from sampling import sample
from softwarp import Moves

# Between them, these take each general cell, and each cell that stands in for one inside a pair.
MOVES = {
    "default": None,
    "monotonic": "monotonic",
    "symmetric2": "symmetric2",
    "penalised": Moves(penalties=(0.3, -0.2, 0.6)),
    "doubled": Moves(weights=(2, 2, 2), penalties=(0, 0.4, 0.4)),
    "uneven": Moves(weights=(0.5, 0.125, 1.75), penalties=(-0.1, 0.2, 0)),
    "no_diagonal": Moves(weights=(1, 1.5, 1.5), penalties=(inf, 0, 0)),
    "x_leads": Moves(weights=(1, 3, 1), penalties=(0, 0, inf)),
}
SLACK = {
    "none": {},
    "inside_y": {"y_slack": inf},
    "inside_x": {"x_slack": inf},
    "late_start": {"x_slack": (2, 0), "y_slack": (1, 0)},
    "early_end": {"x_slack": (0, 1), "y_slack": (0, 37)},
    "both": {"x_slack": (inf, 3), "y_slack": (2, inf)},
}
GENERAL = list(itertools.product(MOVES, SLACK))[1:]


def options_of(moves, slack, **others):
    return {"moves": MOVES[moves], **SLACK[slack], **others}


def assert_solved(backend, x, y, options, expected):
    if expected.value < inf:
        assert_solution(backend, x, y, options, expected)
        return
    value, gradients = backend.soft_dtw_value_and_grad(x, y, **options)
    assert value == inf
    assert not any(a.any() for a in (*gradients, backend.alignment(x, y, **options)))


@functools.cache
def solved(oracle, n, m, moves, slack, metric=METRICS[0], gamma=0.5, band=None, penalty=0.0):
    x, y = normal([n, m], (n, 2), (m, 2))
    others = {"metric": metric, "gamma": gamma, "band": band, "warp_penalty": penalty}
    options = options_of(moves, slack, **others)
    return x, y, options, oracle(x, y, **options)


SMALL = [
    (*shape, *general, METRICS[k % 5], gamma, *rest)
    for k, (shape, general) in enumerate(
        itertools.product([(1, 1), (1, 4), (3, 1), (3, 3), (2, 5), (4, 3)], GENERAL)
    )
    for gamma, *rest in [(0.1, None, 0.0), (1.0, 1, 0.3), (30.0, None, -0.2)]
]


@pytest.mark.parametrize("case", sample(SMALL, 24), ids=str)
def test_agrees_with_the_sum_over_all_paths(backend, dtype, case):
    x, y, options, expected = solved(reference.enumerated, *case)
    assert_solved(backend, x.astype(dtype), y.astype(dtype), options, expected)


AT_EDGES = [
    (n, m, *GENERAL[(7 * k) % len(GENERAL)])
    for k, (n, m) in enumerate(itertools.product(EDGES, EDGES))
]


@pytest.mark.parametrize("case", sample(AT_EDGES, len(EDGES)), ids=str)
def test_every_length_around_the_strip_and_tile_edges(backend, dtype, case):
    x, y, options, expected = solved(reference.textbook, *case)
    assert_solved(backend, x.astype(dtype), y.astype(dtype), options, expected)


LARGER = [
    (
        *shape,
        *general,
        METRICS[k % 5],
        gamma,
        [None, 9, None, 0][k // 2 % 4],
        [0.0, 0.4, -0.25][k % 3],
    )
    for k, (shape, gamma, general) in enumerate(
        itertools.product([(9, 200), (131, 45), (260, 301)], [0.0, 0.1, 5.0], GENERAL)
    )
]


@pytest.mark.parametrize("case", sample(LARGER, 12), ids=str)
def test_every_option_agrees_with_the_textbook(backend, dtype, case):
    x, y, options, expected = solved(reference.textbook, *case)
    if options["gamma"] == 0 and dtype == np.float32 and expected.value < inf:
        value = backend.soft_dtw(x.astype(dtype), y.astype(dtype), **options)
        assert_value(value, expected.value, 0.25, len(x) + len(y))  # a near tie may go either way
    else:
        assert_solved(backend, x.astype(dtype), y.astype(dtype), options, expected)


@pytest.mark.parametrize("shape", [(150, 9, 17), (9, 150, 17), (40, 60, 200)], ids=str)
def test_steps_of_many_channels_that_are_left_out_get_no_gradient(backend, shape):
    n, m, channels = shape
    x, y = normal(4, (n, channels), (m, channels))
    options = {"gamma": 0.05, "x_slack": inf, "y_slack": (3, inf), "moves": "symmetric2"}
    backend.soft_dtw_value_and_grad(x, y)  # which leaves gradients in any memory that is reused
    assert_solution(backend, x, y, options, reference.textbook(x, y, **options))


@functools.cache
def cumulants(count, moves, slack):
    rng = np.random.default_rng(count)
    cost, *directions = rng.standard_normal((1 + count, 3, 4), np.float32).astype(np.float64)
    cost = cost if moves != "x_leads" else cost.T
    directions = [direction.reshape(cost.shape) for direction in directions]
    cost[0, -1] = inf
    options = options_of(moves, slack, gamma=0.9, warp_penalty=0.2)
    return cost, directions, options, reference.Paths(cost, **options).derivative(*directions)


@pytest.mark.parametrize("case", sample([(k, *g) for k in range(5) for g in GENERAL], 10), ids=str)
def test_each_order_is_a_cumulant_of_the_paths(backend, dtype, case):
    cost, directions, options, expected = cumulants(*case)
    arrays = [array.astype(dtype) for array in (cost, *directions)]
    assert_gradient(backend.derivative_from_cost(*arrays, **options), expected)


ACROSS_STRIPS = [
    (count, *general)
    for count, general in zip(itertools.cycle([1, 2, 1, 3, 4]), GENERAL)
    if general[0] not in ("monotonic", "x_leads") or "inside" in general[1]
]


@pytest.mark.parametrize("case", sample(ACROSS_STRIPS, 4), ids=str)
def test_each_order_across_strips_is_the_slope_of_the_one_below(backend, rng, case):
    count, moves, slack = case
    shape = (133, 140) if moves == "monotonic" else (133, 37)
    cost, last, *rest = rng.standard_normal((1 + count, *shape))
    options = options_of(moves, slack, gamma=3.0)
    if rest:
        expected = slope(lambda t: backend.derivative_from_cost(cost + t * last, *rest, **options))
    else:
        expected = slope(
            lambda t: reference.textbook_from_cost(cost + t * last, **options).alignment
        )
    assert expected.any()
    got = backend.derivative_from_cost(cost, *rest, last, **options)
    assert reference.relative_error(got, expected) < 1e-8


@pytest.mark.parametrize("case", sample([(g, *c) for g in (0.0, 0.6) for c in GENERAL], 8), ids=str)
def test_each_pair_of_a_ragged_batch_has_its_own_ends(backend, rng, case):
    options = options_of(*case[1:], gamma=case[0])
    n, m = rng.integers(1, 15, 11), rng.integers(1, 44, 11)
    cost = rng.standard_normal((11, 14, 43))
    cost[rng.random(cost.shape) < 0.02] = inf
    for k in range(11):
        cost[k, n[k] :], cost[k, :, m[k] :] = np.nan, np.nan
    values = backend.soft_dtw_from_cost(cost, x_lengths=n, y_lengths=m, **options)
    alignments = backend.alignment_from_cost(cost, x_lengths=n, y_lengths=m, **options)
    for k in range(11):
        expected = reference.textbook_from_cost(cost[k, : n[k], : m[k]], **options)
        assert values[k] == pytest.approx(expected.value, rel=1e-12, abs=1e-12)
        assert_gradient(alignments[k], np.pad(expected.alignment, ((0, 14 - n[k]), (0, 43 - m[k]))))


@pytest.mark.parametrize("case", sample(GENERAL, 6), ids=str)
def test_a_pair_has_the_same_bits_alone_and_in_a_batch(backend, dtype, rng, case):
    x, y = (rng.standard_normal((9, steps, 2)).astype(dtype) for steps in (37, 70))
    n, m = [37, 36, 35, 33, 34, 37, 3, 20, 37], [70, 69, 68, 70, 65, 37, 70, 20, 66]
    options = options_of(*case, gamma=0.3, warp_penalty=0.1)
    values, (gx, gy) = backend.soft_dtw_value_and_grad(x, y, x_lengths=n, y_lengths=m, **options)
    assert np.isfinite(values).any()
    for k in 0, 3, 5, 6:
        value, alone = backend.soft_dtw_value_and_grad(x[k, : n[k]], y[k, : m[k]], **options)
        assert value == values[k]
        reference.assert_same_numbers(gx[k, : n[k]], alone[0])
        reference.assert_same_numbers(gy[k, : m[k]], alone[1])


@pytest.mark.parametrize("case", sample(GENERAL, 8), ids=str)
def test_ties_go_to_starting_then_by_move_and_to_the_first_end(backend, dtype, rng, case):
    cost = rng.integers(0, 2, (5, 13, 13)).astype(dtype)
    moves = MOVES[case[0]]
    if isinstance(moves, Moves):  # whose sums are exact
        moves = Moves(moves.weights, np.round(np.multiply(moves.penalties, 4)) / 4)
    options = {"moves": moves, **SLACK[case[1]]}
    alignments = backend.alignment_from_cost(cost, gamma=0.0, **options)
    paths = backend.best_path_from_cost(cost, **options)
    for matrix, alignment, path in zip(cost, alignments, paths, strict=True):
        expected = reference.textbook_from_cost(matrix, 0, **options).alignment
        np.testing.assert_array_equal(alignment, expected)
        np.testing.assert_array_equal(path, np.argwhere(expected))


@pytest.mark.parametrize("gamma", [0.0, 0.7])
@pytest.mark.parametrize("missed", [(0, 0, 7, 40), (35, 140, 0, 0), (130, 0, 0, 9)], ids=str)
def test_ranges_may_miss_the_corners_and_have_empty_rows(backend, rng, missed, gamma):
    top, bottom, left, right = missed
    inner = random_ranges(rng, 20, 45) + left
    m = left + 45 + right
    ranges = np.concatenate([np.zeros((top, 2), int), inner, np.full((bottom, 2), inner[-1, 1])])
    x, y = normal(1, (len(ranges), 2), (m, 2))
    options = {"gamma": gamma, "band": ranges, "x_slack": inf, "y_slack": inf}
    expected = reference.textbook(x, y, **options)
    assert expected.value < inf
    assert_solution(backend, x, y, options, expected)
    too_little = options | {"x_slack": 1, "y_slack": 1}
    assert_solved(backend, x, y, too_little, reference.Solution(inf, None))


@pytest.mark.parametrize("gamma", [0.0, 1e-3, 1.0, 1e30])
def test_a_forbidden_move_is_never_taken_whatever_it_would_save(backend, dtype, gamma):
    cost = np.full((3, 4), 1e30, dtype)
    cost[:, 0] = cost[2] = -1e30
    options = {"moves": "monotonic", "gamma": gamma}
    alignment = backend.alignment_from_cost(cost, **options)
    assert not np.tril(alignment, -1).any()
    np.testing.assert_allclose(alignment.sum(0), 1, rtol=1e-6)
    assert backend.soft_dtw_from_cost(cost.T, **options) == inf
    assert not backend.alignment_from_cost(cost.T, **options).any()


@pytest.mark.parametrize("gamma", [0.0, 1.0])
def test_the_one_monotonic_path_of_a_square_is_summed_without_drift(backend, gamma):
    x, y = np.zeros(1024, np.float32), np.full(1024, 7.3, np.float32)
    value = backend.soft_dtw(x, y, moves="monotonic", gamma=gamma)
    assert_value(value, 1024 * float(y[0]) ** 2, 0, 0)


@pytest.mark.parametrize("weight", [1e-6, 1e6])
def test_weights_far_from_one_keep_their_digits(backend, dtype, weight):
    x, y = normal(5, (40, 2), (50, 2))
    x[0] = y[0]  # or the first cell, whose weight is 1, might hide the rest
    options = {"moves": Moves(np.multiply((1, 2, 3), weight)), "gamma": weight}
    expected = reference.textbook(x, y, **options)
    assert_solution(backend, x.astype(dtype), y.astype(dtype), options, expected)


def test_costs_beyond_the_soft_cell_go_to_the_hard_one(backend, rng):
    cost = rng.random((2, 9, 40), np.float32)
    cost[1] *= 1e35
    options = {"moves": "symmetric2", "y_slack": inf, "gamma": 1e-6}
    expected = reference.textbook_from_cost(cost[1], **options | {"gamma": 0})
    assert backend.soft_dtw_from_cost(cost, **options)[1] == pytest.approx(expected.value, rel=1e-6)
    np.testing.assert_array_equal(
        backend.alignment_from_cost(cost, **options)[1], expected.alignment
    )


@pytest.mark.parametrize("gamma", [0.0, 1.0])
def test_bad_data_spoils_its_own_pair_alone(backend, rng, gamma):
    x, y = rng.standard_normal((2, 9, 6, 1))
    y[4, 0] = np.nan  # in a step that a path might leave out
    values, (gx, _) = backend.soft_dtw_value_and_grad(x, y, gamma=gamma, y_slack=inf)
    assert np.flatnonzero(np.isnan(values)).tolist() == [4]
    assert np.flatnonzero(np.isnan(gx).any((1, 2))).tolist() == [4]


@pytest.mark.parametrize("case", sample(GENERAL, 6), ids=str)
def test_hessian_product_is_the_slope_of_the_textbook_gradient(backend, rng, case):
    n, m = (38, 7) if case[0] == "x_leads" else (7, 38)
    (x, vx), (y, vy) = rng.standard_normal((2, n, 3)), rng.standard_normal((2, m, 3))
    options = options_of(*case, gamma=0.8, warp_penalty=0.1)

    def gradients(t):
        moved = reference.textbook(x + np.longdouble(t) * vx, y + np.longdouble(t) * vy, **options)
        return np.concatenate([moved.gx, moved.gy])

    got = np.concatenate(backend.soft_dtw_hvp(x, y, (vx, vy), **options))
    assert_gradient(got, slope(gradients, 1e-5))


ALIKE = "default", "symmetric2", "doubled", "no_diagonal"
SYMMETRIC = [
    {"moves": moves, "x_slack": slack, "y_slack": slack}
    for moves in (Moves(penalties=(0.7, -0.1, -0.1)), *map(MOVES.get, ALIKE))
    for slack in (0, (1, 2))
    if moves or slack
]


@pytest.mark.parametrize("options", sample(SYMMETRIC, 3), ids=str)
def test_each_divergence_agrees_with_its_three_terms(backend, options):
    x, y = normal(3, (3, 2), (4, 2))
    options = options | {"gamma": 0.7, "warp_penalty": 0.2}
    expected = reference.textbook_divergence(x, y, **options)
    value, (gx, gy) = backend.divergence_value_and_grad(x, y, **options)
    assert_value(value, expected.value, 0.7, 7)
    assert_gradient(np.r_[gx, gy], np.r_[expected.gx, expected.gy])

    terms = [
        reference.Paths(reference.costs_and_slopes(*pair)[0], **options)
        for pair in [(x, y), (x, x), (y, y)]
    ]
    sharp = [np.float64(paths.totals) @ np.float64(paths.chances) for paths in terms]
    mean = [np.float64(paths.totals).mean() for paths in terms]
    shares = np.array([1, -0.5, -0.5])
    assert backend.sharp_divergence(x, y, **options) == pytest.approx(shares @ sharp, rel=1e-11)
    assert backend.mean_cost_divergence(x, y, **options) == pytest.approx(shares @ mean, rel=1e-11)


@pytest.mark.parametrize("gamma", [0.0, 0.7])
@pytest.mark.parametrize("options", sample(SYMMETRIC, 3), ids=str)
def test_equal_series_have_no_divergence_and_no_gradient(backend, dtype, options, gamma):
    x = np.array([0, 1, 1, 3, 2, 0], dtype)
    value, gradients = backend.divergence_value_and_grad(x, x.copy(), gamma=gamma, **options)
    assert value == 0
    assert not np.any(gradients)


@pytest.mark.parametrize("moves", ["monotonic", "penalised"])
def test_dilate_takes_penalties(backend, moves):
    x, y, options, solution = solved(reference.textbook, 37, 45, moves, "none")
    lags = np.subtract.outer(range(37), range(45))
    expected = (solution.value + (solution.alignment * lags**2).sum() / lags.size) / 2
    assert backend.dilate(x, y, **options) == pytest.approx(float(expected), rel=1e-10)
