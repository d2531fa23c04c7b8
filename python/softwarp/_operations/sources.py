"""The two sources of an operation's costs: a pair of series, or a matrix."""

from typing import Any

from softwarp._core.arrays import Shape
from softwarp._core.batching import flat_series, flat_together
from softwarp._core.call import Call, Operation
from softwarp._core.options import BATCHED


class OnSeries(Operation):
    """Its arrays are "x" and "y", each ``(..., steps, channels)``."""

    first = "x"

    def flattened(self, xp: Any, call: Call, batch: Shape) -> Call:
        return flat_series(xp, call, batch)

    def flat_batch(self, call: Call) -> Shape | None:
        batch: Shape = call.arrays["x"].shape[:-2]
        if len(batch) > 1 or batch != call.arrays["y"].shape[:-2] or "pairs" in call.options:
            return None
        for name in BATCHED:
            if call.options[name] is not None:
                return None
        return batch

    def extents(self, call: Call) -> tuple[Any, Any]:
        return call.arrays["x"].shape[-2], call.arrays["y"].shape[-2]


class OnCosts(Operation):
    """Its first array is "cost", ``(..., n, m)``, and any others are shaped like that."""

    first = "cost"

    def flattened(self, xp: Any, call: Call, batch: Shape) -> Call:
        return flat_together(xp, call, batch)

    def extents(self, call: Call) -> tuple[Any, Any]:
        return call.arrays["cost"].shape[-2], call.arrays["cost"].shape[-1]
