"""The library's calls on a CUDA stream, for the arrays of any library.

`native` has the functions of `softwarp._native`, each with a `Site` as one more argument. They
return the size of their workspace. gamma and the warp penalty may be arrays of one number.
"""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from softwarp import _native
from softwarp._options import Array, Options, Shape

native: Any = _native.cuda

_LIMIT_VARIABLE = "SOFTWARP_CUDA_WORKSPACE"
_DEFAULT_LIMIT = 1 << 30


class Span(NamedTuple):
    """An array on a device. The binding reads the fields by position."""

    address: int
    dtype: str
    shape: Shape
    strides: Shape
    """In elements."""


class Site(NamedTuple):
    """Where a call runs. The binding reads the fields by position."""

    describe: Callable[[Array], Span]
    stream: int
    reserve: Callable[[int], Array] | None
    """Returns a workspace of so many bytes. Without it, the call only finds that size."""
    limit: int


def workspace_limit() -> int:
    """Return the most bytes of workspace that a call takes, if it can do with so few."""
    text = os.environ.get(_LIMIT_VARIABLE, "")
    if text and not (text.isascii() and text.isdigit()):
        raise ValueError(f"softwarp: {_LIMIT_VARIABLE} must be a number of bytes, got {text!r}")
    return min(int(text), 1 << 62) if text else _DEFAULT_LIMIT


def with_indices_moved(
    operation: str, options: Options, n: int, m: int, upload: Callable[[Array], Array]
) -> Options:
    """Check the lengths and ranges that are NumPy arrays, as on the CPU, and upload them."""
    names = "ranges", "x_lengths", "y_lengths"
    found = {name: a for name in names if isinstance(a := getattr(options, name), np.ndarray)}
    if not found:
        return options

    # A call with an empty list of pairs checks them and computes nothing.
    ranges, *lengths = (found.get(name) for name in names)
    x_lengths, y_lengths = (a if a is None else a.reshape(-1) for a in lengths)
    x, y = (
        np.broadcast_to(0.0, (1 if a is None else a.size, steps, 1))
        for a, steps in zip(lengths, (n, m), strict=True)
    )
    plain = Options(1.0, options.metric, 0.0, None, ranges, x_lengths, y_lengths, 1)
    no_pairs = np.empty((0, 2), np.int64)
    try:
        _native.from_series(x, y, no_pairs, plain, False, np.empty(0), None, None, None, None)
    except ValueError as error:
        raise ValueError(f"{operation}:{str(error).partition(':')[2]}") from None
    moved: dict[str, Any] = {name: upload(array) for name, array in found.items()}
    return options._replace(**moved)
