"""The soft minimum in a framework's own operations, which it differentiates to any order.

It follows native/src/kernel/softmin.h. The least entry is kept apart, so gamma 0 and infinite
entries need no case of their own.
"""

import math

from softwarp._adapters.interface import Adapter
from softwarp._options import Array

_UNDERFLOW = 746.0
"""exp(-746) is 0 in float64."""


class SoftMinimum:
    """The soft minimum along an axis, and its weights."""

    def __init__(self, adapter: Adapter, a: Array, gamma: float | Array, axis: int) -> None:
        xp = adapter.xp
        self._xp, self._axis = xp, axis
        a = xp.moveaxis(a, axis, -1)
        self._gamma = adapter.cast(gamma, a)
        fixed, width = adapter.constant(a), adapter.constant(self._gamma)

        steps = adapter.steps(a, -1)
        place = adapter.cast(xp.argmin(fixed, axis=-1), steps)[..., None]
        first = (steps == place) & (fixed < math.inf)
        self._first = adapter.cast(first, a)
        least = self._sum(xp.where(first, a, 0))
        self._least = xp.where(self._sum(self._first) > 0, least, math.inf)

        live = ~first & (fixed - adapter.constant(least) < _UNDERFLOW * width) & (width > 0)
        gaps = xp.where(live, least - a, 0) / xp.where(live, self._gamma, 1)
        self._terms = xp.where(live, xp.exp(gaps), 0)

        # The masks above would hide NaN from the result, and from its gradients.
        sound = xp.all(~xp.isnan(fixed), axis=-1, keepdims=True) & (width >= 0) & (width < math.inf)
        spoilt = (a + self._gamma) * xp.where(sound, xp.ones_like(fixed), math.nan)
        self._spoilt = self._sum(xp.where(sound, 0, spoilt))

    def value(self) -> Array:
        smoothing = self._gamma * self._xp.log1p(self._sum(self._terms))
        return (self._least - smoothing + self._spoilt)[..., 0]

    def weights(self) -> Array:
        weights = (self._first + self._terms) / (1 + self._sum(self._terms)) + self._spoilt
        return self._xp.moveaxis(weights, -1, self._axis)

    def _sum(self, array: Array) -> Array:
        return self._xp.sum(array, axis=-1, keepdims=True)
