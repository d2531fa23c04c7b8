import itertools
import tracemalloc
from math import inf

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import softwarp as sw
from reference import assert_same_numbers, textbook, textbook_divergence
from sampling import sample
from softwarp._core import host
from softwarp._tools import blocks

OPTIONS = [
    {"gamma": gamma, "metric": metric, "band": band, "warp_penalty": penalty}
    for gamma, metric, band, penalty in itertools.product(
        (0, 0.1, 2),
        ("sqeuclidean", "euclidean", "manhattan", "cosine", "gak"),
        (None, 0, 2),
        (0, 0.3, -0.2),
    )
]


@pytest.mark.parametrize("options", sample(OPTIONS, 12), ids=str)
@pytest.mark.parametrize("divergence", [False, True])
def test_every_pair_is_the_textbook_value(ragged, divergence, options):
    solve = textbook_divergence if divergence else textbook
    X = ragged[:5]
    expected = np.array([[solve(x, y, **options).value for y in X] for x in X], float)
    assert_allclose(sw.cdist(X, divergence=divergence, **options), expected, atol=1e-11)
    assert_allclose(sw.cdist(X[:2], X, divergence=divergence, **options), expected[:2], atol=1e-11)


@pytest.mark.parametrize("divergence", [False, True])
def test_a_pair_has_the_bits_that_it_has_alone(ragged, dtype, divergence):
    X = [series.astype(dtype) for series in ragged]
    alone = sw.divergence if divergence else sw.soft_dtw
    expected = np.array([[alone(x, y) for y in X] for x in X])
    assert_same_numbers(sw.cdist(X, X, divergence=divergence), expected, strict=True)
    mirrored = np.triu(expected) + np.triu(expected, 1).T
    assert_same_numbers(sw.cdist(X, divergence=divergence), mirrored, strict=True)


def test_float32_terms_are_subtracted_in_double(rng):
    x = np.sin(np.linspace(0, 6, 512)).astype(np.float32)
    y = (x + 1e-3 * rng.normal(size=512)).astype(np.float32)
    expected = float(textbook_divergence(x, y, gamma=10).value)
    assert expected < 1e-4  # where a float32 term has steps of 1e-3
    assert sw.cdist([x, y], divergence=True, gamma=10)[0, 1] == pytest.approx(expected, abs=3e-5)


@pytest.mark.parametrize("pairs", [1, 2, 5, 16, 30])
def test_the_blocks_do_not_show(ragged, monkeypatch, pairs):
    calls = (ragged,), (ragged[:1], ragged), (ragged, ragged[:2]), (ragged[1:], ragged)
    expected = [sw.cdist(*sets, divergence=True) for sets in calls]
    monkeypatch.setattr(blocks, "MOST_PAIRS", pairs)
    for sets, whole in zip(calls, expected, strict=True):
        assert_same_numbers(sw.cdist(*sets, divergence=True), whole)


def test_the_threads_do_not_show(rng):
    X = rng.normal(size=(20, 150))
    assert_same_numbers(sw.cdist(X, threads=3), sw.cdist(X, threads=1))


def test_nothing_is_computed_twice(ragged, monkeypatch):
    computed, real = [], host.launch

    def counting(operation, arrays, options, outputs):
        computed.append(len(options["pairs"]))
        real(operation, arrays, options, outputs)

    monkeypatch.setattr(host, "launch", counting)
    monkeypatch.setattr(blocks, "MOST_PAIRS", 9)
    sw.cdist(ragged, divergence=True)
    assert sum(computed) == 7 * 8 // 2
    computed.clear()
    sw.cdist(ragged, ragged[:4], divergence=True)
    assert sum(computed) == 7 * 4 + 7 + 4


