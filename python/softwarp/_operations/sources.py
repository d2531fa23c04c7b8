"""The two sources of an operation's costs: a pair of series, or a matrix."""

from typing import Any

from softwarp._core import LENGTHS, Adapter, Array, Call, Operation


class OnSeries(Operation):
    """Its first arrays are "x" and "y", each ``(..., steps, channels)``."""

    def extents(self, call: Call) -> tuple[Any, Any]:
        return call.arrays["x"].shape[-2], call.arrays["y"].shape[-2]


class OnCosts(Operation):
    """Its first array is "cost", ``(..., n, m)``, and any others are shaped like that."""

    def extents(self, call: Call) -> tuple[Any, Any]:
        return call.arrays["cost"].shape[-2], call.arrays["cost"].shape[-1]


def steps_in_use(adapter: Adapter, call: Call) -> list[Array]:
    """Return each pair's own n and m, in the series' dtype."""
    given = [(call.arrays[series], call.options[name]) for series, name in LENGTHS.items()]
    return [adapter.cast(adapter.steps(a, -2)[-1] + 1 if n is None else n, a) for a, n in given]
