"""What holds because every path runs from corner to corner, by three moves of equal weight.

A path of k cells has ``2 * k - n - m`` moves that are not diagonal, so

    f(C, gamma, w) = gamma * f((C + 2w) / gamma, 1, 0) - w * (n + m)

and to the alignment, a change of all three is a change of the costs alone, by
``dC + 2 dw - (C + 2w) dgamma / gamma``. Code that relies on any of this takes it from here.
"""

from softwarp._core import Adapter, Array, Named, Names, Options

PENALTIES_PER_CELL = 2


def total_mass(alignment: Array) -> Array:
    """Return 1 for a pair with a path, 0 for one with none and NaN for bad data, as (..., 1, 1)."""
    return alignment[..., :1, :1]


def as_cost_change(
    adapter: Adapter, cost: Array, options: Options, change: Array | None, tangents: Named
) -> Array:
    """Return the one change of the costs that stands for theirs, gamma's and the penalty's."""
    if change is None:
        change = adapter.xp.zeros_like(cost)
    if "warp_penalty" in tangents:
        penalty = adapter.cast(tangents["warp_penalty"], cost)
        change = change + PENALTIES_PER_CELL * penalty[..., None, None]
    if "gamma" in tangents:
        rate = over_gamma(adapter, adapter.cast(tangents["gamma"], cost), options)
        change = change - penalised(adapter, cost, options) * rate[..., None, None]
    return change


def scalar_gradients(
    adapter: Adapter, cost: Array, options: Options, gradient: Array, needed: Names
) -> Named:
    """Transpose `as_cost_change`: from a gradient in the costs to those in gamma and w."""
    found = {}
    if "gamma" in needed:
        total = adapter.xp.sum(gradient * penalised(adapter, cost, options), axis=(-2, -1))
        found["gamma"] = -over_gamma(adapter, total, options)
    if "warp_penalty" in needed:
        found["warp_penalty"] = PENALTIES_PER_CELL * adapter.xp.sum(gradient, axis=(-2, -1))
    return found


def over_gamma(adapter: Adapter, array: Array, options: Options) -> Array:
    """Divide by gamma. At 0 every higher derivative is 0, so any divisor will do."""
    gamma = adapter.cast(options["gamma"], array)
    return array / adapter.xp.where(gamma > 0, gamma, 1)


def penalised(adapter: Adapter, cost: Array, options: Options) -> Array:
    """Return C + 2w, with 0 for any cost that is not finite."""
    finite = adapter.xp.where(adapter.xp.isfinite(cost), cost, 0)
    return finite + PENALTIES_PER_CELL * adapter.cast(options["warp_penalty"], cost)
