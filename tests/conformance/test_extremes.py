import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import reference
from reference import METRICS, assert_gradient, assert_value


@pytest.mark.parametrize("gamma", [0.0, 1.0])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("metric", METRICS)
def test_bad_data_spoils_its_own_pair_and_no_other(backend, rng, dtype, metric, bad, gamma):
    x, y = rng.standard_normal((2, 18, 6, 2)).astype(dtype)
    options = {"metric": metric, "gamma": gamma, "x_lengths": 5}
    for function in backend.soft_dtw_value_and_grad, backend.divergence_value_and_grad:
        values, (gx, gy) = function(x, y, **options)
        assert np.isfinite(np.concatenate([values, gx, gy], axis=None)).all()
        spoiled_x, spoiled_y = x.copy(), y.copy()
        spoiled_x[3, 4, 1] = spoiled_y[17, 0, 0] = bad
        values[[3, 17]] = gx[[3, 17], :5] = gy[[3, 17]] = np.nan
        got, (got_x, got_y) = function(spoiled_x, spoiled_y, **options)
        assert_array_equal(got, values)
        assert_array_equal(got_x, gx)
        assert_array_equal(got_y, gy)


@pytest.mark.parametrize("gamma", [0.0, 1.0])
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
@pytest.mark.parametrize("shape", [(17, 9, 9), (3, 90, 90)], ids=str)
def test_a_bad_cost_counts_only_inside_the_band(backend, rng, dtype, shape, bad, gamma):
    cost = rng.random(shape).astype(dtype)
    values = backend.soft_dtw_from_cost(cost, gamma=gamma, band=3)
    alignments = backend.alignment_from_cost(cost, gamma=gamma, band=3)
    assert np.isfinite(np.append(values, alignments)).all()
    cost[:, ~reference.window(*shape[1:], 3)] = bad
    cost[1, 7, 4] = bad
    values[1] = alignments[1] = np.nan
    assert_array_equal(backend.soft_dtw_from_cost(cost, gamma=gamma, band=3), values)
    assert_array_equal(backend.alignment_from_cost(cost, gamma=gamma, band=3), alignments)


@pytest.mark.parametrize("gamma", [0.0, 1e-30, 1.0, 1e30])
def test_with_no_path_the_value_is_infinite_and_the_gradient_zero(backend, rng, dtype, gamma):
    cost = rng.random((17, 8, 9)).astype(dtype)
    cost[2, 5] = cost[4, :, 3] = cost[6, 0, 0] = cost[8, -1, -1] = np.inf
    blocked = np.isin(np.arange(17), [2, 4, 6, 8])
    alignments = backend.alignment_from_cost(cost, gamma=gamma)
    assert_array_equal(backend.soft_dtw_from_cost(cost, gamma=gamma) == np.inf, blocked)
    assert not alignments[blocked].any()
    assert_allclose(alignments[~blocked, 0, 0], 1, rtol=1e-5)


def test_a_cost_that_overflows_is_a_forbidden_cell(backend, dtype):
    huge = 0.9 * np.finfo(dtype).max
    x, y = np.array([[-huge, 1, huge], [-huge, 3, huge]], dtype)
    value, (gx, gy) = backend.soft_dtw_value_and_grad(x, y)
    assert value == pytest.approx(4, rel=1e-6)
    assert_allclose([gx, gy], [[0, -4, 0], [0, 4, 0]], rtol=1e-6)
    for function in backend.soft_dtw_value_and_grad, backend.divergence_value_and_grad:
        value, gradients = function(x, -y)
        assert value == np.inf
        assert not np.any(gradients)


def test_a_step_whose_every_cost_overflows_leaves_no_path(backend):
    x, y = np.float32([1, 1e20, 3]), np.arange(5, dtype=np.float32)
    for function in backend.soft_dtw_value_and_grad, backend.divergence_value_and_grad:
        value, gradients = function(x, y)
        assert value == np.inf
        assert not np.concatenate(gradients).any()
    assert not backend.alignment(x, y).any()


def test_a_sum_that_overflows_leaves_no_path(backend, dtype):
    x = np.full(3, 0.9 * np.sqrt(np.finfo(dtype).max), dtype)
    value, (gx, _) = backend.soft_dtw_value_and_grad(x, np.zeros(4, dtype))
    assert (value, gx.any()) == (np.inf, False)


@pytest.mark.parametrize("loss", ["mean_cost_divergence", "sharp_divergence", "dilate"])
def test_a_loss_whose_terms_overflow_is_a_number_or_infinite(backend, loss):
    x, y = np.float32([0, 1.8e19, 0, 1.8e19]), np.float32([0, 0, 1.8e19])
    wide = getattr(backend, loss)(np.float64(x), np.float64(y))
    assert getattr(backend, loss)(x, y) in (np.inf, pytest.approx(wide, rel=1e-5))


