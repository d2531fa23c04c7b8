"""Lists in which a few series are far longer than the rest, and so are kept apart."""

import pickle
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import devices
import softwarp as sw
from adapters.libraries import Torch
from reference import assert_gradient, assert_same_numbers, textbook
from softwarp._core import host
from softwarp._tools import blocks, buckets
from softwarp._tools.dataset import read
from softwarp.estimators import SoftDTWKMeans, SoftDTWKNeighborsClassifier, SoftDTWNearestCentroid

STEPS = [2, 3, 90, 1, 2, 3, 18, 2, 1, 70, 3, 2, 14, 2, 3, 1, 2, 2, 3, 2]
FEW_STEPS = [2, 40, 3, 1, 2, 2, 30, 3, 2]
METRIC = {"metric": "cosine"}  # under which the order of a pair most often shows in its last bit


@pytest.fixture
def split(monkeypatch):
    monkeypatch.setattr(buckets, "SMALL", 0)


@pytest.fixture
def lopsided(rng, split):
    """Three buckets, whose series take turns in the list."""
    X = [rng.normal(size=(n, 2)) for n in STEPS]
    assert len(read("test", "X", X).buckets) == 3
    return X


@pytest.fixture
def few(rng, split):
    X = [rng.normal(size=(n, 2)) for n in FEW_STEPS]
    assert len(read("test", "X", X).buckets) == 2
    return X


def one_by_one(X, Y, divergence=False, **options):
    alone = sw.divergence if divergence else sw.soft_dtw
    return np.array([[alone(x, y, **options) for y in Y] for x in X])


def mirrored(values):
    return np.triu(values) + np.triu(values, 1).T


@pytest.mark.parametrize("steps", [[500, *[5] * 100], range(1, 2000)], ids=["small", "even"])
def test_an_ordinary_list_takes_one_call(steps, native_calls):
    sw.cdist([np.zeros(n) for n in steps], [[0.0]])
    assert len(native_calls) == 1


@pytest.mark.parametrize("pairs", [4, blocks.MOST_PAIRS])
@pytest.mark.parametrize("divergence", [False, True])
def test_a_pair_has_the_bits_that_it_has_alone(lopsided, dtype, divergence, pairs, monkeypatch):
    monkeypatch.setattr(blocks, "MOST_PAIRS", pairs)
    X, options = [series.astype(dtype) for series in lopsided], METRIC | {"divergence": divergence}
    expected = one_by_one(X, X, **options)
    assert (expected != expected.T).any()
    assert_same_numbers(sw.cdist(X, X, **options), expected, strict=True)
    assert_same_numbers(sw.cdist(X[:2], X, **options), expected[:2], strict=True)
    assert_same_numbers(sw.cdist(X, X[:2], **options), expected[:, :2], strict=True)
    assert_same_numbers(sw.cdist(X, **options), mirrored(expected), strict=True)


def test_nothing_is_computed_twice(lopsided, native_calls):
    sw.cdist(lopsided, divergence=True)
    assert sum(len(call.options["pairs"]) for call in native_calls) == 20 * 21 // 2


def test_an_executor_and_a_bar_change_nothing(lopsided, capsys):
    with ThreadPoolExecutor(2) as pool:
        got = sw.cdist(lopsided, divergence=True, executor=pool, progress=True)
    assert_same_numbers(got, mirrored(one_by_one(lopsided, lopsided, divergence=True)))
    assert "210/210" in capsys.readouterr().err


def test_every_bucket_gets_the_wider_type(lopsided):
    narrow = [series.astype(np.float32) for series in lopsided]
    assert_same_numbers(sw.cdist(narrow, lopsided), one_by_one(narrow, lopsided), strict=True)


def test_no_series_give_an_empty_matrix(lopsided):
    assert sw.cdist([], lopsided).shape == (0, 20)


