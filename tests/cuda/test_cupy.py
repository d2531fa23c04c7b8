import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import reference
import softwarp as sw
from reference import METRICS


def test_results_are_cupy_arrays_of_the_series_dtype(cupy, rng, dtype):
    x, y = rng.standard_normal((2, 5, 2)).astype(dtype)
    value, gradients = sw.soft_dtw_value_and_grad(cupy.asarray(x), y)
    for result in value, *gradients:
        assert (type(result), result.dtype) == (cupy.ndarray, dtype)
    assert_allclose(value.get(), sw.soft_dtw(x, y), rtol=1e-6, equal_nan=False)


@pytest.mark.parametrize(("given", "computed"), [("f2", "f4"), ("u1", "f8"), ("?", "f8")])
def test_other_dtypes_are_converted_as_numpy_arrays_are(cupy, given, computed):
    x, y = np.array([0, 20, 200]).astype(given), np.array([10, 0, 250]).astype(given)
    value = sw.soft_dtw(cupy.asarray(x), cupy.asarray(y))
    assert value.dtype == computed
    assert_allclose(value.get(), sw.soft_dtw(x, y), rtol=1e-6, equal_nan=False)


def test_strided_views_are_read_where_they_lie(cupy, rng):
    host = rng.standard_normal((4, 30, 6))
    array = cupy.asarray(host)
    for view in np.s_[::2, ::-1, 1::2], np.s_[1:3, 3:, ::-1]:
        got = sw.alignment(array[view], array[view][:, :7])
        assert_allclose(
            got.get(), sw.alignment(host[view], host[view][:, :7]), atol=1e-12, equal_nan=False
        )
    got = sw.alignment_from_cost(array.T[::-1])
    assert_allclose(got.get(), sw.alignment_from_cost(host.T[::-1]), atol=1e-12, equal_nan=False)


def test_lengths_on_the_host_are_checked_there(cupy):
    x = cupy.asarray(np.ones((2, 6, 1)))
    assert_array_equal(sw.soft_dtw(x, x + 1, gamma=0, x_lengths=[2, 3], y_lengths=1).get(), [2, 3])
    with pytest.raises(ValueError, match=r"^alignment: y_lengths\[1\] is 7, and must be from 1 to"):
        sw.alignment(x, x, y_lengths=[6, 7])
    with pytest.raises(ValueError, match=r"^soft_dtw_from_cost: band\[0\] is \[0, 2\)"):
        sw.soft_dtw_from_cost(x, band=[[0, 2]] * 6)


@pytest.mark.parametrize(
    ("name", "value", "error", "message"),
    [
        ("x_lengths", 2.5, TypeError, "x_lengths must hold integers"),
        ("gamma", [1.0], ValueError, "gamma must be a scalar"),
        ("gamma", True, TypeError, "gamma must be a real number"),
    ],
)
def test_options_of_the_wrong_kind_are_refused(cupy, name, value, error, message):
    x = cupy.asarray(np.ones(3))
    with pytest.raises(error, match=f"^soft_dtw: {message}"):
        sw.soft_dtw(x, x, **{name: cupy.asarray(np.array(value))})


def test_complex_series_and_series_left_on_the_host_are_refused(cupy):
    with pytest.raises(TypeError, match=r"^soft_dtw: x must hold real numbers"):
        sw.soft_dtw(cupy.asarray(np.ones(3, complex)), np.ones(3))
    with pytest.raises(TypeError, match=r"^soft_dtw: x is on the host"):
        sw.soft_dtw(np.ones(3), np.ones(3), gamma=cupy.asarray(np.array(1.0)))


def test_a_pair_with_no_best_path_says_why(cupy):
    with pytest.raises(ValueError, match=r"^best_path: an argument holds NaN"):
        sw.best_path(cupy.asarray(np.array([1, np.nan])), np.ones(3))
    with pytest.raises(ValueError, match=r"^best_path: the cost of every path"):
        sw.best_path(cupy.asarray(np.full(2, 1e300)), np.ones(3))


def test_softmin_of_a_bad_gamma_on_the_device_is_nan(cupy):
    a, gamma = cupy.asarray(np.ones((2, 3))), cupy.asarray(np.array(-1.0))
    assert np.isnan(sw.softmin(a, gamma=gamma).get()).all()
    assert np.isnan(sw.softmin_weights(a, gamma=gamma).get()).all()


@pytest.mark.parametrize("divergence", [False, True])
def test_cdist_stays_on_the_device(cupy, rng, divergence):
    data = rng.standard_normal((5, 8, 2))
    data[1, 5:] = np.nan
    got = sw.cdist(cupy.asarray(data), divergence=divergence)
    assert_allclose(got.get(), sw.cdist(data, divergence=divergence), atol=1e-12, equal_nan=False)


def test_a_workspace_limit_that_is_no_number_is_refused(cupy, monkeypatch):
    monkeypatch.setenv("SOFTWARP_CUDA_WORKSPACE", "1GB")
    with pytest.raises(ValueError, match="SOFTWARP_CUDA_WORKSPACE must be a number of bytes"):
        sw.soft_dtw(cupy.asarray(np.ones(3)), np.ones(3))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("name", ["dilate", "sharp_divergence", "mean_cost_divergence", "hvp"])
def test_what_is_built_on_the_kernels_takes_lengths_from_the_host(cupy, rng, dtype, name, metric):
    def run(x, y):
        options = {"metric": metric, "x_lengths": [5, 3], "y_lengths": 4}
        if name == "hvp":
            return sw.soft_dtw_hvp(x, y, (y, x), **options)[0]
        return getattr(sw, name)(x, y, **options)

    x, y = rng.standard_normal((2, 2, 5, 2)).astype(dtype)
    got = run(cupy.asarray(x), cupy.asarray(y))
    assert got.dtype == dtype
    assert_allclose(got.get(), run(x, y), atol=200 * np.finfo(dtype).eps, equal_nan=False)


def test_a_list_of_arrays_is_stacked_on_the_device(cupy):
    a, b = np.array([[1.0], [2], [2], [3]]), np.array([[1.0], [2], [3], [4]])
    values = sw.soft_dtw([cupy.asarray(a), b], b, x_lengths=[cupy.asarray(4), 4])
    assert isinstance(values, cupy.ndarray)
    assert values.get().tolist() == pytest.approx(
        [float(reference.textbook(s, b).value) for s in (a, b)]
    )
    with pytest.raises(ValueError, match=r"^dilate: x_lengths\[0\] is 5, and must be from 1 to 4"):
        sw.dilate(cupy.asarray(a), b, x_lengths=5)


@pytest.mark.parametrize("device", ["gpu"])
def test_a_call_on_a_side_stream_follows_the_work_queued_there(cupy, rng):
    x, y = rng.standard_normal((2, 3, 200, 2))
    with cupy.cuda.Stream(non_blocking=True):
        source, late, other = cupy.asarray(x), cupy.zeros(x.shape), cupy.asarray(y)
        sw.soft_dtw(cupy.zeros(8000), cupy.zeros(8000))  # keeps the stream busy
        late[...] = source
        got = sw.soft_dtw(late, other).get()
    assert_allclose(got, sw.soft_dtw(x, y), rtol=1e-12, equal_nan=False)
