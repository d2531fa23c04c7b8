"""What the checker needs from an array library, and how NumPy supplies it."""

import contextlib
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from .formats import is_inexact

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
    conjugates = False
    """Whether a complex gradient is dL/dre - i dL/dim, and not dL/dre + i dL/dim."""
    differentiates_constants = True
    """Whether it is safe to ask for the gradient of an array that was not made a variable."""
    runs_without_cotangents = False
    """Whether a backward pass can reach an operation with all of its cotangents absent."""

    # Arrays

    def owns(self, value: Any) -> bool:
        """Tell whether `value` is an array of this library."""
        return isinstance(value, np.ndarray | np.generic)

    def is_inexact(self, value: Any) -> bool:
        """Tell whether `value` is a floating-point array of this library, real or complex."""
        return self.owns(value) and is_inexact(self.dtype(value))

    def is_variable(self, value: Any) -> bool:
        """Tell whether the user has declared that an array takes a gradient."""
        return False

    def dtype(self, value: Any) -> str:
        """Return the name of an array's dtype."""
        dtype = value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype
        return str(getattr(dtype, "name", dtype))

    def dense(self, value: Any, like: Any) -> Any:
        """Expand a sparse result, or a sparse derivative that belongs to the array `like`."""
        return value.toarray() if hasattr(value, "toarray") else value

    def to_host(self, value: Any) -> Array:
        """Return an array in NumPy, which may share its memory."""
        host = np.asarray(value)
        return host.astype(np.float32) if host.dtype.name == "bfloat16" else host

    def from_host(self, values: Array, like: Any) -> Any:
        """Return a fresh, dense array with the type, dtype and device of `like`."""
        return (self if self.owns(like) else NUMPY)._fresh(values, like)

    def _fresh(self, values: Array, like: Any) -> Any:
        if not isinstance(like, np.ndarray):
            return type(like)(values[()])
        fresh = np.empty_like(like, order="C", shape=values.shape)
        fresh[...] = values
        return fresh

    def adopt(self, value: Any, beside: Any) -> Any:
        """Convert a Python number or NumPy array, to be used with the array `beside` (or None)."""
        return value

    def in_float64(self) -> contextlib.AbstractContextManager[Any]:
        """Return a context in which float64 arrays can be made and used."""
        return contextlib.nullcontext()

    def widen(self, value: Any) -> Any:
        """Return a floating-point array in float64, or a complex one in complex128."""
        return value.astype("complex128" if "complex" in self.dtype(value) else "float64")

    # Layouts

    def strides(self, value: Any) -> tuple[int, ...] | None:
        """Return an array's strides in entries, or None if it has none to keep."""
        strides = getattr(value, "strides", None) if self.owns(value) else None
        if not strides or not value.size or any(step % value.itemsize for step in strides):
            return None
        return tuple(step // value.itemsize for step in strides)

    def view(self, storage: Any, shape: Sequence[int], strides: Sequence[int], offset: int) -> Any:
        """Return a view of a one-dimensional array. Strides and offset count entries."""
        return self._as_strided(storage[offset:], shape, [s * storage.itemsize for s in strides])

    def _as_strided(self, value: Any, shape: Sequence[int], strides: Sequence[int]) -> Any:
        return as_strided(value, shape, strides)

    def overlaps(self, value: Any) -> bool:
        """Tell whether entries of an array may share memory, as those of a broadcast one do."""
        strides, extent = self.strides(value), 1
        axes = zip(map(abs, strides), value.shape, strict=True) if strides else ()
        for stride, length in sorted(axes):
            if length > 1 and stride < extent:
                return True
            extent += stride * (length - 1)
        return False

    def copy(self, value: Any) -> Any:
        """Return an array with the values and strides of `value`, in memory of its own."""
        if not isinstance(value, np.ndarray):
            return value
        plain = type(value) is np.ndarray and not value.dtype.hasobject
        return NUMPY._copy_with_gaps(value) if plain else value.copy(order="K")

    def _copy_with_gaps(self, value: Any) -> Any:
        if (strides := self.strides(value)) is None:
            return value.copy()
        reaches = [(length - 1) * step for length, step in zip(value.shape, strides, strict=True)]
        lowest = value[tuple(slice(None, None, -1 if step < 0 else 1) for step in strides)]
        storage = self._as_strided(lowest, [1 + sum(map(abs, reaches))], [value.itemsize]).copy()
        return self.view(storage, value.shape, strides, -sum(min(reach, 0) for reach in reaches))

    def load(self, values: Array | None, like: Any) -> Any:
        """Return an input for one call, with the strides of `like`; for None, its values too.

        Entries that share memory cannot take values of their own, so they come dense.
        """
        if values is None:
            return self.copy(like)
        if not self.owns(like) and self is not NUMPY:
            return NUMPY.load(values, like)
        if self.strides(like) is None or self.overlaps(like):
            return self.from_host(values, like)
        fresh = self.copy(like)
        fresh[...] = values if self is NUMPY else self.from_host(values, like)
        return fresh

    # Autodiff

    def pullback(self, f: Flat, inputs: Sequence[Any], used: Sequence[bool], nested: bool) -> Flat:
        """Run f, and return the map from cotangents to gradients. Only `used` outputs get one."""
        raise TypeError(f"{self.name} has no reverse mode")

    def connected(self, f: Flat, inputs: Sequence[Any]) -> list[bool]:
        """Run f, and tell for each output whether autodiff follows it."""
        raise TypeError(f"{self.name} has no reverse mode")

    def push(
        self, f: Flat, inputs: Sequence[Any], tangents: Sequence[Any], nested: bool
    ) -> list[Any]:
        """Return the tangents of the outputs of f."""
        raise TypeError(f"{self.name} has no forward mode")

    def lacks_forward_rule(self, error: Exception) -> bool:
        """Tell whether an error from `push` says only that an operation has no forward mode."""
        return isinstance(error, NotImplementedError)

    def compile(self, f: Flat, compiler: Callable[[Flat], Flat] | None) -> Flat:
        """Return f as a compiler runs it, by default the library's own."""
        raise TypeError(f"{self.name} has no compiler")

    # Random state

    def seed(self, seed: int) -> None:
        """Seed the global generators of Python, NumPy and this library."""
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002

    @contextlib.contextmanager
    def keeping_random_state(self) -> Iterator[None]:
        """Put those generators back afterwards, as far as their state can be read."""
        python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)  # noqa: NPY002


NUMPY = Library()
