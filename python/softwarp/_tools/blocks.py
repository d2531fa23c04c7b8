"""The matrix of all pairs, cut into blocks that can be computed anywhere and in any order."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from softwarp._adapters import adapter_for
from softwarp._core import Array, Call, Options, result_of
from softwarp._core.options import INDICES, is_array
from softwarp._operations import SOFT_DTW_IN_DOUBLE
from softwarp._tools.buckets import Bucket

MOST_PAIRS = 2**18
"""Keeps the indices of a block to 4 MB."""


class Block(NamedTuple):
    """Some rows against some columns."""

    x: Bucket
    y: Bucket
    rows: slice | list[int]
    columns: slice | list[int]
    """Where x and y are in their data sets."""
    mirrored: bool
    """Whether it also fills its mirror image, so that a pair's earlier series must come first."""

    @property
    def triangle(self) -> bool:
        """Whether only the pairs above the block's diagonal are computed."""
        return self.mirrored and self.rows == self.columns

    @property
    def pairs(self) -> int:
        """The number of pairs that are computed."""
        return self.x.size * (self.x.size - 1) // 2 if self.triangle else self.x.size * self.y.size

    def values(self, options: Options) -> Array:
        """Return Soft-DTW of each series of x with each of y, in float64."""
        if self.triangle:
            return _triangle_values(self.x, options)
        if self.mirrored and isinstance(self.rows, list):  # slices lie above the diagonal
            x_first = np.array(self.rows)[:, None] < np.array(self.columns)
            return _either_way(self.x, self.y, x_first, options)
        return block_values(self.x, self.y, options)


def cut(x: Bucket, y: Bucket, mirrored: bool, pairs: int) -> Iterator[Block]:
    """Cover x against y with blocks of about `pairs` that are near square.

    In a mirrored matrix, a bucket against itself gets its upper half.
    """
    side, half = math.isqrt(pairs), mirrored and x is y
    if half:
        height = width = side
    else:
        height = min(x.size, pairs // min(y.size, side))
        width = pairs // height
    for top, (some_x, rows) in enumerate(parts(x, height)):
        for some_y, columns in parts(y, width, top * height if half else 0):
            yield Block(some_x, some_y, rows, columns, mirrored)


def parts(bucket: Bucket, size: int, start: int = 0) -> Iterator[tuple[Bucket, slice | list[int]]]:
    """Yield so many series at a time, and where they are in their data set."""
    for k in range(start, bucket.size, size):
        part = slice(k, k + size)
        yield bucket.take(part), part if bucket.places is None else bucket.places[part]


def block_values(x: Bucket, y: Bucket, options: Options) -> Array:
    """Return Soft-DTW of each series of x with each of y, in float64."""
    xp = adapter_for(x.series).xp
    pairs = xp.empty((x.size, y.size, 2), np.int64)
    pairs[..., 0] = xp.arange(x.size)[:, None]
    pairs[..., 1] = xp.arange(y.size)
    return _listed(x, y, pairs.reshape(-1, 2), options).reshape(x.size, y.size)


def self_values(x: Bucket, options: Options) -> Array:
    """Return Soft-DTW of each series with itself, in float64."""
    diagonal = np.arange(x.size).repeat(2).reshape(x.size, 2)
    return _listed(x, x, adapter_for(x.series).xp.asarray(diagonal), options)


def _triangle_values(x: Bucket, options: Options) -> Array:
    xp = adapter_for(x.series).xp
    pairs = xp.asarray(np.stack(np.triu_indices(x.size, 1), axis=1))
    values = xp.full((x.size, x.size), np.nan, np.float64)
    above = _listed(x, x, pairs, options)
    values[pairs[:, 0], pairs[:, 1]] = above
    values[pairs[:, 1], pairs[:, 0]] = above
    return values


def _either_way(x: Bucket, y: Bucket, x_first: Array, options: Options) -> Array:
    """`block_values`, with some pairs the other way round, which may change their last bit."""
    xp = adapter_for(x.series).xp
    values = xp.empty((x.size, y.size), np.float64)
    for first, second, chosen, out in (x, y, x_first, values), (y, x, ~x_first.T, values.T):
        if chosen.any():
            pairs = xp.asarray(np.stack(np.nonzero(chosen), axis=1))
            out[pairs[:, 0], pairs[:, 1]] = _listed(first, second, pairs, options)
    return values


def _listed(x: Bucket, y: Bucket, pairs: Array, options: Options) -> Array:
    adapter, caller = adapter_for(x.series), options["caller"]
    # Arrays that came over a network may lie at any address, so they are converted again.
    first, second = adapter.reals(caller, ("X", "Y"), (x.series, y.series))
    options = options | {"x_lengths": x.lengths, "y_lengths": y.lengths, "pairs": pairs}
    options |= {k: adapter.integers(caller, k, options[k]) for k in INDICES if is_array(options[k])}
    return result_of(adapter, Call(SOFT_DTW_IN_DOUBLE, {"x": first, "y": second}, options))
