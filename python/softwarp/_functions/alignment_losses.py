"""Losses that weigh a matrix by an alignment, so that their gradients are second derivatives."""

import math
from typing import Unpack

from softwarp._core import Adapter, Array, Call, Options, SeriesOptions, result_of
from softwarp._core.options import has_lengths
from softwarp._functions.arguments import series_call, steps_in_use
from softwarp._operations import ALIGNMENT, DIVERGENCE, SOFT_DTW, derivative
from softwarp._operations.divergence import divergence_of, paired
from softwarp._operations.footprint import DILATE, PATH_COSTS, check_footprint
from softwarp._operations.metrics import costs_of
from softwarp._operations.paths import PENALTIES_PER_CELL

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
    adapter, call = series_call(ALIGNMENT, "dilate", x, y, options, others=(alpha,))
    check_footprint(adapter, call, DILATE)
    xp, share = adapter.xp, _share(adapter, alpha, call.first)
    rows, columns = (adapter.cast(adapter.steps(a, -2), call.first) for a in call.arrays.values())
    n, m = steps_in_use(adapter, call)
    lags = rows[:, None] - columns
    lags = lags * lags
    timing = xp.sum(result_of(adapter, call) * lags, axis=_CELLS) / (n * m)
    shape = result_of(adapter, Call(SOFT_DTW, call.arrays, call.options))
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
    return _divergence("sharp_divergence", x, y, options, sharp=True)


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
    return _divergence("mean_cost_divergence", x, y, options, sharp=False)


def _all_paths(adapter: Adapter, cost: Array, options: Options) -> Array:
    """Return the alignment under which all paths are equally likely."""
    if not has_lengths(options):  # one matrix serves the batch
        cost = adapter.cast(adapter.steps(cost, -2)[:, None] + adapter.steps(cost, -1), cost)
    free = adapter.xp.zeros_like(adapter.constant(cost))
    return derivative(adapter, free, (), options | {"gamma": 1.0, "warp_penalty": 0.0})


def _divergence(caller: str, x: Array, y: Array, given: SeriesOptions, sharp: bool) -> Array:
    adapter, call = series_call(DIVERGENCE, caller, x, y, given)
    xp, options = adapter.xp, call.options
    with adapter.quiet():
        (xy, xy_infinite), (xx, xx_infinite), (yy, yy_infinite) = (
            _path_cost(adapter, term, sharp)
            for term in (call, paired(call, "x", "x"), paired(call, "y", "y"))
        )
        if sharp and _has_mirrored_ties(options):
            rewarded = adapter.cast(options["warp_penalty"], xy) < 0
            yx, _ = _path_cost(adapter, paired(call, "y", "x"), sharp)
            xy = xp.where(rewarded, xy / 2 + yx / 2, xy)
        infinite = (xy_infinite | xx_infinite | yy_infinite) & ~xp.isnan(xy)
        value = divergence_of(adapter, xy, xx, yy, like=call.first, gamma=0, steps=0)
        return xp.where(infinite, math.inf, value)[()]


def _has_mirrored_ties(options: Options) -> bool:
    """Whether equal series may have two hard paths that mirror each other, as warping is rewarded.

    A tie then goes to one of them, and only the mean over both orders of the pair has gradient 0.
    """
    soft = type(options["gamma"]) is float and options["gamma"] > 0
    return not soft and (type(options["warp_penalty"]) is not float or options["warp_penalty"] < 0)


def _path_cost(adapter: Adapter, call: Call, sharp: bool) -> tuple[Array, Array]:
    """Return the expected cost of a path where it is finite, and where it is +inf instead.

    It leaves out the part of the penalties that the lengths fix, which a divergence cancels.
    """
    xp, options = adapter.xp, call.options
    check_footprint(adapter, call, PATH_COSTS)
    cost = costs_of(adapter, call).matrix
    mass = derivative(adapter, cost, (), options) if sharp else _all_paths(adapter, cost, options)
    overflows = cost == math.inf
    cells = xp.sum(mass, axis=_CELLS)
    total = xp.sum(mass * xp.where(overflows, 0, cost), axis=_CELLS)
    infinite = (
        (cells == 0) | (total == math.inf) | (xp.sum(xp.where(overflows, mass, 0), axis=_CELLS) > 0)
    )
    penalties = PENALTIES_PER_CELL * adapter.cast(options["warp_penalty"], total) * cells
    return xp.where(total == math.inf, 0, total) + penalties, infinite


def _share(adapter: Adapter, alpha: float | Array, like: Array) -> float | Array:
    share = alpha if type(alpha) in (float, int) else adapter.scalar("dilate", "alpha", alpha)
    if type(share) not in (float, int):
        share = adapter.cast(share, like)
        return adapter.xp.where((share >= 0) & (share <= 1), share, math.nan)
    if not 0 <= share <= 1:
        raise ValueError(f"dilate: alpha must be from 0 to 1, got {alpha}")
    return share
