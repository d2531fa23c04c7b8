"""The check of one order by differences: each input at the point, then all at another."""

from dataclasses import replace

import numpy as np

from softwarp.gradcheck._function.layout import Slot
from softwarp.gradcheck._libraries import Array
from softwarp.gradcheck._measure.points import neighbour
from softwarp.gradcheck._measure.probe import Probe
from softwarp.gradcheck._measure.site import Site
from softwarp.gradcheck._report import Agreement, Finding, FindingError, Report

from .conclusion import conclude
from .diagnosis import plot_point
from .resolution import error_at_the_edge
from .screening import agrees_at_a_glance, screen
from .singular import check_finite, find_jump, find_kink
from .survey import spot_check, survey

_BESIDE = 1 / 4
"""At a distance of eps to this power, the usual steps of about eps^(1/3) cross no singularity."""


def check_slopes(site: Site, elsewhere: tuple[Array, Array] | None, report: Report) -> None:
    """Write in a report how each input agrees. Another point exposes caches and lucky inputs."""
    report.findings += check_finite(site)
    slots = site.function.probed
    for slot in slots:
        result = screen(site, slot, report) or _check_input(site, slot, report)
        if isinstance(result, Agreement):
            report._agreements.append(result)
        elif result.verdict == "fail":
            raise FindingError(result)
        else:
            report.findings.append(result)
    if slots and elsewhere and not agrees_at_a_glance(other := site.at(*elsewhere), slots):
        spot_check(other, site.function.inputs.mask(slots))


def _check_input(site: Site, slot: Slot, report: Report) -> Agreement | Finding:
    function = site.function
    probes = survey(site, function.inputs.mask([slot]))
    report._samples += [
        plot_point(p.plain, function, slot) for p in probes if p.plain.error < np.inf
    ]
    # A gradient that is not finite has been reported, and spoils the tangents too.
    claims = [probe.worst.claim.slope for probe in probes if probe.worst.error < np.inf]
    if not np.isfinite(claims).all() and not report.findings:
        kind = "NaN" if np.isnan(claims).any() else "infinite"
        raise function.fault(f"the tangent is {kind}", mode="forward", input=slot.name)
    return _allow_for_singularities(probes, slot, conclude(probes, slot), report)


def _allow_for_singularities(
    probes: list[Probe], slot: Slot, result: Agreement | Finding, report: Report
) -> Agreement | Finding:
    """At a kink, a jump or the edge of the domain, say so and check just beside it."""
    site, unconfirmed = probes[0].site, [probe for probe in probes if not probe.confirmed]
    kinked = [probe for probe in unconfirmed if probe.is_kinked()]
    zero = isinstance(result, Agreement) and result.zero
    singular = find_kink(kinked[0]) if kinked and not zero else None
    if singular is None and (zero or isinstance(result, Finding)):
        singular = next(filter(None, map(find_jump, unconfirmed)), None)
    edge = any(probe.ladder.leaves_the_domain() for probe in unconfirmed)
    if not (singular or kinked or edge):
        return result
    place = neighbour(site.function, site.rng, distance=slot.format.eps**_BESIDE)
    moving = site.function.inputs.mask([slot])
    if not place or isinstance(beside := conclude(survey(site.at(*place), moving), slot), Finding):
        return singular or result
    if singular:
        message = f"{singular.message}; the gradient is right at a point nearby"
        return replace(singular, message=message)
    if not edge or (isinstance(result, Agreement) and np.isfinite(result.bound)):
        return result
    report.notes.append(f"{slot.name} is at the edge of the domain, and checked inside")
    stray = error_at_the_edge(site, place[0], moving, beside.zero)
    return beside._replace(bound=beside.bound + stray)
