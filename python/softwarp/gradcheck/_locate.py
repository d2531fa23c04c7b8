"""From a direction along which a claim is wrong to the entry at fault, and its neighbours."""

from typing import NamedTuple

import numpy as np

from ._function import Slot
from ._ladder import Ladder
from ._library import Array
from ._probe import Comparison, Probe

_CALLS = 90
"""About how many calls of f the search may spend."""


class Entries(NamedTuple):
    """Gradient entries of one input, measured one by one. The first is the worst."""

    slot: Slot
    positions: Array
    claimed: Array
    measured: Array
    error: Array
    alone: bool


class _Gauge:
    """Measures parts of a probe's direction, on the rungs that served the whole."""

    def __init__(self, probe: Probe, comparison: Comparison, rung: int) -> None:
        self._probe, self._comparison = probe, comparison
        self._rung = rung
        self._used = np.flatnonzero(comparison.cotangent)
        self._error = abs(self._central(probe.ladder) - comparison.measured) + comparison.error
        self.spent = 0

    def _central(self, ladder: Ladder) -> float:
        ahead, behind = ladder.moves(self._rung)[:, self._used]
        step = ladder.line.steps[self._rung]
        return float(self._comparison.cotangent[self._used] @ (ahead - behind) / (2 * step))

    def __call__(self, positions: Array, precision: float) -> tuple[float, float, float]:
        """Return the claimed slope, the measured one and its error, moving only these entries.

        One central difference serves where the whole direction has shown it precise enough.
        """
        site, comparison = self._probe.site, self._comparison
        line = self._probe.line.restricted(positions)
        claimed = float(site.terms(comparison.mode, comparison.cotangent, line.direction).sum())
        ladder = Ladder(site.function, site.point, site.value, line, self._rung)
        quick = self._error < precision
        self.spent += (2 if quick else 6) + (comparison.mode == "forward")
        if quick:
            return claimed, self._central(ladder), self._error
        measured, error = ladder.table().rows.along(comparison.cotangent)
        return claimed, float(measured[0]), float(error[0])


def locate(probe: Probe, comparison: Comparison, rung: int, rng: np.random.Generator) -> Entries:
    """Halve the direction, keeping the worse half, and then measure a sample of other entries."""
    gauge, direction = _Gauge(probe, comparison, rung), probe.line.direction
    total = comparison.claimed - comparison.measured
    suspects, excess = np.flatnonzero(direction), total
    while len(suspects) > 1:
        left, right = np.array_split(suspects, 2)
        claimed, measured, _ = gauge(left, abs(excess) / 20)
        parts = claimed - measured, excess - (claimed - measured)
        suspects, excess = max(
            zip((left, right), parts, strict=True), key=lambda half: abs(half[1])
        )
    culprit = int(suspects[0])
    slot = probe.site.function.inputs.at(culprit)
    precision = 1e-3 * abs(excess)
    results = {culprit: gauge(suspects, precision=0.0)}
    claimed, measured, error = results[culprit]
    rest = abs(total - (claimed - measured))
    alone = bool(rest < min(3 * (comparison.error + error), abs(total) / 10) + 1e-3 * abs(total))
    for position in rng.permutation(slot.span.start + np.flatnonzero(direction[slot.span])):
        if len(results) >= 4 and (alone or gauge.spent > _CALLS):
            break
        if position != culprit:
            results[position] = gauge(np.array([position]), precision)
    positions = np.array(list(results))
    claims, slopes, errors = np.array(list(results.values())).T
    moves = direction[positions]
    return Entries(slot, positions, claims / moves, slopes / moves, errors / np.abs(moves), alone)
