"""How moves, slack, `warp` and batches of paths are called. conformance/ has their numbers."""

import copy
import dataclasses
import pickle
import re
import tracemalloc
from functools import partial
from math import inf, nan

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import softwarp as sw
from reference import assert_gradient, assert_same_numbers, assert_value, textbook

X, Y = [1, 3, 2], [0, 1.5, 2.5, 3, 1.5, 4]
COST = np.subtract.outer(X, Y) ** 2

DIVERGENCES = [
    "divergence",
    "divergence_value_and_grad",
    "sharp_divergence",
    "mean_cost_divergence",
]
OF_SERIES = ["soft_dtw", "soft_dtw_value_and_grad", "alignment", "best_path", "warp", "dilate"]
OF_COSTS = [
    "soft_dtw_from_cost",
    "alignment_from_cost",
    "derivative_from_cost",
    "best_path_from_cost",
]
CALLS = {
    **{name: partial(getattr(sw, name), X, Y) for name in OF_SERIES + DIVERGENCES},
    **{name: partial(getattr(sw, name), COST) for name in OF_COSTS},
    "soft_dtw_hvp": partial(sw.soft_dtw_hvp, X, Y, (X, Y)),
}


@pytest.mark.parametrize("name", ["x_slack", "y_slack"])
@pytest.mark.parametrize(
    ("error", "slack"),
    [(ValueError, slack) for slack in (-1, 0.5, nan, -inf, (0, -1), (1.5, 0), (), (1,), (1, 2, 3))]
    + [(TypeError, slack) for slack in ("all", True, 1j, (1, None), [[1, 2], [3, 4]])],
    ids=str,
)
def test_a_bad_slack_is_told_what_would_work(name, error, slack):
    works = r"a whole number of steps from 0 up, math.inf for any number, .* \(begin, end\)"
    message = f"^soft_dtw: {name} must be {works}.* Got {re.escape(repr(slack))}$"
    with pytest.raises(error, match=message):
        sw.soft_dtw(X, Y, **{name: slack})


@pytest.mark.parametrize(
    ("slack", "meant"),
    [
        *[(two, (2, 2)) for two in (2, 2.0, np.uint8(2), np.array(2), [2, 2])],
        (np.array([1, inf]), (1, inf)),
        (np.float32(inf), inf),
        pytest.param(10**400, inf, id="huge"),
        (None, 0),
    ],
    ids=str,
)
def test_a_slack_may_be_any_kind_of_whole_number(slack, meant):
    assert_value(sw.soft_dtw(X, Y, y_slack=slack), textbook(X, Y, y_slack=meant).value, 1, 9)


@pytest.mark.parametrize(
    ("error", "moves"),
    [(ValueError, name) for name in ("symmetric1", "Monotonic", "")]
    + [(TypeError, moves) for moves in ((2, 1, 1), {"weights": (2, 1, 1)}, 2, sw.Moves)],
    ids=str,
)
def test_unknown_moves_are_told_the_known_ones(error, moves):
    works = r"'symmetric2', 'monotonic' or a softwarp.Moves\(weights, penalties\)"
    with pytest.raises(error, match=f"^soft_dtw: moves must be {works}, got "):
        sw.soft_dtw(X, Y, moves=moves)


POSITIVE = "must be positive and finite, got .*; to forbid a move, give it a penalty of math.inf"
THREE = "must be three numbers, for the diagonal, x alone and y alone"


