"""From a probe that proves a claim wrong to a finding that says where, and how."""

from dataclasses import replace

import numpy as np

from softwarp.gradcheck._libraries import Array
from softwarp.gradcheck._measure.comparison import BLAME
from softwarp.gradcheck._measure.draws import Draws
from softwarp.gradcheck._measure.probe import Probe
from softwarp.gradcheck._report import Finding, Sample

from .locate import Entries, locate
from .patterns import cotangent_pattern, entry_pattern, times, value_pattern


def diagnose(probe: Probe, draws: Draws, at_the_point: bool) -> tuple[Finding, list[Sample]]:
    """Return the finding, and the entries to plot."""
    site, function = probe.site, probe.site.function
    comparison, (row, part) = probe.worst, probe.strongest_part(probe.worst)
    if BLAME * probe.table.rows.along(comparison.claim.cotangent)[1][row] > comparison.mismatch:
        comparison = part  # No one step suits all the outputs.
    rung = probe.ladder.low + row
    claim, entries = comparison.claim, locate(probe, comparison, rung, draws.rng)
    message = "the derivative is wrong" + ("" if at_the_point else " at a point near the given one")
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
        return describe(replace(finding, pattern=pattern), entries, claim.cotangent, draws)
    sample = Sample(_label(finding), claim.slope, comparison.measured, comparison.error)
    finding = replace(
        finding,
        message=f"{message} along a random direction, by too little to show in any one entry",
        claimed=sample.claimed,
        measured=sample.measured,
        error=sample.error,
        pattern=pattern or times(float(np.divide(sample.claimed, sample.measured))),
    )
    return finding, [sample]


def _label(finding: Finding) -> str:
    return f"order {finding.order}, {finding.input}"


def describe(
    finding: Finding, entries: Entries, cotangent: Array, draws: Draws
) -> tuple[Finding, list[Sample]]:
    """Give a finding the numbers of the worst entry, as the user's own code has them."""
    slot, message = entries.slot, finding.message
    imaginary = np.array([slot.is_imaginary(position) for position in entries.positions])
    if slot.parts == 2:
        message += f" in the {'imaginary' if imaginary[0] else 'real'} part"
    units = np.where(imaginary & draws.function.library.conjugates, -1.0, 1.0)
    if draws.given is None:
        # One random weight on a scalar says nothing, and would disguise the user's own numbers.
        weights = cotangent[cotangent != 0]
        if weights.size == 1 and "cotangent" not in (finding.pattern or ""):
            units *= weights[0]
        else:
            message += " (for a random cotangent)"
    rows = np.array([entries.claimed / units, entries.measured / units, entries.error / abs(units)])
    samples = [Sample(_label(finding), *row) for row in rows.T.tolist()]
    worst = samples[0]
    finding = replace(
        finding,
        message=message,
        index=slot.index(entries.positions[0]),
        claimed=worst.claimed,
        measured=worst.measured,
        error=worst.error,
    )
    return finding, samples
