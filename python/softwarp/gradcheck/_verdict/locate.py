"""From a direction along which a claim is wrong to the entry at fault, and its neighbours."""

from typing import NamedTuple

import numpy as np

from softwarp.gradcheck._function.layout import Slot
from softwarp.gradcheck._libraries import Array
from softwarp.gradcheck._measure.comparison import AGREE, Comparison
from softwarp.gradcheck._measure.ladder import Ladder
from softwarp.gradcheck._measure.line import ROW
from softwarp.gradcheck._measure.probe import Probe

_CALLS = 90
"""About how many calls of f the search may spend."""
_LEAST_ENTRIES = 4
"""How many entries are measured whatever they cost. Fewer would show no pattern."""
_TO_HALVE = 0.05
"""The share of the mismatch that a measurement may be off by, and still tell the worse half."""
_TO_DESCRIBE = 1e-3
"""The same, for one that is to show a pattern."""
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


class _Parts:
    """Measures parts of a probe's direction, on the rungs that served the whole."""

    def __init__(self, probe: Probe, comparison: Comparison, rung: int) -> None:
        self._probe, self._claim, self._rung = probe, comparison.claim, rung
        self._error = abs(self._central(probe.ladder) - comparison.measured) + comparison.error
        self.calls = 0

    def _central(self, ladder: Ladder) -> float:
        cotangent = self._claim.cotangent
        return float(np.sum(cotangent * ladder.central(self._rung), where=cotangent != 0))

    def measure(self, positions: Array, precision: float) -> tuple[float, float, float]:
        """Return the claimed slope, the measured one and its error, moving only these entries.

        One central difference serves where the whole direction has shown it precise enough.
        """
        site, claim, line = (
            self._probe.site,
            self._claim,
            self._probe.line.restricted(positions, self._rung),
        )
        claimed = float(site.terms(claim.mode, claim.cotangent, line.direction).sum())
        ladder, quick = Ladder(site, line), self._error < precision
        self.calls += 2 * (1 if quick else ROW) + (claim.mode == "forward")
        if quick:
            return claimed, self._central(ladder), self._error
        measured, error = ladder.table.rows.along(claim.cotangent)
        return claimed, float(measured[0]), float(error[0])


def locate(probe: Probe, comparison: Comparison, rung: int) -> Entries:
    """Halve the direction, keeping the worse half, and then measure a sample of other entries."""
    parts, direction = _Parts(probe, comparison, rung), probe.line.direction
    total = comparison.claim.slope - comparison.measured
    suspects, excess = np.flatnonzero(direction), total
    while len(suspects) > 1:
        left, right = np.array_split(suspects, 2)
        claimed, measured, _ = parts.measure(left, _TO_HALVE * abs(excess))
        in_left = claimed - measured
        in_right = excess - in_left
        suspects, excess = (left, in_left) if abs(in_left) >= abs(in_right) else (right, in_right)
    culprit = int(suspects[0])
    slot = probe.site.function.inputs.at(culprit)
    results = {culprit: parts.measure(suspects, precision=0.0)}
    claimed, measured, error = results[culprit]
    noise = AGREE * (comparison.error + error) + _TO_DESCRIBE * abs(total)
    alone = abs(total - (claimed - measured)) < min(noise, _LEFT_OVER * abs(total))
    for position in probe.site.rng.permutation(slot.start + np.flatnonzero(direction[slot.span])):
        if len(results) >= _LEAST_ENTRIES and (alone or parts.calls > _CALLS):
            break
        if position != culprit:
            results[position] = parts.measure(np.array([position]), _TO_DESCRIBE * abs(excess))
    positions = np.array(list(results))
    claims, slopes, errors = np.array(list(results.values())).T
    moves = direction[positions]
    return Entries(slot, positions, claims / moves, slopes / moves, errors / np.abs(moves), alone)
