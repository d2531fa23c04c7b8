"""From a probe that proves a claim wrong to a finding that says where, and how."""

from dataclasses import replace

import numpy as np

from softwarp.gradcheck._function.function import Function
from softwarp.gradcheck._function.layout import Slot
from softwarp.gradcheck._libraries import Array
from softwarp.gradcheck._measure.comparison import BLAME, Comparison
from softwarp.gradcheck._measure.probe import Probe
from softwarp.gradcheck._measure.site import Site
from softwarp.gradcheck._report import Finding, FindingError, Sample

from .locate import Entries, locate
from .patterns import cotangent_pattern, entry_pattern, times, value_pattern

_PLOTTED = 200
"""About how many entries of a wrong gradient go in the plot."""


def plot_point(comparison: Comparison, function: Function, slot: Slot) -> Sample:
    """Return a comparison as a point to plot."""
    claim, measured, error = comparison
    return Sample(f"order {function.order}, {slot.name}", claim.slope, measured, error)


def diagnose(probe: Probe) -> FindingError:
    """Return the error that says where a claim is wrong, and how."""
    site, function = probe.site, probe.site.function
    comparison, (row, part) = probe.worst, probe.strongest_part()
    if BLAME * probe.table.rows.along(comparison.claim.cotangent)[1][row] > comparison.mismatch:
        comparison = part  # No one step suits all the outputs.
    claim, measured, error = comparison
    entries = locate(probe, comparison, probe.ladder.low + row)
    message = "the derivative is wrong"
    if site.point is not function.point:
        message += " at a point near the given one"
    finding = Finding(
        "fail", message, function.order, function.name_mode(claim.mode), entries.slot.name
    )
    reverse = claim.mode == "reverse"
    pattern = cotangent_pattern(site, claim.cotangent, entries) if reverse else None
    if abs(entries.claimed[0] - entries.measured[0]) >= 2 * entries.error[0]:
        if not reverse:
            pattern = entry_pattern(entries)
        elif pattern is None:
            pattern = value_pattern(site, claim.cotangent, entries, probe.cotangent)
        return describe(replace(finding, pattern=pattern), entries, claim.cotangent, site)
    finding = replace(
        finding,
        message=f"{message} along a random direction, by too little to show in any one entry",
        claimed=claim.slope,
        measured=measured,
        error=error,
        pattern=pattern or times(float(np.divide(claim.slope, measured))),
    )
    return FindingError(finding, [plot_point(comparison, function, entries.slot)])


def describe(finding: Finding, entries: Entries, cotangent: Array, site: Site) -> FindingError:
    """Give a finding the numbers of the worst entry, as the user's own code has them."""
    slot, message = entries.slot, finding.message
    imaginary = np.array([slot.is_imaginary(position) for position in entries.positions])
    if slot.parts == 2:
        message += f" in the {'imaginary' if imaginary[0] else 'real'} part"
    units = np.where(imaginary & site.function.library.conjugates, -1.0, 1.0)
    if site.given is None:
        # One random weight on a scalar says nothing, and would disguise the user's own numbers.
        weights = cotangent[cotangent != 0]
        if weights.size == 1 and "cotangent" not in (finding.pattern or ""):
            units *= weights[0]
        else:
            message += " (for a random cotangent)"
    rows = np.array([entries.claimed / units, entries.measured / units, entries.error / abs(units)])
    plotted = rows.T[:: 1 + len(units) // _PLOTTED].tolist()
    samples = [Sample(f"order {finding.order}, {slot.name}", *row) for row in plotted]
    worst = samples[0]
    finding = replace(
        finding,
        message=message,
        index=slot.index(entries.positions[0]),
        claimed=worst.claimed,
        measured=worst.measured,
        error=worst.error,
    )
    return FindingError(finding, samples)
