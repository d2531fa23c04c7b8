import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose

import softwarp as sw
from reference import assert_gradient, assert_same_numbers


def everything(x, y, threads, **options):
    value, gradients = sw.soft_dtw_value_and_grad(x, y, threads=threads, **options)
    return value, *gradients, sw.divergence(x, y, threads=threads, **options)


@pytest.mark.parametrize(
    "options", [{"gamma": 0.0}, {"gamma": 0.1}, {"gamma": 50.0, "band": 700}], ids=str
)
@pytest.mark.parametrize(
    "shape", [(700, 30, 25), (9, 300, 280), (1, 1500, 2100), (3, 1100, 1300)], ids=str
)
def test_any_number_of_threads_gives_the_same_bits(rng, dtype, shape, options):
    batch, n, m = shape
    x, y = (rng.standard_normal((batch, steps, 2)).astype(dtype) for steps in (n, m))
    options = options | {"x_lengths": n - rng.integers(0, 3, batch)}
    expected = everything(x, y, 1, **options)
    for threads in 2, 5:
        for got, wanted in zip(everything(x, y, threads, **options), expected, strict=True):
            assert_same_numbers(got, wanted)


def test_threads_share_the_higher_derivatives_and_the_path_of_one_pair(rng):
    cost, direction = rng.random((2, 900, 1400), np.float32)
    one, three = (sw.derivative_from_cost(cost, direction, threads=count) for count in (1, 3))
    assert_same_numbers(one, three)
    x, y = cost[:, 0], cost[0]
    path = np.argwhere(sw.alignment(x, y, gamma=0, threads=1))
    assert_same_numbers(sw.best_path(x, y, threads=3), path)


def test_the_mass_that_is_skipped_does_not_show_in_the_gradient(rng):
    x, y = rng.standard_normal(1500), rng.standard_normal(1300)
    slopes = sw.alignment(x, y, gamma=0.3) * 2 * (x[:, None] - y)
    _, (gx, gy) = sw.soft_dtw_value_and_grad(x, y, gamma=0.3)
    assert_allclose(gx, slopes.sum(1), rtol=0, atol=1e-13, equal_nan=False)
    assert_allclose(gy, -slopes.sum(0), rtol=0, atol=1e-13, equal_nan=False)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_pair_that_is_swept_in_panels_agrees_with_its_pieces(rng, threads):
    # Every likely path matches the k-th spike of x with the k-th of y, which splits the problem.
    def piece(k):
        return np.r_[rng.standard_normal(rng.integers(700, 900)), 1e3 * (k + 1)]

    xs, ys = [piece(k) for k in range(12)], [piece(k) for k in range(12)]
    value, (gx, gy) = sw.soft_dtw_value_and_grad(
        np.concatenate(xs), np.concatenate(ys), threads=threads
    )
    pieces = [sw.soft_dtw_value_and_grad(x, y) for x, y in zip(xs, ys, strict=True)]
    assert value == pytest.approx(sum(part for part, _ in pieces), rel=1e-12)
    assert_gradient(gx, np.concatenate([slopes[0] for _, slopes in pieces]))
    assert_gradient(gy, np.concatenate([slopes[1] for _, slopes in pieces]))


def test_float32_mass_is_conserved_along_a_million_steps(rng):
    x = rng.random(1_000_000, np.float32)
    _, (gx, _) = sw.soft_dtw_value_and_grad(x + 2, x, metric="manhattan", band=3, gamma=0.01)
    # Each step of x is matched at least once, and each match adds a slope of 1.
    assert 1 - 2e-4 < gx.min() < 1 + 2e-4


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("shape", [(1, 3_000_000, 1), (1_000_000, 3000, 1)], ids=str)
def test_ctrl_c_ends_a_call_that_would_take_an_hour(shape, threads):
    x = np.broadcast_to(np.arange(shape[1], dtype=np.float32)[:, None], shape)
    main = threading.main_thread().ident
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.3, signal.pthread_kill, (main, signal.SIGINT))
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            sw.soft_dtw(x, x, threads=threads)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert sw.soft_dtw([2], [5]) == 9
