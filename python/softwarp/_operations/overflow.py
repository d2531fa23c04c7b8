"""Keeps NaN out of a Hessian product of finite series, where parts of it overflow."""

import math

from softwarp._core import DIFFERENTIABLE, LENGTHS, Adapter, Array, Call, Named, format_of
from softwarp._operations.metrics import METRICS, UnitSteps, without_padding
from softwarp._operations.paths import total_mass


class OverflowGuard:
    """Gives the `directions` to take a product along, and then the product that was asked for.

    A metric that scales steps to length 1 divides a direction by its step's length, which may be
    tiny. Where that quotient passes the root of the largest number, the pair's directions are
    divided by that root, and its product multiplied by it. What still overflows becomes +inf.
    """

    def __init__(self, adapter: Adapter, call: Call, directions: Named) -> None:
        self._adapter, xp = adapter, adapter.xp
        like = call.first
        root = 2.0 ** round(math.log2(format_of(like).largest) / 2)
        self._finite: list[Array] = []
        scale: Array | None = None
        for name, given in directions.items():
            if name in DIFFERENTIABLE:
                self._finite.append(xp.isfinite(adapter.cast(given, like))[..., None, None])
                continue
            lengths = call.options[LENGTHS[name]]
            direction = without_padding(adapter, given, lengths)
            self._finite.append(self._all(xp.isfinite(direction)))
            if METRICS[call.options["metric"]].degree == 0:
                series = without_padding(adapter, call.arrays[name], lengths)
                slow = self._all(xp.abs(UnitSteps(adapter, series).norm.divide(direction)) < root)
                scale = xp.where(slow, adapter.cast(1.0, like) if scale is None else scale, root)

        self._scale, self.directions = scale, directions
        if scale is not None:
            self.directions = {
                name: adapter.cast(given, like) / per_pair(scale, name)
                for name, given in directions.items()
            }

    def restored(self, product: Named, alignment: Array) -> Named:
        """Undo the scaling. A pair's alignment tells whether its data and options are valid."""
        xp, scale = self._adapter.xp, self._scale
        valid = ~xp.isnan(total_mass(self._adapter, alignment))
        for finite in self._finite:
            valid = valid & finite
        if scale is not None:
            product = {row: a * per_pair(scale, row) for row, a in product.items()}
        return {
            row: xp.where(xp.isnan(a) & per_pair(valid, row), math.inf, a)
            for row, a in product.items()
        }

    def _all(self, conditions: Array) -> Array:
        return self._adapter.xp.all(conditions, axis=(-2, -1), keepdims=True)


def per_pair(array: Array, name: str) -> Array:
    """Make ``(..., 1, 1)`` broadcast with a direction or a gradient of an input."""
    return array[..., 0, 0] if name in DIFFERENTIABLE else array
