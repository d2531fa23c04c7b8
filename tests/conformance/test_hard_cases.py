"""Small inputs that other libraries get wrong. The numbers are from an independent recurrence."""

import math

import numpy as np
import pytest
from numpy import float32
from numpy.testing import assert_allclose

import reference
from reference import assert_same_numbers

A, B = [1.0, 2.0, 2.0, 3.0], [1.0, 2.0, 3.0, 4.0]

CASES = {
    "sign": (A, B, {}, -0.8954437807217474, [-0.378995, 0.502965, -0.98696, -1.736701]),
    "equal inputs": (A, A, {}, -2.5707912391722445, None),
    "one step": ([2.0], [5.0], {}, 9, [-6]),
    "gamma 0": (A, B, {"gamma": 0}, 1, [0, 0, 0, -2]),
    "large cost over gamma": (
        float32([1000.1, 2000.2, 3000.3]),
        float32([0, 500, 100]),
        {"gamma": 0.01},
        None,
        [2000.2, 3000.4, 5800.6],
    ),
    "tiny gamma": (
        float32([0.1, 0.7, 0.3]),
        float32([1.3, 2.1, 1.7]),
        {"gamma": 1e-9},
        5.36,
        [-2.4, -2.8, -2.8],
    ),
    "offset": (float32([10000, 10001, 10002]), float32([10000, 10002, 10003]), {}, 0.660533, None),
    "reachable sentinel": ([2e5, 0, 0], [0.0, 0, 0], {}, 39999999997.92056, None),
    "integers": (np.int64(A), np.int64(B), {"gamma": 0.5}, 0.5621162053117084, None),
    "wrap-around": (np.uint8([0, 20, 200]), np.uint8([10, 100, 250]), {}, 9000, None),
    "band, unequal lengths": (np.arange(6.0), [0, 2.5, 5], {"band": 1}, 2.5, [0, 2, -1, 1, -2, 0]),
    "band, steep": (np.arange(8.0), [0, 3.5, 7], {"band": 1}, 7, None),
    "band 0": ([0.0, 0, 1, 2], [0.0, 1, 2, 2], {"band": 0}, 2, None),
    "padding": ([1.0, 2, 3, 0, 0], [1.0, 2, 3], {"x_lengths": 3}, -1.190427570989908, None),
}


@pytest.mark.parametrize(("x", "y", "options", "value", "gradient"), CASES.values(), ids=CASES)
def test_value_and_gradient(backend, x, y, options, value, gradient):
    got, (gx, _) = backend.soft_dtw_value_and_grad(x, y, **options)
    if value is not None:
        assert got == pytest.approx(value, rel=2e-6 if got.dtype == float32 else 1e-14)
    if gradient is not None:
        assert_allclose(gx, gradient, rtol=1e-6, atol=1e-6)


def test_divergence_is_exactly_zero_on_equal_inputs_and_continuous_there(backend):
    assert backend.divergence(A, B) == pytest.approx(1.309415697964397, rel=1e-14)
    assert backend.divergence(A, A) == 0
    assert abs(backend.divergence(A, np.add(A, 1e-9))) < 1e-14


def test_divergence_of_close_float32_series_keeps_its_sign_and_size(backend, rng):
    x = np.sin(np.linspace(0, 12, 512)).astype(float32)
    y = x + 0.003 * rng.standard_normal(512, float32)
    exact = backend.divergence(np.float64(x), np.float64(y), gamma=10.0)
    assert exact < 1e-3
    assert backend.divergence(x, y, gamma=10.0) == pytest.approx(exact, rel=0.1)


def test_a_banded_pair_is_the_same_beside_a_larger_one(backend, rng):
    x, y = rng.standard_normal((2, 6, 1)), rng.standard_normal((2, 12, 1))
    x[0, :, 0], y[0, :3, 0] = np.arange(6), [0, 2, 5]
    values, (gx, gy) = backend.soft_dtw_value_and_grad(x, y, band=2, y_lengths=[3, 12])
    value, (alone_x, alone_y) = backend.soft_dtw_value_and_grad(x[0], y[0, :3], band=2)
    assert values[0] == value
    assert_same_numbers(gx[0], alone_x)
    assert_same_numbers(gy[0], np.pad(alone_y, ((0, 9), (0, 0))))


