from math import inf

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

from reference import textbook, textbook_from_cost
from softwarp import Moves, plot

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
        (A, {"rate": 0}, "rate must be a positive number"),
        (A, {"rate": "fast"}, "rate must be a positive number"),
        (A, {"rate": (None, 10)}, "x and y share an axis"),
        (A, {"channels_first": 1}, "channels_first must be True or False"),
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


GENERAL = [
    ({"moves": "monotonic"}, 1, "probability of a match"),
    ({"y_slack": inf}, 1, "probability of a match"),
    ({"moves": "symmetric2", "x_slack": 1}, 2, "mean weight of a match"),
    ({"moves": Moves(weights=(0.2, 0.1, 0.1))}, 0.2, "mean weight of a match"),
]


@pytest.mark.parametrize(("options", "most", "meaning"), GENERAL, ids=str)
def test_the_colours_reach_the_largest_weight_and_the_bar_says_what_they_mean(
    options, most, meaning
):
    expected = textbook(A, B, **options).alignment.astype(float)
    cost = np.subtract.outer(A, B) ** 2
    for ax in plot.alignment(A, B, **options), plot.alignment_from_cost(cost, **options):
        image = ax.images[-1]
        assert_allclose(image.get_array(), expected, atol=1e-12)
        assert image.get_clim() == (0, most)
        assert image.colorbar.ax.get_ylabel() == meaning


def matched_steps(ax):
    return np.array(ax.collections[0].get_segments())[:, :, 0].astype(int).tolist()


def test_a_query_is_drawn_over_its_match_and_gets_all_the_lines():
    query = np.arange(1.0, 11)
    series = np.r_[np.full(700, -9), query, np.full(300, -9)]
    ax = plot.matches(query, series, gamma=0, y_slack=inf, max_steps=10)
    assert matched_steps(ax) == [[700 + i, 700 + i] for i in range(10)]
    assert [line.get_xdata()[0] for line in ax.lines] == [700, 0]


@pytest.mark.parametrize("scale", [1e-3, 1, 20])
def test_lines_are_as_dark_as_their_moves_are_heavy(scale):
    moves = Moves(weights=(2 * scale, scale, scale))
    ax = plot.matches([1, 2, 2, 3], [1, 2, 3], gamma=0, moves=moves)
    assert matched_steps(ax)[1:] == [[1, 1], [2, 1], [3, 2]]
    assert_allclose(ax.collections[0].get_alpha()[1:], [1, 0.5, 1])


def test_given_costs_are_drawn_without_padding_and_black_where_forbidden(rng):
    cost = rng.uniform(1, 2, (5, 8))
    cost[1, 2:4] = inf
    padded = np.pad(cost, ((0, 2), (0, 3)), constant_values=np.nan)
    names = {"labels": ("text", "speech"), "title": "Take 1", "color": "blue"}
    ax = plot.alignment_from_cost(padded, x_lengths=5, y_lengths=8, moves="monotonic", **names)
    costs, matches = ax.images
    expected = textbook_from_cost(cost, moves="monotonic").alignment.astype(float)
    assert_allclose(matches.get_array(), expected, atol=1e-12)
    assert matches.to_rgba(np.array([0, 1.0])).tolist() == [[0, 0, 1, 0], [0, 0, 1, 1]]

    brightness = costs.to_rgba(costs.get_array())[..., 0]
    assert (brightness[1, 2:4] == 0).all()
    by_cost = brightness.ravel()[cost.argsort(None)]
    assert by_cost[0] == 1
    assert (np.diff(by_cost) <= 0).all()
    assert (ax.get_xlim(), ax.get_ylim()) == ((-0.5, 7.5), (4.5, -0.5))
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("step of text", "step of speech")
    assert ax.get_title() == "Take 1"


@pytest.mark.parametrize("level", [0, -3, 1e20])
def test_equal_costs_are_white_beside_a_forbidden_cell(level):
    given = pyplot.subplots()[1]
    assert plot.alignment_from_cost([[level, inf], [level, level]], ax=given) is given
    costs = given.images[0]
    assert costs.to_rgba(costs.get_array())[..., 0].tolist() == [[1, 0], [1, 1]]


