"""What the checker needs from an array library, and how NumPy and CuPy supply it."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Flat: TypeAlias = Callable[[Sequence[Any]], list[Any]]
"""A function from a list of a library's arrays to another such list."""


class Library:
    """NumPy, and the interface of the other libraries.

    In `pullback` and `push`, None stands for a zero or unconnected derivative. Both can be
    differentiated again when `nested` is set.
    """

    name = "NumPy"
    default_modes: tuple[str, ...] = ()

    def owns(self, value: Any) -> bool:
        """Tell whether `value` is an array of this library."""
        return isinstance(value, np.ndarray | np.generic)

    def is_float(self, value: Any) -> bool:
        """Tell whether `value` is a dense, real, floating-point array of this library."""
        return self.owns(value) and bool(value.dtype.kind == "f")

    def dtype(self, value: Any) -> str:
        """Return the name of an array's dtype."""
        return str(value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype)

    def dense(self, value: Any, like: Any) -> Any:
        """Expand a sparse derivative that belongs to the array `like`."""
        return value.toarray() if hasattr(value, "toarray") else value

    def to_host(self, value: Any) -> Array:
        """Copy an array into NumPy."""
        return np.array(value)

    def from_host(self, values: Array, like: Any) -> Any:
        """Return a fresh array with the type, dtype, layout and device of `like`."""
        return (self if self.owns(like) else NUMPY)._fresh(values, like)

    def _fresh(self, values: Array, like: Any) -> Any:
        if not isinstance(like, np.ndarray):
            return type(like)(values[()])
        fresh = np.empty_like(like)
        fresh[...] = values
        return fresh

    def load(self, values: Array, like: Any) -> Any:
        """Return an input for one call of the function."""
        return self.from_host(values, like)

    def copy(self, value: Any) -> Any:
        """Return an array that a function can write without harm to `value`."""
        return value.copy(order="K") if isinstance(value, np.ndarray) else value

    def adopt(self, value: Any, beside: Any) -> Any:
        """Convert a Python float or NumPy array, to be used with the array `beside` (or None)."""
        return value

    def pullback(self, f: Flat, inputs: Sequence[Any], nested: bool) -> Flat:
        """Run f, and return the map from its outputs' cotangents to gradients."""
        raise TypeError(f"{self.name} has no reverse mode")

    def push(
        self, f: Flat, inputs: Sequence[Any], tangents: Sequence[Any], nested: bool
    ) -> list[Any]:
        """Return the tangents of the outputs of f."""
        raise TypeError(f"{self.name} has no forward mode")

    def compile(self, f: Flat) -> Flat:
        """Return f as the library's own compiler runs it."""
        raise TypeError(f"{self.name} has no compiler")


NUMPY = Library()


class CuPy(Library):
    """CuPy arrays, which never convert to NumPy by themselves."""

    name = "CuPy"

    def __init__(self) -> None:
        self._cupy: Any = sys.modules["cupy"]

    def owns(self, value: Any) -> bool:
        return isinstance(value, self._cupy.ndarray)

    def to_host(self, value: Any) -> Array:
        return np.array(value.get() if self.owns(value) else value)

    def _fresh(self, values: Array, like: Any) -> Any:
        with like.device:
            return self._cupy.array(values, dtype=like.dtype)

    def copy(self, value: Any) -> Any:
        if not self.owns(value):
            return super().copy(value)
        with value.device:
            return value.copy()
