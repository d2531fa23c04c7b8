"""Gradients that are zero, and so have no size for a measurement to be sharp against."""

from collections.abc import Sequence

import numpy as np

from softwarp.gradcheck._measure.comparison import AGREE
from softwarp.gradcheck._measure.line import ROW
from softwarp.gradcheck._measure.points import REACH, shake
from softwarp.gradcheck._measure.probe import BLURRED, Probe
from softwarp.gradcheck._measure.table import CLEAR
from softwarp.gradcheck._measure.vectors import norm

from .excuses import claim_at, has_stairs

_SHAKES = 2 ** np.arange(8)
"""Multiples of a few last places, enough for a claim that is only rounding to change in full."""


def is_zero(probes: Sequence[Probe], rng: np.random.Generator) -> bool:
    """Tell whether claim and slope are both zero, as far as zero can be told.

    Either f is flat here and moves farther away, or it moves along no probe.
    """
    if any(
        p.worst.status == "agrees" and (p.is_stationary() or has_stairs(p, rng)) for p in probes
    ):
        return True
    return all(probe.is_still() or _only_rounds(probe, rng) for probe in probes)


def _only_rounds(probe: Probe, rng: np.random.Generator) -> bool:
    """Tell whether f is constant but for rounding, as the sum of a softmax is."""
    plain, site, cotangent = probe.plain, probe.site, probe.cotangent
    if probe.worst.status != "agrees":
        return False
    direction, steps = norm(probe.line.direction), probe.ladder.steps[: 1 - ROW]
    noises = probe.table.rows.along(cotangent)[1] * steps
    noise = noises.max(initial=0.0, where=np.isfinite(noises) & (steps <= REACH))
    rounding = AGREE * noise + CLEAR * site.function.eps * norm(cotangent) * direction
    if norm(cotangent * probe.table.excursion) > rounding or plain.bound > BLURRED * direction:
        return False
    if plain.claim.size == 0:
        return True
    # So is 1e30 + sin(x), but its gradient holds steady, and is no rounding error.
    moves = (k * shake(site.function, site.point, rng) for k in _SHAKES)
    claims = np.array([claim_at(probe, plain, move) for move in moves])
    here = site.terms(plain.claim.mode, cotangent, probe.line.direction)
    return bool(plain.claim.size < AGREE * np.abs(claims - here).max(axis=0).sum())
