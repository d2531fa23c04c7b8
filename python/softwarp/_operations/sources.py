"""The two sources of an operation's costs: a pair of series, or a matrix."""

from typing import Any

from softwarp._core import (
    DIFFERENTIABLE,
    LENGTHS,
    Adapter,
    Array,
    Call,
    Operation,
    Shape,
    direction_name,
)
from softwarp._core.batching import flat_series, flat_together


class OnSeries(Operation):
    """Its first arrays are "x" and "y", each ``(..., steps, channels)``."""

    def flattened(self, xp: Any, call: Call, batch: Shape) -> Call:
        # A series has one self term, which cannot move gamma or the penalty for each pair apart.
        moved = [call.arrays[k] for k in map(direction_name, DIFFERENTIABLE) if k in call.arrays]
        apart = not self.has_self_terms or all(number.size == 1 for number in moved)
        return flat_series(xp, call, batch, apart)

    def flat_batch(self, call: Call) -> Shape | None:
        x, y, options = call.arrays["x"].shape[:-2], call.arrays["y"].shape[:-2], call.options
        if "pairs" in options or len(call.arrays) > 2 or len(x or y) > 1 or (x and y and x != y):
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


def steps_in_use(adapter: Adapter, call: Call) -> list[Array]:
    """Return each pair's own n and m, in the series' dtype."""
    given = [(call.arrays[series], call.options[name]) for series, name in LENGTHS.items()]
    return [adapter.cast(adapter.steps(a, -2)[-1] + 1 if n is None else n, a) for a, n in given]