def test_lengths_and_trailing_nan_shorten_the_right_series(lopsided):
    lengths = [(n + 1) // 2 for n in STEPS]
    halves = [series[:n].copy() for series, n in zip(lopsided, lengths, strict=True)]
    expected = mirrored(one_by_one(halves, halves))
    assert_same_numbers(sw.cdist(lopsided, x_lengths=lengths), expected)
    for series, n in zip(lopsided, lengths, strict=True):
        series[n:] = np.nan
    assert_same_numbers(sw.cdist(lopsided), expected)


@pytest.mark.parametrize(
    ("use", "steps", "value", "message"),
    [
        (sw.cdist, 0, np.nan, "series 5 of X has NaN at step 0"),
        (sw.cdist, slice(None), np.nan, "series 5 of X is empty"),
        (sw.barycenter, 1, np.inf, "series 5 of X is infinite at step 1"),
    ],
)
def test_the_first_bad_series_is_named_by_its_place_in_the_list(
    lopsided, use, steps, value, message
):
    lopsided[5][steps] = lopsided[9][steps] = value
    with pytest.raises(ValueError, match=message):
        use(lopsided)


@pytest.mark.parametrize(
    ("length", "message"),
    [(50, "series 5 of X has NaN at step 3"), (91, r"x_lengths\[5\] is 91.* from 1 to 90")],
)
def test_a_length_past_its_series_is_refused(lopsided, length, message):
    with pytest.raises(ValueError, match=message):
        sw.cdist(lopsided, x_lengths=[*STEPS[:5], length, *STEPS[6:]])


def test_ranges_are_refused_though_each_bucket_has_one_length(split):
    X = [np.zeros(n) for n in (50, 2, 2, 2, 2)]
    with pytest.raises(ValueError, match="the band's ranges are for"):
        sw.cdist(X, band=[[0, 2]] * 50)


@pytest.mark.parametrize("device", devices.DEVICES)
def test_cupy_gets_the_same_matrix(device, few, monkeypatch):
    cupy = devices.cupy_for(device, monkeypatch)
    there, expected = [cupy.asarray(x) for x in few], one_by_one(few, few, divergence=True)
    for sets in (there,), (there, few):
        got = sw.cdist(*sets, divergence=True).get()
        assert_allclose(got, expected, atol=1e-11, equal_nan=False)


@pytest.mark.parametrize("compiled", [False, True])
def test_tensors_have_the_bits_of_single_pairs(library, few, compiled):
    def matrices(*X):
        return sw.cdist(X, divergence=True, **METRIC), sw.cdist(X, X[::-1], **METRIC)

    run = library.compile(matrices) if compiled else matrices
    own, crossed = map(library.numpy, run(*map(library.tensor, few)))
    assert_same_numbers(own, mirrored(one_by_one(few, few, divergence=True, **METRIC)))
    assert_same_numbers(crossed, one_by_one(few, few[::-1], **METRIC))


@pytest.mark.parametrize("compiled", [False, True])
def test_each_tensor_gets_its_own_gradient_and_no_warning(library, few, rng, compiled):
    weights = rng.normal(size=(9, 9))
    expected = [np.zeros_like(series) for series in few]
    for (i, j), weight in np.ndenumerate(weights):
        solution = textbook(few[i], few[j])
        expected[i] += weight * solution.gx
        expected[j] += weight * solution.gy

    scale, run = library.tensor(weights), library.compile if compiled else lambda f: f
    f = lambda *X: sw.cdist(X) * scale  # noqa: E731
    slopes = library.grad(run(f)) if isinstance(library, Torch) else run(library.grad(f))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        gradients = [library.numpy(g) for g in slopes(*map(library.tensor, few))]
    assert not [warning for warning in caught if "cdist" in str(warning.message)]
    for got, wanted in zip(gradients, expected, strict=True):
        assert_gradient(got, wanted)


def test_traced_tensors_take_lengths(library, few):
    lengths = [(n + 1) // 2 for n in FEW_STEPS]
    halves = [series[:n] for series, n in zip(few, lengths, strict=True)]
    f = library.compile(lambda lengths, *X: sw.cdist(X, x_lengths=lengths))
    got = f(library.tensor(lengths), *map(library.tensor, few))
    assert_same_numbers(library.numpy(got), mirrored(one_by_one(halves, halves)))


@pytest.mark.parametrize("place", [0, 4, 8])
def test_one_long_tensor_meets_each_of_the_others_once(split, monkeypatch, place):
    torch, real, crossed = Torch(), host.launch, []

    def counting(operation, arrays, options, outputs):
        real(operation, arrays, options, outputs)
        if arrays["x"].shape[-2] != arrays["y"].shape[-2]:
            crossed.append(np.count_nonzero(outputs["values"]))  # a pair that is skipped gets 0

    monkeypatch.setattr(host, "launch", counting)
    sw.cdist([torch.tensor(np.zeros(40 if k == place else 2)) for k in range(9)])
    assert sum(crossed) == 8


@pytest.mark.parametrize(
    "use",
    [
        lambda X: sw.barycenter(X, np.arange(20) % 6, divergence=True),
        lambda X: SoftDTWKMeans(3, random_state=0, n_init=1).fit_transform(X),
        lambda X: SoftDTWNearestCentroid().fit(X, np.arange(20) % 3).decision_function(X),
        lambda X: SoftDTWKNeighborsClassifier(3).fit(X, np.arange(20) % 3).kneighbors(X[::-1]),
        lambda X: SoftDTWKNeighborsClassifier(3).fit(X, np.arange(20) % 3).kneighbors(),
    ],
    ids=["barycenter", "k-means", "centroids", "neighbours", "own neighbours"],
)
def test_a_fit_has_the_bits_of_the_padded_array(use, lopsided, nan_padded):
    assert_same_numbers(use(lopsided), use(nan_padded(lopsided)))


def test_neighbours_are_stored_without_padding_and_read_with_it(lopsided, nan_padded):
    labels = np.arange(20) % 3
    model = SoftDTWKNeighborsClassifier()
    assert not hasattr(model, "series_")
    model.fit(np.zeros((20, 4, 2)), labels).fit(lopsided, labels)
    assert_array_equal(model.series_, nan_padded(lopsided), strict=True)
    assert (model.lengths_.tolist(), model.n_features_in_) == (STEPS, 90)
    stored = pickle.dumps(model)
    assert len(stored) < model.series_.nbytes / 4
    assert b"_tools" not in stored
    assert_array_equal(pickle.loads(stored).predict(lopsided), labels)
    assert model.fit(np.ones((2, 4)), [0, 1]).series_.shape == (2, 4, 1)


LABELS = np.arange(1001) % 2
USES = {
    "cdist": lambda X: sw.cdist(X, X[:3], divergence=True, band=2),
    "cdist of one set": lambda X: sw.cdist(X, band=2),
    "barycenter": lambda X: sw.barycenter(X, tol=0.1),
    "k-means": lambda X: SoftDTWKMeans(2, band=2, n_init=1, tol=0.1, random_state=0).fit(X),
    "centroids": lambda X: SoftDTWNearestCentroid(band=2, tol=0.1).fit(X, LABELS).predict(X),
    "neighbours": lambda X: SoftDTWKNeighborsClassifier(band=2).fit(X, LABELS).predict(X[:3]),
}


@pytest.mark.parametrize("name", USES)
def test_memory_follows_the_steps_that_exist(name, rng):
    X = [rng.normal(size=n) for n in [3, 20_000] + [3] * 999]
    tracemalloc.start()
    USES[name](X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6  # padded, the series alone would take 160 MB


def test_a_packed_sequence_is_never_padded(rng):
    torch = Torch().module
    X = [rng.normal(size=(n, 1)) for n in [3, 20_000] + [2] * 99]
    packed = torch.nn.utils.rnn.pack_sequence(list(map(torch.tensor, X)), enforce_sorted=False)
    with torch.profiler.profile(profile_memory=True) as profile:
        got = sw.cdist(packed, X[:1])
    assert max(event.cpu_memory_usage for event in profile.events()) < 2e6  # and padded, 16 MB
    assert_same_numbers(got.numpy(), one_by_one(X, X[:1]))
