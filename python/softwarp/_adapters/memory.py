"""The refusal of arrays that the system could only promise, and would kill the process for."""

import math
import resource
from pathlib import Path

from softwarp import _native
from softwarp._options import Shape

LIMIT = _native.memory_limit()
_NOT_WORTH_ASKING = 1 << 20


def check_room(what: str, shape: Shape, itemsize: float, operation: str = "softwarp") -> None:
    """Raise MemoryError if this process may not use ``itemsize`` bytes for each entry."""
    size = int(math.prod(shape) * itemsize)
    if size > _NOT_WORTH_ASKING and size > (room := _room()):
        raise MemoryError(
            f"{operation}: {what} of shape {shape} needs {size} bytes ({size / 2**30:.3g} GiB), "
            f"and this process may use {room / 2**30:.3g} GiB"
        )


def _room() -> int:
    """Count a limit on addresses too, as frameworks do not report that as a MemoryError."""
    addresses = resource.getrlimit(resource.RLIMIT_AS)[0]
    if addresses == resource.RLIM_INFINITY:
        return LIMIT
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    return min(LIMIT, max(addresses - mapped, 0))
