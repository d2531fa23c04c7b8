"""The forward and reverse rule of every kernel, for every framework.

A rule calls the kernels again through the adapter, so it can itself be differentiated. Tangents
and gradients go by position among a call's inputs, cotangents by slot, and None is zero.
"""

from collections.abc import Sequence

from softwarp._adapters.curvature import (
    Directions,
    as_cost_change,
    hessian_product,
    over_gamma,
    scalar_gradients,
    series_direction,
)
from softwarp._adapters.footprint import ALIGNMENT_RULE, check_footprint
from softwarp._adapters.framework import Framework
from softwarp._adapters.kernels import COST, GAMMA, Call, Outputs, X, Y
from softwarp._adapters.metrics import costs_of, without_padding
from softwarp._options import Array


def push(adapter: Framework, call: Call, outputs: Outputs, tangents: Directions) -> Outputs:
    """Return the tangents of the outputs. Of ``outputs``, only the gradients are read."""
    if call.kernel == "derivative":
        return call.spread([_push_derivative(adapter, call, tangents)])
    if call.kernel == "alignment":
        check_footprint(adapter, call, ALIGNMENT_RULE)
        costs = costs_of(adapter, call.arrays[0], call.arrays[1], call.options)
        change = costs.change(*series_direction(adapter, call.arrays, tangents))
        moved = as_cost_change(adapter, costs.matrix, call.options, change, tangents)
        return call.spread([adapter.derivative(costs.matrix, (moved,), call.options)])

    terms = []
    moving = [position for position, tangent in enumerate(tangents) if tangent is not None]
    for position, slope in _slopes(adapter, call, outputs, moving).items():
        if position < X:
            terms.append(slope * adapter.cast(tangents[position], slope))
        else:
            tangent = _where_read(adapter, call, position, slope, tangents[position])
            terms.append(adapter.xp.sum(slope * tangent, axis=(-2, -1)))
    changes = {}
    if call.wanted:
        changes = hessian_product(adapter, call, tangents, call.wanted, adapter.transposes_push)
    return call.spread([sum(terms[1:], terms[0]), *(changes[row] for row in call.wanted)])


def pull(
    adapter: Framework, call: Call, outputs: Outputs, cotangents: Outputs, needed: Sequence[int]
) -> dict[int, Array]:
    """Return the gradients in the inputs ``needed``, each with its input's shape and dtype."""
    if not needed or all(cotangent is None for cotangent in cotangents):
        return {}
    if call.kernel == "derivative":
        found = _pull_derivative(adapter, call, cotangents[0], needed)
    elif call.kernel == "alignment":
        check_footprint(adapter, call, ALIGNMENT_RULE)
        costs = costs_of(adapter, call.arrays[0], call.arrays[1], call.options)
        gradient = adapter.derivative(costs.matrix, (cotangents[0],), call.options)
        found = scalar_gradients(adapter, costs.matrix, call.options, gradient, needed)
        if X in needed or Y in needed:
            found[X], found[Y] = costs.gradients(gradient)
    else:
        found = _pull_number(adapter, call, outputs, cotangents, needed)
    inputs = call.inputs
    return {k: adapter.cast(adapter.sum_to(found[k], inputs[k]), inputs[k]) for k in needed}


def _slopes(
    adapter: Framework, call: Call, outputs: Outputs, positions: Sequence[int]
) -> dict[int, Array]:
    """Return a number's gradients: those that came with it, and any that nobody foresaw."""
    missing = tuple(position for position in positions if outputs[1 + position] is None)
    late = adapter.run(call._replace(wanted=missing)) if missing else outputs
    return {k: (late if k in missing else outputs)[1 + k] for k in positions}


def _where_read(adapter: Framework, call: Call, position: int, slope: Array, array: Array) -> Array:
    """Zero the entries that the value does not depend on, where NaN may lie."""
    if not call.takes_series:
        return adapter.xp.where(slope == 0, 0, array)
    lengths = call.options.x_lengths if position == X else call.options.y_lengths
    return without_padding(adapter, array, lengths)


def _pull_number(
    adapter: Framework, call: Call, outputs: Outputs, cotangents: Outputs, needed: Sequence[int]
) -> dict[int, Array]:
    weight, *directions = cotangents
    found = {}
    if any(direction is not None for direction in directions):
        found = hessian_product(adapter, call, directions, needed)
    if weight is not None:
        per_cell = weight[..., None, None]
        for position, slope in _slopes(adapter, call, outputs, needed).items():
            term = slope * (weight if position < X else per_cell)
            if position >= X and call.takes_series:
                term = _where_read(adapter, call, position, slope, term)
            found[position] = found[position] + term if position in found else term
    return found


def _along(adapter: Framework, call: Call, position: int, direction: Array) -> Array:
    """Return the derivative with another direction in place of the input at ``position``."""
    cost, *directions = call.arrays
    directions[position - COST - 1] = direction
    return adapter.derivative(cost, directions, call.options)


def _push_derivative(adapter: Framework, call: Call, tangents: Directions) -> Array:
    cost, *directions = call.arrays
    terms = [
        _along(adapter, call, position, tangent)
        for position, tangent in enumerate(tangents)
        if position > COST and tangent is not None
    ]
    if any(tangent is not None for tangent in tangents[: COST + 1]):
        moved = as_cost_change(adapter, cost, call.options, tangents[COST], tangents)
        terms.append(adapter.derivative(cost, (*directions, moved), call.options))
    if directions and tangents[GAMMA] is not None:
        # Each direction brings a factor 1 / gamma of its own.
        rate = over_gamma(adapter, adapter.cast(tangents[GAMMA], cost), call.options)
        terms.append(-len(directions) * rate * adapter.run(call)[0])
    return sum(terms[1:], terms[0])


def _pull_derivative(
    adapter: Framework, call: Call, cotangent: Array, needed: Sequence[int]
) -> dict[int, Array]:
    cost, *directions = call.arrays
    found = {k: _along(adapter, call, k, cotangent) for k in needed if k > COST}
    if min(needed) <= COST:
        found[COST] = adapter.derivative(cost, (*directions, cotangent), call.options)
        found |= scalar_gradients(adapter, cost, call.options, found[COST], needed)
    if directions and GAMMA in needed:
        xp, result = adapter.xp, adapter.run(call)[0]
        unread = (result == 0) & ~xp.isfinite(cotangent)  # as it may be, where no path goes
        total = xp.sum(xp.where(unread, 0, cotangent) * result, axis=(-2, -1))
        found[GAMMA] = found[GAMMA] - len(directions) * over_gamma(adapter, total, call.options)
    return found
