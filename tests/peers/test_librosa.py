"""librosa has time along the last axis, y alone before x alone, and paths from the end.

All calls have arguments of the same types, so that numba compiles each function once.
"""

import functools
from math import inf

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import softwarp as sw

MOVES = {
    "default": sw.Moves(),
    "symmetric2": sw.Moves(weights=(2, 1, 1)),
    "weighted": sw.Moves(weights=(1, 0.5, 1.75)),
    "penalised": sw.Moves(penalties=(0.25, 1, 0.5)),
    "both": sw.Moves(weights=(1.5, 2, 1), penalties=(0, 0.25, 0.75)),
    "monotonic": sw.Moves(penalties=(0, inf, 0)),
}


def on_first_call(compiler, *signatures, **settings):
    def decorate(function):
        compiled = functools.cache(lambda: compiler(*signatures, **settings)(function))
        return lambda *arguments, **keywords: compiled()(*arguments, **keywords)

    return decorate


@pytest.fixture(scope="module", autouse=True)
def import_without_compiling_ufuncs():
    """On a new machine the import would spend 15 seconds on ufuncs that DTW does not call."""
    import numba

    with pytest.MonkeyPatch.context() as patch:
        for name in "vectorize", "guvectorize":
            patch.setattr(numba, name, functools.partial(on_first_call, getattr(numba, name)))
        import librosa.sequence  # noqa: F401


def dtw(x, y, moves=MOVES["default"], metric="euclidean", subseq=False):
    """Return its table of values, and its path from the start."""
    import librosa

    its_order = [0, 2, 1]
    table, steps = librosa.sequence.dtw(
        x.T,
        y.T,
        weights_mul=np.take(moves.weights, its_order),
        weights_add=np.take(moves.penalties, its_order),
        metric=metric,
        subseq=subseq,
        backtrack=False,
        return_steps=True,
    )
    end = table[-1].argmin() + 1 if subseq else len(y)
    return table, librosa.sequence.dtw_backtracking(steps[:, :end], subseq=subseq)[::-1]


@pytest.mark.parametrize("moves", MOVES.values(), ids=MOVES)
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine"])
def test_values_and_paths_agree(rng, moves, metric):
    x, y = rng.normal(size=(37, 4)), rng.normal(size=(70, 4))
    table, path = dtw(x, y, moves, metric=metric)
    value = sw.soft_dtw(x, y, gamma=0, metric=metric, moves=moves)
    assert value == pytest.approx(table[-1, -1], rel=1e-12)
    assert_array_equal(sw.best_path(x, y, metric=metric, moves=moves), path)


def test_ties_agree_if_the_series_change_places(rng):
    differ = 0
    for x, y in rng.integers(0, 3, (20, 2, 25, 1)).astype(float):
        ours = sw.best_path(x, y, metric="euclidean")
        assert_array_equal(ours, dtw(y, x)[1][:, ::-1])
        differ += not np.array_equal(ours, dtw(x, y)[1])
    assert differ


@pytest.mark.parametrize("moves", MOVES.values(), ids=MOVES)
def test_the_last_row_of_a_subsequence_table_is_the_profile(rng, moves):
    query, series = rng.normal(size=(12, 2)), rng.normal(size=(2500, 2))
    table, path = dtw(query, series, moves, subseq=True)
    options = {"metric": "euclidean", "moves": moves}
    found = sw.search(query, series, **options)
    assert_allclose(found.profile, table[-1], rtol=1e-12)
    assert (found.begin[0], found.end[0] - 1) == (path[0, 1], path[-1, 1])
    assert_array_equal(sw.best_path(query, series, y_slack=inf, **options), path)
