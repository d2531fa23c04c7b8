"""Points with no derivative to check: kinks, jumps, infinite slopes and non-finite entries."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ._function import Function
from ._library import Array
from ._points import hair, least_move, scales
from ._probe import Probe, Site
from ._report import Finding, FindingError, Verdict


def _finding(function: Function, verdict: Verdict, message: str, position: int) -> Finding:
    slot = function.inputs.at(position)
    return Finding(verdict, message, function.order, input=slot.name, index=slot.index(position))


def _is_vertical(site: Site, cotangent: Array, position: int) -> bool:
    """Tell whether the slope along an entry grows without bound, or overflows, on either side."""
    function = site.function
    used, length = cotangent != 0, scales(function, site.point, "own")[position]
    slot = function.inputs.at(position)

    def slope(step: float) -> float:
        point = site.point.copy()
        point[position] += step
        point = function.rounded(point)
        return abs(float(cotangent[used] @ (function(point) - site.value)[used] / step))

    near = 64 * slot.eps * length
    for side in (1, -1):
        steep = slope(side * near)
        if steep > 1.5 * slope(side * near * 256) > 0 or steep > np.finfo(slot.dtype).max / 4:
            return True
    return False


def check_finite(site: Site, cotangent: Array) -> list[Finding]:
    """Judge the gradient entries that cannot be probed, and hold those inputs still."""
    function = site.function
    gradient = site.gradient(cotangent)
    excused = not np.isfinite(site.value).all()

    def report(verdict: Verdict, message: str, position: int) -> Finding:
        finding = _finding(function, verdict, message, position)
        return replace(finding, mode="reverse", claimed=float(gradient[position]))

    leaks = np.flatnonzero(function.inputs.active & ~np.isfinite(site.point) & (gradient != 0))
    if leaks.size and not excused:
        message = (
            f"the input is {site.point[leaks[0]]} and the output finite, so the gradient must be 0"
        )
        raise FindingError(report("fail", message, leaks[0]))
    broken = np.flatnonzero(function.movable & ~np.isfinite(gradient))
    if not broken.size:
        return []
    position = int(broken[np.argmax(np.isnan(gradient[broken]))])
    if excused:
        message = f"the gradient is not finite, and neither is all of {function.title}"
    elif np.isinf(gradient[position]) and _is_vertical(site, cotangent, position):
        message = (
            f"{function.title} is not differentiable here: its slope is infinite, or overflows"
        )
    else:
        kind = "NaN" if np.isnan(gradient[position]) else "infinite"
        message = f"the gradient is {kind} in {broken.size} of {gradient.size} entries"
        raise FindingError(report("fail", message, position))
    function.movable[broken] = False
    return [report("inconclusive", message, position)]


def _halve(move: Array, strength: Callable[[Array], float]) -> int:
    """Return the entry that is left after keeping the stronger half of a move, again and again."""

    def strength_of(half: Array) -> float:
        part = np.zeros_like(move)
        part[half] = move[half]
        return strength(part)

    positions = np.flatnonzero(move)
    while len(positions) > 1:
        positions = max(np.array_split(positions, 2), key=strength_of)
    return int(positions[0])


def find_jump(probe: Probe, rng: np.random.Generator) -> Finding | None:
    """Name an entry at which the function itself jumps."""
    site, function = probe.site, probe.site.function
    outputs = probe.table.torn & (probe.cotangent != 0)
    move = np.abs(hair(function, site.point, rng)) * np.sign(probe.line.direction)

    def strength(part: Array) -> float:
        sides = function.on_both_sides(site.point, part)
        return float(np.nansum(np.abs(sides - site.value)[:, outputs]))

    first_move = np.abs(probe.ladder.moves(0))[:, outputs].max(axis=0)
    if not outputs.any() or strength(move) < first_move.min() / 2:
        return None
    message = f"{function.title} is not differentiable here: it jumps"
    return _finding(function, "inconclusive", message, _halve(move, strength))


def find_kink(probe: Probe, rng: np.random.Generator) -> Finding | None:
    """Name the entries at a kink, and fail a gradient there that no nearby point has."""
    site, function, cotangent = probe.site, probe.site.function, probe.cotangent
    moving = probe.line.direction != 0
    message = f"{function.title} is not differentiable here: it has a kink"
    if "reverse" not in site.modes:
        move = np.sqrt(function.inputs.eps) * probe.line.direction

        def bend(part: Array) -> float:
            ahead, behind = function.on_both_sides(site.point, part)
            return float(np.nansum(np.abs(ahead + behind - 2 * site.value)[probe.table.kinked]))

        return _finding(function, "inconclusive", message, _halve(move, bend))

    def around(move: Array) -> list[Array]:
        return [site.moved(m).gradient(cotangent) for m in (move, -move)]

    claimed = site.gradient(cotangent)
    moves = [hair(function, site.point, rng) * moving for _ in range(4)]
    nearby, farther = (np.array([g for move in moves for g in around(k * move)]) for k in (1, 16))
    low, high = np.fmin.reduce(nearby), np.fmax.reduce(nearby)
    spread = np.nan_to_num(np.where(moving, high - low, 0.0))
    # A smooth gradient spreads in proportion to the distance.
    spread[np.ptp(farther, axis=0) > 4 * spread] = 0.0
    # Steps from a zero are long enough to mistake a tight bend for a kink.
    creep = np.abs(np.array(around(least_move(function, site.point) * moving)) - claimed).max(0)
    spread[(site.point == 0) & (creep > 0) & (creep < probe.tight * spread)] = 0.0
    size = np.fmax.reduce(np.abs(nearby[:, moving]), axis=None)
    kinks = np.flatnonzero(spread > max(1e-2 * spread.max(), 10 * probe.tight * size))
    if not kinks.size:
        return None
    outside = np.maximum(low - claimed, claimed - high)[kinks] / spread[kinks]
    # Only a gradient that holds its value along each ray shows all the slopes of the kink.
    outside[~(np.abs(farther - nearby).max(axis=0) < 0.05 * spread)[kinks]] = 0.0
    if outside.max() > 0.25:
        # Among many ties, random moves may never have favoured this entry.
        position = int(kinks[np.argmax(outside)])
        alone = np.where(np.arange(moving.size) == position, moves[0], 0.0)
        slopes = [low[position], high[position], *(g[position] for g in around(alone))]
        least, most = min(slopes), max(slopes)
        if max(least - claimed[position], claimed[position] - most) > 0.25 * (most - least):
            message += f", and the gradient is outside the slopes nearby, {least:.6g} to {most:.6g}"
            finding = _finding(function, "fail", message, position)
            return replace(finding, mode="reverse", claimed=float(claimed[position]))
    if kinks.size > 1:
        shown = [str(list(function.inputs.at(k).index(k))) for k in kinks[1:6]]
        message += f", also at {', '.join(shown)}"
        message += f" and {kinks.size - 6} more" if kinks.size > 6 else ""
    return _finding(function, "inconclusive", message, int(kinks[0]))
