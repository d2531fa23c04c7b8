"""Gradients that are zero, and so have no size for a measurement to be sharp against."""

from collections.abc import Sequence

from softwarp.gradcheck._measure.probe import BLURRED, Probe
from softwarp.gradcheck._measure.vectors import norm

from .excuses import is_noise
from .stairs import has_stairs


def is_zero(probes: Sequence[Probe]) -> bool:
    """Tell whether claim and slope are both zero, as far as zero can be told.

    Either f is flat here and moves farther away, or it moves along no probe.
    """
    if any(p.status == "agrees" and (p.is_stationary() or has_stairs(p)) for p in probes):
        return True
    return all(probe.is_still() or _only_rounds(probe) for probe in probes)


def _only_rounds(probe: Probe) -> bool:
    """Tell whether f is constant but for rounding, as the sum of a softmax is."""
    if probe.status != "agrees" or probe.plain.bound > BLURRED * norm(probe.line.direction):
        return False
    # So is 1e30 + sin(x), but its gradient holds steady, and is no rounding error.
    return is_rounded_zero(probe)


def is_rounded_zero(probe: Probe) -> bool:
    """Tell whether the claim is zero, or what rounding makes of zero."""
    return probe.plain.claim.size == 0 or is_noise(probe, probe.plain)