@pytest.mark.parametrize(
    ("name", "given", "error", "message"),
    [
        *[("weights", (1, weight, 1), ValueError, POSITIVE) for weight in (0, -1, inf, nan)],
        ("weights", (10**400, 1, 1), ValueError, POSITIVE),
        ("penalties", (0, 0, nan), ValueError, "must be finite, or math.inf to forbid a move"),
        ("penalties", (-inf, 0, 0), ValueError, "must be finite, or math.inf to forbid a move"),
        ("penalties", (inf, inf, inf), ValueError, "forbids all three moves; make at least one"),
        ("weights", (1, 1), ValueError, THREE),
        ("penalties", np.zeros(4), ValueError, THREE),
        *[("weights", given, TypeError, THREE) for given in (2, "211", None, (True, 1, 1))],
        ("penalties", (0, 1j, 0), TypeError, THREE),
        ("penalties", np.zeros((3, 1)), TypeError, THREE),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_weights_and_penalties_are_told_what_would_work(name, given, error, message):
    with pytest.raises(error, match=f"^Moves: {name} {message}"):
        sw.Moves(**{name: given})


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("option", ["moves", "x_slack", "y_slack"])
def test_each_function_checks_them_under_its_own_name(name, option):
    with pytest.raises(TypeError, match=f"^{name}: {option} must be"):
        CALLS[name](**{option: object()})


def test_moves_are_values():
    moves = sw.Moves(weights=(2, 1, 1), penalties=(0, inf, 0.5))
    same = sw.Moves(np.array([2, 1, 1]), [0, np.inf, np.float32(0.5)])
    copies = [same, pickle.loads(pickle.dumps(moves)), copy.deepcopy(moves)]
    assert copies == [moves] * 3
    assert len({moves, *copies, sw.Moves(), sw.Moves(weights=(2, 1, 1))}) == 3
    assert repr(same) == "Moves(weights=(2.0, 1.0, 1.0), penalties=(0.0, inf, 0.5))"
    assert dataclasses.replace(moves, weights=(1, 1, 1)) == sw.Moves(penalties=(0, inf, 0.5))
    with pytest.raises(AttributeError):
        moves.weights = 1, 1, 1


@pytest.mark.parametrize("name", DIVERGENCES)
@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ({"moves": "monotonic"}, "give moves the same weight and penalty for x alone and y alone"),
        ({"moves": sw.Moves(weights=(1, 2, 1))}, "give moves the same weight"),
        ({"moves": sw.Moves(penalties=(0, 0, 0.1))}, "give moves the same weight"),
        ({"y_slack": inf}, "make x_slack and y_slack equal"),
        ({"x_slack": (1, 0), "y_slack": (0, 1)}, "make x_slack and y_slack equal"),
    ],
    ids=lambda value: str(value)[:60],
)
def test_a_divergence_must_treat_x_and_y_alike(name, options, cure):
    with pytest.raises(ValueError, match=f"^{name}: a divergence must treat x and y alike; {cure}"):
        CALLS[name](**options)


@pytest.mark.parametrize("name", ["divergence", "sharp_divergence", "mean_cost_divergence"])
@pytest.mark.parametrize(
    "options",
    [
        {"moves": "symmetric2", "x_slack": 1, "y_slack": (1, 1.0)},
        {"moves": sw.Moves((1, 2, 3), (0, inf, inf)), "x_slack": inf, "y_slack": inf},
    ],
    ids=["spelled differently", "weights of forbidden moves"],
)
def test_options_that_only_look_lopsided_give_a_symmetric_divergence(name, options):
    there, back = CALLS[name](**options), getattr(sw, name)(Y, X, **options)
    assert np.isfinite(there)
    assert there == pytest.approx(back, rel=1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x_slack": (0, 1)}, "x_slack and y_slack must be 0"),
        ({"y_slack": inf}, "x_slack and y_slack must be 0"),
        ({"moves": "symmetric2"}, "moves must have weights of 1, .*; penalties are fine"),
        ({"moves": sw.Moves(weights=(2, 2, 2))}, "moves must have weights of 1"),
    ],
)
def test_dilate_refuses_slack_and_weights(options, message):
    with pytest.raises(ValueError, match=f"^dilate: {message}"):
        sw.dilate(X, Y, **options)


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("best_path", "gamma"),
        ("best_path_from_cost", "gamma"),
        ("warp", "slack"),
        *[(name, "metric") for name in OF_COSTS],
    ],
)
def test_an_option_that_a_function_lacks_is_refused_with_those_that_it_has(name, option):
    message = f"^{name}: unexpected keyword argument '{option}'; the options are .*moves.*y_slack"
    with pytest.raises(TypeError, match=message):
        CALLS[name](**{option: 1})


