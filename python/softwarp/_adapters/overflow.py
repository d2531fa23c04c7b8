"""Keeps NaN out of a Hessian product of finite series, where parts of it overflow."""

import math
from collections.abc import Sequence

from softwarp._adapters.floats import format_of
from softwarp._adapters.interface import Adapter
from softwarp._adapters.kernels import Call, X, Y
from softwarp._adapters.metrics import UnitSteps, without_padding
from softwarp._options import Array, Metric


class OverflowGuard:
    """Gives the `directions` to take a product along, and then the product that was asked for.

    Under the cosine metric a tiny step turns very fast. A pair in which one turns faster than the
    root of the largest number has its directions divided by that root, which leaves as much room
    above them as below. What overflows all the same becomes +inf.
    """

    def __init__(self, adapter: Adapter, call: Call, directions: Sequence[Array | None]) -> None:
        xp = self._xp = adapter.xp
        like, lengths = call.arrays[0], {X: call.options.x_lengths, Y: call.options.y_lengths}
        root = 2.0 ** round(math.log2(format_of(like).largest) / 2)
        self._finite: list[Array] = []
        self._scale: Array | None = None
        for position, given in enumerate(directions):
            if given is None:
                continue
            if position not in lengths:
                self._finite.append(xp.isfinite(adapter.cast(given, like))[..., None, None])
                continue
            direction = without_padding(adapter, given, lengths[position])
            self._finite.append(self._all(xp.isfinite(direction)))
            if call.options.metric == Metric.cosine:
                series = without_padding(adapter, call.inputs[position], lengths[position])
                slow = self._all(xp.abs(UnitSteps(adapter, series).norm.divide(direction)) < root)
                so_far = adapter.cast(1.0, like) if self._scale is None else self._scale
                self._scale = xp.where(slow, so_far, root)

        self.directions = list(directions)
        for position, given in enumerate(directions):
            if given is not None and self._scale is not None:
                self.directions[position] = adapter.cast(given, like) / per_pair(
                    self._scale, position
                )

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

    def _all(self, conditions: Array) -> Array:
        return self._xp.all(conditions, axis=(-2, -1), keepdims=True)


def per_pair(array: Array, position: int) -> Array:
    """Make ``(..., 1, 1)`` broadcast with a direction or a gradient of the input at a position."""
    return array[..., 0, 0] if position < X else array
