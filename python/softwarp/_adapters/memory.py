"""The refusal of an array that the system could only promise, and would kill the process for."""

import math

from softwarp import _native
from softwarp._options import Shape

LIMIT = _native.memory_limit()


def check_room(what: str, shape: Shape, itemsize: int) -> None:
    """Raise MemoryError if an array is larger than the memory that this process may use."""
    size = math.prod(shape) * itemsize
    if size > LIMIT:
        raise MemoryError(
            f"softwarp: {what} of shape {shape} needs {size} bytes ({size / 2**30:.3g} GiB), "
            f"and this process may use {LIMIT / 2**30:.3g} GiB"
        )
