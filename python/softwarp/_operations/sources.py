"""The two sources of an operation's costs: a pair of series, or a matrix."""

from typing import Any

from softwarp._core import LENGTHS, Call, Operation, Shape
from softwarp._core.batching import flat_series, flat_together


class OnSeries(Operation):
    """Its arrays are "x" and "y", each ``(..., steps, channels)``."""

    flattened = staticmethod(flat_series)

    def flat_batch(self, call: Call) -> Shape | None:
        x, y, options = call.arrays["x"].shape[:-2], call.arrays["y"].shape[:-2], call.options
        if "pairs" in options or len(x or y) > 1 or (x and y and x != y):
            return None
        for name, own in (LENGTHS["x"], x), (LENGTHS["y"], y):
            if options[name] is not None and options[name].shape != own:
                return None
        return tuple(x or y)

    def extents(self, call: Call) -> tuple[Any, Any]:
        return call.arrays["x"].shape[-2], call.arrays["y"].shape[-2]


class OnCosts(Operation):
    """Its first array is "cost", ``(..., n, m)``, and any others are shaped like that."""

    flattened = staticmethod(flat_together)

    def extents(self, call: Call) -> tuple[Any, Any]:
        return call.arrays["cost"].shape[-2], call.arrays["cost"].shape[-1]