@pytest.mark.parametrize(
    ("band", "message"),
    [
        ([[1, 3], [0, 4], [3, 6]], r"band\[1\] is \[0, 4\), which decreases"),
        ([[0, 4], [0, 3], [3, 6]], r"band\[1\] is \[0, 3\), which decreases"),
        ([[0, 1], [3, 4], [3, 6]], r"band\[1\] is \[3, 4\), which leaves no path"),
        ([[2, 1], [2, 4], [3, 6]], r"band\[0\] is \[2, 1\), which ends before it begins"),
        ([[-1, 3], [2, 4], [3, 6]], r"band\[0\] is \[-1, 3\), which is not within \[0, 6\)"),
        ([[0, 3], [2, 4], [3, 7]], r"band\[2\] is \[3, 7\), which is not within \[0, 6\)"),
    ],
)
def test_slack_does_not_excuse_bad_ranges(band, message):
    with pytest.raises(ValueError, match=f"^soft_dtw: {message}"):
        sw.soft_dtw(X, Y, band=band, x_slack=inf, y_slack=inf)


@pytest.mark.parametrize(
    ("band", "slack"),
    [([[1, 3], [2, 4], [3, 5]], {"y_slack": 1}), ([[0, 0], [0, 4], [3, 6]], {"x_slack": 1})],
    ids=str,
)
def test_ranges_may_miss_a_corner_only_with_slack(band, slack):
    expected = textbook(X, Y, band=band, **slack).value
    assert_value(sw.soft_dtw(X, Y, band=band, **slack), expected, 1, 9)
    with pytest.raises(ValueError, match=r"^soft_dtw: band\[0\] is .* leaves no path"):
        sw.soft_dtw(X, Y, band=band, moves="symmetric2")


@pytest.mark.parametrize("band", [[[2, 3], [2, 4], [3, 6]], [[0, 0]] * 3], ids=str)
def test_ranges_beyond_the_reach_of_the_slack_leave_no_path(band):
    value, gradients = sw.soft_dtw_value_and_grad(X, Y, band=band, y_slack=1)
    assert value == inf
    assert not np.concatenate(gradients).any()
    assert sw.warp(X, Y, band=band, y_slack=1).tolist() == [0, 0, 0]
    with pytest.raises(ValueError, match=r"^best_path: there is no path"):
        sw.best_path(X, Y, band=band, y_slack=1)


def textbook_warp(x, y, values):
    alignment = textbook(x, y).alignment
    return alignment / alignment.sum(1, keepdims=True) @ values


@pytest.mark.parametrize(
    ("x", "y", "values", "result"),
    [
        ((4,), (5,), None, (4,)),
        ((4, 1), (5,), None, (4,)),
        ((4,), (5, 1), None, (4, 1)),
        ((4, 2), (5, 2), None, (4, 2)),
        ((4, 2), (5, 2), (5,), (4,)),
        ((4,), (5,), (5, 3), (4, 3)),
        ((3, 4, 2), (5, 2), None, (3, 4, 2)),
        ((4, 2), (3, 5, 2), (5,), (3, 4)),
        ((2, 1, 4, 2), (3, 5, 2), (5, 1), (2, 3, 4, 1)),
        ((2, 1, 4, 2), (3, 5, 2), (2, 1, 5, 6), (2, 3, 4, 6)),
        ((4, 2), (5, 2), (1, 5, 6), (1, 4, 6)),
        ((4, 2), (5, 2), (3, 5, 6), (3, 4, 6)),
        ((3, 4, 2), (5, 2), (2, 1, 5, 6), (2, 3, 4, 6)),
        ((0, 4, 2), (5, 2), None, (0, 4, 2)),
    ],
    ids=str,
)
def test_warp_has_the_steps_of_x_the_channels_of_the_values_and_the_batch_of_all(
    rng, x, y, values, result
):
    given = [rng.normal(size=shape) for shape in (x, y, values) if shape]
    got = sw.warp(*given)
    assert got.shape == result

    arrays = [a.reshape(len(a), 1) if a.ndim == 1 else a for a in (*given[:2], given[-1])]
    batch = np.broadcast_shapes(*[a.shape[:-2] for a in arrays])
    for index in np.ndindex(batch):
        expected = textbook_warp(*[np.broadcast_to(a, batch + a.shape[-2:])[index] for a in arrays])
        assert_gradient(got[index].reshape(expected.shape), expected)


