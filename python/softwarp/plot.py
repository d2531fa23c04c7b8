"""Pictures of an alignment, drawn with matplotlib."""

from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from softwarp._core import LENGTHS, Adapter, Array, Call, SeriesOptions, needs, result_of, settings
from softwarp._core.moves import weights_of
from softwarp._core.options import CostOptions, has_slack, is_general
from softwarp._functions.arguments import check_one_pair, cost_call, series_call
from softwarp._operations import ALIGNMENT, DERIVATIVE
from softwarp._tools.host import check_finite, to_host

with needs("softwarp.plot", "plot"):
    from matplotlib import pyplot
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection
    from matplotlib.colors import LinearSegmentedColormap, to_rgba
    from matplotlib.ticker import MaxNLocator

__all__ = ["alignment", "alignment_from_cost", "matches"]

_COLOURS = "C0", "C1"
_FAINTEST = 0.01
"""The part of a step's strongest match under which a line would not be seen."""
_PIXELS_PER_CELL = 1.5
"""Leaves the layout room to shrink the heat map without losing a cell."""
_COST_RANGE = 2, 98
"""The percentiles that get white and dark grey, so that a few costs do not flatten the rest."""
_BEYOND_COSTS = 0.4
"""How far past that range black lies, which is for forbidden cells."""


def alignment(
    x: Array,
    y: Array,
    *,
    ax: Axes | None = None,
    labels: tuple[str, str] = ("x", "y"),
    title: str | None = None,
    cmap: Any = "magma",
    **options: Unpack[SeriesOptions],
) -> Axes:
    """Draw the alignment as a heat map, with x down its left margin and y along its top.

    Where there are too many steps for the pixels, a cell shows the likeliest match that it covers.

    Parameters
    ----------
    x, y : array
        One series each, ``(n,)`` or ``(n, d)``, of any array library.
    ax : matplotlib.axes.Axes, optional
        Becomes the heat map, and gives up some of its room to the margins and the colour bar.
        By default, the axes of a new figure.
    labels : (str, str)
        The names of the two series.
    title : str, optional
        Goes above the top margin.
    cmap : str or matplotlib.colors.Colormap
        The colours, for probabilities from 0 to 1, or up to the largest weight of a move.
    **options
        Those of `softwarp.soft_dtw`.

    Returns
    -------
    matplotlib.axes.Axes
        The heat map.

    Examples
    --------
    >>> import softwarp.plot
    >>> ax = softwarp.plot.alignment([1, 2, 2, 3], [1, 2, 3, 4, 4], gamma=0.5)
    >>> ax.images[0].get_array().shape
    (4, 5)
    """
    caller = "plot.alignment"
    pair = _aligned(caller, x, y, options)
    ax = _axes(caller, ax, labels, (6.4, 5.6))
    top, left, bar = _margins(ax)
    image = _heat_map(ax, pair.matches.mass, cmap=cmap, vmin=0, vmax=pair.matches.most)
    top.plot(pair.y, color=_COLOURS[1], linewidth=1.2, scalex=False)
    left.plot(pair.x, np.arange(len(pair.x)), color=_COLOURS[0], linewidth=1.2, scaley=False)
    left.invert_xaxis()  # so that x is upright for a head tilted to the left
    left.set_ylabel(f"step of {labels[0]}")
    ax.set_xlabel(f"step of {labels[1]}")
    ax.figure.colorbar(image, cax=bar, label=pair.matches.meaning)
    if title is not None:
        top.set_title(title)

    ax.tick_params(labelleft=False)
    top.tick_params(labelbottom=False)
    left.tick_params(axis="x", labelrotation=90)
    for steps in ax.xaxis, ax.yaxis:
        steps.set_major_locator(_whole_steps())
    for values in top.yaxis, left.xaxis:
        values.set_major_locator(MaxNLocator(2))
    top.spines[["top", "right"]].set_visible(False)
    left.spines[["top", "right"]].set_visible(False)
    return ax


