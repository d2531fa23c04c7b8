from math import inf

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import softwarp as sw
from reference import assert_gradient, assert_value, textbook, window
from sampling import EVERYTHING
from softwarp._tools import multiscale

MOVES = {
    "default": None,
    "symmetric2": "symmetric2",
    "monotonic": "monotonic",
    "uneven": sw.Moves(weights=(1, 0.1, 3), penalties=(0.3, -0.2, 1)),
    "no_diagonal": sw.Moves(penalties=(inf, 0, 0)),
    "x_leads": sw.Moves(penalties=(0, 0, inf)),
    "diagonal_alone": sw.Moves(penalties=(0, inf, inf)),
    "x_alone": sw.Moves(penalties=(inf, 0, inf)),
    "y_alone": sw.Moves(penalties=(inf, inf, 0)),
}


@pytest.fixture
def many_scales(monkeypatch):
    """Halves short series as often as long ones are."""
    monkeypatch.setattr(multiscale, "_MOST_CELLS", 4)
    monkeypatch.setattr(multiscale, "_FEWEST_STEPS", 2)


def assert_holds_a_path(x, y, radius, **options):
    band = sw.bands.multiscale(x, y, radius, **options)
    assert (band.shape, band.dtype) == ((len(x), 2), np.int64)
    assert (np.diff(band, axis=0) >= 0).all()
    assert (np.diff(band, axis=1, prepend=0, append=len(y)) >= 0).all()
    exact = sw.soft_dtw(x, y, gamma=0, **options)
    assert exact - 1e-9 <= sw.soft_dtw(x, y, gamma=0, band=band, **options) < inf


@pytest.mark.parametrize("moves", MOVES.values(), ids=MOVES)
def test_if_there_is_a_path_there_is_one_in_the_band(many_scales, rng, moves):
    steps, tried = [0, 0, 0, 1, 2, 3, 5, 9, 17, inf], 0
    while tried < (2000 if EVERYTHING else 60):
        n = rng.integers(1, 60)
        m = rng.choice([rng.integers(1, 60), max(1, n + rng.integers(-4, 5))])
        x, y = rng.normal(size=n).cumsum(), rng.normal(size=m).cumsum()
        slack = {
            name: rng.choice(steps, 2) for name in ("x_slack", "y_slack") if rng.random() < 0.6
        }
        if sw.soft_dtw(x, y, gamma=0, moves=moves, **slack) < inf:
            assert_holds_a_path(x, y, rng.choice([1, 1, 1, 2, 3, 7]), moves=moves, **slack)
            tried += 1


@pytest.mark.parametrize(
    ("moves", "n", "m", "x_slack", "y_slack"),
    [
        ("monotonic", 20, 17, (3, 2), inf),
        ("monotonic", 6, 5, (0, 1), (5, 3)),
        ("x_leads", 9, 10, (inf, 0), (9, 1)),
        ("diagonal_alone", 12, 9, (3, 5), (9, 17)),
        ("x_alone", 26, 14, (inf, 3), (inf, 3)),
        ("x_alone", 15, 19, (2, 17), (17, 1)),
        ("y_alone", 19, 20, (17, 2), (inf, 17)),
    ],
)
def test_slack_that_grows_by_rounding_does_not_draw_the_band_off_all_paths(
    many_scales, rng, moves, n, m, x_slack, y_slack
):
    for _ in range(20):
        x, y = rng.normal(size=n).cumsum(), rng.normal(size=m).cumsum()
        assert_holds_a_path(x, y, 1, moves=MOVES[moves], x_slack=x_slack, y_slack=y_slack)


@pytest.mark.parametrize("radius", [1, 3, 10**30])
@pytest.mark.parametrize("options", [{}, {"y_slack": inf}, {"x_slack": inf}], ids=str)
def test_short_series_get_the_cells_within_the_radius_of_their_best_path(rng, radius, options):
    x, y = rng.normal(size=23), rng.normal(size=30)
    path = np.argwhere(textbook(x, y, gamma=0, **options).alignment)
    cells = np.stack(np.indices((23, 30)), axis=-1)
    away = np.abs(cells[:, :, None] - path).max(-1).min(-1)
    assert_array_equal(window(23, 30, sw.bands.multiscale(x, y, radius, **options)), away <= radius)


def smooth_pair(n, m, begin=0.0, end=1.0):
    """x is a part of y's curve, at a pace that varies."""
    place = np.linspace(0, 1, n)
    times = begin + (end - begin) * (place + 0.03 * np.sin(2 * np.pi * place))
    return [np.sin(np.outer(at, [23, 37, 61])) for at in (times, np.linspace(0, 1, m))]


@pytest.mark.parametrize(
    ("part", "options"),
    [
        ((0, 1), {}),
        ((0, 1), {"moves": "symmetric2", "metric": "euclidean"}),
        ((0, 1), {"moves": "monotonic", "warp_penalty": 0.01}),
        ((0.3, 0.8), {"y_slack": inf}),
    ],
    ids=str,
)
def test_on_a_smooth_warp_a_thin_band_has_the_exact_value(dtype, part, options):
    x, y = (series.astype(dtype) for series in smooth_pair(4001, 6203, *part))
    band = sw.bands.multiscale(x, y, **options)
    assert np.diff(band).sum() < 0.02 * len(x) * len(y)
    exact = sw.soft_dtw(x, y, gamma=0, **options)
    assert_value(sw.soft_dtw(x, y, gamma=0, band=band, **options), exact, 0, 0)


