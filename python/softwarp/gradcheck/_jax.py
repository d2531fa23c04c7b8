"""JAX arrays and transformations."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._library import Array, Flat, Library


class Jax(Library):
    """JAX. Only floating-point outputs go through its transformations."""

    name = "JAX"
    default_modes = ("reverse", "forward")

    def __init__(self) -> None:
        self._jax: Any = sys.modules["jax"]

    def owns(self, value: Any) -> bool:
        return isinstance(value, self._jax.Array)

    def is_float(self, value: Any) -> bool:
        return self.owns(value) and bool(self._jax.dtypes.issubdtype(value.dtype, np.floating))

    def to_host(self, value: Any) -> Array:
        if self.owns(value) and self._jax.dtypes.issubdtype(value.dtype, self._jax.dtypes.prng_key):
            value = self._jax.random.key_data(value)
        return np.array(value, np.float32 if self.dtype(value) == "bfloat16" else None)

    def _fresh(self, values: Array, like: Any) -> Any:
        return self._jax.device_put(values.astype(like.dtype), like.sharding)

    def adopt(self, value: Any, beside: Any) -> Any:
        dtype = beside.dtype if isinstance(value, float) and beside is not None else None
        return self._jax.numpy.asarray(value, dtype)

    def _floats(self, f: Flat) -> Flat:
        return lambda inputs: [y if self.is_float(y) else None for y in f(inputs)]

    def pullback(self, f: Flat, inputs: Sequence[Any], nested: bool) -> Flat:
        outputs, vjp = self._jax.vjp(self._floats(f), list(inputs))

        def pull(cotangents: Sequence[Any]) -> list[Any]:
            filled = [
                None if y is None else self._jax.numpy.zeros_like(y) if u is None else u
                for y, u in zip(outputs, cotangents, strict=True)
            ]
            return list(vjp(filled)[0])

        return pull

    def push(
        self, f: Flat, inputs: Sequence[Any], tangents: Sequence[Any], nested: bool
    ) -> list[Any]:
        return list(self._jax.jvp(self._floats(f), (list(inputs),), (list(tangents),))[1])

    def compile(self, f: Flat) -> Flat:
        compiled: Flat = self._jax.jit(f)
        return compiled
