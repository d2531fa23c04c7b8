"""From a direction along which a claim is wrong to the entry at fault, and its neighbours."""

from typing import NamedTuple

import numpy as np

from softwarp.gradcheck._function.layout import Slot
from softwarp.gradcheck._libraries import Array
from softwarp.gradcheck._measure.comparison import AGREE, Comparison
from softwarp.gradcheck._measure.ladder import Ladder
from softwarp.gradcheck._measure.probe import Probe

_ENTRIES, _FEW_ENTRIES = 32, 4
"""How many entries are measured to show a pattern, and how many if one explains the mismatch."""
_PRECISION = 1e-3
"""The share of the mismatch by which one entry's measurement may be off, beyond its error bar."""
_LEFT_OVER = 0.1
"""An entry is not the only wrong one if it leaves this share of the mismatch unexplained."""


class Entries(NamedTuple):
    """Gradient entries of one input. The first is the worst, and may be wrong `alone`."""

    slot: Slot
    positions: Array
    claimed: Array
    measured: Array
    error: Array
    alone: bool


def locate(probe: Probe, comparison: Comparison, rung: int) -> Entries:
    """Halve the direction, keeping the worse half, and then measure a sample of other entries."""
    site, direction, claim = probe.site, probe.line.direction, comparison.claim

    def measure(positions: Array) -> tuple[float, float, float]:
        line = probe.line.restricted(positions, rung)
        slopes, errors = Ladder(site, line).table.rows.along(claim.cotangent)
        return site.terms(claim.mode, claim.cotangent, line.direction).sum(), slopes[0], errors[0]

    total = claim.slope - comparison.measured
    suspects, excess = np.flatnonzero(direction), total
    while len(suspects) > 1:
        left, right = np.array_split(suspects, 2)
        claimed, measured, _ = measure(left)
        halves = (left, claimed - measured), (right, excess - (claimed - measured))
        suspects, excess = max(halves, key=lambda half: abs(half[1]))
    slot = site.function.inputs.at(suspects[0])
    claimed, measured, error = worst = measure(suspects)
    noise = AGREE * (comparison.error + error) + _PRECISION * abs(total)
    alone = abs(total - (claimed - measured)) < min(noise, _LEFT_OVER * abs(total))
    others = np.setdiff1d(
        slot.start + np.flatnonzero(direction[slot.span]), suspects, assume_unique=True
    )
    others = site.rng.permutation(others)[: (_FEW_ENTRIES if alone else _ENTRIES) - 1]
    positions = np.append(suspects, others)
    claims, slopes, errors = np.transpose([worst, *map(measure, others[:, None])])
    moves = direction[positions]
    return Entries(slot, positions, claims / moves, slopes / moves, errors / np.abs(moves), alone)