def alignment_from_cost(
    cost: Array,
    *,
    ax: Axes | None = None,
    labels: tuple[str, str] = ("x", "y"),
    title: str | None = None,
    color: Any = "crimson",
    **options: Unpack[CostOptions],
) -> Axes:
    """Draw the alignment of given costs over those costs, which are darker where they are higher.

    Parameters
    ----------
    cost : array
        One matrix, ``(n, m)``, of any array library. Forbidden cells are black.
    ax, labels, title
        As for `alignment`.
    color : matplotlib colour
        That of a sure match. One that is less likely lets the cost show through.
    **options
        Those of `softwarp.soft_dtw_from_cost`.

    Returns
    -------
    matplotlib.axes.Axes
        Its first image is the costs, and its second the alignment.

    Examples
    --------
    >>> import softwarp.plot
    >>> ax = softwarp.plot.alignment_from_cost([[0, 0, 1, 5], [5, 5, 0, 0]], moves="monotonic")
    >>> ax.images[1].get_array().shape
    (2, 4)
    """
    caller = "plot.alignment_from_cost"
    adapter, call = cost_call(DERIVATIVE, caller, cost, (), options)
    check_one_pair(call, ["cost"])
    found = _matches_of(adapter, call)
    rows, columns = found.mass.shape
    costs = to_host(caller, "cost", call.first)[:rows, :columns].astype(np.float64)
    finite = np.isfinite(costs)
    low, high = np.percentile(costs[finite], _COST_RANGE)
    high = high if high > low else low + max(abs(low), 1)

    ax = _axes(caller, ax, labels, (8, 4.4))
    black = high + (high - low) * _BEYOND_COSTS
    shades = np.where(finite, -costs.clip(low, high), -black)  # pooling keeps the cheapest
    _heat_map(ax, shades, cmap="gray", vmin=-black, vmax=-low)
    fading = LinearSegmentedColormap.from_list("match", [to_rgba(color, 0), to_rgba(color, 1)])
    image = _heat_map(ax, found.mass, cmap=fading, vmin=0, vmax=found.most)
    ax.figure.colorbar(image, ax=ax, label=found.meaning)
    ax.set_ylabel(f"step of {labels[0]}")
    ax.set_xlabel(f"step of {labels[1]}")
    for steps in ax.xaxis, ax.yaxis:
        steps.set_major_locator(_whole_steps())
    if title is not None:
        ax.set_title(title)
    return ax


def matches(
    x: Array,
    y: Array,
    *,
    ax: Axes | None = None,
    labels: tuple[str, str] = ("x", "y"),
    channel: int = 0,
    max_steps: int = 100,
    **options: Unpack[SeriesOptions],
) -> Axes:
    """Draw x above y, and a line between matched steps that is as dark as the match is likely.

    With slack, one series is moved to the right until the matched steps lie over each other.

    Parameters
    ----------
    x, y, labels, **options
        As for `alignment`. With ``gamma=0`` the lines are the hard path.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, the axes of a new figure.
    channel : int
        The channel to draw. All of them are aligned.
    max_steps : int
        Lines leave at most this many steps of the longer series, evenly spaced over those that
        are matched.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import softwarp.plot
    >>> ax = softwarp.plot.matches([1, 2, 2, 3], [1, 2, 3, 4], gamma=0)
    >>> len(ax.collections[0].get_segments())
    5
    """
    caller = "plot.matches"
    pair = _aligned(caller, x, y, options)
    channels = pair.x.shape[1]
    if settings.count(caller, "channel", channel, -channels) >= channels:
        raise ValueError(f"{caller}: channel must be from 0 to {channels - 1}, got {channel}")
    max_steps = settings.count(caller, "max_steps", max_steps)

    upper, lower = pair.x[:, channel], pair.y[:, channel]
    gap = 0.4 * max(np.ptp(upper), np.ptp(lower)) or 1.0
    upper = upper - upper.min() + lower.max() + gap
    mass = (pair.matches.mass / pair.matches.most).clip(0, 1)
    if len(upper) >= len(lower):
        i, j = _visible(mass, max_steps)
    else:
        j, i = _visible(mass.T, max_steps)
    shifts = _shifts(mass) if pair.open_ended else (0, 0)
    ends = np.stack([i + shifts[0], upper[i], j + shifts[1], lower[j]], axis=1).reshape(-1, 2, 2)

    ax = _axes(caller, ax, labels, (8, 4))
    opacity = mass[i, j]
    ax.add_collection(LineCollection(ends, colors="0.3", linewidths=0.7, alpha=opacity, zorder=1))
    for series, shift, label, colour in zip((upper, lower), shifts, labels, _COLOURS, strict=True):
        ax.plot(
            np.arange(len(series)) + shift,
            series,
            color=colour,
            label=label,
            marker="." if len(series) <= 40 else None,
        )
    ax.set_xlabel("step")
    ax.xaxis.set_major_locator(_whole_steps())
    ax.set_yticks([upper[0], lower[0]], labels)  # x is lifted clear of y, so no scale fits both
    ax.tick_params(left=False)
    ax.spines[["top", "left", "right"]].set_visible(False)
    return ax


