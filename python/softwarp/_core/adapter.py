"""What an array library must supply. Everything else is written once, above this."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from softwarp._core.arrays import Array
from softwarp._core.call import Call, Named


class Adapter(Protocol):
    """Conversions, a few primitives, and `run`. ``caller`` and ``name`` are for error messages."""

    name: str
    """That of the library's module."""

    xp: Any
    """The library's functions, under NumPy's names. Use those that every library has.

    Of an array's own attributes only ``shape`` and ``dtype`` are safe.
    """

    def steps(self, like: Array, axis: int) -> Array:
        """Return the integers that index an axis, on the array's device."""
        return self.xp.arange(like.shape[axis])

    def cast(self, value: float | Array, like: Array) -> Array:
        """Return a number or an array with the dtype and device of another."""
        return self.xp.asarray(value, like.dtype)

    def constant(self, array: Array) -> Array:
        """Return the array with no gradient."""

    def sum_to(self, array: Array, like: Array) -> Array:
        """Undo the broadcasting of ``like``, as its gradient must."""

    def is_differentiated(self, array: Array) -> bool:
        """Return whether a gradient may reach an array whose entries are known."""

    def in_host_memory(self, array: Array) -> bool:
        """Return whether the work on an array is known to take the process's own memory."""

    def reaches_library(self, array: Array) -> bool:
        """Return whether the work on an array is done by the native kernels, on either device."""
        return True

    def on_host(self, array: Array) -> Array | None:
        """Return the entries as a NumPy array, not to be written, or None while they are traced."""

    def quiet(self) -> AbstractContextManager[Any]:
        """Return a context in which overflow and NaN raise no warning."""

    def warn(self, message: str) -> None:
        """Warn of an argument, also while a compiler traces the call."""
        warnings.warn(message, UserWarning, stacklevel=5)

    def reals(self, caller: str, names: Sequence[str], arrays: Sequence[Any]) -> Sequence[Array]:
        """Convert arrays to the one float type that they are computed in."""

    def integers(self, caller: str, name: str, value: Any) -> Array:
        """Convert lengths or ranges."""

    def scalar(self, caller: str, name: str, value: Any) -> float | Array:
        """Convert a gamma or a warp penalty that is not a Python number."""

    def run(self, call: Call) -> Named:
        """Return the outputs of a call."""


class Autodiff(Adapter, Protocol):
    """What `Operation.in_framework` may ask of a library that differentiates."""

    transposes_push: bool
    """Whether reverse mode comes from `Operation.push`, which must then be linear at every step."""

    def run_kernel(self, call: Call) -> Named:
        """Run a call natively, with its operation's rules as its derivatives."""

    def pulled(self, function: Callable[[Named], Named], inputs: Named, cotangents: Named) -> Named:
        """Return a function's gradients in its inputs, by the framework's own reverse mode."""

    def pushed(self, function: Callable[[Named], Named], inputs: Named, tangents: Named) -> Named:
        """Return the tangents of a function's outputs. Only `Operation.push` needs it."""

    def indices_from_host(self, call: Call, shape: tuple[int | None, ...]) -> list[Array] | None:
        """Return an integer result of some such shape for each pair, or None if none can be had."""