def test_first_row_of_the_hessian(backend):
    row, _ = backend.soft_dtw_hvp(A, B, ([1.0, 0, 0, 0], [0.0, 0, 0, 0]))
    assert_allclose(row, [1.757263, -0.317963, -0.092835, -0.018452], atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "penalty", "gamma"),
    [
        ((4096, 4096), 0.0, 1.0),
        ((1, 4096), 0.0, 0.0),
        ((1, 4096), 0.3, 1e-3),
        ((4096, 1), 0.3, 1.0),
    ],
    ids=str,
)
def test_a_single_path_is_summed_without_drift(backend, shape, penalty, gamma):
    x, y = np.zeros((shape[0], 1), float32), np.full((shape[1], 1), 7.3, float32)
    expected = 4096 * float(y[0, 0]) ** 2 + (shape[0] != shape[1]) * 4095 * penalty
    options = {"band": 0, "gamma": gamma, "warp_penalty": penalty}
    assert backend.soft_dtw(x, y, **options) == pytest.approx(expected, rel=2e-7)


def test_single_paths_side_by_side_keep_their_sums_and_gradients(backend, rng, dtype):
    x, y = 5 + rng.standard_normal((19, 300, 1)).astype(dtype), np.zeros((300, 1), dtype)
    x[3, 7] = np.finfo(dtype).max
    values, (gx, _) = backend.soft_dtw_value_and_grad(x, y, band=0)
    assert (values[3], gx[3].any()) == (np.inf, False)
    x, values, gx = (np.delete(array, 3, 0) for array in (x, values, gx))
    expected = [math.fsum(series[:, 0] ** 2) for series in x]
    assert_allclose(values, expected, rtol=8 * np.finfo(dtype).eps)
    assert_allclose(gx, 2 * x, rtol=np.finfo(dtype).eps)


def test_a_divergence_is_not_negative_by_rounding_and_keeps_its_gradient(backend, rng, dtype):
    x = np.array([[1], [2], [2], [3]], dtype)
    y = x + np.finfo(dtype).eps ** 0.6 * rng.standard_normal((200, 4, 1)).astype(dtype)
    values, (_, gy) = backend.divergence_value_and_grad(x, y)
    assert 0 <= values.min() <= values.max() < 10 * np.finfo(dtype).eps
    least = np.argsort(values)[:10]
    expected = [reference.textbook_divergence(x, y[k]).gy for k in least]
    assert reference.relative_error(gy[least], expected) < 0.05


def test_a_divergence_that_is_truly_negative_stays_so(backend, dtype):
    x, y = np.array([0, 1], dtype), np.array([0, 0, 1], dtype)
    options = {"band": 0, "gamma": 0.1}
    expected = reference.textbook_divergence(x, y, **options).value
    assert -1e-5 < expected < 0
    assert backend.divergence(x, y, **options) == pytest.approx(float(expected), abs=1e-7)


@pytest.mark.parametrize("gamma", [0.0, 0.01, 1.0])
def test_equal_series_have_no_gradient_where_warping_is_rewarded(backend, dtype, gamma):
    x = np.array([[0, 1, 3, 7], [0, 1, 2.7, np.nan]], dtype)[..., None]
    options = {"gamma": gamma, "warp_penalty": -2.0}
    values, (gx, gy) = backend.divergence_value_and_grad(x, x[:1, :3], x_lengths=3, **options)
    assert not np.concatenate([values[0], gx[0]], axis=None).any()
    expected = reference.textbook_divergence(x[1, :3], x[0, :3], **options)
    reference.assert_gradient(gx[1, :3], expected.gx)
    reference.assert_gradient(gy[0], expected.gy)