def test_a_divergence_whose_terms_gradients_overflow_has_no_nan(backend):
    x = np.float32([[1.2e-38, 0], *[[0, 1]] * 40])
    _, (gx, _) = backend.divergence_value_and_grad(
        x, x[1:], metric="cosine", gamma=100.0, warp_penalty=-200.0
    )
    assert not np.isnan(gx).any()


@pytest.mark.parametrize("gamma", [1e-30, 1e-12, 1e-4, 1.0, 1e12, 1e30])
@pytest.mark.parametrize("scale", [0.0, 1e-30, 1.0, -1.0, 1e10, -1e10, 1e30, -1e30])
def test_any_gamma_with_costs_of_any_size(backend, rng, dtype, scale, gamma):
    cost = (scale * rng.random((21, 13))).astype(dtype)
    value = backend.soft_dtw_from_cost(cost, gamma=gamma)
    alignment = backend.alignment_from_cost(cost, gamma=gamma)
    expected = reference.textbook_from_cost(cost, gamma)
    assert_value(value, expected.value, gamma, 34)
    assert_gradient(alignment, expected.alignment)


@pytest.mark.parametrize("gamma", [0.0, 1e-30, 1.0, 1e30])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_value_too_large_for_its_dtype_is_infinite(backend, dtype, sign, gamma):
    cost = np.full((5, 6), sign * np.finfo(dtype).max, dtype)
    cost[2, 2] = np.inf
    assert backend.soft_dtw_from_cost(cost, gamma=gamma) == sign * np.inf
    assert np.isfinite(backend.alignment_from_cost(cost, gamma=gamma)).all()


@pytest.mark.parametrize("penalty", [1e30, -1e30])
def test_a_huge_warp_penalty_counts_the_moves(backend, rng, dtype, penalty):
    x, y = rng.standard_normal(9).astype(dtype), rng.standard_normal(6).astype(dtype)
    value = backend.soft_dtw(x, y, gamma=1e-3, warp_penalty=penalty)
    assert value == pytest.approx(penalty * (3 if penalty > 0 else 13), rel=1e-6)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("power", [-0.8, 0.8])
def test_lengths_of_steps_neither_overflow_nor_underflow(backend, rng, dtype, power, metric):
    scale = float(np.finfo(dtype).max) ** power
    x, y = (scale * rng.standard_normal((2, 7, 3))).astype(dtype)
    gamma = scale if metric == "euclidean" else 1.0
    value, (gx, _) = backend.soft_dtw_value_and_grad(x, y, metric=metric, gamma=gamma)
    expected = reference.textbook(x, y, metric=metric, gamma=gamma)
    assert_value(value, expected.value, gamma, 14)
    assert_gradient(gx, expected.gx)


@pytest.mark.parametrize("metric", METRICS)
def test_equal_points_and_zero_vectors_have_a_zero_slope(backend, dtype, metric):
    x = np.array([[0, 0], [1, 2], [1, 2], [3, -1]], dtype)
    y = np.array([[0, 0], [1, 2], [0, 0]], dtype)
    value, (gx, gy) = backend.soft_dtw_value_and_grad(x, y, metric=metric)
    expected = reference.textbook(x, y, metric=metric)
    assert_value(value, expected.value, 1.0, 7)
    assert_gradient(gx, expected.gx)
    assert_gradient(gy, expected.gy)


@pytest.mark.parametrize("shape", [(6, 6), (9, 4), (70, 133), (300, 260)], ids=str)
@pytest.mark.parametrize("penalty", [0.0, 1.0])
def test_ties_go_diagonal_then_up_then_left(backend, rng, dtype, shape, penalty):
    x, y = (rng.integers(0, 3, length).astype(dtype) for length in shape)
    expected = reference.textbook(x, y, gamma=0, warp_penalty=penalty)
    value, (gx, gy) = backend.soft_dtw_value_and_grad(x, y, gamma=0, warp_penalty=penalty)
    assert value == expected.value
    assert_array_equal(gx, expected.gx)
    assert_array_equal(gy, expected.gy)
    assert_array_equal(backend.alignment(x, y, gamma=0, warp_penalty=penalty), expected.alignment)
    assert_array_equal(
        backend.best_path(x, y, warp_penalty=penalty), np.argwhere(expected.alignment)
    )


def test_softmin_at_the_edges(backend, dtype):
    inf, nan = np.inf, np.nan
    a = np.array([[2, 1, 1], [inf, 3, inf], [inf] * 3, [1, nan, 0], [0, -inf, -inf]], dtype)
    weights = [[0, 1, 0], [0, 1, 0], [0, 0, 0], [nan] * 3, [0, 1, 0]]
    assert_array_equal(backend.softmin(a, gamma=0), [1, 3, inf, nan, -inf])
    assert_array_equal(backend.softmin_weights(a, gamma=0), weights)
    assert_array_equal(backend.softmin(a[1:]), [3, inf, nan, -inf])
    assert_array_equal(backend.softmin_weights(a[1:]), weights[1:])
    assert backend.softmin(np.array([1e30, -1e30], dtype), gamma=1e-30) == dtype.type(-1e30)