def test_memory_is_the_result_and_one_block(rng):
    X = rng.normal(size=(2000, 2, 8)).astype(np.float32)
    tracemalloc.start()
    result = sw.cdist(X, divergence=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0 <= peak - result.nbytes < 16e6  # the indices of all pairs alone would take 32 MB


def test_lopsided_ranges_are_not_mirrored(rng):
    X = rng.normal(size=(3, 4))
    band = np.array([[0, 4], [1, 4], [2, 4], [3, 4]])
    expected = np.array([[textbook(x, y, band=band).value for y in X] for x in X], float)
    assert not np.allclose(expected, expected.T)
    assert_allclose(sw.cdist(X, band=band), expected, atol=1e-12)


def test_given_lengths_leave_the_padding_unread(ragged, nan_padded):
    X, lengths = nan_padded(ragged, extra=2), [len(series) for series in ragged]
    X[:, -1] = 5.0, np.inf
    assert_same_numbers(sw.cdist(X, x_lengths=lengths), sw.cdist(ragged))
    assert_same_numbers(sw.cdist(ragged[:2], X, y_lengths=lengths), sw.cdist(ragged[:2], ragged))
    firsts = [series[:1] for series in ragged]
    with pytest.warns(UserWarning, match="every series of Y has one step"):
        expected = sw.cdist(ragged, firsts)
    assert_same_numbers(sw.cdist(X, x_lengths=lengths, y_lengths=1), expected)


@pytest.mark.parametrize("divergence", [False, True])
def test_an_infinity_spoils_only_its_own_pairs(rng, divergence):
    X = rng.normal(size=(4, 5))
    clean = sw.cdist(X, divergence=divergence)
    assert np.isfinite(clean).all()
    X[1, 2] = np.inf
    clean[1] = clean[:, 1] = np.nan
    assert_array_equal(sw.cdist(X, divergence=divergence), clean)


def test_a_cost_that_overflows_is_infinite():
    assert sw.cdist([[1e200], [-1e200]], divergence=True).tolist() == [[0, np.inf], [np.inf, 0]]


def test_types_follow_the_functions_of_a_pair():
    small = np.array([[0, 20, 200], [10, 100, 250]], np.uint8)
    assert sw.cdist(small)[0, 1] == pytest.approx(9000)
    assert sw.cdist(small.astype(np.float16)).dtype == np.float32
    assert sw.cdist(small.astype(np.float32), small).dtype == np.float64


def test_no_series_give_an_empty_matrix(ragged):
    assert sw.cdist([]).shape == (0, 0)
    assert sw.cdist([], ragged, divergence=True).shape == (0, 7)
    assert sw.cdist(ragged, np.empty((0, 3, 2))).shape == (7, 0)


def test_the_bar_counts_every_pair(ragged, capsys):
    assert_same_numbers(sw.cdist(ragged, progress=True), sw.cdist(ragged))
    assert "28/28" in capsys.readouterr().err
    sw.cdist(ragged, ragged[:3], divergence=True, progress=True)
    assert "21/21" in capsys.readouterr().err


FULL = [[0, 2], [0, 2]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"Y": np.ones((2, 2, 3))}, "the series of X have 1 channels, and those of Y have 3"),
        ({"Y": [[1, np.nan, 1]]}, "series 0 of Y has NaN at step 1"),
        ({"Y": [[1, np.nan]], "y_lengths": [2]}, "series 0 of Y has NaN at step 1"),
        ({"x_lengths": [2, 3]}, r"x_lengths\[1\] is 3, and must be from 1 to 2"),
        ({"x_lengths": [2, 2, 2]}, r"x_lengths has shape \(3,\)"),
        ({"x_lengths": [1.0, 2.0]}, "x_lengths must hold integers"),
        ({"band": FULL, "divergence": True}, "the band's ranges are for"),
        ({"band": FULL, "Y": [[1], [1, 2]]}, "the band's ranges are for"),
        ({"gamma": -1}, "gamma must not be negative"),
        ({"divergence": "no"}, "divergence must be True or False"),
        ({"progress": "no"}, "progress must be True or False"),
        ({"n_jobs": 2}, "unexpected keyword argument 'n_jobs'"),
        ({"executor": 4}, "executor must be a concurrent.futures.Executor or a Dask client"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=f"^cdist: {message}"):
        sw.cdist([[1, 2], [3, 4]], **arguments)


