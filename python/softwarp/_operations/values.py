"""The operations that give each pair one number, and its gradients with it."""

from collections.abc import Callable
from types import MappingProxyType

from softwarp._core import (
    LENGTHS,
    Adapter,
    Array,
    Autodiff,
    Call,
    Named,
    Names,
    Operation,
    Shape,
    gradient_name,
)
from softwarp._core.arrays import DOUBLE
from softwarp._operations import curvature
from softwarp._operations.metrics import without_padding
from softwarp._operations.overflow import OverflowGuard
from softwarp._operations.sources import OnCosts, OnSeries


class Value(Operation):
    """The rules of such an operation: its gradients give the first order, its Hessian the rest."""

    gives_gradients = True
    _curvature: Callable[[Adapter, Call, Named, Names], tuple[Named, Array | None]]
    _overflows = False
    """Whether a part of its Hessian product can overflow where the whole does not."""

    def shapes(self, call: Call) -> dict[str, Shape]:
        shapes: dict[str, Shape] = {"values": ()}
        for name in call.wanted:
            own = tuple(call.arrays[name].shape)[-2:] if name in call.arrays else ()
            shapes[gradient_name(name)] = own
        return shapes

    def hessian_product(
        self, adapter: Adapter, call: Call, directions: Named, rows: Names, linear: bool = False
    ) -> Named:
        """Return the change along ``directions`` of the gradients in the inputs ``rows``, per pair.

        A Hessian is symmetric, so this serves both modes. If it must be ``linear`` in the
        directions at every step, it cannot look at them to guard against overflow.
        """
        with adapter.quiet():
            if linear or not self._overflows:
                product, _ = self._curvature(adapter, call, directions, rows)
                return product
            guard = OverflowGuard(adapter, call, directions)
            return guard.restored(*self._curvature(adapter, call, guard.directions, rows))

    def masked(self, adapter: Adapter, call: Call, name: str, array: Array) -> Array:
        """Zero the padding of an input's tangent or gradient, which NaN must not pass through."""
        return array

    def without_unread(self, adapter: Adapter, slope: Array, tangent: Array) -> Array:
        """Zero any other entries of a tangent that may hold NaN."""
        return tangent

    def push(self, adapter: Autodiff, call: Call, outputs: Named, tangents: Named) -> Named:
        terms, moving = [], [name for name in call.inputs if name in tangents]
        for name, slope in _slopes(adapter, call, outputs, moving).items():
            if name in call.arrays:
                tangent = self.masked(adapter, call, name, tangents[name])
                tangent = self.without_unread(adapter, slope, tangent)
                terms.append(adapter.xp.sum(slope * tangent, axis=(-2, -1)))
            else:
                terms.append(slope * adapter.cast(tangents[name], slope))
        rows, linear = call.wanted, adapter.transposes_push
        changes = self.hessian_product(adapter, call, tangents, rows, linear) if rows else {}
        gradients = {gradient_name(name): changes[name] for name in rows}
        return {"values": sum(terms[1:], terms[0])} | gradients

    def pull(
        self, adapter: Adapter, call: Call, outputs: Named, cotangents: Named, needed: Names
    ) -> Named:
        names = {name: gradient_name(name) for name in call.wanted}
        directions = {name: cotangents[own] for name, own in names.items() if own in cotangents}
        found = self.hessian_product(adapter, call, directions, needed) if directions else {}
        if "values" in cotangents:
            weight = cotangents["values"]
            per_cell = weight[..., None, None]
            for name, slope in _slopes(adapter, call, outputs, needed).items():
                if name in call.arrays:
                    term = self.masked(adapter, call, name, slope * per_cell)
                else:
                    term = slope * weight
                found[name] = found[name] + term if name in found else term
        return found


def _slopes(adapter: Adapter, call: Call, outputs: Named, names: Names) -> Named:
    """Return a value's gradients. Any that did not come with it take one more call."""
    missing = tuple([name for name in names if gradient_name(name) not in outputs])
    if missing:
        outputs = outputs | adapter.run(call._replace(wanted=missing))
    return {name: outputs[gradient_name(name)] for name in names}


class FromCost(OnCosts, Value):
    """Soft-DTW of given costs."""

    name = "from_cost"
    _curvature = staticmethod(curvature.of_costs)

    def without_unread(self, adapter: Adapter, slope: Array, tangent: Array) -> Array:
        return adapter.xp.where(slope == 0, 0, tangent)


class SoftDtw(OnSeries, Value):
    """Soft-DTW of series."""

    name = "soft_dtw"
    _curvature, _overflows = staticmethod(curvature.of_series), True

    def masked(self, adapter: Adapter, call: Call, name: str, array: Array) -> Array:
        return without_padding(adapter, array, call.options[LENGTHS[name]])


class Divergence(SoftDtw):
    """Soft-DTW, less half that of each series with itself."""

    name, has_self_terms = "divergence", True
    _curvature = staticmethod(curvature.of_divergence)


class SoftDtwInDouble(SoftDtw):
    """With float64 values for float32 series too, which the tools subtract. Not for a framework."""

    dtypes = MappingProxyType({"values": DOUBLE})


FROM_COST, SOFT_DTW, DIVERGENCE = FromCost(), SoftDtw(), Divergence()
SOFT_DTW_IN_DOUBLE = SoftDtwInDouble()
