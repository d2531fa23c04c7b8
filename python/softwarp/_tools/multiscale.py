"""Ranges around a path, which is found from coarse copies of the series to fine ones."""

import math

import numpy as np
from numpy.typing import NDArray

from softwarp._core import LENGTHS, Array, Call, host

Indices = NDArray[np.int64]

_MOST_CELLS = 2**22
"""So many are searched whole in a few milliseconds."""
_FEWEST_STEPS = 64
"""A series of no more is not halved, as too little of its shape would be left."""


def ranges_for(call: Call, radius: int) -> Indices:
    """Return them for a call for the path of one pair of NumPy series."""
    n, m = call.operation.extents(call)
    if n * m <= _MOST_CELLS or min(n, m) <= _FEWEST_STEPS:
        return _around(_path(call), 1, radius, n, m)
    coarse = call.on({name: _halved(call.arrays[name]) for name in LENGTHS})
    for name in "x_slack", "y_slack":
        if slack := call.options[name]:
            coarse = coarse.on({name: tuple([float(math.ceil(steps / 2)) for steps in slack])})
    return _around(_path(coarse.on({"band": ranges_for(coarse, radius)})), 2, radius, n, m)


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
