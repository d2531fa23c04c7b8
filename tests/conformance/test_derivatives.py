import functools
import itertools

import numpy as np
import pytest

import reference
from reference import METRICS, assert_gradient, relative_error
from sampling import sample


@functools.cache
def cumulants(count, shape, gamma, band, penalty):
    rng = np.random.default_rng(count)
    cost, *directions = rng.standard_normal((1 + count, *shape), np.float32).astype(np.float64)
    cost[0, -1] = np.inf
    options = {"gamma": gamma, "band": band, "warp_penalty": penalty}
    return cost, directions, options, reference.Paths(cost, **options).derivative(*directions)


OPTIONS = list(itertools.product([(2, 3), (5, 3), (4, 5)], [0.5, 3.0], [None, 2], [0.0, 0.4]))


@pytest.mark.parametrize("case", sample(OPTIONS, 3), ids=str)
@pytest.mark.parametrize("count", range(5))
def test_each_order_is_a_cumulant_of_the_paths(backend, dtype, count, case):
    cost, directions, options, expected = cumulants(count, *case)
    arrays = [array.astype(dtype) for array in (cost, *directions)]
    assert_gradient(backend.derivative_from_cost(*arrays, **options), expected)


def slope(function, step=1e-3):
    """A central difference, good to the fourth power of the step."""
    near, far = function(step) - function(-step), function(2 * step) - function(-2 * step)
    return (8 * near - far) / (12 * step)


@pytest.mark.parametrize("band", [None, 11])
def test_second_order_across_strips_agrees_with_the_textbook(backend, rng, band):
    cost, direction = rng.standard_normal((2, 140, 101))
    options = {"gamma": 2.0, "band": band, "warp_penalty": 0.2}
    expected = slope(
        lambda t: reference.textbook_from_cost(cost + t * direction, **options).alignment
    )
    assert relative_error(backend.derivative_from_cost(cost, direction, **options), expected) < 1e-9


@pytest.mark.parametrize("count", [2, 3, 4])
def test_each_order_across_strips_is_the_slope_of_the_one_below(backend, rng, count):
    cost, last, *rest = rng.standard_normal((1 + count, 133, 70))
    expected = slope(lambda t: backend.derivative_from_cost(cost + t * last, *rest, gamma=2.0))
    assert expected.any()
    assert (
        relative_error(backend.derivative_from_cost(cost, *rest, last, gamma=2.0), expected) < 1e-8
    )


def test_float32_curvature_survives_a_direction_with_a_large_sum(backend, rng):
    cost, direction = rng.random((2, 300, 300), np.float32)
    exact = backend.derivative_from_cost(np.float64(cost), np.float64(direction), gamma=0.05)
    assert exact.any()
    assert_gradient(backend.derivative_from_cost(cost, direction, gamma=0.05), exact)


def test_directions_are_not_read_where_no_path_goes(backend, rng):
    cost, direction = rng.standard_normal((2, 2, 9, 8))
    cost[:, 3, 4] = np.inf
    options = {"band": 3, "x_lengths": [9, 6], "y_lengths": [7, 8]}
    expected = backend.derivative_from_cost(cost, direction, direction, **options)
    direction[backend.alignment_from_cost(cost, **options) == 0] = np.nan
    got = backend.derivative_from_cost(cost, direction, direction, **options)
    np.testing.assert_array_equal(got, expected)
    assert np.isfinite(got).all()
    alone = backend.derivative_from_cost(cost[1, :6], direction[1, :6], direction[1, :6], band=3)
    np.testing.assert_array_equal(got[1], np.pad(alone, ((0, 3), (0, 0))))


@pytest.mark.parametrize("filler", [np.nan, np.inf])
@pytest.mark.parametrize("count", [1, 2, 4])
def test_directions_are_not_read_at_dead_ends_or_behind_walls(backend, rng, dtype, count, filler):
    cost, direction = np.zeros((5, 5), dtype), rng.standard_normal((5, 5)).astype(dtype)
    cost[2, 3:] = cost[1, 2] = np.inf  # no way on from the top right
    cost[3, :2] = np.inf  # no way into the bottom left
    expected = reference.Paths(cost).derivative(*[direction] * count)
    direction[:2, 3:] = direction[4, :2] = filler
    assert_gradient(backend.derivative_from_cost(cost, *[direction] * count), expected)


def test_a_dead_end_across_strips_is_not_read(backend, rng):
    cost, direction = rng.standard_normal((2, 150, 90))
    cost[140, 30:] = cost[:140, 30] = np.inf
    cost[0, 30] = 0
    expected = backend.derivative_from_cost(cost, direction)
    direction[:140, 31:] = np.nan
    reference.assert_same_numbers(backend.derivative_from_cost(cost, direction), expected)


