"""CuPy arrays, which never convert to NumPy by themselves."""

import sys
from collections.abc import Sequence
from typing import Any

from .library import Array, Library


class CuPy(Library):
    """CuPy. Every new array is made on the device of the one that it stands for."""

    name = "CuPy"

    def __init__(self) -> None:
        self._cupy: Any = sys.modules["cupy"]

    def owns(self, value: Any) -> bool:
        return isinstance(value, self._cupy.ndarray)

    def to_host(self, value: Any) -> Array:
        return super().to_host(value.get() if self.owns(value) else value)

    def _fresh(self, values: Array, like: Any) -> Any:
        with like.device:
            return self._cupy.array(values, dtype=like.dtype)

    def _as_strided(self, value: Any, shape: Sequence[int], strides: Sequence[int]) -> Any:
        return self._cupy.lib.stride_tricks.as_strided(value, tuple(shape), tuple(strides))

    def copy(self, value: Any) -> Any:
        if not self.owns(value):
            return super().copy(value)
        with value.device:
            return self._copy_with_gaps(value)

    def seed(self, seed: int) -> None:
        super().seed(seed)
        self._cupy.random.seed(seed)
