"""Between batch axes that broadcast and the one flat batch that the library takes."""

import math
from typing import Any

import numpy as np

from softwarp._adapters.memory import check_room
from softwarp._options import Array, Options, Shape


def broadcast(first: Shape, second: Shape) -> Shape | None:
    """Return the joint shape, or None if there is none. An extent of None is not known yet."""
    rank = max(len(first), len(second))
    joint = []
    for a, b in zip(*[(1,) * (rank - len(s)) + tuple(s) for s in (first, second)], strict=True):
        if differ(a, b) and a != 1 and b != 1:
            return None
        joint.append(b if a == 1 or (a is None and b != 1) else a)
    return tuple(joint)


def differ(first: int | None, second: int | None) -> bool:
    """Whether two extents are known to differ."""
    return first is not None and second is not None and first != second


def series_batch(x: Array, y: Array) -> Shape:
    """Return the joint batch axes of two sets of series."""
    x_batch, y_batch = x.shape[:-2], y.shape[:-2]
    batch: Shape = x_batch if x_batch == y_batch else np.broadcast_shapes(x_batch, y_batch)
    return batch


def flatten_series(
    xp: Any, x: Array, y: Array, options: Options
) -> tuple[Array, Array, Array | None, Options]:
    """Flatten the batch axes of two sets of series, and of their lengths.

    Returns x, y, the indices of each pair if they are needed, and the options. No series is copied
    for being broadcast. The indices take time to build, so allocate the results first.
    """
    if options.x_lengths is not None or options.y_lengths is not None:
        x, x_lengths = _with_lengths(xp, x, options.x_lengths)
        y, y_lengths = _with_lengths(xp, y, options.y_lengths)
        options = options._replace(x_lengths=x_lengths, y_lengths=y_lengths)

    x_batch, y_batch = x.shape[:-2], y.shape[:-2]
    if x_batch == y_batch and len(x_batch) == 1:
        return x, y, None, options
    batch = series_batch(x, y)
    x, y = flatten(x), flatten(y)
    size = math.prod(batch)
    pairs = None
    if x_batch != y_batch and not {len(x), len(y)} <= {1, size}:
        if xp is np:
            check_room("a list of pairs", (size, 2), 8)
        indices = [
            xp.broadcast_to(xp.arange(math.prod(shape)).reshape(shape), batch)
            for shape in (x_batch, y_batch)
        ]
        pairs = xp.stack(indices, -1).reshape(size, 2)
    return x, y, pairs, options


def flatten_cost_options(xp: Any, batch: Shape, options: Options) -> Options:
    """Give the lengths one entry per cost matrix."""
    x_lengths, y_lengths = (
        None if lengths is None else xp.broadcast_to(lengths, batch).reshape(-1)
        for lengths in (options.x_lengths, options.y_lengths)
    )
    return options._replace(x_lengths=x_lengths, y_lengths=y_lengths)


def flatten(array: Array) -> Array:
    """Merge all axes but the last two."""
    if array.ndim == 3:
        return array
    return array[None] if array.ndim == 2 else array.reshape(-1, *array.shape[-2:])


def sum_to_shape(array: Array, shape: Shape) -> Array:
    """Undo broadcasting to ``array.shape``, as a gradient must."""
    if array.shape == shape:
        return array
    total = array.sum(broadcast_axes(array.shape, shape), np.float64)
    return total.astype(array.dtype).reshape(shape)


def broadcast_axes(joint: Shape, shape: Shape) -> tuple[int, ...]:
    """Return the axes along which ``shape`` was stretched to ``joint``."""
    padded = (1,) * (len(joint) - len(shape)) + shape
    return tuple(axis for axis, extent in enumerate(padded) if extent != joint[axis])


def _with_lengths(xp: Any, series: Array, lengths: Array | None) -> tuple[Array, Array | None]:
    if lengths is None:
        return series, None
    if lengths.shape != series.shape[:-2]:
        batch = np.broadcast_shapes(series.shape[:-2], lengths.shape)
        series = xp.broadcast_to(series, batch + series.shape[-2:])
        lengths = xp.broadcast_to(lengths, batch)
    return series, lengths.reshape(-1)
