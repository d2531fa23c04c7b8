"""The two float types that everything is computed in."""

from typing import NamedTuple

import numpy as np

from softwarp._options import Array


class Format(NamedTuple):
    """In Python's numbers, which every library and compiler takes."""

    size: int
    epsilon: float
    largest: float


_SINGLE, _DOUBLE = (
    Format(info.bits // 8, float(info.eps), float(info.max))
    for info in (np.finfo(np.float32), np.finfo(np.float64))
)


def format_of(array: Array) -> Format:
    """Return the format of a converted array of any library."""
    return _DOUBLE if "64" in str(array.dtype) else _SINGLE
