"""Steps beyond `REACH`, which are taken only while rounding hides the slope."""

import numpy as np

from .comparison import AGREE
from .line import ROW
from .probe import BLURRED, Probe
from .table import CLEAR
from .vectors import norm

_HIDDEN = 1e-3
"""Rounding hides a slope if it leaves an error of this share."""
_RUNGS_TO_CONFIRM = 3
"""How many rungs beyond reach, up to 5% of the scale, may go to confirm a mismatch."""
_BY_CHANCE = 2.0
"""By how much a wider row's error may rise while rounding rules it. Curvature makes it over 4."""


def widened(probe: Probe) -> Probe:
    """Add one wider rung after another, while that helps."""
    ladder = probe.ladder
    while _needs_a_wider_step(probe) and ladder.extend(ladder.low, ladder.high + 1):
        probe.judge()
    return probe


def is_wide(probe: Probe, rungs: int = 1) -> bool:
    """Tell whether a probe has gone so many rungs beyond the usual reach."""
    return probe.ladder.high >= probe.line.near + rungs


def _needs_a_wider_step(probe: Probe) -> bool:
    table, ladder, cotangent = probe.table, probe.ladder, probe.cotangent
    if probe.is_still():  # With no slope to go by, the error is held against a slope of 1.
        error = norm(table.rounding[0] * cotangent) / ladder.steps[-1]
        return bool(error > _HIDDEN * norm(cotangent) * probe.line.shortest)
    if np.isnan(ladder.moves(ladder.high - 1)).any():
        return False
    if probe.status == "wrong" and _may_be_on_one_stair(probe):
        return True
    if not _is_unclear(probe) or probe.is_kinked():
        return False
    errors = table.cautious_rows.along(cotangent)[1]
    return bool(errors[-1] <= _BY_CHANCE * errors.min())


def _may_be_on_one_stair(probe: Probe) -> bool:
    """Tell whether a mismatch may come from a rounded term, which the steps have not moved.

    Then nothing has moved yet, or the widest row is too noisy to confirm a large mismatch.
    Wider steps would only hide a ripple.
    """
    wrong = probe.worst
    slopes, errors = probe.table.rows.along(wrong.claim.cotangent)
    large = wrong.mismatch > BLURRED * abs(wrong.claim.slope)
    confirmed = abs(slopes[-1] - wrong.measured) + AGREE * errors[-1] < wrong.mismatch
    moved = probe.ladder.moves(probe.ladder.high - ROW).any()
    rippled = probe.table.count_narrow_rows(wrong.claim.cotangent) < len(slopes)
    return not moved or (large and not confirmed and not rippled)


def _is_unclear(probe: Probe) -> bool:
    """Tell whether noise blurs the slope, or leaves a mismatch that is too small to blame.

    Noise far over the last place may be a solver's, and gets fewer wide steps than rounding does.
    """
    plain, tolerance = probe.plain, probe.site.function.source.tolerance
    noise = norm(probe.table.misfit[-1] * probe.cotangent)
    rounding = bool(noise < CLEAR**2 * norm(probe.last_places() * probe.cotangent))
    share = max(_HIDDEN if rounding else BLURRED, tolerance / AGREE)
    blurred = plain.error > share * max(plain.claim.total, abs(plain.measured))
    if blurred and not probe.is_stationary():
        return True
    unsure = probe.status != "wrong" and any(each.bars > 1 for each in probe.comparisons)
    return unsure and (rounding or not is_wide(probe, _RUNGS_TO_CONFIRM))
