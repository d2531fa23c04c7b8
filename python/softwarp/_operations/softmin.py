"""The soft minimum along the last axis of "a", and its weights."""

import math

from softwarp._core import Adapter, Array, Autodiff, Call, Named, Operation, Shape

_UNDERFLOW = 746.0
"""exp(-746) is 0 in float64."""


class Softmin(Operation):
    """A framework computes it in its own operations, and so differentiates it to any order."""

    name, array_rank = "softmin", 1

    def shapes(self, call: Call) -> dict[str, Shape]:
        return {"values": ()}

    def in_framework(self, adapter: Autodiff, call: Call) -> Named:
        return {"values": _Terms(adapter, call).value()}


class SoftminWeights(Softmin):
    """Its gradient."""

    result = "weights"

    def shapes(self, call: Call) -> dict[str, Shape]:
        return {"weights": call.arrays["a"].shape[-1:]}

    def in_framework(self, adapter: Autodiff, call: Call) -> Named:
        return {"weights": _Terms(adapter, call).weights()}


SOFTMIN, SOFTMIN_WEIGHTS = Softmin(), SoftminWeights()


class _Terms:
    """As in native/src/kernel/softmin.h.

    The least entry is kept apart, so gamma 0 and infinite entries need no case of their own.
    """

    def __init__(self, adapter: Adapter, call: Call) -> None:
        xp = self._xp = adapter.xp
        a, gamma = call.arrays["a"], call.options["gamma"]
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
        valid = xp.all(~xp.isnan(fixed), axis=-1, keepdims=True) & (width >= 0) & (width < math.inf)
        nan = (a + self._gamma) * xp.where(valid, xp.ones_like(fixed), math.nan)
        self._nan_if_invalid = self._sum(xp.where(valid, 0, nan))

    def value(self) -> Array:
        smoothing = self._gamma * self._xp.log1p(self._sum(self._terms))
        return (self._least - smoothing + self._nan_if_invalid)[..., 0]

    def weights(self) -> Array:
        return (self._first + self._terms) / (1 + self._sum(self._terms)) + self._nan_if_invalid

    def _sum(self, array: Array) -> Array:
        return self._xp.sum(array, axis=-1, keepdims=True)
