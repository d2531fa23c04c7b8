import itertools
from math import inf

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import softwarp as sw
from reference import assert_same_numbers, textbook, textbook_divergence
from sampling import sample

pytestmark = pytest.mark.filterwarnings("error")


def objective(z, X, weights=None, divergence=False, **options):
    """The textbook's value and gradient."""
    solutions = [(textbook_divergence if divergence else textbook)(z, x, **options) for x in X]
    return (
        float(np.average([solution.value for solution in solutions], weights=weights)),
        np.average([solution.gx for solution in solutions], axis=0, weights=weights).astype(float),
    )


SMOOTH = [
    {
        "divergence": divergence,
        "gamma": gamma,
        "band": band,
        "warp_penalty": penalty,
        "metric": metric,
    }
    for divergence, gamma, band, penalty, metric in itertools.product(
        (False, True), (0, 0.1, 1), (None, 1), (0, 0.5), ("sqeuclidean",)
    )
] + [{"metric": "cosine"}, {"metric": "gak"}, {"divergence": True, "warp_penalty": -0.2}]


@pytest.mark.parametrize("options", sample(SMOOTH, 10), ids=str)
def test_the_textbook_gradient_vanishes_there(ragged, rng, options):
    weights = rng.uniform(0.1, 3, len(ragged))
    for tol, slope in (1e-5, 3e-2), (1e-13, 1e-5):
        z = sw.barycenter(ragged, weights, tol=tol, **options)
        assert np.abs(objective(z, ragged, weights, **options)[1]).max() < slope


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_distances_give_a_median(metric):
    z = sw.barycenter([[1.0], [2.0], [30.0]], metric=metric, tol=1e-7)
    assert_allclose(z, [2], atol=1e-2)


def test_single_steps_give_their_weighted_mean():
    with pytest.warns(UserWarning, match="has one step and 2 channels"):
        z = sw.barycenter([[[1, 0]], [[5, 8]]], [3, 1], init=[[40, -7]])
    assert_allclose(z, [[2, 2]], atol=1e-5)


def test_no_iteration_gives_the_start():
    X = [[0, 2, 4], [8, 0]]
    assert_allclose(sw.barycenter(X, [3, 1], max_iter=0), [2, 2.5, 3])
    init = np.array([1.0, 7])
    start = sw.barycenter(X, init=init, max_iter=0)
    assert start.tolist() == [1, 7]
    assert not np.shares_memory(start, init)


def test_shifted_peaks_average_to_one_full_peak():
    X = 4 * np.eye(9)[2:7]
    z = sw.barycenter(X, init=np.eye(9)[4], gamma=0.01)
    assert_allclose(z, 4 * np.eye(9)[4], atol=1e-3)


def test_one_series_is_its_own_barycenter_only_under_the_divergence(ragged):
    weights = np.eye(len(ragged))[4]
    z = sw.barycenter(ragged, weights, divergence=True)
    assert_array_equal(z, ragged[4])
    assert np.abs(sw.barycenter(ragged, weights) - ragged[4]).max() > 0.1


def test_weights_count_as_repeats(ragged):
    X = ragged[:2]
    weighted = sw.barycenter(X, [2e300, 1e300], length=7)
    assert_allclose(weighted, sw.barycenter([X[0], *X], length=7), atol=1e-5, equal_nan=False)


@pytest.mark.parametrize(
    ("scale", "offset"), [(1e-12, 0), (1e-3, 0), (1e6, 0), (1e30, 0), (1, 1e7)]
)
def test_units_and_origin_do_not_matter(trace, scale, offset):
    X = trace["X_train"][trace["y_train"] == 4][:5]  # large enough to be searched in float32
    moved = sw.barycenter([x * scale + offset for x in X], gamma=scale**2)
    assert_allclose((moved - offset) / scale, sw.barycenter(X), atol=2e-2, equal_nan=False)


# The mean Soft-DTW that tslearn 0.11's softdtw_barycenter reaches, rounded down. Compiling it takes
# longer than all of these tests; docs/migrating.md and bench/tools.py call it.
@pytest.mark.parametrize(
    ("kind", "gamma", "theirs"),
    [(1, 1.0, -143.7529), (2, 0.1, -10.6043), (3, 1.0, -150.4134), (4, 0.1, -11.8367)],
)
def test_it_is_as_low_as_tslearn(trace, kind, gamma, theirs):
    X = trace["X_train"][trace["y_train"] == kind][:6, ::3]
    assert objective(sw.barycenter(X, gamma=gamma), X, gamma=gamma)[0] <= theirs


def test_the_result_is_shaped_and_typed_like_a_member(rng, dtype):
    X = rng.normal(size=(3, 5)).astype(dtype)
    assert sw.barycenter(X).dtype == dtype
    assert sw.barycenter(X).shape == (5,)
    assert sw.barycenter(X[..., None]).shape == (5, 1)
    assert sw.barycenter(X, length=1).shape == (1,)
    assert sw.barycenter(X, init=np.zeros(8)).shape == (8,)


