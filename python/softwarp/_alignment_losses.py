"""Losses that weigh a matrix by an alignment, so that their gradients are second derivatives."""

import math
from collections.abc import Callable
from typing import Unpack

from softwarp._adapters import Adapter
from softwarp._adapters.divergence import divergence_of
from softwarp._adapters.footprint import DILATE, PATH_COSTS, check_footprint
from softwarp._adapters.kernels import Call
from softwarp._adapters.metrics import cost_matrix
from softwarp._arguments import series_arguments
from softwarp._options import Array, Options, SeriesOptions

_CELLS = -2, -1


def dilate(
    x: Array, y: Array, *, alpha: float | Array = 0.5, **options: Unpack[SeriesOptions]
) -> Array:
    """DILATE, which counts errors of shape and errors of timing (Le Guen and Thome 2019).

    It is ``alpha * soft_dtw + (1 - alpha) * sum(alignment(i, j) * (i - j)**2) / (n * m)``, with
    each pair's own n and m. It builds each pair's ``(n, m)`` alignment.

    Parameters
    ----------
    x, y, **options
        As for `soft_dtw`.
    alpha : float
        From 0, for timing alone, to 1, for shape alone. A tensor out of that range gives NaN.

    Returns
    -------
    array
        One value per pair.

    Examples
    --------
    >>> import softwarp as sw
    >>> print(f"{sw.dilate([1, 2, 2, 3], [1, 2, 3, 4], alpha=0):.6f}")
    0.174722
    """
    adapter, x, y, checked = series_arguments("dilate", x, y, options, others=(alpha,))
    check_footprint(adapter, Call("alignment", (x, y), checked), DILATE)
    xp, share = adapter.xp, _share(adapter, alpha, x)
    rows, columns = (adapter.cast(adapter.steps(series, -2), x) for series in (x, y))
    n, m = (
        steps[-1] + 1 if lengths is None else adapter.cast(lengths, x)
        for steps, lengths in ((rows, checked.x_lengths), (columns, checked.y_lengths))
    )
    lags = rows[:, None] - columns
    lags = lags * lags
    timing = xp.sum(adapter.alignment(x, y, checked) * lags, axis=_CELLS) / (n * m)
    shape = adapter.value(x, y, checked, False)
    no_path = shape == math.inf
    loss = share * xp.where(no_path, 0, shape) + (1 - share) * timing
    return xp.where(no_path, math.inf, loss)[()]


def sharp_divergence(x: Array, y: Array, **options: Unpack[SeriesOptions]) -> Array:
    """`divergence`, with the expected cost of a path in place of Soft-DTW.

    That is ``sum(alignment * costs)`` plus the expected warp penalties, or Soft-DTW without its
    entropy (Blondel, Mensch and Vert 2021). It is 0 for equal series, and may be negative near
    them. The arguments are those of `divergence`. It builds each pair's three cost matrices.

    Examples
    --------
    >>> import softwarp as sw
    >>> print(f"{sw.sharp_divergence([1, 2, 2, 3], [1, 2, 3, 4]):.6f}")
    1.041319
    """
    return _divergence("sharp_divergence", _likely_paths, x, y, options)


def mean_cost_divergence(x: Array, y: Array, **options: Unpack[SeriesOptions]) -> Array:
    """`divergence`, with the mean cost of all paths in the band in place of Soft-DTW.

    It is the limit of `divergence` and of `sharp_divergence` as gamma grows (Blondel, Mensch and
    Vert 2021), so it takes their arguments and does not depend on gamma. It builds each pair's
    three cost matrices.

    Examples
    --------
    >>> import softwarp as sw
    >>> print(f"{sw.mean_cost_divergence([1, 2, 2, 3], [1, 2, 3, 4]):.6f}")
    2.412698
    """
    return _divergence("mean_cost_divergence", _all_paths, x, y, options)


_Visits = Callable[[Adapter, Array, Options], Array]
"""From costs to the probability that a path visits each cell."""


def _likely_paths(adapter: Adapter, cost: Array, options: Options) -> Array:
    return adapter.derivative(cost, (), options)


def _all_paths(adapter: Adapter, cost: Array, options: Options) -> Array:
    if options.x_lengths is None and options.y_lengths is None:  # one matrix serves the batch
        cost = adapter.cast(adapter.steps(cost, -2)[:, None] + adapter.steps(cost, -1), cost)
    free = adapter.xp.zeros_like(adapter.constant(cost))
    return adapter.derivative(free, (), options._replace(gamma=1.0, warp_penalty=0.0))


def _divergence(operation: str, visits: _Visits, x: Array, y: Array, given: SeriesOptions) -> Array:
    adapter, x, y, options = series_arguments(operation, x, y, given)
    n, m = options.x_lengths, options.y_lengths

    def term(first: Array, second: Array, rows: Array, columns: Array) -> tuple[Array, Array]:
        own = options._replace(x_lengths=rows, y_lengths=columns)
        return _path_cost(adapter, visits, first, second, own)

    with adapter.quiet():
        (xy, xy_lost), (xx, xx_lost), (yy, yy_lost) = (
            term(x, y, n, m),
            term(x, x, n, n),
            term(y, y, m, m),
        )
        if visits is _likely_paths and _may_take_sides(options):
            rewarded = adapter.cast(options.warp_penalty, xy) < 0
            xy = adapter.xp.where(rewarded, xy / 2 + term(y, x, m, n)[0] / 2, xy)
        lost = (xy_lost | xx_lost | yy_lost) & ~adapter.xp.isnan(xy)
        value = divergence_of(adapter, xy, xx, yy, like=x, gamma=0, steps=0)
        return adapter.xp.where(lost, math.inf, value)[()]


def _may_take_sides(options: Options) -> bool:
    """Whether equal series may have two hard paths that mirror each other, as warping is rewarded.

    A tie then goes to one of them, and only the mean over both orders of the pair has gradient 0.
    """
    soft = type(options.gamma) is float and options.gamma > 0
    return not soft and (type(options.warp_penalty) is not float or options.warp_penalty < 0)


def _path_cost(
    adapter: Adapter, visits: _Visits, x: Array, y: Array, options: Options
) -> tuple[Array, Array]:
    """Return the expected cost of a path, if it is finite, and whether it is in truth +inf.

    A path of k cells has ``2 * k - n - m`` warps. A divergence cancels the n and m.
    """
    xp = adapter.xp
    check_footprint(adapter, Call("alignment", (x, y), options), PATH_COSTS)
    cost = cost_matrix(adapter, x, y, options)
    mass = visits(adapter, cost, options)
    overflows = cost == math.inf
    cells = xp.sum(mass, axis=_CELLS)
    total = xp.sum(mass * xp.where(overflows, 0, cost), axis=_CELLS)
    lost = (
        (cells == 0) | (total == math.inf) | (xp.sum(xp.where(overflows, mass, 0), axis=_CELLS) > 0)
    )
    penalties = 2 * adapter.cast(options.warp_penalty, total) * cells
    return xp.where(total == math.inf, 0, total) + penalties, lost


def _share(adapter: Adapter, alpha: float | Array, like: Array) -> float | Array:
    share = alpha if type(alpha) in (float, int) else adapter.scalar("dilate", "alpha", alpha)
    if type(share) not in (float, int):
        share = adapter.cast(share, like)
        return adapter.xp.where((share >= 0) & (share <= 1), share, math.nan)
    if not 0 <= share <= 1:
        raise ValueError(f"dilate: alpha must be from 0 to 1, got {alpha}")
    return share
