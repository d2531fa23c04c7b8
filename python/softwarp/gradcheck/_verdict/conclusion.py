"""What the probes of one input add up to, when none has proved a claim wrong."""

from dataclasses import replace

import numpy as np

from softwarp.gradcheck._function.layout import Slot
from softwarp.gradcheck._libraries.formats import FLOAT64
from softwarp.gradcheck._measure.probe import Probe
from softwarp.gradcheck._report import Agreement, Finding

from .resolution import agreement, bound_error
from .survey import unseen
from .zero import is_rounded_zero, is_zero


def conclude(probes: list[Probe], slot: Slot) -> Agreement | Finding:
    """Return how well the input agrees, or why that cannot be told."""
    site, title = probes[0].site, probes[0].site.function.title
    doubts = [probe for probe in probes if probe.status == "doubtful"]
    sharp = any(map(Probe.is_sharp, probes))
    if len(doubts) > 1:
        message = "claim and measurement differ, but by too few error bars to be sure"
    elif unseen(probes).any():
        message = f"{title} has stairs or ripples too fine for steps to follow"
    elif sharp or is_zero([probe for probe in probes if probe not in doubts]):
        # A claim too small to measure, and yet no mere rounding, has a relative error.
        zero = not sharp and is_rounded_zero(probes[0])
        return agreement(site, slot, bound_error(probes, zero), zero)
    elif all(probe.ladder.leaves_the_domain() for probe in probes):
        message = f"every step leaves the domain of {title}"
    else:
        message = f"the rounding of {title} hides its slope"
    if slot.format is not FLOAT64:
        message += "; try float64, or give a reference"
    finding = Finding("inconclusive", message, site.function.order, input=slot.name)
    claim, measured, error = min((p.worst for p in doubts or probes), key=lambda each: each.error)
    if not np.isfinite(error):
        return finding
    message += " (along a random direction)"
    return replace(finding, message=message, claimed=claim.slope, measured=measured, error=error)
