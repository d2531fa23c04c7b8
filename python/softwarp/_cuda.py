"""The library's calls on a CUDA stream, for the arrays of any library.

`native` has the functions of `softwarp._native`, each with a `Site` as one more argument. They
return the size of their workspace. gamma and the warp penalty may be arrays of one number.
"""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from softwarp import _native
from softwarp._indices import INDICES, check_indices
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
    options: Options, n: int, m: int, upload: Callable[[Array], Array]
) -> Options:
    """Check the lengths and ranges that are NumPy arrays, as on the CPU, and upload them."""
    found = {name: a for name in INDICES if isinstance(a := getattr(options, name), np.ndarray)}
    check_indices(options.operation, n, m, **found)
    moved: dict[str, Any] = {name: upload(array) for name, array in found.items()}
    return options._replace(**moved)
