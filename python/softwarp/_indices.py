"""The library's check of lengths and ranges, for calls that will run where nothing can raise."""

from softwarp import _native
from softwarp._options import Array

INDICES = "ranges", "x_lengths", "y_lengths"
"""The fields of `Options` that hold them."""


def check_indices(
    operation: str,
    n: int | None,
    m: int | None,
    ranges: Array | None = None,
    x_lengths: Array | None = None,
    y_lengths: Array | None = None,
) -> None:
    """Refuse NumPy arrays that cannot fit n x m costs. An extent of None is not known yet."""
    if ranges is not None and ranges.size:
        n, m = n or len(ranges), m or int(ranges.max())
    x_lengths, y_lengths = (a if a is None else a.reshape(-1) for a in (x_lengths, y_lengths))
    most = _native.max_length
    _native.check_indices(operation, n or most, m or most, ranges, x_lengths, y_lengths)
