"""Windows for the ``band`` option.

Each is an ``(n, 2)`` array of ``[begin, end)`` columns per row. `sakoe_chiba` and `itakura` have
the same cells as tslearn's.
"""

import math
import numbers
from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from softwarp._core import Array
from softwarp._core.options import MultiscaleOptions
from softwarp._core.settings import count
from softwarp._core.signatures import lists_options
from softwarp._functions.arguments import series_call
from softwarp._operations import PATHS
from softwarp._tools.host import one_pair_on_host
from softwarp._tools.multiscale import ranges_for

__all__ = ["itakura", "multiscale", "sakoe_chiba"]


def sakoe_chiba(n: int, m: int, radius: int = 1) -> NDArray[np.int64]:
    """Return the diagonals through both corners, those between, and ``radius`` more on each side.

    For equal lengths this is ``band=radius``. For unequal ones it is wider: that band follows
    the line from corner to corner.

    Examples
    --------
    >>> import softwarp as sw
    >>> sw.bands.sakoe_chiba(3, 4, radius=0).tolist()
    [[0, 2], [1, 3], [2, 4]]
    """
    n, m = count("sakoe_chiba", "n", n, 1), count("sakoe_chiba", "m", m, 1)
    radius = min(count("sakoe_chiba", "radius", radius, 0), n + m)
    offsets = [min(m - n, 0) - radius, max(m - n, 0) + radius + 1]
    return np.clip(np.arange(n, dtype=np.int64)[:, None] + offsets, 0, m)


def itakura(n: int, m: int, max_slope: float = 2.0) -> NDArray[np.int64]:
    """Return the parallelogram whose sides are ``max_slope`` times as steep as n / m, or as flat.

    Examples
    --------
    >>> import softwarp as sw
    >>> sw.bands.itakura(4, 4).tolist()
    [[0, 1], [1, 3], [1, 3], [3, 4]]
    """
    n, m = count("itakura", "n", n, 1), count("itakura", "m", m, 1)
    if not isinstance(max_slope, numbers.Real):
        raise TypeError(f"itakura: max_slope must be a real number, got {max_slope!r}")
    if not 1 <= max_slope < math.inf:
        raise ValueError(f"itakura: max_slope must be finite and at least 1, got {max_slope}")

    def line(slope: float, to_last_cell: bool) -> NDArray[np.float64]:
        start = (n - 1) - slope * (m - 1) if to_last_cell else 0.0
        return np.round(start + slope * np.arange(m), 2)  # tslearn's allowance for rounding

    steep, flat = max_slope * (n / m), 1 / max_slope * (n / m)
    top = np.ceil(np.maximum(line(flat, False), line(steep, True)))
    bottom = np.floor(np.minimum(line(steep, False), line(flat, True)))
    rows = np.arange(n)
    begin, end = np.searchsorted(bottom, rows, "left"), np.searchsorted(top, rows, "right")
    if (begin >= end).any() or (top > bottom).any():
        raise ValueError(
            f"itakura: max_slope {max_slope} leaves no path between series of {n} and {m} steps"
        )
    return np.stack([begin, end], axis=1).astype(np.int64)


@lists_options
def multiscale(
    x: Array, y: Array, radius: int = 16, **options: Unpack[MultiscaleOptions]
) -> NDArray[np.int64]:
    """Return the cells near the hard path of coarser copies of two long series.

    The series are halved, by means of two steps, until they are short enough to align whole. Each
    path then gives the band in which the next finer one is sought. Time and memory grow with
    ``(n + m) * radius``.

    This is an approximation. It misses the best path if what decides that is lost in the means, as
    a fast oscillation is, or if a repeated passage draws a coarse path to the wrong place. The
    value in the band is then too high.

    Parameters
    ----------
    x, y : array
        One series each, ``(n,)`` or ``(n, d)``, of any array library.
    radius : int, default 16
        The steps to add on each side of the path, at each scale. At least 1, and taken as
        at least 2 where slack meets a forbidden move, which could otherwise leave no path.
    **options
        The `metric`, `moves`, slack, `warp_penalty` and `threads` of `softwarp.soft_dtw`. Give the
        same ones to the function that gets the band.

    Examples
    --------
    >>> import numpy as np
    >>> import softwarp as sw
    >>> time = np.linspace(0, 1, 50_000)
    >>> x, y = np.sin(40 * time), np.sin(40 * time**2)
    >>> path = sw.best_path(x, y, band=sw.bands.multiscale(x, y))
    >>> print(abs(time[path[:, 0]] - time[path[:, 1]] ** 2).max() < 0.001)
    True
    """
    radius, keywords = count("multiscale", "radius", radius), MultiscaleOptions.__optional_keys__
    _, call = series_call(PATHS, "multiscale", x, y, options, keywords)
    return ranges_for(one_pair_on_host(call), min(radius, sum(PATHS.extents(call))))
