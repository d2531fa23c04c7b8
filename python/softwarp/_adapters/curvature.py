"""Second derivatives in the series, gamma and the warp penalty, from those in the costs.

    f(C, gamma, w) = gamma * f((C + 2w) / gamma, 1, 0) - w * (n + m)

so to the alignment, a change of all three is a change of the costs alone, by
``dC + 2 dw - (C + 2w) dgamma / gamma``. All is written in differentiable operations, which gives
a framework the next order. Directions go by position among a call's inputs, and None is zero.
"""

import math
from collections.abc import Sequence

from softwarp._adapters.footprint import HESSIAN_IN_COSTS, HESSIAN_IN_SERIES, check_footprint
from softwarp._adapters.interface import Adapter
from softwarp._adapters.kernels import COST, GAMMA, PENALTY, Call, X, Y
from softwarp._adapters.metrics import Pair, costs_of, without_padding
from softwarp._options import Array, Options

Directions = Sequence[Array | None]


def hessian_product(
    adapter: Adapter, call: Call, directions: Directions, rows: Sequence[int]
) -> dict[int, Array]:
    """Return the change of a number's gradients in the inputs ``rows``, per pair.

    A Hessian is symmetric, so this serves forward and reverse mode alike.
    """
    with adapter.quiet():
        if call.takes_series:
            found, mass = _of_series(adapter, call, directions, rows)
            if call.kernel == "divergence":
                found = _less_selves(adapter, call, directions, rows, found, mass)
            return _overflow_as_infinity(adapter, call, directions, found, mass)
        check_footprint(adapter, call, HESSIAN_IN_COSTS)
        (cost,) = call.arrays
        moved = as_cost_change(adapter, cost, call.options, directions[COST], directions)
        mass_change = adapter.derivative(cost, (moved,), call.options)
        return {COST: mass_change} | scalar_gradients(
            adapter, cost, call.options, mass_change, rows
        )


def as_cost_change(
    adapter: Adapter, cost: Array, options: Options, change: Array | None, directions: Directions
) -> Array:
    """Return the one change of the costs that stands for theirs, gamma's and the penalty's."""
    gamma, penalty = directions[GAMMA], directions[PENALTY]
    if change is None:
        change = adapter.xp.zeros_like(cost)
    if penalty is not None:
        change = change + 2 * adapter.cast(penalty, cost)[..., None, None]
    if gamma is not None:
        rate = over_gamma(adapter, adapter.cast(gamma, cost), options)
        change = change - _penalised(adapter, cost, options) * rate[..., None, None]
    return change


def scalar_gradients(
    adapter: Adapter, cost: Array, options: Options, gradient: Array, rows: Sequence[int]
) -> dict[int, Array]:
    """Transpose `as_cost_change`: from a gradient in the costs to those in gamma and w."""
    found = {}
    if GAMMA in rows:
        total = adapter.xp.sum(gradient * _penalised(adapter, cost, options), axis=(-2, -1))
        found[GAMMA] = -over_gamma(adapter, total, options)
    if PENALTY in rows:
        found[PENALTY] = 2 * adapter.xp.sum(gradient, axis=(-2, -1))
    return found


def over_gamma(adapter: Adapter, array: Array, options: Options) -> Array:
    """Divide by gamma. At 0 every higher derivative is 0, so any divisor will do."""
    gamma = adapter.cast(options.gamma, array)
    return array / adapter.xp.where(gamma > 0, gamma, 1)


def series_direction(adapter: Adapter, series: Sequence[Array], directions: Directions) -> Pair:
    """Return the directions of x and y, with zeros for None."""
    vx, vy = directions[X], directions[Y]
    return (
        adapter.xp.zeros_like(series[0]) if vx is None else vx,
        adapter.xp.zeros_like(series[1]) if vy is None else vy,
    )


def _penalised(adapter: Adapter, cost: Array, options: Options) -> Array:
    finite = adapter.xp.where(adapter.xp.isfinite(cost), cost, 0)
    return finite + 2 * adapter.cast(options.warp_penalty, cost)


def _of_series(
    adapter: Adapter, call: Call, directions: Directions, rows: Sequence[int]
) -> tuple[dict[int, Array], Array]:
    """Return the product for Soft-DTW, and the alignment."""
    check_footprint(adapter, call, HESSIAN_IN_SERIES)
    series, options = call.arrays, call.options
    costs = costs_of(adapter, series[0], series[1], options)
    direction = series_direction(adapter, series, directions)
    shrink = costs.shrinkage(direction)
    if shrink is not None:
        direction = direction[0] / shrink, direction[1] / shrink
        scalars = [
            d if d is None else adapter.cast(d, shrink) / shrink[..., 0, 0] for d in directions[:X]
        ]
        directions = [*scalars, *direction]
    change = costs.change(*direction)
    moved = as_cost_change(adapter, costs.matrix, options, change, directions)
    mass = adapter.derivative(costs.matrix, (), options)
    mass_change = adapter.derivative(costs.matrix, (moved,), options)
    found = scalar_gradients(adapter, costs.matrix, options, mass_change, rows)
    if X in rows or Y in rows:
        found[X], found[Y] = costs.gradient_changes(mass, mass_change, direction, change)
    if shrink is not None:
        found = {row: a * _per_pair(shrink, row) for row, a in found.items()}
    return found, mass


def _less_selves(
    adapter: Adapter,
    call: Call,
    directions: Directions,
    rows: Sequence[int],
    found: dict[int, Array],
    mass: Array,
) -> dict[int, Array]:
    """Turn the product and the alignment of Soft-DTW into the product of the divergence."""
    scalars = [row for row in rows if row < X]
    for side, lengths in (X, call.options.x_lengths), (Y, call.options.y_lengths):
        own = [*directions[:X], directions[side], directions[side]]
        own_rows = [*scalars, side] if side in rows else scalars
        if not own_rows or all(direction is None for direction in own):
            continue
        options = call.options._replace(x_lengths=lengths, y_lengths=lengths)
        itself = Call(call.kernel, (call.inputs[side], call.inputs[side]), options)
        term, _ = _of_series(adapter, itself, own, own_rows)
        for row in own_rows:
            found[row] = found[row] - (term[row] if row < X else term[X] + term[Y]) / 2

    # Where x and y have no path the divergence is +inf, and flat.
    no_path = mass[..., :1, :1] == 0
    return {row: adapter.xp.where(_per_pair(no_path, row), 0, found[row]) for row in rows}


def _overflow_as_infinity(
    adapter: Adapter, call: Call, directions: Directions, found: dict[int, Array], mass: Array
) -> dict[int, Array]:
    """Where a pair and its directions are finite, a NaN can only come from infinities that met."""
    xp = adapter.xp
    sound = ~xp.isnan(mass[..., :1, :1])
    lengths = {X: call.options.x_lengths, Y: call.options.y_lengths}
    for position, direction in enumerate(directions):
        if direction is not None and position < X:
            sound = sound & xp.isfinite(adapter.cast(direction, mass))[..., None, None]
        elif direction is not None:
            finite = xp.isfinite(without_padding(adapter, direction, lengths[position]))
            sound = sound & xp.all(finite, axis=(-2, -1), keepdims=True)
    return {
        row: xp.where(xp.isnan(a) & _per_pair(sound, row), math.inf, a) for row, a in found.items()
    }


def _per_pair(array: Array, row: int) -> Array:
    """Make ``(..., 1, 1)`` broadcast with the gradient in an input."""
    return array[..., 0, 0] if row < X else array
