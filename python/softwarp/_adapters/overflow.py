"""Keeps NaN out of a Hessian product of finite series, where parts of it overflow."""

import math
from collections.abc import Sequence

from softwarp._adapters.interface import Adapter
from softwarp._adapters.kernels import Call, X, Y
from softwarp._adapters.metrics import UnitSteps, without_padding
from softwarp._options import Array, Metric

_SAFE_TURN = 2.0**32
"""A rate of turning that ordinary steps stay under, and whose sums along a path fit in float32."""


class OverflowGuard:
    """Gives the `directions` to take a product along, and then the product that was asked for.

    Under the cosine metric a tiny step turns very fast, so the directions are scaled down first.
    What overflows all the same becomes +inf.
    """

    def __init__(self, adapter: Adapter, call: Call, directions: Sequence[Array | None]) -> None:
        xp = self._xp = adapter.xp
        lengths = {X: call.options.x_lengths, Y: call.options.y_lengths}
        self._finite: list[Array] = []
        self._scale: Array | None = None
        for position, given in enumerate(directions):
            if given is None:
                continue
            direction = adapter.constant(adapter.cast(given, call.arrays[0]))
            if position not in lengths:
                self._finite.append(xp.isfinite(direction)[..., None, None])
                continue
            direction = without_padding(adapter, direction, lengths[position])
            self._finite.append(xp.all(xp.isfinite(direction), axis=(-2, -1), keepdims=True))
            if call.options.metric == Metric.cosine:
                series = adapter.constant(call.inputs[position])
                units = UnitSteps(adapter, without_padding(adapter, series, lengths[position]))
                self._slow_down(xp.abs(units.norm.divide(direction / _SAFE_TURN)))

        self.directions = [
            given
            if given is None or self._scale is None
            else adapter.cast(given, self._scale) / per_pair(self._scale, position)
            for position, given in enumerate(directions)
        ]

    def restored(self, product: dict[int, Array], alignment: Array) -> dict[int, Array]:
        """Undo the scaling. A pair's alignment tells whether its data and options are sound."""
        xp, scale = self._xp, self._scale
        sound = ~xp.isnan(alignment[..., :1, :1])
        for finite in self._finite:
            sound = sound & finite
        if scale is not None:
            product = {row: a * per_pair(scale, row) for row, a in product.items()}
        return {
            row: xp.where(xp.isnan(a) & per_pair(sound, row), math.inf, a)
            for row, a in product.items()
        }

    def _slow_down(self, rates: Array) -> None:
        most = self._xp.amax(rates, axis=(-2, -1), keepdims=True)
        scale = self._xp.where((most > 1) & (most < math.inf), most, 1)
        self._scale = scale if self._scale is None else self._xp.maximum(self._scale, scale)


def per_pair(array: Array, position: int) -> Array:
    """Make ``(..., 1, 1)`` broadcast with a direction or a gradient of the input at a position."""
    return array[..., 0, 0] if position < X else array
