"""dtw-python's defaults are the Euclidean metric and symmetric2."""

from math import inf

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import softwarp as sw

SHAPES = [(1, 6), (7, 1), (20, 20), (33, 70), (150, 41)]
PATTERNS = {"symmetric2": "symmetric2", "symmetric1": None}


@pytest.fixture(scope="module")
def dtw():
    import dtw

    return dtw


@pytest.fixture(params=SHAPES, ids=str)
def pair(request, rng):
    return [rng.normal(size=(steps, 3)) for steps in request.param]


def assert_same_match(theirs, x, y, **options):
    assert sw.soft_dtw(x, y, gamma=0, **options) == pytest.approx(theirs.distance, rel=1e-12)
    assert_array_equal(sw.best_path(x, y, **options).T, [theirs.index1, theirs.index2])


def test_its_defaults_are_symmetric2_on_euclidean_costs(dtw, pair):
    theirs, options = dtw.dtw(*pair), {"metric": "euclidean", "moves": "symmetric2"}
    assert_same_match(theirs, *pair, **options)
    per_step = sw.soft_dtw(*pair, gamma=0, **options) / sum(map(len, pair))
    assert per_step == pytest.approx(theirs.normalizedDistance, rel=1e-12)


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize(
    ("method", "metric"), [("sqeuclidean", "sqeuclidean"), ("cityblock", "manhattan")]
)
def test_distances_and_paths_agree(dtw, pair, pattern, method, metric):
    theirs = dtw.dtw(*pair, dist_method=method, step_pattern=pattern)
    assert_same_match(theirs, *pair, metric=metric, moves=PATTERNS[pattern])


@pytest.mark.parametrize("pattern", PATTERNS)
def test_paths_of_given_costs_agree(dtw, rng, pattern):
    cost = rng.uniform(size=(30, 45))
    theirs = dtw.dtw(cost, step_pattern=pattern)
    path = sw.best_path_from_cost(cost, moves=PATTERNS[pattern])
    assert_array_equal(path.T, [theirs.index1, theirs.index2])


@pytest.mark.parametrize("open_begin", [False, True])
def test_open_ends_are_slack_if_all_ends_have_one_divisor(dtw, pair, open_begin):
    by_query_length = dtw.StepPattern(dtw.symmetric1.mx, "N")
    theirs = dtw.dtw(*pair, step_pattern=by_query_length, open_begin=open_begin, open_end=True)
    assert_same_match(theirs, *pair, metric="euclidean", y_slack=(inf if open_begin else 0, inf))


def test_under_symmetric2_it_picks_the_end_by_cost_per_step_and_slack_by_cost(dtw, rng):
    x, y = rng.normal(size=(20, 3)), rng.normal(size=(50, 3))
    theirs = dtw.dtw(x, y, open_end=True, keep_internals=True)
    options = {"metric": "euclidean", "moves": "symmetric2"}
    assert_same_match(theirs, x, y[: theirs.jmin + 1], **options)

    ours = sw.soft_dtw(x, y, gamma=0, y_slack=(0, inf), **options)
    assert ours == pytest.approx(np.min(theirs.costMatrix[-1]), rel=1e-12)
    assert ours < theirs.distance
