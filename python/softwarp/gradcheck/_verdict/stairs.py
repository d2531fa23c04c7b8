"""Functions with many small jumps, which are meant or come from rounding."""

import numpy as np

from softwarp.gradcheck._libraries.formats import FLOAT32
from softwarp.gradcheck._measure.comparison import Status
from softwarp.gradcheck._measure.ladder import Ladder
from softwarp.gradcheck._measure.line import Line
from softwarp.gradcheck._measure.points import scales
from softwarp.gradcheck._measure.probe import Probe
from softwarp.gradcheck._measure.table import CLEAR
from softwarp.gradcheck._measure.widening import widened

_FEW_ENTRIES, _STAIR_TRIES = 8, 3
"""How many entries are moved to look for stairs, and how often, in case one meets an edge."""
_FLAT = 0.75
"""The share of a slope that stairs must hide. Rounding alone hides up to half of it."""
_DECADES = 4
"""Entries are grouped by how many powers of ten they lie under their array's rms, up to this."""
_LONGER = 50
"""How much longer the steps of a small entry can be, and stay within a quarter of its size."""


def status_by_size(probe: Probe) -> Status:
    """Judge each group of entries of like size on its own, the small ones under longer steps.

    The usual steps of a small entry may stay on one stair of a rounded term, and miss its slope.
    """
    site, line, moving = probe.site, probe.line, probe.line.lengths > 0
    even = scales(site.function, site.point, "even")
    decades = np.clip(np.floor(np.log10(even / line.lengths)), 0, _DECADES)
    lengths = np.where(decades > 0, np.minimum(even, _LONGER * line.lengths), line.lengths)
    parts = [np.where(moving & (decades == k), lengths, 0.0) for k in np.unique(decades[moving])]
    if len(parts) == 1:
        return probe.status
    shares = np.nan_to_num(line.direction / line.lengths)
    lines = (Line.through(site.function, site.point, part, shares, fine=False) for part in parts)
    status: Status = "agrees"
    for group in (widened(Probe(site, each, probe.cotangent)) for each in lines):
        if group.status == "doubtful":
            status = "doubtful"
        elif not group.is_sharp():
            return probe.status
    return status


def has_stairs(probe: Probe) -> bool:
    """Tell whether a claim of zero belongs to stairs that are meant, as those of `round` are.

    Those stay flat over a step that would change the last places of inputs and outputs, even if
    f works in float32 inside. Only a few entries are moved, so that none is likely to meet an edge.
    """
    tries = (_stays_flat(probe) for _ in range(_STAIR_TRIES))
    return probe.worst.claim.total == 0 and any(tries)


def _stays_flat(probe: Probe) -> bool:
    site, line, widest = probe.site, probe.line, probe.ladder.high - 1
    few = line.restricted(
        site.rng.permutation(np.flatnonzero(line.direction))[:_FEW_ENTRIES], widest
    )
    slopes = np.abs(Ladder(site, few).central(widest))
    if not (sloping := slopes > 0).any():
        return False
    doubling = float(np.median(np.abs(site.value[sloping]) / slopes[sloping]))
    step = 2 * max(site.function.eps, FLOAT32.eps) * max(doubling, 1.0)
    if CLEAR * step > line.steps[widest]:
        return False
    flat = site.function.on_both_sides(site.point, step * few.direction) == site.value
    return bool(slopes[flat.all(axis=0)].sum() > _FLAT * slopes[sloping].sum())


def is_sawtooth(probe: Probe) -> bool:
    """Tell whether the mismatch is all in outputs that jump inside every step, as x % y can."""
    table, claim = probe.table, probe.worst.claim
    blurred = CLEAR * table.best.scatter > np.abs(table.best.slope)
    last_places = probe.last_places()
    teeth = blurred & (table.misfit[0] > CLEAR**2 * last_places) & np.isfinite(table.misfit[0])
    rest = np.where(teeth, 0.0, claim.cotangent)
    return bool(teeth.any() and rest.any() and probe.under(rest, claim.mode).status == "agrees")