def test_the_length_is_the_weighted_median():
    X = [np.zeros(n) for n in (2, 9, 4)]
    assert len(sw.barycenter(X)) == 4
    assert len(sw.barycenter(X, [3, 1, 1])) == 2
    assert len(sw.barycenter(X[:2])) == 9


def test_a_start_that_is_already_best_comes_back_as_a_copy():
    init = np.ones(3)
    z = sw.barycenter(np.ones((2, 3)), init=init)
    assert_array_equal(z, init)
    assert not np.shares_memory(z, init)


def test_lengths_leave_the_padding_unread(ragged, nan_padded):
    X = np.nan_to_num(nan_padded(ragged), nan=np.inf)
    z = sw.barycenter(X, x_lengths=[len(series) for series in ragged])
    assert_same_numbers(z, sw.barycenter(ragged))


def test_ranges_confine_the_paths(rng):
    X = rng.normal(size=(4, 5))
    diagonal = np.arange(5)[:, None] + [0, 1]
    assert_allclose(sw.barycenter(X, band=diagonal, init=np.zeros(5)), X.mean(axis=0), atol=1e-4)


def test_the_threads_do_not_show(trace):
    X = trace["X_train"][:8]
    assert_same_numbers(sw.barycenter(X, threads=3), sw.barycenter(X, threads=1))


def test_it_warns_when_it_runs_out_of_iterations(ragged):
    init = np.zeros((6, 2))
    with pytest.warns(RuntimeWarning, match="^barycenter: did not converge.*max_iter=1") as caught:
        z = sw.barycenter(ragged, init=init, max_iter=1)
    assert caught[0].filename == __file__
    assert objective(z, ragged)[0] < objective(init, ragged)[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": [1]}, r"weights has shape \(1,\)"),
        ({"weights": [1, -1]}, r"weights\[1\] is -1"),
        ({"weights": [np.nan, 1]}, r"weights\[0\] is nan"),
        ({"weights": [0, 0]}, "the entries of weights are all 0"),
        ({"length": 0}, "length must be at least 1"),
        ({"length": 2.5}, "length must be an integer"),
        ({"length": 3, "init": [1, 2]}, "length is 3, but init has 2 steps"),
        ({"init": np.ones((2, 3))}, "the series of init have 3 channels, and those of X have 1"),
        ({"init": np.ones((1, 2, 1))}, r"init has shape \(1, 2, 1\)"),
        ({"init": [np.nan, 1]}, "series 0 of init has NaN at step 0"),
        ({"tol": -1}, "tol must be finite and not negative"),
        ({"max_iter": -1}, "max_iter must be at least 0"),
        ({"y_lengths": [2, 2]}, "there is no y_lengths"),
        ({"gamma": np.nan}, "gamma must be finite"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=f"^barycenter: {message}"):
        sw.barycenter([[1, 2], [3, 4]], **arguments)


@pytest.mark.parametrize(
    "options",
    [
        {"moves": "symmetric2"},
        {"moves": "monotonic"},
        {"moves": sw.Moves((1, 0.2, 3), (0.1, 0, 0.5)), "gamma": 0.1},
        {"y_slack": inf},
        {"moves": "monotonic", "x_slack": (0, 2), "gamma": 0},
        {"moves": "symmetric2", "x_slack": 1, "y_slack": 1, "divergence": True},
    ],
    ids=str,
)
def test_it_descends_to_a_level_point_of_the_objective_with_moves_and_slack(ragged, rng, options):
    X, init = [series for series in ragged if len(series) >= 4], rng.normal(size=(4, 2))
    value, gradient = objective(sw.barycenter(X, init=init, tol=1e-13, **options), X, **options)
    assert value < objective(init, X, **options)[0] - 0.1
    assert np.abs(gradient).max() < 1e-5


def test_slack_finds_the_shape_that_the_series_share():
    X = [[9, 9, 1, 4, 2], [1, 4, 2, -7], [-5, 8, 1, 4, 2, 6, 6]]
    z = sw.barycenter(X, init=[1.5, 3.5, 2.5], y_slack=inf, moves="monotonic", gamma=0.01)
    assert_allclose(z, [1, 4, 2], atol=1e-3)


def test_a_length_that_leaves_no_path_is_named():
    X = [np.zeros(n) for n in (3, 6, 8)]
    message = "^barycenter: the moves.* no path .* a series of 6 steps .*; choose another length"
    with pytest.raises(ValueError, match=message):
        sw.barycenter(X, moves="monotonic")
    assert_array_equal(sw.barycenter(X, length=3, moves="monotonic"), np.zeros(3))


@pytest.mark.parametrize("options", [{"moves": "monotonic"}, {"y_slack": 1}], ids=str)
def test_a_lopsided_divergence_is_refused(ragged, options):
    with pytest.raises(ValueError, match=r"^barycenter: a divergence must treat x and y alike"):
        sw.barycenter(ragged, divergence=True, **options)
