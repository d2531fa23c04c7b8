"""The two sources of an operation's costs: a pair of series, or a matrix."""

from typing import Any

from softwarp._core import Call, Operation, Shape
from softwarp._core.batching import flat_series, flat_together
from softwarp._core.options import has_lengths


class OnSeries(Operation):
    """Its arrays are "x" and "y", each ``(..., steps, channels)``."""

    def flattened(self, xp: Any, call: Call, batch: Shape) -> Call:
        return flat_series(xp, call, batch)

    def is_flat(self, call: Call) -> bool:
        batch, options = call.arrays["x"].shape[:-2], call.options
        alike = len(batch) <= 1 and batch == call.arrays["y"].shape[:-2] and "pairs" not in options
        return alike and not has_lengths(options)

    def extents(self, call: Call) -> tuple[Any, Any]:
        return call.arrays["x"].shape[-2], call.arrays["y"].shape[-2]


class OnCosts(Operation):
    """Its first array is "cost", ``(..., n, m)``, and any others are shaped like that."""

    def flattened(self, xp: Any, call: Call, batch: Shape) -> Call:
        return flat_together(xp, call, batch)

    def extents(self, call: Call) -> tuple[Any, Any]:
        return call.arrays["cost"].shape[-2], call.arrays["cost"].shape[-1]
