"""The operations that give each pair one number, and its gradients with it."""

import abc

from softwarp._core import (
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
from softwarp._operations import curvature
from softwarp._operations.sources import OnCosts


class Value(Operation):
    """The rules of such an operation: its gradients give the first order, its Hessian the rest."""

    gives_gradients = True

    def shapes(self, call: Call) -> dict[str, Shape]:
        shapes: dict[str, Shape] = {"values": ()}
        for name in call.wanted:
            shapes[gradient_name(name)] = (
                tuple(call.arrays[name].shape)[-2:] if self.rank_of(name) else ()
            )
        return shapes

    @abc.abstractmethod
    def push_gradients(self, adapter: Autodiff, call: Call, tangents: Named) -> Named:
        """Return the tangents of the gradients that are wanted, under their inputs' names."""

    @abc.abstractmethod
    def pull_gradients(
        self, adapter: Adapter, call: Call, cotangents: Named, needed: Names
    ) -> Named:
        """Transpose that."""

    def masked(self, adapter: Adapter, call: Call, name: str, array: Array) -> Array:
        """Zero the padding of an input's tangent or gradient, which NaN must not pass through."""
        return array

    def without_unread(self, adapter: Adapter, slope: Array, tangent: Array) -> Array:
        """Zero any other entries of a tangent that may hold NaN."""
        return tangent

    def push_value(self, adapter: Adapter, call: Call, outputs: Named, tangents: Named) -> Array:
        """Return the tangent of the values."""
        terms, moving = [], [name for name in call.inputs if name in tangents]
        for name, slope in self._slopes(adapter, call, outputs, moving).items():
            if self.rank_of(name):
                tangent = self.masked(adapter, call, name, tangents[name])
                tangent = self.without_unread(adapter, slope, tangent)
                terms.append(adapter.xp.sum(slope * tangent, axis=(-2, -1)))
            else:
                terms.append(slope * adapter.cast(tangents[name], slope))
        return sum(terms[1:], terms[0])

    def pull_value(
        self, adapter: Adapter, call: Call, outputs: Named, weights: Array, needed: Names
    ) -> Named:
        """Return the gradients of the values' sum under some weights."""
        per_cell = weights[..., None, None]
        return {
            name: self.masked(adapter, call, name, slope * per_cell)
            if self.rank_of(name)
            else slope * weights
            for name, slope in self._slopes(adapter, call, outputs, needed).items()
        }

    def push(self, adapter: Autodiff, call: Call, outputs: Named, tangents: Named) -> Named:
        changes = self.push_gradients(adapter, call, tangents) if call.wanted else {}
        gradients = {gradient_name(name): changes[name] for name in call.wanted}
        return {"values": self.push_value(adapter, call, outputs, tangents)} | gradients

    def pull(
        self, adapter: Adapter, call: Call, outputs: Named, cotangents: Named, needed: Names
    ) -> Named:
        directions = of_gradients(call, cotangents)
        found = self.pull_gradients(adapter, call, directions, needed) if directions else {}
        if "values" not in cotangents:
            return found
        return added(
            adapter,
            call,
            found,
            self.pull_value(adapter, call, outputs, cotangents["values"], needed),
        )

    def _slopes(self, adapter: Adapter, call: Call, outputs: Named, names: Names) -> Named:
        """Return a value's gradients. Any that did not come with it take one more call."""
        missing = tuple([name for name in names if gradient_name(name) not in outputs])
        if missing:
            outputs = outputs | adapter.run(call._replace(wanted=missing))
        return {name: outputs[gradient_name(name)] for name in names}


def of_gradients(call: Call, outputs: Named) -> Named:
    """Return what belongs to a call's gradients, under the names of their inputs."""
    return {k: outputs[gradient_name(k)] for k in call.wanted if gradient_name(k) in outputs}


def added(adapter: Adapter, call: Call, first: Named, second: Named) -> Named:
    """Add two sets of gradients, either of which may have summed some over the pairs."""
    total = first | second
    for name in first.keys() & second.keys():
        one, other, like = first[name], second[name], call.inputs[name]
        if name in call.arrays or len(one.shape) != len(other.shape):
            one, other = adapter.sum_to(one, like), adapter.sum_to(other, like)
        total[name] = adapter.cast(one, other) + other
    return total


class FromCost(OnCosts, Value):
    """Soft-DTW of given costs. Its Hessian is symmetric, so one product serves both modes."""

    name = "from_cost"

    def without_unread(self, adapter: Adapter, slope: Array, tangent: Array) -> Array:
        return adapter.xp.where(slope == 0, 0, tangent)

    def push_gradients(self, adapter: Autodiff, call: Call, tangents: Named) -> Named:
        return curvature.of_costs(adapter, call, tangents, call.wanted)

    def pull_gradients(
        self, adapter: Adapter, call: Call, cotangents: Named, needed: Names
    ) -> Named:
        return curvature.of_costs(adapter, call, cotangents, needed)


FROM_COST = FromCost()
