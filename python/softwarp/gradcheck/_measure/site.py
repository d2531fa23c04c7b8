"""A function at one point, with the derivatives that it claims there."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from softwarp.gradcheck._function.function import Function
from softwarp.gradcheck._libraries import Array


@dataclass
class Site:
    """`nearby` is the function's value at another point, which shows how coarsely it rounds."""

    function: Function
    point: Array
    value: Array
    nearby: Array
    modes: tuple[str, ...]

    def __post_init__(self) -> None:
        self._last: tuple[Array, Array] | None = None

    @cached_property
    def _gradient_map(self) -> Callable[[Array], Array]:
        return self.function.gradient_map(self.point)

    def gradient(self, cotangent: Array) -> Array:
        """Return the claimed gradient. That of the last cotangent is kept."""
        if self._last is None or self._last[0] is not cotangent:
            self._last = cotangent, self._gradient_map(cotangent)
        return self._last[1]

    def terms(self, mode: str, cotangent: Array, direction: Array) -> Array:
        """Return the terms whose sum is the claimed slope."""
        if mode == "forward":
            return np.asarray(cotangent * self.function.tangent(self.point, direction))
        return np.where(direction == 0, 0.0, self.gradient(cotangent) * direction)

    def moved(self, move: Array) -> "Site":
        """Return the site a move away, for its claims alone."""
        return replace(self, point=self.point + move)
