import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from reference import METRICS, assert_gradient, assert_value

OPTIONS = st.fixed_dictionaries(
    {
        "gamma": st.sampled_from([0.0, 1e-7, 0.02, 1.0, 50.0]),
        "metric": st.sampled_from(METRICS),
        "band": st.none() | st.integers(0, 12),
        "warp_penalty": st.sampled_from([0.0, 0.7]),
    }
)


@st.composite
def batches(draw, sizes, dtypes=("float32", "float64")):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    size, channels, dtype = draw(sizes), draw(st.integers(1, 3)), draw(st.sampled_from(dtypes))
    return [
        rng.standard_normal((size, draw(st.integers(1, 70)), channels)).astype(dtype) for _ in "xy"
    ]


@given(batches(st.just(1), ["float64"]), OPTIONS)
def test_swapping_the_series_swaps_the_results(backend, series, options):
    (x,), (y,) = series
    value, (gx, gy) = backend.soft_dtw_value_and_grad(x, y, **options)
    swapped, (swapped_y, swapped_x) = backend.soft_dtw_value_and_grad(y, x, **options)
    assert_value(swapped, value, options["gamma"], len(x) + len(y))
    if options["gamma"] > 0.01:
        assert_gradient(np.r_[swapped_x, swapped_y], np.r_[gx, gy])


@given(batches(st.integers(2, 20)), OPTIONS)
def test_a_pair_has_the_same_bits_in_any_batch(backend, assert_repeated, series, options):
    x, y = series
    values, (gx, gy) = backend.soft_dtw_value_and_grad(x, y, **options)
    alignments = backend.alignment(x, y, **options)
    assert_repeated(backend.soft_dtw(x, y, **options), values)
    for k in 0, len(x) // 2, len(x) - 1:
        value, (alone_x, alone_y) = backend.soft_dtw_value_and_grad(x[k], y[k], **options)
        assert_repeated(value, values[k])
        assert_repeated(alone_x, gx[k])
        assert_repeated(alone_y, gy[k])
        assert_repeated(backend.alignment(x[k], y[k], **options), alignments[k])


@given(batches(st.integers(1, 6)), OPTIONS, st.sampled_from([0.0, np.nan, np.inf]), st.booleans())
def test_padding_changes_nothing_and_gets_no_gradient(
    backend, assert_repeated, series, options, filler, subtract
):
    x, y = series
    function = backend.divergence_value_and_grad if subtract else backend.soft_dtw_value_and_grad
    rng = np.random.default_rng(x.size)
    ns, ms = rng.integers(1, x.shape[1] + 1, len(x)), rng.integers(1, y.shape[1] + 1, len(y))
    for k, (n, m) in enumerate(zip(ns, ms, strict=True)):
        x[k, n:] = y[k, m:] = filler
    values, (gx, gy) = function(x, y, x_lengths=ns, y_lengths=ms, **options)
    alignments = backend.alignment(x, y, x_lengths=ns, y_lengths=ms, **options)
    for k, (n, m) in enumerate(zip(ns, ms, strict=True)):
        value, (alone_x, alone_y) = function(x[k, :n], y[k, :m], **options)
        assert_repeated(value, values[k])
        assert_repeated(gx[k, :n], alone_x)
        assert_repeated(gy[k, :m], alone_y)
        assert_repeated(alignments[k, :n, :m], backend.alignment(x[k, :n], y[k, :m], **options))
        for padding in gx[k, n:], gy[k, m:], alignments[k, n:], alignments[k, :, m:]:
            assert not padding.any()


@given(batches(st.integers(1, 18)), OPTIONS)
def test_a_series_has_no_divergence_from_itself(backend, series, options):
    values, gradients = backend.divergence_value_and_grad(series[0], series[0].copy(), **options)
    assert not values.any()
    assert not np.any(gradients)


@given(batches(st.just(1)), OPTIONS)
def test_every_path_crosses_every_row_and_column(backend, series, options):
    (alignment,) = backend.alignment(*series, **options)
    assert alignment.min() >= 0
    assert_allclose([alignment[0, 0], alignment[-1, -1]], 1, rtol=1e-5)
    assert min(alignment.sum(0).min(), alignment.sum(1).min()) > 1 - 1e-5


@pytest.mark.parametrize(
    ("x_batch", "y_batch"),
    [((), (3,)), ((3,), (1,)), ((2, 1), (3,)), ((2, 1, 2), (3, 1)), ((1, 3), (3,))],
    ids=str,
)
def test_batch_axes_broadcast_and_gradients_add_up(backend, rng, x_batch, y_batch):
    x, y = rng.standard_normal((*x_batch, 5, 2)), rng.standard_normal((*y_batch, 4, 2))
    lengths = rng.integers(1, 6, x_batch)
    batch = np.broadcast_shapes(x_batch, y_batch)
    xs = np.broadcast_to(np.arange(np.prod(x_batch, dtype=int)).reshape(x_batch), batch)
    ys = np.broadcast_to(np.arange(np.prod(y_batch, dtype=int)).reshape(y_batch), batch)
    for function in backend.soft_dtw_value_and_grad, backend.divergence_value_and_grad:
        values, (gx, gy) = function(x, y, x_lengths=lengths)
        expected_x, expected_y = np.zeros_like(x), np.zeros_like(y)
        for pair in np.ndindex(batch):
            i, j = np.unravel_index(xs[pair], x_batch), np.unravel_index(ys[pair], y_batch)
            value, (alone_x, alone_y) = function(x[i], y[j], x_lengths=lengths[i])
            assert values[pair] == value
            expected_x[i] += alone_x
            expected_y[j] += alone_y
        assert_gradient(gx, expected_x)
        assert_gradient(gy, expected_y)
    assert backend.alignment(x, y).shape == (*batch, 5, 4)


def test_an_empty_batch_gives_empty_results(backend):
    x, y = np.zeros((2, 0, 5, 3)), np.ones((4, 3))
    for function in backend.soft_dtw_value_and_grad, backend.divergence_value_and_grad:
        values, (gx, gy) = function(x, y)
        assert (values.shape, gx.shape) == ((2, 0), x.shape)
        assert_array_equal(gy, np.zeros((4, 3)))
    assert backend.alignment(x, y).shape == (2, 0, 5, 4)
    assert backend.soft_dtw_from_cost(x).shape == (2, 0)
    assert backend.derivative_from_cost(x, x).shape == x.shape
    assert backend.softmin(x).shape == (2, 0, 5)
