"""JAX arrays and transformations."""

import contextlib
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .library import Array, Flat, Library


class Jax(Library):
    """JAX. Only floating-point outputs go through its transformations."""

    name = "JAX"
    default_modes = ("reverse", "forward")
    conjugates = True

    def __init__(self) -> None:
        self._jax: Any = sys.modules["jax"]

    def owns(self, value: Any) -> bool:
        return isinstance(value, self._jax.Array)

    def is_inexact(self, value: Any) -> bool:
        return self.owns(value) and bool(self._jax.dtypes.issubdtype(value.dtype, np.inexact))

    def dense(self, value: Any, like: Any) -> Any:
        return value.todense() if hasattr(value, "todense") else value

    def to_host(self, value: Any) -> Array:
        if self.owns(value) and self._jax.dtypes.issubdtype(value.dtype, self._jax.dtypes.prng_key):
            value = self._jax.random.key_data(value)
        return super().to_host(value)

    def _fresh(self, values: Array, like: Any) -> Any:
        return self._jax.device_put(values.astype(like.dtype), like.sharding)

    def adopt(self, value: Any, beside: Any) -> Any:
        dtype = beside.real.dtype if isinstance(value, float) and beside is not None else None
        return self._jax.numpy.asarray(value, dtype)

    def in_float64(self) -> contextlib.AbstractContextManager[Any]:
        context: contextlib.AbstractContextManager[Any] = self._jax.enable_x64(True)
        return context

    def _inexact_outputs(self, f: Flat) -> Flat:
        return lambda inputs: [y if self.is_inexact(y) else None for y in f(inputs)]

    def pullback(self, f: Flat, inputs: Sequence[Any], used: Sequence[bool], nested: bool) -> Flat:
        # An output that is dropped reaches a rule as a symbolic zero, if the rule asks for those.
        def kept(inputs: Sequence[Any]) -> list[Any]:
            outputs = self._inexact_outputs(f)(inputs)
            return [y if wanted else None for y, wanted in zip(outputs, used, strict=True)]

        outputs, vjp = self._jax.vjp(kept, list(inputs))
        return lambda cotangents: list(
            vjp([None if y is None else u for y, u in zip(outputs, cotangents, strict=True)])[0]
        )

    def connected(self, f: Flat, inputs: Sequence[Any]) -> list[bool]:
        traced: list[bool] = []

        def note(inputs: Sequence[Any]) -> None:
            traced.extend(isinstance(y, self._jax.core.Tracer) for y in f(inputs))

        self._jax.vjp(note, list(inputs))
        return traced

    def push(
        self, f: Flat, inputs: Sequence[Any], tangents: Sequence[Any], nested: bool
    ) -> list[Any]:
        return list(self._jax.jvp(self._inexact_outputs(f), (list(inputs),), (list(tangents),))[1])

    def lacks_forward_rule(self, error: Exception) -> bool:
        return super().lacks_forward_rule(error) or "to a custom_vjp function" in str(error)

    def compile(self, f: Flat, compiler: Callable[[Flat], Flat] | None) -> Flat:
        compiled: Flat = (compiler or self._jax.jit)(f)
        return compiled
