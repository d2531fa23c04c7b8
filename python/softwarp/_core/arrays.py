"""Shapes and float types, for the arrays of any library."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""An array of whichever library the user has."""

Shape: TypeAlias = tuple[int, ...]
"""In TensorFlow an extent may be None, which is not known yet."""

SINGLE, DOUBLE, INDEX = np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.int64)


def differ(first: int | None, second: int | None) -> bool:
    """Whether two extents are known to differ."""
    return first is not None and second is not None and first != second


def fits(first: Shape, second: Shape) -> bool:
    """Whether two shapes are equal as far as they are known."""
    if len(first) != len(second):
        return False
    return not any(differ(a, b) for a, b in zip(first, second, strict=True))


def broadcast(first: Shape, second: Shape) -> Shape | None:
    """Return the joint shape, or None if there is none."""
    rank = max(len(first), len(second))
    joint = []
    for a, b in zip(*[(1,) * (rank - len(s)) + tuple(s) for s in (first, second)], strict=True):
        if differ(a, b) and a != 1 and b != 1:
            return None
        joint.append(b if a == 1 or (a is None and b != 1) else a)
    return tuple(joint)


def broadcast_axes(joint: Shape, shape: Shape) -> tuple[int, ...]:
    """Return the axes along which ``shape`` was stretched to ``joint``."""
    padded = (1,) * (len(joint) - len(shape)) + shape
    return tuple(axis for axis, extent in enumerate(padded) if extent != joint[axis])


class Format(NamedTuple):
    """A float type in Python's numbers, which every library and compiler takes."""

    size: int
    epsilon: float
    largest: float


_SINGLE_FORMAT, _DOUBLE_FORMAT = (
    Format(info.bits // 8, float(info.eps), float(info.max))
    for info in (np.finfo(np.float32), np.finfo(np.float64))
)


def format_of(array: Array) -> Format:
    """Return the format of an array that an adapter has converted."""
    return _DOUBLE_FORMAT if "64" in str(array.dtype) else _SINGLE_FORMAT
