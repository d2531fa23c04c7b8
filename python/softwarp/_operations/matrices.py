"""The operations that give each pair an ``(n, m)`` matrix: the alignment, and its derivatives."""

from collections.abc import Sequence

from softwarp._core import Adapter, Array, Autodiff, Call, Named, Names, Options, result_of
from softwarp._core.library import MAX_DIRECTIONS
from softwarp._operations.footprint import ALIGNMENT_RULE, check_footprint
from softwarp._operations.metrics import costs_of, series_direction
from softwarp._operations.paths import as_cost_change, over_gamma, scalar_gradients
from softwarp._operations.sources import OnCosts, OnSeries

DIRECTIONS = tuple(f"directions[{k}]" for k in range(MAX_DIRECTIONS))


def derivative(
    adapter: Adapter, cost: Array, directions: Sequence[Array], options: Options
) -> Array:
    """Return a derivative in the costs, which is the alignment for no directions."""
    if len(directions) > MAX_DIRECTIONS:
        raise NotImplementedError(
            f"{options['caller']}: this needs derivative {len(directions) + 1} of Soft-DTW, "
            f"and the limit is {MAX_DIRECTIONS + 1}; an alignment counts as the first"
        )
    arrays = {"cost": cost, **dict(zip(DIRECTIONS, directions, strict=False))}
    return result_of(adapter, Call(DERIVATIVE, arrays, options))


class Derivative(OnCosts):
    """A derivative in the costs along some `DIRECTIONS`. It is linear and symmetric in those."""

    name, result = "derivative", "out"

    def push(self, adapter: Autodiff, call: Call, outputs: Named, tangents: Named) -> Named:
        cost, *directions = call.arrays.values()
        terms = [result_of(adapter, call.on({k: tangents[k]})) for k in DIRECTIONS if k in tangents]
        if any(name not in DIRECTIONS for name in tangents):
            moved = as_cost_change(adapter, cost, call.options, tangents.get("cost"), tangents)
            terms.append(derivative(adapter, cost, (*directions, moved), call.options))
        if directions and "gamma" in tangents:
            # Each direction brings a factor 1 / gamma of its own.
            rate = over_gamma(adapter, adapter.cast(tangents["gamma"], cost), call.options)
            terms.append(-len(directions) * rate * result_of(adapter, call))
        return {"out": sum(terms[1:], terms[0])}

    def pull(
        self, adapter: Adapter, call: Call, outputs: Named, cotangents: Named, needed: Names
    ) -> Named:
        (cost, *directions), cotangent = call.arrays.values(), cotangents["out"]
        found = {k: result_of(adapter, call.on({k: cotangent})) for k in needed if k in DIRECTIONS}
        if any(name not in DIRECTIONS for name in needed):
            found["cost"] = derivative(adapter, cost, (*directions, cotangent), call.options)
            found |= scalar_gradients(adapter, cost, call.options, found["cost"], needed)
        if directions and "gamma" in needed:
            xp, result = adapter.xp, result_of(adapter, call)
            unread = (result == 0) & ~xp.isfinite(cotangent)  # NaN is allowed where no path goes
            total = xp.sum(xp.where(unread, 0, cotangent) * result, axis=(-2, -1))
            own = len(directions) * over_gamma(adapter, total, call.options)
            found["gamma"] = found["gamma"] - own
        return found


class Alignment(OnSeries):
    """The alignment of series. Its rules build their costs."""

    name, result = "alignment", "out"

    def push(self, adapter: Autodiff, call: Call, outputs: Named, tangents: Named) -> Named:
        check_footprint(adapter, call, ALIGNMENT_RULE)
        costs = costs_of(adapter, call)
        change = costs.change(*series_direction(adapter, call, tangents))
        moved = as_cost_change(adapter, costs.matrix, call.options, change, tangents)
        return {"out": derivative(adapter, costs.matrix, (moved,), call.options)}

    def pull(
        self, adapter: Adapter, call: Call, outputs: Named, cotangents: Named, needed: Names
    ) -> Named:
        check_footprint(adapter, call, ALIGNMENT_RULE)
        costs = costs_of(adapter, call)
        gradient = derivative(adapter, costs.matrix, (cotangents["out"],), call.options)
        found = scalar_gradients(adapter, costs.matrix, call.options, gradient, needed)
        if "x" in needed or "y" in needed:
            found["x"], found["y"] = costs.gradients(gradient)
        return found


DERIVATIVE, ALIGNMENT = Derivative(), Alignment()
