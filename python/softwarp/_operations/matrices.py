"""The operations that give each pair an ``(n, m)`` matrix: the alignment, and its derivatives."""

from softwarp._core import (
    DIFFERENTIABLE,
    Adapter,
    Array,
    Autodiff,
    Call,
    Named,
    Names,
    Options,
    Shape,
    result_of,
)
from softwarp._core.library import MAX_DIRECTIONS
from softwarp._core.options import is_general
from softwarp._operations.footprint import ALIGNMENT_RULE, check_footprint
from softwarp._operations.metrics import costs_of, series_direction
from softwarp._operations.paths import Change, as_change, over_gamma, scalar_gradients
from softwarp._operations.sources import OnCosts, OnSeries

DIRECTIONS = tuple(f"directions[{k}]" for k in range(MAX_DIRECTIONS))
_PENALTY_DIRECTIONS = tuple(f"penalty_{name}" for name in DIRECTIONS)
_NAMES = {"cost": DIRECTIONS, "penalties": _PENALTY_DIRECTIONS}


class Derivative(OnCosts):
    """A derivative in the costs, or in the moves' penalties, along some directions of either.

    It is linear and symmetric in those, which are its arrays after the costs.
    """

    result = "out"

    def __init__(self, name: str, taken_in: str) -> None:
        self.name, self._taken_in = name, taken_in

    def rank_of(self, name: str) -> int:
        return 1 if name in _PENALTY_DIRECTIONS else super().rank_of(name)

    def shapes(self, call: Call) -> dict[str, Shape]:
        return {"out": self.extents(call) if self._taken_in == "cost" else (3,)}

    def push(self, adapter: Autodiff, call: Call, outputs: Named, tangents: Named) -> Named:
        cost, directions = call.arrays["cost"], list(call.arrays)[1:]
        terms = [result_of(adapter, call.on({k: tangents[k]})) for k in directions if k in tangents]
        if any(name not in directions for name in tangents):
            moved = as_change(adapter, cost, call.options, tangents.get("cost"), tangents)
            terms.append(along(adapter, call, moved))
        if directions and "gamma" in tangents:
            # Each direction brings a factor 1 / gamma of its own.
            rate = over_gamma(adapter, adapter.cast(tangents["gamma"], cost), call.options)
            terms.append(-len(directions) * rate * result_of(adapter, call))
        return {"out": sum(terms[1:], terms[0])}

    def pull(
        self, adapter: Adapter, call: Call, outputs: Named, cotangents: Named, needed: Names
    ) -> Named:
        directions, cotangent = list(call.arrays)[1:], cotangents["out"]
        change, found = {self._taken_in: cotangent}, {}
        for name in needed:
            if name in directions:
                others = {k: a for k, a in call.arrays.items() if k != name}
                operation = DERIVATIVE if name in DIRECTIONS else MOVE_COUNTS
                found[name] = along(adapter, Call(operation, others, call.options), change)
        if any(name not in directions for name in needed):
            found |= gradients_along(adapter, call, change, needed)
        if directions and "gamma" in needed:
            xp, result = adapter.xp, result_of(adapter, call)
            unread = (result == 0) & ~xp.isfinite(cotangent)  # NaN is allowed where no path goes
            axes = (-2, -1) if self._taken_in == "cost" else -1
            total = xp.sum(xp.where(unread, 0, cotangent) * result, axis=axes)
            own = len(directions) * over_gamma(adapter, total, call.options)
            found["gamma"] = found["gamma"] - own
        return found


def alignment_call(cost: Array, options: Options) -> Call:
    """Return the call for the alignment of some costs."""
    return Call(DERIVATIVE, {"cost": cost}, options)


def along(adapter: Adapter, call: Call, change: Change) -> Array:
    """Return the result of a `Derivative` with one more direction."""
    if len(call.arrays) > MAX_DIRECTIONS:
        raise NotImplementedError(
            f"{call.options['caller']}: this needs derivative {len(call.arrays) + 1} of Soft-DTW, "
            f"and the limit is {MAX_DIRECTIONS + 1}; an alignment counts as the first"
        )
    terms = []
    for part, direction in change.items():
        name = next(name for name in _NAMES[part] if name not in call.arrays)
        terms.append(result_of(adapter, call._replace(arrays=call.arrays | {name: direction})))
    return sum(terms[1:], terms[0])


def gradients_along(adapter: Adapter, call: Call, change: Change, needed: Names) -> Named:
    """Return `along` as a gradient in the costs, and what that gives for gamma and the penalty."""
    gradient = {"cost": along(adapter, call._replace(operation=DERIVATIVE), change)}
    if is_general(call.options) and any(name in needed for name in DIFFERENTIABLE):
        gradient["penalties"] = along(adapter, call._replace(operation=MOVE_COUNTS), change)
    scalars = scalar_gradients(adapter, call.arrays["cost"], call.options, gradient, needed)
    return {"cost": gradient["cost"]} | scalars


class Alignment(OnSeries):
    """The alignment of series. Its rules build their costs."""

    name, result = "alignment", "out"

    def push(self, adapter: Autodiff, call: Call, outputs: Named, tangents: Named) -> Named:
        check_footprint(adapter, call, ALIGNMENT_RULE)
        costs = costs_of(adapter, call)
        change = costs.change(*series_direction(adapter, call, tangents))
        moved = as_change(adapter, costs.matrix, call.options, change, tangents)
        return {"out": along(adapter, alignment_call(costs.matrix, call.options), moved)}

    def pull(
        self, adapter: Adapter, call: Call, outputs: Named, cotangents: Named, needed: Names
    ) -> Named:
        check_footprint(adapter, call, ALIGNMENT_RULE)
        costs, change = costs_of(adapter, call), {"cost": cotangents["out"]}
        found = gradients_along(adapter, alignment_call(costs.matrix, call.options), change, needed)
        gradient = found.pop("cost")
        if "x" in needed or "y" in needed:
            found["x"], found["y"] = costs.gradients(gradient)
        return found


DERIVATIVE, MOVE_COUNTS = Derivative("derivative", "cost"), Derivative("move_counts", "penalties")
ALIGNMENT = Alignment()
