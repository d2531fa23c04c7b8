"""Gradients that are zero, and so have no size for a measurement to be sharp against."""

import numpy as np

from softwarp.gradcheck._measure.comparison import AGREE
from softwarp.gradcheck._measure.points import shake
from softwarp.gradcheck._measure.probe import Probe
from softwarp.gradcheck._measure.table import CLEAR
from softwarp.gradcheck._measure.vectors import norm

from .excuses import claim_at

_SHAKES = 2 ** np.arange(8)
"""Multiples of a few last places, enough for a claim that is only rounding to change in full."""


def is_zero(probe: Probe, rng: np.random.Generator) -> bool:
    """Tell whether claim and slope are both zero, as far as zero can be told."""
    plain, site, cotangent = probe.plain, probe.site, probe.cotangent
    if probe.is_still() or (probe.worst.status == "agrees" and probe.is_stationary()):
        return True
    if probe.worst.status != "agrees":
        return False
    # Otherwise f must be constant but for rounding, as the sum of a softmax is.
    values = np.where(site.function.live, site.value, 0.0)
    scale = norm(cotangent) * norm(probe.line.direction) + norm(cotangent * values)
    if norm(cotangent * probe.table.excursion) > CLEAR * probe.tight * scale:
        return False
    if abs(plain.measured) > AGREE * plain.error + plain.claim.size:
        return False
    if plain.claim.size == 0:
        return True
    # So is 1e30 + sin(x), but its gradient holds steady, and is no rounding error.
    moves = (k * shake(site.function, site.point, rng) for k in _SHAKES)
    claims = np.array([claim_at(probe, plain, move) for move in moves])
    here = site.terms(plain.claim.mode, cotangent, probe.line.direction)
    return bool(plain.claim.size < AGREE * np.abs(claims - here).max(axis=0).sum())
