"""Points with no derivative to check: kinks, jumps, infinite slopes and non-finite entries."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from softwarp.gradcheck._function.function import Function
from softwarp.gradcheck._libraries import Array
from softwarp.gradcheck._measure.points import least_move, scales, shake
from softwarp.gradcheck._measure.probe import Probe
from softwarp.gradcheck._measure.site import Site
from softwarp.gradcheck._measure.table import CLEAR
from softwarp.gradcheck._report import Finding, FindingError, Verdict

SINGULAR = "is not differentiable here"

_NEAR, _FARTHEST, _APART = 2**6, 0.25, 2**8
"""A slope is taken over 64 last places, and over a step 256 times as long, of at most 0.25."""
_STEEPER = 1.5
"""A slope that is this much steeper over the near step is unbounded. That of x^0.9 is 1.7 times."""
_JUMP_RUNGS = 6
"""Over how many of the finest rungs a jump must hold its height. Noise can, over fewer."""
_RAYS = 4
"""Along how many random lines the gradient is sampled on both sides of a kink."""
_FARTHER = 16
"""A smooth gradient varies this much more this much farther out, and one at a kink no more."""
_MINOR = 1e-2
"""Entries whose gradient jumps by less than this share of the largest jump are not named."""
_OUTSIDE = 0.25
"""A gradient at a kink is wrong if it is outside the slopes nearby by this share of their range."""
_CONSTANT = 0.05
"""On one side of a kink, a gradient keeps its value to this share of the jump."""
_LISTED = 6
"""How many entries at a kink are named."""


def _finding(function: Function, verdict: Verdict, message: str, position: int) -> Finding:
    slot = function.inputs.at(position)
    return Finding(verdict, message, function.order, input=slot.name, index=slot.index(position))


def _is_vertical(site: Site, cotangent: Array, position: int) -> bool:
    """Tell whether the slope along an entry grows without bound, or overflows, on either side."""
    function, used = site.function, cotangent != 0
    numbers = function.inputs.at(position).format
    length = scales(function, site.point, "own")[position]
    wide = min(_APART * _NEAR * numbers.eps, _FARTHEST)
    narrow = max(wide / _APART, numbers.eps)

    def slope(step: float) -> float:
        point = site.point.copy()
        point[position] += step
        return abs(float(cotangent[used] @ (function(point) - site.value)[used] / step))

    pairs = ((slope(side * narrow), slope(side * wide)) for side in (length, -length))
    return any(near > _STEEPER * far > 0 or near > numbers.largest / CLEAR for near, far in pairs)


def check_finite(site: Site) -> list[Finding]:
    """Judge the gradient entries that cannot be probed, and hold those inputs still."""
    if "reverse" not in site.modes:
        return []
    function, cotangent = site.function, site.cotangent()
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
        message = f"{function.title} {SINGULAR}: its slope is infinite, or overflows"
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


def find_jump(probe: Probe) -> Finding | None:
    """Name an entry at which the function itself jumps."""
    site, function, ladder = probe.site, probe.site.function, probe.ladder
    # At a jump the least step already makes the whole move, and later ones add little.
    first = np.abs(ladder.moves(0)).max(axis=0)
    later = [ladder.moves(rung) for rung in range(1, min(_JUMP_RUNGS, probe.line.near))]
    added = np.abs(later - ladder.moves(0)).max(axis=(0, 1))
    floor = np.maximum(CLEAR * probe.last_places(), added)
    outputs = (first > CLEAR * floor) & (probe.cotangent != 0)
    move = np.abs(shake(function, site.point, site.rng)) * np.sign(probe.line.direction)

    def strength(part: Array) -> float:
        sides = function.on_both_sides(site.point, part)
        return float(np.nansum(np.abs(sides - site.value)[:, outputs]))

    if not outputs.any() or strength(move) < first[outputs].min() / 2:
        return None
    message = f"{function.title} {SINGULAR}: it jumps"
    return _finding(function, "inconclusive", message, _halve(move, strength))


def find_kink(probe: Probe) -> Finding | None:
    """Name the entries at a kink, and fail a gradient there that no nearby point has."""
    site, function, cotangent = probe.site, probe.site.function, probe.cotangent
    moving = probe.line.direction != 0
    message = f"{function.title} {SINGULAR}: it has a kink"
    if "reverse" not in site.modes:
        move = np.sqrt(function.inputs.eps) * probe.line.direction

        def bend(part: Array) -> float:
            ahead, behind = function.on_both_sides(site.point, part)
            return float(np.nansum(np.abs(ahead + behind - 2 * site.value)[probe.table.kinked]))

        return _finding(function, "inconclusive", message, _halve(move, bend))

    def around(move: Array) -> list[Array]:
        return [site.moved(m).gradient(cotangent) for m in (move, -move)]

    claimed = site.gradient(cotangent)
    moves = [shake(function, site.point, site.rng) * moving for _ in range(_RAYS)]
    nearby, farther = (np.array([g for m in moves for g in around(k * m)]) for k in (1, _FARTHER))
    low, high = np.fmin.reduce(nearby), np.fmax.reduce(nearby)
    jump = np.nan_to_num(np.where(moving, high - low, 0.0))
    jump[np.ptp(farther, axis=0) > np.sqrt(_FARTHER) * jump] = 0.0
    # Moves from a zero are long enough to mistake a tight bend for a kink, so try a tiny one.
    creep = np.abs(np.array(around(least_move(function, site.point) * moving)) - claimed).max(0)
    jump[(site.point == 0) & (creep > 0) & (creep < probe.negligible * jump)] = 0.0
    size = np.fmax.reduce(np.abs(nearby[:, moving]), axis=None)
    kinks = np.flatnonzero(jump > max(_MINOR * jump.max(), CLEAR * probe.negligible * size))
    if not kinks.size:
        return None

    outside = np.maximum(low - claimed, claimed - high)[kinks] / jump[kinks]
    # A gradient that changes along a ray, as that of a fast wave does, may have other values too.
    outside[~(np.abs(farther - nearby).max(axis=0) < _CONSTANT * jump)[kinks]] = 0.0
    if outside.max() > _OUTSIDE:
        # Among many ties, random moves may never have favoured this entry.
        position = int(kinks[np.argmax(outside)])
        alone = np.where(np.arange(moving.size) == position, moves[0], 0.0)
        slopes = [low[position], high[position], *(g[position] for g in around(alone))]
        least, most = min(slopes), max(slopes)
        if max(least - claimed[position], claimed[position] - most) > _OUTSIDE * (most - least):
            message += (
                f", and the gradient is outside the slopes nearby, {least:z.6g} to {most:z.6g}"
            )
            finding = _finding(function, "fail", message, position)
            return replace(finding, mode="reverse", claimed=float(claimed[position]))
    if kinks.size > 1:
        shown = [str(list(function.inputs.at(k).index(k))) for k in kinks[1:_LISTED]]
        message += f", also at {', '.join(shown)}"
        message += f" and {kinks.size - _LISTED} more" if kinks.size > _LISTED else ""
    return _finding(function, "inconclusive", message, int(kinks[0]))
