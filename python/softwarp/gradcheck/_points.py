"""How far to move each input, and other points at which the function is defined."""

import numpy as np

from ._function import Function
from ._ladder import norm, spacing
from ._library import Array


def scales(function: Function, point: Array, kind: str) -> Array:
    """Return a step length for each movable entry, and 0 for the others.

    No one length suits all functions. ``"own"`` is the entry's magnitude, as log needs; ``"even"``
    is at least the rms of its array, so that small entries count; ``"unit"`` is at least 1, as exp
    of a tiny number needs.
    """
    size = np.where(function.movable, np.abs(point), 0.0)
    for slot in function.inputs:
        part = size[slot.span]
        rms = float(norm(part / np.sqrt(max(part.size, 1)))) or 1.0
        floor = 1.0 if kind == "unit" else rms
        size[slot.span] = np.where((part > 0) & (kind == "own"), part, np.maximum(part, floor))
    return np.where(function.movable, size, 0.0)


def hair(function: Function, point: Array, rng: np.random.Generator) -> Array:
    """Return a random move of a few units in the last place; zeros move as their neighbours do."""
    unit = np.maximum(
        spacing(function, point), function.inputs.eps * scales(function, point, "own")
    )
    units = rng.uniform(1, 4, point.size) * rng.choice([-1, 1], point.size)
    return np.where(function.movable, unit * units, 0.0)


def least_move(function: Function, point: Array) -> Array:
    """Return one unit in the last place; for a zero, a tiny move that is still a normal number."""
    tiny = function.inputs.eps**3 * scales(function, point, "own")
    return np.asarray(np.maximum(spacing(function, point), tiny) * function.movable)


def neighbour(
    function: Function, rng: np.random.Generator, distance: float = 0.1
) -> tuple[Array, Array] | None:
    """Return a point at a relative distance or nearer, with its value, inside the domain."""
    point = function.point
    move = scales(function, point, "own") * rng.uniform(0.3, 1.0, point.size)
    inward = np.where(point > 0, -1.0, 1.0)
    for shrink in (1.0, 1e-3):
        for signs in (rng.choice([-1.0, 1.0], point.size), inward, -inward, 1.0, -1.0):
            moved = function.rounded(point + distance * shrink * signs * move)
            value = function(moved)
            if np.isfinite(value[function.live]).all():
                return moved, value
    return None
