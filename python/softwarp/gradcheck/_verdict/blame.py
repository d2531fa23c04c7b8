"""Runs one probe, and ends the check if it proves a claim wrong."""

import numpy as np

from softwarp.gradcheck._libraries import Array
from softwarp.gradcheck._measure.comparison import AGREE
from softwarp.gradcheck._measure.line import Line
from softwarp.gradcheck._measure.points import Scale, scales
from softwarp.gradcheck._measure.probe import Probe
from softwarp.gradcheck._measure.site import Site
from softwarp.gradcheck._measure.vectors import random_signs
from softwarp.gradcheck._measure.widening import widened

from .contract import check_repeats
from .diagnosis import diagnose
from .excuses import excuse

_SHARES = 0.5, 1.0
"""The range of an entry's share of its step: every entry counts, and no two errors cancel."""


def run_probe(
    site: Site,
    moving: Array,
    scale: Scale,
    cotangent: Array | None = None,
    *,
    aligned: bool = True,
    fine: bool = False,
    tolerated: float = 0.0,
) -> Probe:
    """Move some entries along a random direction, by default under a new cotangent.

    An aligned direction has the gradient's signs, so that a wrong factor cannot cancel.
    """
    cotangent = site.cotangent() if cotangent is None else cotangent
    lengths = scales(site.function, site.point, scale) * moving

    def measure(fine: bool) -> Probe:
        signs = random_signs(site.rng, moving.size)
        if aligned and "reverse" in site.modes:
            gradient = site.gradient(cotangent)
            signs = np.sign(signs + 2 * np.subtract(gradient > 0, gradient < 0, dtype=np.int8))
        shares = signs * site.rng.uniform(*_SHARES, signs.size)
        line = Line.through(site.function, site.point, lengths, shares, fine)
        return widened(Probe(site, line, cotangent, tolerated))

    probe = measure(fine)
    if probe.noisy:
        check_repeats(site.function, site.nearby, patient=True)
    if probe.status != "agrees" and probe.noisy and not (fine or probe.is_kinked()):
        # A jump just beside the point spoils all steps but the very finest.
        closer = measure(fine=True)
        if closer.status == "agrees" and AGREE * closer.worst.bound < probe.worst.mismatch:
            return closer
    if probe.status != "agrees":
        probe.status = excuse(probe)
    if probe.status == "wrong":
        if measure(fine).status != "agrees":  # A second opinion.
            raise diagnose(probe)
        probe.status = "doubtful"
    return probe
