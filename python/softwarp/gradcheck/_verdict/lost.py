"""Entries that get no gradient, and should: a lost row is too small a part of a whole probe."""

import numpy as np

from softwarp.gradcheck._measure.comparison import AGREE
from softwarp.gradcheck._measure.probe import Probe
from softwarp.gradcheck._measure.vectors import rms

from .blame import run_probe

_PROBES = 4
"""A zero has no sign to follow, so lost entries can cancel along any one direction."""


def check_lost_entries(even: Probe) -> None:
    """Move only the entries with a gradient of zero, unless an `even` probe would show a loss."""
    site, lengths, tolerance = even.site, even.line.lengths, even.site.function.source.tolerance
    if "reverse" not in site.modes or (
        even.plain.is_sharper_than(even.negligible) and not tolerance
    ):
        return
    terms = site.gradient(even.cotangent) * lengths
    zeros, others = (terms == 0) & (lengths > 0), terms[(terms != 0) & (lengths > 0)]
    if not (zeros.any() and others.size):
        return
    # A tolerance allows each of them a share of what a typical entry has.
    tolerated = tolerance * AGREE * rms(others) * np.sqrt(zeros.sum())
    for _ in range(_PROBES):
        if run_probe(site, zeros, "even", even.cotangent, tolerated=tolerated).is_still():
            break
