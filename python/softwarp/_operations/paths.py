"""How gamma and the warp penalty w act on an alignment: as a `Change` of the costs and penalties.

Scaling gamma, the costs and the moves' penalties together changes no alignment. So gamma moves it
as all of those would by ``-dgamma / gamma`` of themselves, and w as the side moves' penalties do.

From corner to corner by the default moves, a path of k cells has ``2 * k - n - m`` side moves, and
so w acts as 2w more in every cost. Any other options are general, and keep the penalties apart.
"""

import math
from typing import TypeAlias

from softwarp._core import Adapter, Array, Named, Names, Options
from softwarp._core.moves import penalties_of
from softwarp._core.options import is_general

Change: TypeAlias = Named
"""Has "cost", ``(..., n, m)``, or "penalties", ``(..., 3)``, or both. So has a gradient."""

PENALTIES_PER_CELL = 2
_CELLS = -2, -1


def total_mass(adapter: Adapter, alignment: Array) -> Array:
    """Return 0 for a pair with no path, NaN for bad data, and else more: ``(..., 1, 1)``."""
    return adapter.xp.sum(alignment, axis=_CELLS, keepdims=True)


def as_change(
    adapter: Adapter, cost: Array, options: Options, change: Array | None, tangents: Named
) -> Change:
    """Return the one change that stands for that of the costs, gamma's and the warp penalty's."""
    parts: list[Change] = [] if change is None else [{"cost": change}]
    if "warp_penalty" in tangents:
        penalty = adapter.cast(tangents["warp_penalty"], cost)
        if is_general(options):
            parts.append({"penalties": _on_side_moves(adapter, penalty)})
        else:
            each = PENALTIES_PER_CELL * penalty[..., None, None]
            parts.append({"cost": adapter.xp.zeros_like(cost) + each})
    if "gamma" in tangents:
        rate = -over_gamma(adapter, adapter.cast(tangents["gamma"], cost), options)
        rates = {"cost": rate[..., None, None], "penalties": rate[..., None]}
        parts.append({k: a * rates[k] for k, a in all_costs(adapter, cost, options).items()})
    total: Change = {}
    for part in parts:
        total |= {k: total[k] + a if k in total else a for k, a in part.items()}
    return total


def scalar_gradients(
    adapter: Adapter, cost: Array, options: Options, gradient: Change, needed: Names
) -> Named:
    """Transpose `as_change`: from a gradient in the costs and penalties to those in gamma and w."""
    found = {}
    if "gamma" in needed:
        total = dot(adapter, gradient, all_costs(adapter, cost, options))
        found["gamma"] = -over_gamma(adapter, total, options)
    if "warp_penalty" in needed:
        found["warp_penalty"] = side_moves(adapter, gradient)
    return found


def over_gamma(adapter: Adapter, array: Array, options: Options) -> Array:
    """Divide by gamma. At 0 every higher derivative is 0, so any divisor will do."""
    gamma = adapter.cast(options["gamma"], array)
    return array / adapter.xp.where(gamma > 0, gamma, 1)


def all_costs(adapter: Adapter, cost: Array, options: Options) -> Change:
    """Return the costs and penalties themselves, with 0 for any that is not finite."""
    xp, penalty = adapter.xp, adapter.cast(options["warp_penalty"], cost)
    finite = xp.where(xp.isfinite(cost), cost, 0)
    if not is_general(options):
        return {"cost": finite + PENALTIES_PER_CELL * penalty}
    own = [adapter.cast(a if a < math.inf else 0.0, cost) for a in penalties_of(options["moves"])]
    return {"cost": finite, "penalties": xp.stack(own) + _on_side_moves(adapter, penalty)}


def dot(adapter: Adapter, gradient: Change, change: Change) -> Array:
    """Return each pair's sum of products, over the parts that the gradient has."""
    axes = {"cost": _CELLS, "penalties": -1}
    terms = [adapter.xp.sum(a * change[k], axis=axes[k]) for k, a in gradient.items()]
    return sum(terms[1:], terms[0])


def side_moves(adapter: Adapter, gradient: Change) -> Array:
    """Return the gradient in w. Unless the penalties are apart, that of a value lacks n + m."""
    if "penalties" in gradient:
        return adapter.xp.sum(gradient["penalties"][..., 1:], axis=-1)
    return PENALTIES_PER_CELL * adapter.xp.sum(gradient["cost"], axis=_CELLS)


def _on_side_moves(adapter: Adapter, penalty: Array) -> Array:
    return adapter.xp.stack([0 * penalty, penalty, penalty], -1)
