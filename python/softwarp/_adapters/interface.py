"""What an array library must supply. Everything else is written once, above this."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from softwarp._options import Array, Options


class Adapter(Protocol):
    """Conversions, and the primitives on checked arguments.

    Series are ``(..., steps, channels)`` and costs ``(..., n, m)``. Batch axes broadcast, and so
    do the lengths. ``operation`` and ``name`` are for error messages.
    """

    xp: Any
    """The library's functions, under NumPy's names. tensorflow_names.py lists those that all have.

    Of an array's own attributes only ``shape`` and ``dtype`` are safe.
    """

    def steps(self, like: Array, axis: int) -> Array:
        """Return the integers that index an axis, on the array's device."""

    def cast(self, value: float | Array, like: Array) -> Array:
        """Return a number or an array with the dtype and device of another."""

    def constant(self, array: Array) -> Array:
        """Return the array with no gradient."""

    def sum_to(self, array: Array, like: Array) -> Array:
        """Undo the broadcasting of ``like``, as its gradient must."""

    def is_differentiated(self, array: Array) -> bool:
        """Return whether a gradient may reach an array whose entries are known."""

    def in_host_memory(self, array: Array) -> bool:
        """Return whether the work on an array is known to take the process's own memory."""

    def on_host(self, array: Array) -> Array | None:
        """Return the entries as a NumPy array, not to be written, or None while they are traced."""

    def quiet(self) -> AbstractContextManager[Any]:
        """Return a context in which overflow and NaN raise no warning."""

    def reals(self, operation: str, names: Sequence[str], arrays: Sequence[Any]) -> Sequence[Array]:
        """Convert arrays to the one float type that they are computed in."""

    def integers(self, operation: str, name: str, array: Any) -> Array:
        """Convert lengths or ranges."""

    def scalar(self, operation: str, name: str, value: Any) -> float | Array:
        """Convert a gamma or a warp penalty that is not a Python number."""

    def softmin(self, a: Array, gamma: float | Array, axis: int) -> Array:
        """Return the soft minimum along an axis."""

    def softmin_weights(self, a: Array, gamma: float | Array, axis: int) -> Array:
        """Return its gradient."""

    def value(self, x: Array, y: Array, options: Options, divergence: bool) -> Array:
        """Return Soft-DTW or its divergence."""

    def value_and_grad(
        self, x: Array, y: Array, options: Options, divergence: bool
    ) -> tuple[Array, Array, Array]:
        """Return that and the gradients of its sum, shaped like x and y."""

    def alignment(self, x: Array, y: Array, options: Options) -> Array:
        """Return the alignment of series."""

    def best_path(self, x: Array, y: Array, options: Options) -> Array:
        """Return the hard path of one pair."""

    def value_from_cost(self, cost: Array, options: Options) -> Array:
        """Return Soft-DTW of costs."""

    def derivative(self, cost: Array, directions: Sequence[Array], options: Options) -> Array:
        """Return a derivative in the costs, which is the alignment for no directions."""
