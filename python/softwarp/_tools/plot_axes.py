"""The parts of a plot: its axes, the scales of time on them, heat maps and margins."""

import math
import numbers
from typing import Any, NamedTuple

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from softwarp._tools.plot_data import Matches

COLOURS = "C0", "C1"
SHADED_RANGE = 2, 98
"""The percentiles at the ends of a scale of greys, so that a few values do not flatten the rest."""
_PIXELS_PER_CELL = 1.5
"""Leaves the layout room to shrink the heat map without losing a cell."""
_MOST_LINES = 3
"""The channels that a margin shows as lines. More would be a blot."""


class Clock(NamedTuple):
    """How the steps of one series lie along an axis."""

    rate: float | None
    """The steps per second, or None for an axis of steps."""

    @property
    def steps_per_unit(self) -> float:
        """The steps from 0 to 1 on the axis."""
        return self.rate or 1

    def at(self, steps: Any) -> Any:
        """Return where some steps lie."""
        return steps / self.steps_per_unit

    def span(self, count: int) -> tuple[float, float]:
        """Return the outer edges of the first and the last of some steps."""
        return self.at(-0.5), self.at(count - 0.5)

    def label(self, name: str | None = None) -> str:
        """Return the title of the axis of a series, or of both."""
        if self.rate is None:
            return "step" if name is None else f"step of {name}"
        return "time (s)" if name is None else f"time in {name} (s)"

    def mark(self, axis: Axis) -> None:
        """Keep an axis of steps from having ticks between them."""
        if self.rate is None:
            whole = MaxNLocator("auto", integer=True, min_n_ticks=1, steps=(1, 2, 5, 10))
            axis.set_major_locator(whole)


def clocks_of(caller: str, rate: Any) -> tuple[Clock, Clock]:
    """Return those of x and y, for one rate or a pair."""
    rates = rate if isinstance(rate, tuple | list) and len(rate) == 2 else (rate, rate)
    for each in rates:
        is_number = isinstance(each, numbers.Real) and not isinstance(each, bool)
        if each is not None and not (is_number and 0 < each < math.inf):
            raise (ValueError if is_number else TypeError)(
                f"{caller}: rate must be a positive number of steps per second, or a pair of "
                f"those for x and y, got {rate!r}"
            )
    return Clock(rates[0] and float(rates[0])), Clock(rates[1] and float(rates[1]))


def checked_axes(caller: str, ax: Axes | None, labels: object, size: tuple[float, float]) -> Axes:
    """Check where and under what names to draw, and make a figure if none is given."""
    if not isinstance(labels, tuple | list) or len(labels) != 2:
        raise ValueError(f"{caller}: labels must be two names, for x and y, got {labels!r}")
    if ax is None:
        return pyplot.subplots(figsize=size, layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"{caller}: ax must be one matplotlib Axes, got {type(ax).__name__}")
    return ax


def heat_map(ax: Axes, cells: NDArray[Any], clocks: tuple[Clock, Clock], **colours: Any) -> Any:
    """Draw a matrix with x down the side and y across."""
    (top, bottom), across = clocks[0].span(cells.shape[0]), clocks[1].span(cells.shape[1])
    for clock, axis in zip(clocks, (ax.yaxis, ax.xaxis), strict=True):
        clock.mark(axis)
    return ax.imshow(
        _pooled(cells, ax),
        aspect="auto",
        interpolation="nearest",
        origin="upper",
        extent=(*across, bottom, top),
        **colours,
    )


def draw_matches(
    ax: Axes, matches: Matches, clocks: tuple[Clock, Clock], cmap: Any, **bar_place: Axes
) -> None:
    """Draw an alignment and its colour bar, which ends in a point if it stops short."""
    brightest = matches.brightest
    image = heat_map(ax, matches.mass, clocks, cmap=cmap, vmin=0, vmax=brightest)
    beyond = "max" if brightest < matches.most else "neither"
    ax.figure.colorbar(image, label=matches.meaning, extend=beyond, **bar_place)


def margins(ax: Axes) -> tuple[Axes, Axes, Axes]:
    """Shrink the axes, and return new ones above, left and right of them."""
    shares = {"width_ratios": (5, 24, 1), "height_ratios": (1, 5), "wspace": 0.06, "hspace": 0.04}
    figure, place = ax.figure, ax.get_subplotspec()
    if place is None:
        box = ax.get_position()
        sides = {"left": box.x0, "right": box.x1, "bottom": box.y0, "top": box.y1}
        grid = figure.add_gridspec(2, 3, **sides, **shares)
    else:
        grid = place.subgridspec(2, 3, **shares)
    ax.set_subplotspec(grid[1, 1])
    return (
        figure.add_subplot(grid[0, 1], sharex=ax),
        figure.add_subplot(grid[1, 0], sharey=ax),
        figure.add_subplot(grid[1, 2]),
    )


def draw_series(
    left: Axes, top: Axes, x: NDArray[Any], y: NDArray[Any], clocks: tuple[Clock, Clock]
) -> None:
    """Draw each series in its margin: as lines, or as an image with a row for each channel."""
    (n, channels), m = x.shape, len(y)
    if channels <= _MOST_LINES:
        top.plot(clocks[1].at(np.arange(m)), y, color=COLOURS[1], linewidth=1.2, scalex=False)
        left.plot(x, clocks[0].at(np.arange(n)), color=COLOURS[0], linewidth=1.2, scaley=False)
    else:
        low, high = np.percentile(np.concatenate([x, y]), SHADED_RANGE)
        shades = {"aspect": "auto", "cmap": "viridis", "vmin": low, "vmax": high}
        shades["interpolation"] = "nearest"  # neighbouring channels need not be related
        across = Clock(None).span(channels)
        top.imshow(y.T, origin="lower", extent=(*clocks[1].span(m), *across), **shades)
        left.imshow(x, origin="upper", extent=(*across, *clocks[0].span(n)[::-1]), **shades)
        top.set_ylabel("channel")
    left.invert_xaxis()  # so that x is upright for a head tilted to the left
    top.tick_params(labelbottom=False)
    left.tick_params(axis="x", labelrotation=90)
    for values in top.yaxis, left.xaxis:
        values.set_major_locator(MaxNLocator(2, integer=channels > _MOST_LINES))
    for margin in top, left:
        margin.spines[["top", "right"]].set_visible(False)


def _pooled(mass: NDArray[Any], ax: Axes) -> NDArray[Any]:
    """Shrink by maxima to fit the axes. matplotlib takes means, in which a thin path fades."""
    for axis, pixels in enumerate((ax.bbox.height, ax.bbox.width)):
        steps, cells = mass.shape[axis], max(1, int(pixels / _PIXELS_PER_CELL))
        if steps > cells:
            mass = np.maximum.reduceat(mass, np.arange(cells) * steps // cells, axis)
    return mass