@pytest.mark.parametrize("tiny", ["x", "y", "both"])
def test_cosine_curvature_at_tiny_steps_is_a_number_or_infinite(backend, rng, tiny):
    x, y, vx, vy = rng.uniform(1.2, 3, (4, 5, 2)).astype(np.float32)
    x, y = (
        a * np.float32(1e-38 if tiny in (name, "both") else 1) for name, a in (("x", x), ("y", y))
    )
    got = backend.soft_dtw_hvp(x, y, (vx, vy), metric="cosine")
    wide = backend.soft_dtw_hvp(*np.float64([x, y]), tuple(np.float64([vx, vy])), metric="cosine")
    for result, expected in zip(got, wide, strict=True):
        if abs(expected).min() > 1e39:
            np.testing.assert_array_equal(result, np.sign(expected) * np.inf)
        else:
            assert_gradient(result, expected)


def test_nan_in_a_direction_or_a_series_is_not_taken_for_overflow(backend, rng):
    x, y, vx, vy = rng.standard_normal((4, 3, 4, 2))
    x[0, 1, 0] = vy[1, 2, 1] = np.nan
    hx, _ = backend.soft_dtw_hvp(x, y, (vx, vy), metric="cosine")
    assert np.isnan(hx).all((1, 2)).tolist() == [True, True, False]


def test_hard_dtw_has_no_curvature(backend, rng):
    cost, direction = rng.standard_normal((2, 3, 6, 7))
    cost[2, 1, 1] = np.nan
    got = backend.derivative_from_cost(cost, direction, gamma=0.0)
    assert not got[:2].any()
    assert np.isnan(got[2]).all()


@pytest.mark.parametrize("metric", METRICS)
def test_hessian_product_is_the_slope_of_the_textbook_gradient(backend, rng, metric):
    x, vx = rng.standard_normal((2, 7, 3))
    y, vy = rng.standard_normal((2, 5, 3))
    options = {"metric": metric, "gamma": 0.8, "band": 3, "warp_penalty": 0.1}

    def gradients(t):
        moved = reference.textbook(x + np.longdouble(t) * vx, y + np.longdouble(t) * vy, **options)
        return np.concatenate([moved.gx, moved.gy])

    got = np.concatenate(backend.soft_dtw_hvp(x, y, (vx, vy), **options))
    assert_gradient(got, slope(gradients, 1e-5))


@pytest.mark.parametrize("metric", METRICS)
def test_hessian_product_ignores_padding_and_sums_over_a_shared_series(backend, rng, metric):
    x, vx = rng.standard_normal((2, 2, 6, 2))
    y, vy = rng.standard_normal((2, 5, 2))
    x[1, 4:] = vx[1, 4:] = np.nan
    x[0, 2], x[0, 3] = 0, y[1]
    hx, hy = backend.soft_dtw_hvp(x, y, (vx, vy), metric=metric, x_lengths=[6, 4])
    first = backend.soft_dtw_hvp(x[0], y, (vx[0], vy), metric=metric)
    second = backend.soft_dtw_hvp(x[1, :4], y, (vx[1, :4], vy), metric=metric)
    assert_gradient(hx, [first[0], np.pad(second[0], ((0, 2), (0, 0)))])
    assert_gradient(hy, first[1] + second[1])


@pytest.mark.parametrize("loss", ["dilate", "sharp_divergence"])
@pytest.mark.parametrize(
    ("metric", "channels"), sample(list(zip(METRICS, [1, 9, 3, 130, 17], strict=True)), 3)
)
def test_a_sum_under_the_alignment_is_the_textbook_one(backend, rng, loss, metric, channels):
    x, y = (rng.standard_normal((n, channels)) / channels**0.5 for n in (70, 45))
    options = {"metric": metric, "gamma": 0.5, "band": 20}

    def path_cost(a, b):
        costs, _, _ = reference.costs_and_slopes(a, b, metric)
        return (reference.textbook(a, b, **options).alignment * costs).sum()

    if loss == "dilate":
        solution, lags = (
            reference.textbook(x, y, **options),
            np.subtract.outer(range(70), range(45)),
        )
        expected = (solution.value + (solution.alignment * lags**2).sum() / lags.size) / 2
    else:
        expected = path_cost(x, y) - path_cost(x, x) / 2 - path_cost(y, y) / 2
    assert getattr(backend, loss)(x, y, **options) == pytest.approx(float(expected), rel=1e-10)