@pytest.mark.parametrize(
    ("series", "values", "result"),
    [
        ("float32", "float32", "float32"),
        ("float16", "float16", "float32"),
        ("float32", "float64", "float64"),
        ("float64", "float32", "float64"),
        ("uint8", "int64", "float64"),
    ],
)
def test_warp_computes_in_the_widest_of_its_types(series, values, result):
    x, y, times = np.array(X, series), np.array([0, 1, 3, 3, 2], series), np.arange(5, dtype=values)
    got = sw.warp(x, y, times)
    assert got.dtype == result
    assert_gradient(got, textbook_warp(x, y, times))


def test_warp_takes_lists_ranges_and_views():
    expected = textbook_warp(X, Y, np.arange(6))
    for times in list(range(6)), range(6), np.arange(5.0, -1, -1)[::-1]:
        assert_gradient(sw.warp(X, Y, times), expected)


def test_steps_that_slack_leaves_out_are_warped_to_zero():
    assert sw.warp([50, 1, 2, 50], [1, 2], [7, 8], gamma=0, x_slack=1).tolist() == [0, 7, 8, 0]
    assert_allclose(sw.warp([6, 1, 2], [1, 2], [7, 7], x_slack=1), [0, 7, 7])  # a mass of 1e-11


STEPS = r"values must have a step for each of y's, as \(6,\) or \(..., 6, k\), got shape"


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        (1.0, ValueError, rf"{STEPS} \(\)"),
        (np.ones(3), ValueError, rf"{STEPS} \(3,\)"),
        (np.ones((6, 0)), ValueError, rf"{STEPS} \(6, 0\)"),
        (np.ones((2, 6)), ValueError, rf"{STEPS} \(2, 6\); .* pass values\[..., None\]"),
        (np.ones((3, 6, 1)), ValueError, r"the batch axes of values, \(3,\), and of the series"),
        (list("abcdef"), TypeError, "values must hold real numbers"),
        (np.ones(6, complex), TypeError, "values must hold real numbers"),
    ],
)
def test_bad_values_are_named(values, error, message):
    with pytest.raises(error, match=f"^warp: {message}"):
        sw.warp(np.ones((2, 3, 1)), Y, values)


@pytest.mark.parametrize("gamma", [0, 1e-3])
def test_warp_under_a_band_recovers_the_times_of_200_000_steps_in_little_memory(gamma):
    steps = np.arange(200_000.0)
    times = steps + np.round(5 * np.sin(steps * (20 * np.pi / steps[-1])))
    tracemalloc.start()
    got = sw.warp(times, steps, steps, band=8, gamma=gamma)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # Where the times jump, a step of x also takes the step of y that is jumped over.
    assert np.abs(got - times).max() <= 0.5
    assert np.isclose(got, times, rtol=0, atol=1e-6).mean() > 0.998
    assert peak < 20 * steps.nbytes


@pytest.mark.parametrize("batch", [(), (1,), (3,), (2, 3), (2, 1, 2)], ids=str)
def test_paths_are_nested_like_the_batch_axes(rng, batch):
    x, y = rng.normal(size=(*batch, 4, 1)), rng.normal(size=(*batch[-1:], 6, 1))
    for paths in sw.best_path(x, y), sw.best_path_from_cost((x - y.swapaxes(-1, -2)) ** 2):
        for index in np.ndindex(batch):
            path = paths
            for k, extent in zip(index, batch, strict=True):
                assert (type(path), len(path)) == (list, extent)
                path = path[k]
            expected = np.argwhere(textbook(x[index], y[index[-1:]], gamma=0).alignment)
            assert_same_numbers(path, expected, strict=True)


@pytest.mark.parametrize(
    ("batch", "expected"), [((0,), []), ((0, 2), []), ((2, 0), [[], []]), ((1, 0, 3), [[]])]
)
def test_an_empty_batch_has_empty_lists_of_paths(batch, expected):
    assert sw.best_path(np.ones((*batch, 4, 1)), Y) == expected
    assert sw.best_path_from_cost(np.ones((*batch, 4, 6)), moves="monotonic") == expected


def test_one_length_serves_a_whole_batch_of_paths():
    paths = sw.best_path_from_cost(np.ones((2, 5, 5)), x_lengths=2, y_lengths=[2, 1])
    assert_array_equal(paths[0], [[0, 0], [1, 1]])
    assert_array_equal(paths[1], [[0, 0], [1, 0]])
