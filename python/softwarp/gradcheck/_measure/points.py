"""How far to move each input, and other points at which the function is defined.

Steps stay within `REACH` of an entry's scale, and start from points within `_NEARBY` of the user's,
so f is called within 1% unless its rounding hides the slope there. Farther out, an iteration inside
f may never end.
"""

from typing import Literal, TypeAlias

import numpy as np

from softwarp.gradcheck._function.function import Function
from softwarp.gradcheck._libraries import Array

from .vectors import random_signs, rms

REACH = 5e-3
_NEARBY = 4.5e-3
"""Together they stay under 1%, with room for rounding."""
_NEIGHBOUR_SHARES = 0.7, 1.0
"""Each entry goes most of that distance, so that a stale gradient shows, and ties come apart."""
SHAKES = 8
"""At how many points, a few last places away, the scatter of a result is sampled."""
_SHAKE_UNITS = 1, 4
"""Enough last places to change every rounding inside f, and to order tied entries at random."""
_BESIDE_AN_EDGE = 1e-2
"""How much nearer to look for a neighbour when all at the usual distance are outside the domain."""

Scale: TypeAlias = Literal["own", "even", "unit"]


def scales(function: Function, point: Array, kind: Scale) -> Array:
    """Return a step length for each movable entry, and 0 for the others.

    No one length suits all functions. ``"own"`` is the entry's magnitude, as log needs; ``"even"``
    is at least the rms of its array, so that small entries count; ``"unit"`` is at least 1, as exp
    of a tiny number needs. The two parts of a complex entry share its magnitude.
    """
    lengths = np.where(function.movable, np.abs(point), 0.0)
    for slot in function.inputs:
        part = lengths[slot.span]
        if slot.parts == 2:
            part[:] = np.repeat(np.abs(slot.of(lengths)) / np.sqrt(2), 2)
        floor = 1.0 if kind == "unit" else rms(part) or 1.0
        np.maximum(part, floor, out=part, where=part == 0 if kind == "own" else True)
    return np.asarray(lengths * function.movable)


def shake(function: Function, point: Array, rng: np.random.Generator) -> Array:
    """Return a random move of a few units in the last place of each entry's own scale."""
    units = np.maximum(
        function.grid.spacing(point), function.grid.eps * scales(function, point, "own")
    )
    counts = rng.uniform(*_SHAKE_UNITS, point.size) * random_signs(rng, point.size)
    return np.where(function.movable, units * counts, 0.0)


def least_move(function: Function, point: Array) -> Array:
    """Return one unit in the last place; for a zero, a tiny move that is still a normal number."""
    tiny = function.grid.eps**3 * scales(function, point, "own")
    return np.where(function.movable, np.maximum(function.grid.spacing(point), tiny), 0.0)


def neighbour(
    function: Function, rng: np.random.Generator, distance: float = _NEARBY
) -> tuple[Array, Array] | None:
    """Return a point inside the domain, at about a relative distance or nearer, and its value."""
    point = function.point
    # A coarse dtype must still tell the two points apart.
    distances = np.maximum(min(distance, _NEARBY), 2 * function.grid.eps)
    move = distances * scales(function, point, "own") * rng.uniform(*_NEIGHBOUR_SHARES, point.size)
    inward = 1 - 2 * (point > 0)
    for shrink in (1.0, _BESIDE_AN_EDGE):
        for signs in (random_signs(rng, point.size), inward, -inward, 1.0, -1.0):
            moved = function.grid.rounded(point + shrink * signs * move)
            value = function(moved)
            if np.isfinite(value).all(where=function.live):
                return moved, value
    return None
