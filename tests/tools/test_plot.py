import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

from reference import textbook
from softwarp import plot

A, B = [1, 2, 2, 3], [1, 2, 3, 4, 4]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_the_heat_map_is_the_alignment_beside_its_series():
    ax = plot.alignment(A, B, gamma=0.5, band=1)
    expected = textbook(A, B, gamma=0.5, band=1).alignment.astype(float)
    assert_allclose(ax.images[0].get_array(), expected, atol=1e-12)
    _, top, left, _ = ax.figure.axes
    assert_array_equal(top.lines[0].get_data(), [range(5), B])
    assert_array_equal(left.lines[0].get_data(), [A, range(4)])
    assert top.get_xlim() == ax.get_xlim() == (-0.5, 4.5)
    assert left.get_ylim() == ax.get_ylim() == (3.5, -0.5)


def test_a_thin_path_through_long_series_stays_bright_and_in_place():
    ax = plot.alignment(np.linspace(0, 1, 3000) ** 2, np.linspace(0, 1, 2000), gamma=0, cmap="gray")
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[::-1, :, 0]
    i = np.arange(400, 2900, 10)  # clear of the frame
    for across, up in ax.transData.transform(np.c_[1999 * (i / 2999) ** 2, i]).astype(int):
        assert pixels[up - 1 : up + 2, across - 1 : across + 2].max() == 255
    assert pixels[tuple(ax.transData.transform((1500, 500)).astype(int)[::-1])] == 0


@pytest.mark.parametrize("layout", [None, "constrained", "placed"])
def test_the_margins_line_up_within_the_given_room(layout):
    if layout == "placed":
        given = pyplot.figure().add_axes((0.1, 0.1, 0.35, 0.8))
    else:
        given = pyplot.subplots(1, 2, layout=layout, figsize=(10, 4))[1][0]
    assert plot.alignment(A, B, ax=given) is given
    given.figure.canvas.draw()
    heat, top, left, bar = (ax.get_position() for ax in [given, *given.figure.axes[-3:]])
    assert_allclose([top.intervalx, left.intervaly], [heat.intervalx, heat.intervaly])
    assert 0 < left.x0 < left.x1 < heat.x0 < heat.x1 < bar.x0 < bar.x1 < 0.5
    assert heat.y1 < top.y0


@pytest.mark.parametrize(("x", "y"), [(A, B), (B, A)])
def test_lines_join_matched_steps_as_dark_as_they_are_likely(x, y):
    ax = plot.matches(x, y)
    mass = textbook(x, y).alignment.astype(float)
    upper, lower = (line.get_ydata() for line in ax.lines)
    assert upper.min() > lower.max()
    assert np.ptp(upper - x) == pytest.approx(0)
    ends = np.array(ax.collections[0].get_segments())
    i, j = ends[:, :, 0].T.astype(int)
    assert_allclose(ends[:, :, 1].T, [upper[i], lower[j]])
    assert_allclose(ax.collections[0].get_alpha(), mass[i, j])
    mass[i, j] = 0
    assert mass.max() < 0.01


def test_long_series_get_fewer_lines(rng):
    ax = plot.matches(rng.normal(size=30), rng.normal(size=500), gamma=0, max_steps=50)
    assert {ends[1, 0] for ends in ax.collections[0].get_segments()} == set(range(0, 500, 10))


def test_padding_is_left_out_and_a_channel_chosen(rng):
    x, y = rng.normal(size=(2, 6, 3))
    x[4:] = np.nan
    assert plot.alignment(x, y, x_lengths=4).images[0].get_array().shape == (4, 6)
    assert_array_equal(plot.matches(x, y, x_lengths=4, channel=2).lines[1].get_ydata(), y[:, 2])


@pytest.mark.parametrize(
    ("x", "arguments", "message"),
    [
        (np.ones((2, 3, 1)), {}, r"x has shape \(2, 3, 1\), and must be one series"),
        ([1, np.nan], {}, "x is not finite at step 1"),
        (A, {"channel": 1}, "channel must be from 0 to 0"),
        (A, {"channel": 0.0}, "channel must be an integer"),
        (A, {"max_steps": 0}, "max_steps must be"),
        (A, {"labels": "xy"}, "labels must be two names"),
        (A, {"ax": [None, None]}, "ax must be one matplotlib Axes, got list"),
        ([1e200], {}, "the cost of every path overflows"),
    ],
)
def test_bad_arguments_are_named_before_a_figure_is_made(x, arguments, message):
    with pytest.raises((ValueError, TypeError), match=f"^plot.matches: {message}"):
        plot.matches(x, B, **arguments)
    assert pyplot.get_fignums() == []