class _Matches(NamedTuple):
    mass: NDArray[Any]
    """Of the steps in use."""
    most: float
    """What a move can give a cell. A start gives 1, on whose scale small weights would fade."""
    meaning: str


class _Pair(NamedTuple):
    x: NDArray[np.float64]
    y: NDArray[np.float64]
    matches: _Matches
    open_ended: bool


def _aligned(caller: str, x: Array, y: Array, given: SeriesOptions) -> _Pair:
    """Return the steps in use and their alignment."""
    adapter, call = series_call(ALIGNMENT, caller, x, y, given)
    check_one_pair(call)
    used = {}
    for name, series in call.arrays.items():
        used[name] = to_host(caller, name, series)[_in_use(call, name)].astype(np.float64)
        check_finite(caller, name, used[name], f"; if that is padding, pass {name}_lengths")
    return _Pair(used["x"], used["y"], _matches_of(adapter, call), has_slack(call.options))


def _in_use(call: Call, series: str) -> slice:
    length = call.options[LENGTHS[series]]
    return slice(None if length is None else int(length))


def _matches_of(adapter: Adapter, call: Call) -> _Matches:
    caller, weights = call.options["caller"], weights_of(call.options["moves"])
    mass = to_host(caller, "the alignment", result_of(adapter, call))
    if "cost" in call.arrays and np.isnan(mass).any():
        raise ValueError(f"{caller}: cost holds NaN or -inf; if that is padding, pass its lengths")
    if not mass.any() and ("cost" in call.arrays or is_general(call.options)):
        raise ValueError(
            f"{caller}: the moves, slack and band leave no path that has a finite cost"
        )
    if not mass.any():
        raise ValueError(f"{caller}: the cost of every path overflows; scale the series down")
    meaning = "probability" if weights == weights_of(None) else "mean weight"
    in_use = mass[_in_use(call, "x"), _in_use(call, "y")]
    return _Matches(in_use, max(weights), f"{meaning} of a match")


def _heat_map(ax: Axes, cells: NDArray[Any], **colours: Any) -> Any:
    rows, columns = cells.shape
    return ax.imshow(
        _pooled(cells, ax),
        aspect="auto",
        interpolation="nearest",
        origin="upper",
        extent=(-0.5, columns - 0.5, rows - 0.5, -0.5),
        **colours,
    )


def _axes(caller: str, ax: Axes | None, labels: object, size: tuple[float, float]) -> Axes:
    """Check where and under what names to draw, and make a figure if none is given."""
    if not isinstance(labels, tuple | list) or len(labels) != 2:
        raise ValueError(f"{caller}: labels must be two names, for x and y, got {labels!r}")
    if ax is None:
        return pyplot.subplots(figsize=size, layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"{caller}: ax must be one matplotlib Axes, got {type(ax).__name__}")
    return ax


def _pooled(mass: NDArray[Any], ax: Axes) -> NDArray[Any]:
    """Shrink by maxima to fit the axes. matplotlib takes means, in which a thin path fades."""
    for axis, pixels in enumerate((ax.bbox.height, ax.bbox.width)):
        steps, cells = mass.shape[axis], max(1, int(pixels / _PIXELS_PER_CELL))
        if steps > cells:
            mass = np.maximum.reduceat(mass, np.arange(cells) * steps // cells, axis)
    return mass


def _margins(ax: Axes) -> tuple[Axes, Axes, Axes]:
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


def _whole_steps() -> MaxNLocator:
    return MaxNLocator("auto", integer=True, min_n_ticks=1, steps=(1, 2, 5, 10))


def _shifts(mass: NDArray[Any]) -> tuple[int, int]:
    """Return the steps by which to move x and y, so that the centres of their matches meet."""
    i, j = (np.average(range(len(sums)), weights=sums) for sums in (mass.sum(1), mass.sum(0)))
    return max(round(j - i), 0), max(round(i - j), 0)


def _visible(mass: NDArray[Any], most_rows: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the cells worth a line, in evenly spaced rows among those that are matched."""
    totals = mass.sum(axis=1)
    (matched,) = np.nonzero(totals > _FAINTEST * min(totals.max(), 1))
    rows = matched[:: -(-len(matched) // most_rows)]
    kept = mass[rows]
    row, column = np.nonzero(kept > _FAINTEST * kept.max(axis=1, keepdims=True))
    return rows[row], column
