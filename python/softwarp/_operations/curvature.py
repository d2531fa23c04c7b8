"""Second derivatives in the series, gamma and the warp penalty, from those in the costs.

Each function returns the change along ``directions`` of a value's gradients in the inputs ``rows``,
per pair, and for series the alignment of x with y. All is written in differentiable operations,
which gives a framework the next order.
"""

from softwarp._core import DIFFERENTIABLE, Adapter, Array, Call, Named, Names, result_of
from softwarp._operations.divergence import paired
from softwarp._operations.footprint import HESSIAN_IN_COSTS, HESSIAN_IN_SERIES, check_footprint
from softwarp._operations.matrices import alignment_call, gradients_along
from softwarp._operations.metrics import costs_of, series_direction
from softwarp._operations.overflow import per_pair
from softwarp._operations.paths import as_change, total_mass


def of_costs(adapter: Adapter, call: Call, directions: Named, rows: Names) -> Named:
    """For Soft-DTW of given costs."""
    check_footprint(adapter, call, HESSIAN_IN_COSTS)
    cost, options = call.arrays["cost"], call.options
    moved = as_change(adapter, cost, options, directions.get("cost"), directions)
    return gradients_along(adapter, alignment_call(cost, options), moved, rows)


def of_series(adapter: Adapter, call: Call, directions: Named, rows: Names) -> tuple[Named, Array]:
    """For Soft-DTW of series."""
    check_footprint(adapter, call, HESSIAN_IN_SERIES)
    costs, options = costs_of(adapter, call), call.options
    direction = series_direction(adapter, call, directions)
    change = costs.change(*direction)
    moved = as_change(adapter, costs.matrix, options, change, directions)
    alignment = alignment_call(costs.matrix, options)
    mass, found = result_of(adapter, alignment), gradients_along(adapter, alignment, moved, rows)
    mass_change = found.pop("cost")
    if "x" in rows or "y" in rows:
        found["x"], found["y"] = costs.gradient_changes(mass, mass_change, direction, change)
    return found, mass


def of_divergence(
    adapter: Adapter, call: Call, directions: Named, rows: Names
) -> tuple[Named, Array]:
    """For the divergence."""
    found, mass = of_series(adapter, call, directions, rows)
    for series in call.arrays:
        own = {name: directions[name] for name in DIFFERENTIABLE if name in directions}
        if series in directions:
            own |= {"x": directions[series], "y": directions[series]}
        own_rows = [row for row in rows if row in DIFFERENTIABLE or row == series]
        if not own_rows or not own:
            continue
        term, _ = of_series(adapter, paired(call, series, series), own, own_rows)
        for row in own_rows:
            found[row] = found[row] - (term["x"] + term["y"] if row == series else term[row]) / 2

    no_path = total_mass(adapter, mass) == 0  # the divergence is +inf there, and has no slope
    return {row: adapter.xp.where(per_pair(no_path, row), 0, found[row]) for row in rows}, mass
