"""Pictures of an alignment, drawn with matplotlib."""

from typing import Any, TypeAlias, Unpack

import numpy as np

from softwarp._core import Array, SeriesOptions, needs, settings
from softwarp._core.options import CostOptions
from softwarp._core.signatures import lists_options
from softwarp._functions.arguments import check_one_pair, cost_call
from softwarp._operations import DERIVATIVE
from softwarp._tools import plot_data
from softwarp._tools.host import to_host

with needs("softwarp.plot", "plot"):
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection
    from matplotlib.colors import LinearSegmentedColormap, to_rgba

    from softwarp._tools import plot_axes

__all__ = ["alignment", "alignment_from_cost", "matches"]

_Rate: TypeAlias = float | tuple[float | None, float | None] | None

_BEYOND_COSTS = 0.4
"""How far past the range of the greys black lies, which is for forbidden cells."""


@lists_options
def alignment(
    x: Array,
    y: Array,
    *,
    ax: Axes | None = None,
    labels: tuple[str, str] = ("x", "y"),
    title: str | None = None,
    cmap: Any = "magma",
    rate: _Rate = None,
    channels_first: bool = False,
    **options: Unpack[SeriesOptions],
) -> Axes:
    """Draw the alignment as a heat map, with x down its left margin and y along its top.

    Where there are too many steps for the pixels, a cell shows the likeliest match that it covers.
    Series of more than three channels are shown as images.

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
        The colours, for probabilities from 0 to 1, or up to the largest weight of a move. For a
        diffuse alignment they end at the height of its ridge, and the colour bar in a point.
    rate : float or (float, float), optional
        The steps per second, of both series or of each, which puts the axes in seconds. In a
        pair, None leaves that series in steps.
    channels_first : bool
        Read x and y as ``(d, n)`` and ``(d, m)``.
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
    clocks = plot_axes.clocks_of(caller, rate)
    pair = plot_data.aligned(caller, x, y, options, channels_first)
    ax = plot_axes.checked_axes(caller, ax, labels, (6.4, 5.6))
    top, left, bar = plot_axes.margins(ax)
    plot_axes.draw_matches(ax, pair.matches, clocks, cmap, cax=bar)
    plot_axes.draw_series(left, top, pair.x, pair.y, clocks)
    left.set_ylabel(clocks[0].label(labels[0]))
    ax.set_xlabel(clocks[1].label(labels[1]))
    ax.tick_params(labelleft=False)
    if title is not None:
        top.set_title(title)
    return ax


@lists_options
def alignment_from_cost(
    cost: Array,
    *,
    ax: Axes | None = None,
    labels: tuple[str, str] = ("x", "y"),
    title: str | None = None,
    color: Any = "crimson",
    rate: _Rate = None,
    **options: Unpack[CostOptions],
) -> Axes:
    """Draw the alignment of given costs over those costs, which are darker where they are higher.

    Parameters
    ----------
    cost : array
        One matrix, ``(n, m)``, of any array library. Forbidden cells are black.
    ax, labels, title, rate
        As for `alignment`.
    color : matplotlib colour
        That of the likeliest matches. One that is less likely lets the cost show through.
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
    clocks = plot_axes.clocks_of(caller, rate)
    adapter, call = cost_call(DERIVATIVE, caller, cost, (), options)
    check_one_pair(call, ["cost"])
    found = plot_data.matches_of(adapter, call)
    rows, columns = found.mass.shape
    costs = to_host(caller, "cost", call.first)[:rows, :columns].astype(np.float64)
    finite = np.isfinite(costs)
    low, high = np.percentile(costs[finite], plot_axes.SHADED_RANGE)
    high = high if high > low else low + max(abs(low), 1)

    ax = plot_axes.checked_axes(caller, ax, labels, (8, 4.4))
    black = high + (high - low) * _BEYOND_COSTS
    shades = np.where(finite, -costs.clip(low, high), -black)  # pooling keeps the cheapest
    plot_axes.heat_map(ax, shades, clocks, cmap="gray", vmin=-black, vmax=-low)
    fading = LinearSegmentedColormap.from_list("match", [to_rgba(color, 0), to_rgba(color, 1)])
    plot_axes.draw_matches(ax, found, clocks, fading)
    ax.set_ylabel(clocks[0].label(labels[0]))
    ax.set_xlabel(clocks[1].label(labels[1]))
    if title is not None:
        ax.set_title(title)
    return ax


@lists_options
def matches(
    x: Array,
    y: Array,
    *,
    ax: Axes | None = None,
    labels: tuple[str, str] = ("x", "y"),
    channel: int = 0,
    max_steps: int = 100,
    rate: _Rate = None,
    channels_first: bool = False,
    **options: Unpack[SeriesOptions],
) -> Axes:
    """Draw x above y, and a line between matched steps that is as dark as the match is likely.

    With slack, one series is moved to the right until the matched steps lie over each other.

    Parameters
    ----------
    x, y, labels, rate, channels_first, **options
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
    x_clock, y_clock = clocks = plot_axes.clocks_of(caller, rate)
    if (x_clock.rate is None) != (y_clock.rate is None):
        raise ValueError(f"{caller}: x and y share an axis, so rate must give both, got {rate!r}")
    pair = plot_data.aligned(caller, x, y, options, channels_first)
    channels = pair.x.shape[1]
    if settings.count(caller, "channel", channel, -channels) >= channels:
        raise ValueError(f"{caller}: channel must be from 0 to {channels - 1}, got {channel}")
    max_steps = settings.count(caller, "max_steps", max_steps)

    upper, lower = pair.x[:, channel], pair.y[:, channel]
    gap = 0.4 * max(np.ptp(upper), np.ptp(lower)) or 1.0
    upper = upper - upper.min() + lower.max() + gap
    mass = (pair.matches.mass / pair.matches.most).clip(0, 1)
    if len(upper) >= len(lower):
        i, j = plot_data.visible(mass, max_steps)
    else:
        j, i = plot_data.visible(mass.T, max_steps)
    rates = x_clock.steps_per_unit, y_clock.steps_per_unit
    shifts = plot_data.shifts(mass, rates) if pair.open_ended else (0, 0)
    x_times, y_times = (
        clock.at(np.arange(len(series))) + shift
        for clock, series, shift in zip(clocks, (upper, lower), shifts, strict=True)
    )
    ends = np.stack([x_times[i], upper[i], y_times[j], lower[j]], axis=1).reshape(-1, 2, 2)

    ax = plot_axes.checked_axes(caller, ax, labels, (8, 4))
    opacity = mass[i, j]
    ax.add_collection(LineCollection(ends, colors="0.3", linewidths=0.7, alpha=opacity, zorder=1))
    drawn = zip((x_times, y_times), (upper, lower), labels, plot_axes.COLOURS, strict=True)
    for times, series, label, colour in drawn:
        ax.plot(times, series, color=colour, label=label, marker="." if len(series) <= 40 else None)
    ax.set_xlabel(x_clock.label())
    x_clock.mark(ax.xaxis)
    ax.set_yticks([upper[0], lower[0]], labels)  # x is lifted clear of y, so no scale fits both
    ax.tick_params(left=False)
    ax.spines[["top", "left", "right"]].set_visible(False)
    return ax