def test_near_copies_give_distances_that_scikit_learn_takes(rng, dtype):
    from sklearn.cluster import DBSCAN
    from sklearn.metrics import silhouette_score

    noise = np.finfo(dtype).eps ** 0.6 * rng.normal(size=(40, 4))
    X = (np.repeat([[1, 2, 2, 3], [5, 0, 1, 1]], 20, 0) + noise).astype(dtype)
    X[:2] = [1, 2, 2, 3], [1, 2.0001, 2, 3]
    distances = sw.cdist(X, divergence=True)
    assert distances.min() == 0
    assert (np.triu(distances) == np.triu(sw.divergence(X[:, None, :, None], X[:, :, None]))).all()
    labels = DBSCAN(metric="precomputed").fit_predict(distances)
    assert labels.tolist() == [0] * 20 + [1] * 20
    assert silhouette_score(distances, labels, metric="precomputed") == pytest.approx(1)


ALIKE = [
    {"moves": "symmetric2"},
    {"moves": sw.Moves(weights=(1, 0.5, 0.5), penalties=(0.2, 0.4, 0.4)), "band": 2},
    {"x_slack": (1, 2), "y_slack": (1, 2)},
    {"moves": "symmetric2", "x_slack": inf, "y_slack": inf, "gamma": 0},
]
LOPSIDED = [
    {"moves": "monotonic"},
    {"moves": sw.Moves(weights=(1, 0.5, 2))},
    {"moves": sw.Moves(penalties=(0, 0.3, 0))},
    {"y_slack": inf},
    {"x_slack": (2, 0), "y_slack": (0, 2), "gamma": 0},
]


def textbook_matrix(X, solve=textbook, **options):
    return np.array([[solve(x, y, **options).value for y in X] for x in X], float)


@pytest.mark.parametrize("options", ALIKE, ids=str)
@pytest.mark.parametrize("divergence", [False, True])
def test_moves_and_slack_that_treat_x_and_y_alike_are_mirrored(ragged, capsys, divergence, options):
    X = ragged[:4]
    expected = textbook_matrix(X, textbook_divergence if divergence else textbook, **options)
    got = sw.cdist(X, divergence=divergence, progress=True, **options)
    assert_allclose(got, expected, atol=1e-11)
    assert "10/10" in capsys.readouterr().err
    assert_allclose(sw.cdist(X[:2], X, divergence=divergence, **options), expected[:2], atol=1e-11)


@pytest.mark.parametrize("options", LOPSIDED, ids=str)
def test_lopsided_moves_and_slack_are_not_mirrored(ragged, nan_padded, options):
    X = ragged[:5]
    expected = textbook_matrix(X, **options)
    assert not np.allclose(expected, expected.T)
    assert_allclose(sw.cdist(X, **options), expected, atol=1e-11)
    assert_allclose(sw.cdist(nan_padded(X, extra=2), **options), expected, atol=1e-11)
    assert_allclose(sw.cdist(X[:2], X, **options), expected[:2], atol=1e-11)


def test_lopsided_options_are_not_mirrored_for_tensors(ragged):
    import torch

    X, options = ragged[:4], {"moves": "monotonic", "y_slack": (0, 2)}
    got = sw.cdist([torch.tensor(x) for x in X], **options)
    assert_allclose(got, textbook_matrix(X, **options), atol=1e-11)


@pytest.mark.parametrize("options", LOPSIDED, ids=str)
def test_a_lopsided_divergence_is_refused(ragged, options):
    for sets in (ragged,), (ragged, ragged[:2]), ([],):
        with pytest.raises(ValueError, match=r"^cdist: a divergence must treat x and y alike"):
            sw.cdist(*sets, divergence=True, **options)
