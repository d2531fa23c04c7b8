"""A short way through the check of a large float64 input whose gradient is plainly right."""

from collections.abc import Sequence

import numpy as np

from softwarp.gradcheck._function.layout import Slot
from softwarp.gradcheck._libraries.formats import FLOAT64
from softwarp.gradcheck._measure.comparison import negligible
from softwarp.gradcheck._measure.points import scales
from softwarp.gradcheck._measure.site import Site
from softwarp.gradcheck._report import Agreement, Report

from .blame import run_probe
from .diagnosis import plot_point
from .resolution import FEW_SAMPLES, MARGINS, Sampler, agreement

_LARGE = 100_000
"""From this many entries, the passes over the vectors cost more than the rest of a check."""
_STEPS = 4e-8, 1e-6, 3e-5
"""The first suits a function with a kink in every entry, and the last a long sum."""
_SHARE = negligible(FLOAT64.eps) / MARGINS[FEW_SAMPLES]
"""Samples under this share of the gradient give a negligible bound."""


def _is_large(site: Site, slots: Sequence[Slot]) -> bool:
    return site.function.eps <= FLOAT64.eps and sum(slot.size for slot in slots) >= _LARGE


def _sampler(site: Site, slots: Sequence[Slot]) -> Sampler:
    function = site.function
    lengths = scales(function, site.point, "even") * function.inputs.mask(slots)
    rounding = np.where(function.live, function.eps / 2 * site.value, 0.0)
    return Sampler(site, lengths, _STEPS, rounding)


def screen(site: Site, slot: Slot, report: Report) -> Agreement | None:
    """Pass an input if one probe and a few samples leave nothing for further probes to find."""
    if not _is_large(site, [slot]):
        return None
    probe = run_probe(site, site.function.inputs.mask([slot]), "own")
    if not probe.confirmed or probe.is_still():
        return None
    sampler = _sampler(site, [slot])
    if not sampler.take(site.mirrored(probe.cotangent), site.modes, share=_SHARE):
        return None
    others = (site.cotangent() for _ in range(FEW_SAMPLES - 1))
    if not all(sampler.take(cotangent, site.modes[:1], share=_SHARE) for cotangent in others):
        return None
    report._samples.append(plot_point(probe.plain, site.function, slot))
    return agreement(site, slot, sampler.bound(absolute=False), zero=False)


def agrees_at_a_glance(site: Site, slots: Sequence[Slot]) -> bool:
    """Tell whether one sample of some inputs leaves nothing to look into."""
    if not _is_large(site, slots):
        return False
    return _sampler(site, slots).take(site.cotangent(), site.modes[:1], share=_SHARE)