def test_it_misses_an_oscillation_that_the_means_cancel_and_is_then_too_high():
    x, y = np.zeros((2, 3000))
    x[400:600] = y[2000:2200] = np.tile([1, -1], 100)
    assert sw.soft_dtw(x, y, gamma=0) == 0
    assert sw.soft_dtw(x, y, gamma=0, band=sw.bands.multiscale(x, y)) == 400


def test_the_largest_numbers_are_halved_without_overflow(many_scales):
    x = np.full(9, np.finfo(np.float32).max)
    assert sw.soft_dtw(x, x, gamma=0, band=sw.bands.multiscale(x, x, 1)) == 0


@pytest.mark.parametrize(
    "options",
    [{}, {"moves": "monotonic"}, {"y_slack": inf}, {"moves": "symmetric2", "x_slack": inf}],
    ids=str,
)
def test_every_function_that_takes_ranges_keeps_to_them(many_scales, rng, options):
    x, y = smooth_pair(21, 33, 0.3, 0.6)
    x, y = (y, x) if "x_slack" in options else (x, y)
    options = options | {"band": sw.bands.multiscale(x, y, 1, **options)}
    soft, hard = textbook(x, y, **options), textbook(x, y, gamma=0, **options)
    assert soft.value > textbook(x, y, **options | {"band": None}).value + 1e-6
    cost, steps = ((x[:, None] - y) ** 2).sum(-1), len(x) + len(y)

    value, (gx, gy) = sw.soft_dtw_value_and_grad(x, y, **options)
    for got in (
        value,
        sw.soft_dtw(x, y, **options),
        sw.soft_dtw_from_cost(cost, **options),
        sw.cdist([x], [y, y], **options)[0, 1],
    ):
        assert_value(got, soft.value, 1, steps)
    assert_gradient(gx, soft.gx)
    assert_gradient(gy, soft.gy)
    assert_gradient(sw.alignment(x, y, **options), soft.alignment)
    assert_gradient(sw.alignment_from_cost(cost, **options), soft.alignment)
    assert_gradient(sw.derivative_from_cost(cost, **options), soft.alignment)
    assert_array_equal(sw.best_path(x, y, **options), np.argwhere(hard.alignment))
    assert_array_equal(sw.best_path_from_cost(cost, **options), np.argwhere(hard.alignment))

    mass = soft.alignment.sum(1, keepdims=True)
    warped = np.where(mass < 1e-6, 0, soft.alignment @ y / np.maximum(mass, 1e-6))
    assert_gradient(sw.warp(x, y, **options), warped)

    direction, h = rng.normal(size=x.shape), np.longdouble(1e-7)
    ahead, behind = (textbook(x + sign * h * direction, y, **options) for sign in (1, -1))
    hx, hy = sw.soft_dtw_hvp(x, y, (direction, 0 * y), **options)
    assert_gradient(hx, (ahead.gx - behind.gx) / (2 * h))
    assert_gradient(hy, (ahead.gy - behind.gy) / (2 * h))

    if not options.keys() & {"x_slack", "y_slack"}:
        i, j = np.indices(cost.shape)
        timing = (soft.alignment * (i - j) ** 2).mean()
        assert_value(sw.dilate(x, y, **options), (soft.value + timing) / 2, 1, steps)


@pytest.mark.parametrize("library", ["torch", "jax"], indirect=True)
def test_tensors_get_the_numpy_ranges_of_their_numbers(many_scales, library):
    x, y = smooth_pair(21, 33)
    tensors = library.tensor(x), library.tensor(y)
    band = sw.bands.multiscale(*tensors, 2)
    assert type(band) is np.ndarray
    assert_array_equal(band, sw.bands.multiscale(x, y, 2), strict=True)
    assert_allclose(sw.soft_dtw(*tensors, band=band), float(textbook(x, y, band=band).value))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"radius": 0}, "radius must be at least 1"),
        ({"radius": 1.5}, "radius must be an integer"),
        ({"x": np.ones((2, 3, 1))}, r"x has shape \(2, 3, 1\), and must be one series"),
        ({"y": [1, np.nan]}, "y is not finite at step 1"),
        ({"x": np.ones(40), "moves": "monotonic"}, "there is no path"),
        ({"x": [1e200]}, "the cost of every path from x to y overflows"),
        ({"y_slack": -1}, "y_slack must be a whole number"),
        *[
            ({name: 1}, f"unexpected keyword argument '{name}'")
            for name in ("gamma", "band", "x_lengths")
        ],
    ],
)
def test_bad_arguments_are_named(many_scales, arguments, message):
    with pytest.raises((ValueError, TypeError), match=f"^multiscale: {message}"):
        sw.bands.multiscale(**{"x": np.ones(9), "y": np.ones(9)} | arguments)
