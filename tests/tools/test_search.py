import itertools
from math import inf

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import softwarp as sw
from reference import METRICS, VALUE_TOLERANCE, costs_and_slopes, weights_and_penalties
from sampling import sample
from softwarp._tools import profile

# Their numbers are exact in binary, so that ties on whole numbers are exact too.
MOVES = {
    "default": None,
    "symmetric2": "symmetric2",
    "monotonic": "monotonic",
    "uneven": sw.Moves(weights=(1, 2, 0.25), penalties=(0.5, -0.25, 0)),
    "paid_to_linger": sw.Moves(penalties=(0, 0, -1.5)),
    "no_diagonal": sw.Moves(penalties=(inf, 0, 0)),
    "x_leads": sw.Moves(penalties=(0, 0, inf)),
    "diagonal_alone": sw.Moves(penalties=(0, inf, inf)),
    "x_alone": sw.Moves(penalties=(inf, 0, inf)),
    "y_alone": sw.Moves(penalties=(inf, inf, 0)),
}


def candidates(query, series, metric="sqeuclidean", moves=None, warp_penalty=0):
    """The value and the first step of the best match that ends at each step, cell by cell."""
    columns = costs_and_slopes(query, series, metric)[0].astype(float).T.tolist()
    weights, penalties = weights_and_penalties(moves)
    penalties = np.add(penalties, [0, warp_penalty, warp_penalty]).tolist()
    unreached = inf, None
    before, found = [unreached] * (len(query) + 1), []
    for j, costs in enumerate(columns):
        column = [unreached]
        for i, cost in enumerate(costs):
            best = (cost, j) if i == 0 else unreached
            for move, (value, begin) in enumerate((before[i], column[i], before[i + 1])):
                value += weights[move] * cost + penalties[move]
                if value < best[0]:
                    best = value, begin
            column.append(best)
        before = column
        found.append(column[-1])
    return found


def chosen(found):
    """The begin and the end of each match, best first."""
    taken, matches = np.zeros(len(found), bool), []
    for value, last in sorted((value, last) for last, (value, _) in enumerate(found)):
        steps = slice(found[last][1], last + 1)
        if value < inf and not taken[steps].any():
            taken[steps] = True
            matches.append([steps.start, steps.stop])
    return matches


def assert_found(query, series, k, **options):
    expected, got = candidates(query, series, **options), sw.search(query, series, k, **options)
    tolerance = VALUE_TOLERANCE[got.profile.dtype.name]
    values = [value for value, _ in expected]
    assert_allclose(got.profile, values, rtol=tolerance, atol=tolerance * len(query))
    assert np.c_[got.begin, got.end].tolist() == chosen(expected)[:k]
    assert_array_equal(got.value, got.profile[got.end - 1])
    return got


@pytest.mark.parametrize(
    ("moves", "metric", "channels", "penalty"),
    sample(itertools.product(MOVES, METRICS, [2, 3, 17], [0, 0.3]), 20),
)
def test_matches_are_taken_by_value_unless_they_overlap(
    rng, dtype, moves, metric, channels, penalty
):
    query, series = (rng.normal(size=(steps, channels)).astype(dtype) for steps in (7, 90))
    got = assert_found(query, series, 5, moves=MOVES[moves], metric=metric, warp_penalty=penalty)
    assert [array.dtype for array in got] == [np.int64, np.int64, dtype, dtype]


@pytest.mark.parametrize(
    ("moves", "n", "m"), sample(itertools.product(MOVES, [1, 2, 5, 70], [1, 4, 33, 130]), 20)
)
def test_ties_go_to_starting_then_by_move_and_to_the_earlier_end(rng, dtype, moves, n, m):
    query, series = (rng.integers(0, 3, steps).astype(dtype) for steps in (n, m))
    assert_found(query, series, m + 1, moves=MOVES[moves])


def test_one_match_is_the_default_and_fewer_than_k_may_be_left():
    query, series = [1, 3], [1, 3, 1, 3]
    assert sw.search(query, series).end.tolist() == [2]
    assert sw.search(query, series, 10**30).end.tolist() == [2, 4]


def test_a_series_with_no_room_for_a_match_has_none():
    found = sw.search([1, 2, 3], [1, 2], moves="monotonic")
    assert [array.tolist() for array in found] == [[], [], [], [inf, inf]]
    assert found.begin.dtype == found.end.dtype == np.int64


