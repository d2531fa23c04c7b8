"""Second derivatives in the series, gamma and the warp penalty, from those in the costs.

    f(C, gamma, w) = gamma * f((C + 2w) / gamma, 1, 0) - w * (n + m)

so to the alignment, a change of all three is a change of the costs alone, by
``dC + 2 dw - (C + 2w) dgamma / gamma``. All is written in differentiable operations, which gives
a framework the next order. Directions go by position among a call's inputs, and None is zero.
"""

from collections.abc import Sequence

from softwarp._adapters.footprint import HESSIAN_IN_COSTS, HESSIAN_IN_SERIES, check_footprint
from softwarp._adapters.interface import Adapter
from softwarp._adapters.kernels import COST, GAMMA, PENALTY, Call, X, Y
from softwarp._adapters.metrics import Pair, costs_of
from softwarp._adapters.overflow import OverflowGuard, per_pair
from softwarp._options import Array, Options

Directions = Sequence[Array | None]


def hessian_product(
    adapter: Adapter, call: Call, directions: Directions, rows: Sequence[int], linear: bool = False
) -> dict[int, Array]:
    """Return the change of a number's gradients in the inputs ``rows``, per pair.

    A Hessian is symmetric, so this serves forward and reverse mode alike. If it must be
    ``linear`` in the directions step by step, it cannot look at them to guard against overflow.
    """
    with adapter.quiet():
        if not call.takes_series:
            return _of_costs(adapter, call, directions, rows)
        product = _of_divergence if call.kernel == "divergence" else _of_series
        if linear:
            return product(adapter, call, directions, rows)[0]
        guard = OverflowGuard(adapter, call, directions)
        return guard.restored(*product(adapter, call, guard.directions, rows))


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


def _of_costs(
    adapter: Adapter, call: Call, directions: Directions, rows: Sequence[int]
) -> dict[int, Array]:
    check_footprint(adapter, call, HESSIAN_IN_COSTS)
    (cost,) = call.arrays
    moved = as_cost_change(adapter, cost, call.options, directions[COST], directions)
    mass_change = adapter.derivative(cost, (moved,), call.options)
    return {COST: mass_change} | scalar_gradients(adapter, cost, call.options, mass_change, rows)


def _of_series(
    adapter: Adapter, call: Call, directions: Directions, rows: Sequence[int]
) -> tuple[dict[int, Array], Array]:
    """Return the product, and the alignment."""
    check_footprint(adapter, call, HESSIAN_IN_SERIES)
    series, options = call.arrays, call.options
    costs = costs_of(adapter, series[0], series[1], options)
    direction = series_direction(adapter, series, directions)
    change = costs.change(*direction)
    moved = as_cost_change(adapter, costs.matrix, options, change, directions)
    mass = adapter.derivative(costs.matrix, (), options)
    mass_change = adapter.derivative(costs.matrix, (moved,), options)
    found = scalar_gradients(adapter, costs.matrix, options, mass_change, rows)
    if X in rows or Y in rows:
        found[X], found[Y] = costs.gradient_changes(mass, mass_change, direction, change)
    return found, mass


def _of_divergence(
    adapter: Adapter, call: Call, directions: Directions, rows: Sequence[int]
) -> tuple[dict[int, Array], Array]:
    """Return the product, and the alignment of x with y."""
    found, mass = _of_series(adapter, call, directions, rows)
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
    return {row: adapter.xp.where(per_pair(no_path, row), 0, found[row]) for row in rows}, mass
