"""The data-set tools and the losses on CuPy arrays, against the same calls on the CPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import softwarp as sw
from reference import assert_same_numbers
from softwarp._tools import blocks


@pytest.fixture
def ragged(rng):
    return [rng.normal(size=(n, 2)) for n in (5, 1, 7, 5)]


@pytest.mark.parametrize("divergence", [False, True])
def test_cdist_of_listed_series_in_blocks(cupy, ragged, dtype, divergence, monkeypatch):
    monkeypatch.setattr(blocks, "MOST_PAIRS", 9)
    host = [series.astype(dtype) for series in ragged]
    there = [cupy.asarray(series) for series in host]
    expected = sw.cdist(host, divergence=divergence, band=2)
    for sets in (there,), (there[:2], host), (host[:1], there):
        got = sw.cdist(*sets, divergence=divergence, band=2)
        assert (type(got), got.dtype) == (cupy.ndarray, dtype)
        assert_allclose(
            got.get(), expected[: len(sets[0])], atol=100 * np.finfo(dtype).eps, equal_nan=False
        )


def test_cdist_takes_options_from_the_device(cupy, rng, capsys):
    X = rng.normal(size=(3, 4))
    for options in {"x_lengths": [4, 1, 3], "gamma": 0.5}, {"band": sw.bands.itakura(4, 4)}:
        there = {name: cupy.asarray(np.array(value)) for name, value in options.items()}
        got = sw.cdist(cupy.asarray(X), progress=True, **there)
        assert_allclose(got.get(), sw.cdist(X, **options), atol=1e-12, equal_nan=False)
    assert "6/6" in capsys.readouterr().err


def test_cdist_refuses_inner_nan_and_an_executor(cupy):
    X = cupy.asarray(np.array([[1, 2], [np.nan, 3]]))
    with pytest.raises(ValueError, match=r"^cdist: series 1 of X has NaN at step 0"):
        sw.cdist(X)
    with ThreadPoolExecutor(1) as pool, pytest.raises(TypeError, match="takes NumPy data"):
        sw.cdist(X[:1], executor=pool)


@pytest.mark.parametrize("loss", [sw.dilate, sw.sharp_divergence, sw.mean_cost_divergence])
@pytest.mark.parametrize("options", [{}, {"x_lengths": [5, 2], "warp_penalty": 0.3}], ids=str)
def test_a_loss_stays_on_the_device(cupy, rng, loss, options):
    x, y = rng.normal(size=(2, 5, 2)), rng.normal(size=(4, 2))
    got = loss(cupy.asarray(x), cupy.asarray(y), **options)
    assert_allclose(got.get(), loss(x, y, **options), atol=1e-12, equal_nan=False)


def test_a_barycenter_comes_back_to_the_device(cupy, ragged):
    weights = np.arange(4.0)
    got = sw.barycenter([cupy.asarray(series) for series in ragged], cupy.asarray(weights))
    assert_same_numbers(got.get(), sw.barycenter(ragged, weights))


def test_an_estimator_keeps_and_returns_numpy_arrays(cupy):
    pytest.importorskip("sklearn")  # a GPU machine may have no more than CuPy
    from softwarp.estimators import SoftDTWKNeighborsClassifier

    X, y = cupy.asarray(np.array([[0.0, 0], [9, 9]])), cupy.asarray(np.array([3, 4]))
    model = SoftDTWKNeighborsClassifier().fit(X, y)
    assert type(model.series_) is np.ndarray
    assert model.predict(X[::-1]).tolist() == [4, 3]
