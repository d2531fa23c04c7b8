"""Small inputs that other libraries get wrong. The numbers are from an independent recurrence."""

import numpy as np
import pytest
from numpy import float32
from numpy.testing import assert_allclose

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
