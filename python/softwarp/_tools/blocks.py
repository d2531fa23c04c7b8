"""The matrix of all pairs, cut into blocks that can be computed anywhere and in any order."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from softwarp._adapters import adapter_for
from softwarp._core import Array, Call, Options, result_of
from softwarp._core.options import INDICES, is_array
from softwarp._operations import SOFT_DTW_IN_DOUBLE
from softwarp._tools.dataset import DataSet

MOST_PAIRS = 2**18
"""Keeps the indices of a block to 4 MB."""


class Block(NamedTuple):
    """Some rows against some columns."""

    rows: slice
    columns: slice
    triangle: bool
    """Whether only the pairs above the block's diagonal are computed, and then mirrored."""

    @property
    def pairs(self) -> int:
        """The number of pairs that are computed."""
        height, width = (int(side.stop - side.start) for side in (self.rows, self.columns))
        return height * (height - 1) // 2 if self.triangle else height * width


def cut(rows: int, columns: int, symmetric: bool, pairs: int) -> Iterator[Block]:
    """Cover the matrix, or its upper half, with blocks of about `pairs` that are near square."""
    side = math.isqrt(pairs)
    if symmetric:
        height = width = side
    else:
        height = min(rows, pairs // min(columns, side))
        width = pairs // height
    for top in range(0, rows, height):
        for left in range(top if symmetric else 0, columns, width):
            yield Block(
                slice(top, min(top + height, rows)),
                slice(left, min(left + width, columns)),
                symmetric and left == top,
            )


def block_values(x: DataSet, y: DataSet, triangle: bool, options: Options) -> Array:
    """Return Soft-DTW of each series of x with each of y, in float64."""
    xp = adapter_for(x.series).xp
    if not triangle:
        pairs = xp.empty((x.size, y.size, 2), np.int64)
        pairs[..., 0] = xp.arange(x.size)[:, None]
        pairs[..., 1] = xp.arange(y.size)
        return _listed(x, y, pairs.reshape(-1, 2), options).reshape(x.size, y.size)

    pairs = xp.asarray(np.stack(np.triu_indices(x.size, 1), axis=1))
    values = xp.full((x.size, x.size), np.nan, np.float64)
    above = _listed(x, y, pairs, options)
    values[pairs[:, 0], pairs[:, 1]] = above
    values[pairs[:, 1], pairs[:, 0]] = above
    return values


def self_values(x: DataSet, options: Options) -> Array:
    """Return Soft-DTW of each series with itself, in float64."""
    diagonal = np.arange(x.size).repeat(2).reshape(x.size, 2)
    return _listed(x, x, adapter_for(x.series).xp.asarray(diagonal), options)


def _listed(x: DataSet, y: DataSet, pairs: Array, options: Options) -> Array:
    adapter, caller = adapter_for(x.series), options["caller"]
    # Arrays that came over a network may lie at any address, so they are converted again.
    first, second = adapter.reals(caller, ("X", "Y"), (x.series, y.series))
    options = options | {"x_lengths": x.lengths, "y_lengths": y.lengths, "pairs": pairs}
    options |= {k: adapter.integers(caller, k, options[k]) for k in INDICES if is_array(options[k])}
    return result_of(adapter, Call(SOFT_DTW_IN_DOUBLE, {"x": first, "y": second}, options))
