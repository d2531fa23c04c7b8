"""The refusal of arrays that cannot fit. The system may grant one, and kill the process later."""

import math
import resource
from pathlib import Path
from typing import Any

import numpy as np

from softwarp import _native
from softwarp._core.arrays import Array, Shape

LIMIT = _native.memory_limit()
ALWAYS_FITS = 1 << 17
"""An array of so many entries is too small to be worth a look at the limits."""


def allocate(caller: str, shape: Shape, dtype: np.dtype[Any]) -> Array:
    """Return an uninitialised result, or refuse one that cannot fit."""
    check_room(caller, "a result", shape, dtype.itemsize)
    return np.empty(shape, dtype)


def check_room(caller: str, what: str, shape: Shape, itemsize: float) -> None:
    """Raise MemoryError if this process may not use ``itemsize`` bytes for each entry."""
    entries = math.prod(shape)
    if entries > ALWAYS_FITS and (size := int(entries * itemsize)) > (room := _room()):
        raise MemoryError(
            f"{caller}: {what} of shape {shape} needs {size} bytes ({size / 2**30:.3g} GiB), "
            f"and this process may use {room / 2**30:.3g} GiB"
        )


def _room() -> int:
    """Count a limit on addresses too, as frameworks do not report that as a MemoryError."""
    addresses = resource.getrlimit(resource.RLIMIT_AS)[0]
    if addresses == resource.RLIM_INFINITY:
        return LIMIT
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    return min(LIMIT, max(addresses - mapped, 0))
