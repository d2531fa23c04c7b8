"""Ranges around a path, which is found from coarse copies of the series to fine ones."""

import math

import numpy as np
from numpy.typing import NDArray

from softwarp._core import LENGTHS, Array, Call, host
from softwarp._core.moves import penalties_of
from softwarp._core.options import has_slack

Indices = NDArray[np.int64]

_MOST_CELLS = 2**22
"""So many are searched whole in a few milliseconds."""
_FEWEST_STEPS = 64
"""A series of no more is not halved, as too little of its shape would be left."""
_ROUNDING = 2
"""Halving rounds lengths and slack up, so a coarse path may start or end this many steps from any
cell where a fine one can. With a move forbidden, a narrower band may then hold no path."""


def ranges_for(call: Call, radius: int) -> Indices:
    """Return them for a call for the path of one pair of NumPy series."""
    n, m = call.operation.extents(call)
    if n * m <= _MOST_CELLS or min(n, m) <= _FEWEST_STEPS:
        return _around(_path(call), 1, radius, n, m)
    if has_slack(call.options) and math.inf in penalties_of(call.options["moves"]):
        radius = max(radius, _ROUNDING)
    coarse = _coarser(call)
    return _around(_path(coarse.on({"band": ranges_for(coarse, radius)})), 2, radius, n, m)


def _coarser(call: Call) -> Call:
    coarse = call.on({name: _halved(call.arrays[name]) for name in LENGTHS})
    diagonal, x_alone, y_alone = penalties_of(call.options["moves"])
    for name, other_alone in ("x_slack", y_alone), ("y_slack", x_alone):
        if diagonal == other_alone == math.inf:
            # Only this series moves, so its slack serves paths along the two borders alone. A
            # coarse path may reach a border that no fine one does, which then needs every step.
            coarse = coarse.on({name: None})
        elif slack := call.options[name]:
            coarse = coarse.on({name: tuple([float(math.ceil(steps / 2)) for steps in slack])})
    return coarse


def _path(call: Call) -> Indices:
    path: Indices = host.run(call)["path"][0]
    return path


def _halved(series: Array) -> Array:
    """Return the mean of each two steps. An odd last one stays."""
    halves = series[::2] / 2
    halves[: len(series) // 2] += series[1::2] / 2
    halves[len(series) // 2 :] *= 2
    return halves


def _around(path: Indices, scale: int, radius: int, n: int, m: int) -> Indices:
    """Return the cells within a radius of a path, each of whose cells is ``scale`` steps square."""
    rows, columns = (path * scale).T
    steps = np.arange(n)
    first = np.searchsorted(rows + (scale + radius), steps, "right")
    end = np.searchsorted(rows - radius, steps, "right")
    begins = np.append((columns - radius).clip(0, m), min(columns[-1] + scale + radius, m))
    ends = np.append(begins[0], (columns + (scale + radius)).clip(0, m))
    return np.stack([begins[first], ends[end]], axis=1)
