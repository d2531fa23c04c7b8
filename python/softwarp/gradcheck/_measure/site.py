"""A function at one point, with the derivatives that it claims there."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from softwarp.gradcheck._function.function import Function
from softwarp.gradcheck._libraries import Array

from .vectors import random_weights


@dataclass
class Site:
    """The place of a check, and the random numbers that it draws.

    `nearby` is the function's value at another point, which shows how coarsely it rounds. `given`
    is the user's cotangent, if there is one.
    """

    function: Function
    point: Array
    value: Array
    nearby: Array
    modes: tuple[str, ...]
    rng: np.random.Generator
    given: Array | None
    _last: dict[str, tuple[Array, Array]] = field(default_factory=dict, init=False)

    def cotangent(self) -> Array:
        """Return the user's cotangent, or a new random one."""
        if self.given is not None:
            return self.given
        weights = random_weights(self.rng, self.function.live.size)
        weights[~self.function.live] = 0.0
        return self.function.outputs.rounded(weights)

    def mirrored(self, cotangent: Array) -> Array:
        """Negate a random cotangent: both signs show a gradient that takes its magnitude."""
        return -cotangent if self.given is None else cotangent

    @cached_property
    def _gradient_map(self) -> Callable[[Array], Array]:
        return self.function.gradient_map(self.point)

    def _derivative(self, mode: str, weights: Array) -> Array:
        """Return the claimed gradient or tangent. The last of each is kept."""
        if mode not in self._last or self._last[mode][0] is not weights:
            tangent = partial(self.function.tangent, self.point)
            self._last[mode] = (
                weights,
                (self._gradient_map if mode == "reverse" else tangent)(weights),
            )
        return self._last[mode][1]

    def gradient(self, cotangent: Array) -> Array:
        """Return the claimed gradient."""
        return self._derivative("reverse", cotangent)

    def terms(self, mode: str, cotangent: Array, direction: Array) -> Array:
        """Return the terms whose sum is the claimed slope."""
        if mode == "forward":
            return np.asarray(cotangent * self._derivative(mode, direction))
        terms = self.gradient(cotangent) * direction
        terms[direction == 0] = 0.0
        return np.asarray(terms)

    def at(self, point: Array, value: Array) -> "Site":
        """Return the site at another point."""
        return replace(self, point=point, value=value, nearby=self.value)

    def moved(self, move: Array) -> "Site":
        """Return the site a move away, for its claims alone."""
        return replace(self, point=self.point + move)
