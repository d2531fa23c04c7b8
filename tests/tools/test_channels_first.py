"""Data sets whose channels come before their steps, as aeon and librosa store them."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import softwarp as sw
from reference import assert_gradient, textbook
from softwarp import estimators
from softwarp._tools import buckets

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

FITTED = {
    "cluster_centers_": estimators.SoftDTWKMeans(2, n_init=1, random_state=0),
    "centroids_": estimators.SoftDTWNearestCentroid(),
    "series_": estimators.SoftDTWKNeighborsRegressor(2),
}


def test_basic_motions_as_aeon_gives_it():
    from aeon.datasets import load_basic_motions

    train, test = map(load_basic_motions, ("train", "test"))
    model = estimators.SoftDTWKNeighborsClassifier(channels_first=True).fit(*train)
    assert model.score(*test) >= 0.975


def test_lists_arrays_and_padding_give_the_textbook_values(ragged, nan_padded):
    expected = np.array([[textbook(x, y).value for y in ragged] for x in ragged], float)
    padded, lengths = nan_padded(ragged).swapaxes(1, 2), list(map(len, ragged))
    assert_allclose(sw.cdist([x.T for x in ragged], padded, channels_first=True), expected)
    assert_allclose(
        sw.cdist(np.nan_to_num(padded), x_lengths=lengths, channels_first=True), expected
    )


def test_series_without_a_channel_axis_are_read_as_ever(rng):
    X = rng.normal(size=(3, 5))
    for given in X, list(X), X[:, None]:
        assert_array_equal(sw.cdist(given, channels_first=True), sw.cdist(X))
    assert sw.barycenter(X, channels_first=True).shape == (5,)
    assert sw.barycenter(X[:, None], channels_first=True).shape == (1, 5)


@pytest.mark.parametrize("compiled", [False, True])
def test_gradients_come_in_the_layout_of_the_input(library, rng, compiled):
    X, y = rng.normal(size=(3, 2, 5)), rng.normal(size=(2, 4))

    def values(X, y):
        return sw.cdist(X, [y], channels_first=True)

    gradients = library.grad(library.compile(values) if compiled else values)
    gx, gy = map(library.numpy, gradients(library.tensor(X), library.tensor(y)))
    solutions = [textbook(x.T, y.T) for x in X]
    assert_gradient(gx, [solution.gx.T for solution in solutions])
    assert_gradient(gy, sum(solution.gy.T for solution in solutions))


def test_a_packed_sequence_keeps_its_one_layout(ragged):
    import torch

    packed = torch.nn.utils.rnn.pack_sequence(list(map(torch.tensor, ragged)), enforce_sorted=False)
    values = sw.cdist(packed, [torch.tensor(ragged[0].T)], channels_first=True)
    assert_allclose(values[:, 0], [float(textbook(x, ragged[0]).value) for x in ragged])


def test_a_barycenter_and_its_start_are_in_that_layout(ragged):
    turned = sw.barycenter([x.T for x in ragged], init=ragged[1].T, channels_first=True)
    assert_allclose(turned, sw.barycenter(ragged, init=ragged[1]).T, atol=1e-9, strict=True)


@pytest.mark.parametrize("attribute", FITTED)
@pytest.mark.parametrize("split", [False, True])
def test_fitted_series_are_in_that_layout(attribute, split, ragged, rng, monkeypatch):
    if split:
        monkeypatch.setattr(buckets, "SMALL", 0)
        ragged.append(rng.normal(size=(200, 2)))
    turned, y = [x.T for x in ragged], np.arange(len(ragged)) % 2
    usual = clone(FITTED[attribute]).fit(ragged, y)
    model = clone(usual).set_params(channels_first=True).fit(turned, y)
    model = pickle.loads(pickle.dumps(model))
    assert_allclose(getattr(model, attribute), getattr(usual, attribute).swapaxes(1, 2), atol=1e-9)
    assert_allclose(model.predict(turned), usual.predict(ragged))
    assert_allclose(model.set_params(channels_first=False).predict(ragged), usual.predict(ragged))
    assert getattr(model.fit(ragged, y), attribute).shape == getattr(usual, attribute).shape


def test_fitted_centers_start_another_fit(ragged):
    turned = [x.T for x in ragged]
    first = estimators.SoftDTWKMeans(2, random_state=0, channels_first=True).fit(turned)
    again = clone(first).set_params(init=first.cluster_centers_).fit(turned)
    assert_array_equal(again.labels_, first.labels_)


@pytest.mark.parametrize("use", [sw.cdist, sw.barycenter, FITTED["cluster_centers_"].fit])
def test_one_step_with_several_channels_earns_a_warning(use, rng):
    message = "every series of X has one step and 9 channels.*channels_first=True"
    for X in (data := rng.normal(size=(4, 1, 9))), list(data):
        with pytest.warns(UserWarning, match=message):
            use(X)


def test_the_warning_names_the_other_setting_and_points_at_the_caller():
    with pytest.warns(UserWarning, match="channels_first=False") as caught:
        sw.cdist(np.ones((2, 9, 1)), channels_first=True)
    assert caught[0].filename == __file__


def test_padding_in_the_other_layout_is_named(ragged, nan_padded):
    with pytest.raises(ValueError, match=r"Whole channels are NaN; .* channels_first=True"):
        sw.cdist(nan_padded(ragged).swapaxes(1, 2))


def test_a_compiler_warns_as_it_traces(library):
    with pytest.warns(UserWarning, match="channels_first=True"):
        library.compile(sw.cdist)(library.tensor(np.ones((2, 1, 9))))


@pytest.mark.parametrize(
    ("call", "shapes", "advice"),
    [
        (sw.soft_dtw, [(12, 50), (12, 70)], "transposing x and y would fit"),
        (sw.soft_dtw, [(12, 50), (70, 12)], "transposing x would fit"),
        (sw.dilate, [(50,), (1, 70)], "transposing y would fit"),
        (sw.cdist, [(2, 3, 50), (2, 3, 70)], "transposing X and Y would fit.*channels_first=True"),
        (sw.cdist, [(2, 50, 3), (2, 3, 70)], "transposing Y would fit$"),
        (lambda *X: sw.cdist(X), [(1, 50), (1, 70)], "would fit.*channels_first=True"),
    ],
)
def test_unequal_channels_suggest_the_transpose_that_fits(call, shapes, advice):
    with pytest.raises(ValueError, match=advice):
        call(*map(np.ones, shapes))


@pytest.mark.parametrize("shapes", [[(50, 3), (70, 4)], [(50, 1), (50, 4)]])
def test_no_transpose_is_suggested_where_none_helps(shapes):
    x, y = map(np.ones, shapes)
    for call in lambda: sw.soft_dtw(x, y), lambda: sw.cdist([x], [y]), lambda: sw.cdist([x, y]):
        with pytest.raises(ValueError, match="channels") as caught:
            call()
        assert "transpos" not in str(caught.value)