@pytest.mark.parametrize(
    ("cost", "arguments", "message"),
    [
        (np.ones((2, 3, 4)), {}, r"cost has shape \(2, 3, 4\), and must be one matrix"),
        ([1, 2], {}, r"cost must have shape \(..., n, m\)"),
        ([[1, np.nan]], {}, "cost holds NaN or -inf; if that is padding, pass its lengths"),
        ([[1, -inf]], {}, "cost holds NaN or -inf"),
        ([[1, inf]], {}, "the moves, slack and band leave no path"),
        ([[1], [2]], {"moves": "monotonic"}, "the moves, slack and band leave no path"),
        ([[1]], {"metric": "cosine"}, "unexpected keyword argument 'metric'"),
        ([[1]], {"labels": "xy"}, "labels must be two names"),
    ],
)
def test_bad_costs_are_named_before_a_figure_is_made(cost, arguments, message):
    with pytest.raises((ValueError, TypeError), match=f"^plot.alignment_from_cost: {message}"):
        plot.alignment_from_cost(cost, **arguments)
    assert pyplot.get_fignums() == []


@pytest.mark.parametrize("draw", [plot.alignment, plot.matches])
def test_series_with_no_path_are_refused(draw):
    with pytest.raises(ValueError, match=f"^plot.{draw.__name__}: the moves, slack and band leave"):
        draw(B, A, moves="monotonic")
    assert pyplot.get_fignums() == []


@pytest.mark.parametrize("channels_first", [False, True])
def test_many_channels_are_images_in_the_margins(rng, channels_first):
    x, y = rng.normal(size=(7, 12)), rng.normal(size=(9, 12))
    given = (x.T, y.T) if channels_first else (x, y)
    ax = plot.alignment(*given, channels_first=channels_first)
    assert_allclose(ax.images[0].get_array(), textbook(x, y).alignment.astype(float), atol=1e-12)
    _, top, left, _ = ax.figure.axes
    assert len(top.lines) == len(left.lines) == 0
    assert_array_equal(top.images[0].get_array(), y.T)
    assert_array_equal(left.images[0].get_array(), x)
    assert top.images[0].get_clim() == left.images[0].get_clim()
    assert (top.get_xlim(), left.get_ylim()) == ((-0.5, 8.5), (6.5, -0.5))
    drawn = plot.matches(*given, channels_first=channels_first, channel=5).lines[1]
    assert_array_equal(drawn.get_ydata(), y[:, 5])


def test_the_other_layout_is_named():
    with pytest.warns(
        UserWarning, match="x and y has one step and 4 channels.*channels_first=True"
    ):
        plot.alignment([A], [A])
    with pytest.raises(ValueError, match=r"transposing x and y would fit.*channels_first=True"):
        plot.matches([A, A], [B, B])


def test_a_diffuse_alignment_uses_the_whole_colour_scale():
    flat = np.zeros(120)
    for ax in plot.alignment(flat, flat), plot.alignment_from_cost(np.zeros((120, 120))):
        image = ax.images[-1]
        middle = image.get_array()[60, 60]
        assert middle < 0.15
        assert image.norm(middle) > 0.4
        assert image.colorbar.extend == "max"


@pytest.mark.parametrize("channels", [1, 5])
def test_axes_in_seconds(channels):
    ax = plot.alignment(np.ones((40, channels)), np.ones((100, channels)), rate=(20, 100))
    _, top, left, _ = ax.figure.axes
    assert_allclose([ax.get_xlim(), ax.get_ylim()], [(-0.005, 0.995), (1.975, -0.025)])
    assert (left.get_ylabel(), ax.get_xlabel()) == ("time in x (s)", "time in y (s)")
    if channels == 1:
        assert (top.lines[0].get_xdata()[-1], left.lines[0].get_ydata()[-1]) == (0.99, 1.95)


def test_tokens_stay_in_steps_beside_frames_in_seconds():
    ax = plot.alignment_from_cost(np.ones((3, 50)), rate=(None, 100), labels=("text", "speech"))
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("step of text", "time in speech (s)")
    assert_allclose([ax.get_xlim(), ax.get_ylim()], [(-0.005, 0.495), (2.5, -0.5)])


def test_matches_in_seconds_put_a_query_over_its_match():
    ax = plot.matches([1, 2, 3], [9] * 50 + [1, 2, 3], gamma=0, y_slack=inf, rate=10)
    times = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert_allclose(times, [[5, 5], [5.1, 5.1], [5.2, 5.2]])
    assert ax.get_xlabel() == "time (s)"