def uncut(query, series, k, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(profile, "_SHORTEST_STRETCH", 2 * len(series))
        return sw.search(query, series, k, **options)


def assert_same_as_uncut(query, series, k, **options):
    got = sw.search(query, series, k, **options)
    for mine, whole in zip(got, uncut(query, series, k, **options), strict=True):
        assert_array_equal(mine, whole, strict=True)
    return got


def edges(n, count):
    """The steps at which the first stretches start."""
    stretch = max(profile._STRETCH * n, profile._SHORTEST_STRETCH)
    return [profile._LEAD_IN * n + k * stretch for k in range(count)]


@pytest.mark.parametrize(
    ("n", "stretches", "beyond", "moves"),
    sample(itertools.product([1, 5, 40], [0, 1, 2, 5], [-1, 0, 1, 7], MOVES), 24),
)
def test_lengths_around_the_edges_of_stretches_give_the_bits_of_one_pass(
    rng, dtype, n, stretches, beyond, moves
):
    m = edges(n, stretches + 1)[-1] + beyond
    query, series = (rng.normal(size=(steps, 2)).astype(dtype) for steps in (n, m))
    assert_same_as_uncut(query, series, 20, moves=MOVES[moves])


@pytest.mark.parametrize(("metric", "channels"), sample(itertools.product(METRICS, [1, 9, 40]), 5))
def test_every_metric_gives_the_bits_of_one_pass_on_any_threads(rng, dtype, metric, channels):
    query, series = (rng.normal(size=(steps, channels)).astype(dtype) for steps in (20, 4000))
    assert_same_as_uncut(query, series, 20, metric=metric, threads=3)


@pytest.mark.parametrize("moves", ["default", "monotonic", "symmetric2"])
@pytest.mark.parametrize("stretches", [0, 1, 3])
def test_a_match_is_whole_however_far_back_it_reaches(rng, moves, stretches):
    query, starts = np.array([10.0, 20, 30]), edges(3, 7)
    lead_in = starts[0]
    for back, past in itertools.product(range(lead_in - 1, lead_in + 3), [0, 1, 2, 500]):
        series = rng.integers(0, 3, starts[-1] + 9).astype(float)
        begin, end = starts[1] - back, starts[1 + stretches] + past
        series[begin:end] = np.repeat(query, [1, end - begin - 2, 1])
        got = assert_same_as_uncut(query, series, 3, moves=MOVES[moves])
        assert (got.begin[0], got.end[0], got.value[0]) == (begin, end, 0)


def test_one_match_may_span_the_whole_series():
    got = assert_found([10, 20, 30], np.repeat([10, 20, 30], [1, 5000, 1]), 1)
    assert (got.begin[0], got.end[0]) == (0, 5002)


@pytest.mark.parametrize(
    ("moves", "n", "at_once"), sample(itertools.product(MOVES, [1, 2, 4, 9], [1, 3, 32]), 20)
)
def test_plateaus_and_ties_over_many_short_stretches(rng, dtype, monkeypatch, moves, n, at_once):
    small = {"_STRETCH": 1, "_SHORTEST_STRETCH": 8, "_STEPS_AT_ONCE": 1, "_FEWEST_AT_ONCE": at_once}
    for name, value in small.items():
        monkeypatch.setattr(profile, name, value)
    query = rng.integers(0, 4, n)
    levels = np.concatenate([query, rng.integers(0, 4, 30), query, rng.integers(0, 4, 10)])
    series = np.repeat(levels, rng.choice([1, 1, 1, 2, 9, 40], len(levels)))
    assert_found(query.astype(dtype), series.astype(dtype), len(series), moves=MOVES[moves])


def test_steps_whose_costs_overflow_end_no_match_and_spoil_no_other(rng):
    query, starts = rng.normal(size=4), edges(4, 4)
    series = rng.normal(size=starts[-1] + 50)
    spikes = [starts[0] - 1, starts[1] - 1, starts[2] - 2, starts[2], starts[3] - 1]
    series[spikes] = 1e200
    got = assert_same_as_uncut(query, series, 50)
    assert np.flatnonzero(~np.isfinite(got.profile)).tolist() == spikes


def test_a_series_of_several_batches_of_stretches_finds_what_was_planted(rng):
    query, series = np.float32([10, 20, 30, 20]), rng.random(600_000, np.float32)
    begins = [0, 2**18 - 50, 2**19 + 5, len(series) - 103]
    for begin in begins:
        series[begin : begin + 103] = np.repeat(query, [1, 100, 1, 1])
    got = assert_same_as_uncut(query, series, 4)
    assert (got.begin.tolist(), got.value.tolist()) == (begins, [0] * 4)


def test_lists_and_views_are_searched_as_their_numbers(rng):
    series = rng.integers(0, 9, (6000, 4)).astype(float)[::-2, ::2]
    assert_found([[1, 2], [3, 4]], series, 3)


@pytest.mark.parametrize("library", ["torch", "jax"], indirect=True)
def test_tensors_give_their_own_kind_of_array(library, rng):
    query, series = rng.normal(size=4), rng.normal(size=30)
    tensors = library.tensor(query), library.tensor(series)
    got = sw.search(*tensors, 2, warp_penalty=library.tensor(np.float64(0.5)))
    for mine, expected in zip(got, assert_found(query, series, 2, warp_penalty=0.5), strict=True):
        assert type(mine) is type(tensors[0])
        assert_array_equal(np.asarray(mine), expected, strict=True)


def test_tensors_that_ask_for_gradients_are_searched_without_them():
    import torch

    found = sw.search(torch.tensor([1.0, 3], requires_grad=True), torch.tensor([0.0, 1, 3]))
    assert (found.begin.item(), found.value.dtype) == (1, torch.float32)
    assert not found.value.requires_grad


def test_traced_series_are_refused():
    import jax

    with pytest.raises(TypeError, match=r"^search: query is traced.*outside of compiled"):
        jax.jit(sw.search)(np.ones(2), np.ones(5))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 0}, "k must be at least 1"),
        ({"k": 1.5}, "k must be an integer"),
        ({"k": True}, "k must be an integer"),
        ({"query": []}, "query is empty"),
        ({"series": 1.0}, "series is a scalar"),
        ({"query": [1, inf]}, "query is not finite at step 1"),
        ({"series": [1, 2, np.nan]}, "series is not finite at step 2"),
        ({"series": np.ones((3, 2))}, "query has 1 channels and series has 2"),
        ({"series": np.ones((2, 3, 1))}, r"series has shape \(2, 3, 1\), and must be one series"),
        ({"moves": "free"}, "moves must be 'symmetric2', 'monotonic' or"),
        ({"warp_penalty": inf}, "warp_penalty must be finite"),
        *[
            ({name: 1}, f"unexpected .* '{name}'; the options are metric, moves, threads, warp_pen")
            for name in ("gamma", "band", "x_slack", "y_slack", "x_lengths", "y_lengths")
        ],
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=f"^search: {message}"):
        sw.search(**{"query": [1, 2], "series": [1, 2, 3]} | arguments)
