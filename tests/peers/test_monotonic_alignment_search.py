"""It maximises scores in float32, takes lengths as a mask, and returns paths as matrices."""

import numpy as np
from numpy.testing import assert_array_equal

import softwarp as sw

TOKENS, FRAMES = np.array([40, 1, 17, 33, 40, 2]), np.array([150, 9, 17, 34, 71, 150])
SHAPE = len(TOKENS), TOKENS.max(), FRAMES.max()
OPTIONS = {"moves": "monotonic", "x_lengths": TOKENS, "y_lengths": FRAMES}


def maximum_path(scores):
    import monotonic_alignment_search
    import torch

    _, i, j = np.ogrid[: SHAPE[0], : SHAPE[1], : SHAPE[2]]
    mask = (i < TOKENS[:, None, None]) & (j < FRAMES[:, None, None])
    tensors = torch.from_numpy(scores), torch.from_numpy(np.float32(mask))
    return monotonic_alignment_search.maximum_path(*tensors).numpy()


def test_paths_are_identical_where_no_moves_tie(rng):
    scores = rng.standard_normal(SHAPE, np.float32)
    theirs = maximum_path(scores)
    assert_array_equal(sw.alignment_from_cost(-scores, gamma=0, **OPTIONS), theirs, strict=True)
    for path, matrix in zip(sw.best_path_from_cost(-scores, **OPTIONS), theirs, strict=True):
        assert_array_equal(path, np.argwhere(matrix))
        assert_array_equal(np.bincount(path[:, 0], minlength=SHAPE[1]), matrix.sum(1))


def test_costs_are_equal_where_moves_tie(rng):
    scores = np.float32(rng.integers(-2, 1, SHAPE))
    ours, theirs = sw.alignment_from_cost(-scores, gamma=0, **OPTIONS), maximum_path(scores)
    best = (theirs * scores).sum((1, 2))
    assert_array_equal((ours * scores).sum((1, 2)), best)
    assert_array_equal(-sw.soft_dtw_from_cost(-scores, gamma=0, **OPTIONS), best)
    assert_array_equal(ours.sum(1), theirs.sum(1))  # one token for each frame
    assert (ours != theirs).any()


def test_of_equal_scores_it_gives_the_spare_frames_to_the_last_token_and_we_to_the_first():
    scores = np.zeros(SHAPE, np.float32)
    ours, theirs = sw.alignment_from_cost(scores, gamma=0, **OPTIONS), maximum_path(scores)
    assert_array_equal(ours[0].sum(1), [111] + [1] * 39)
    assert_array_equal(theirs[0].sum(1), [1] * 39 + [111])
