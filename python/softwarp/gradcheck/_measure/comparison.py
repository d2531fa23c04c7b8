"""One claimed slope beside the measured one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from softwarp.gradcheck._libraries import Array

from .ladder import Ladder
from .vectors import norm

AGREE = 3.0
"""A claim within this many error bars agrees."""
BLAME = 10.0
"""A claim beyond this many error bars can be blamed."""

_DIGITS_KEPT = 0.58
"""A long computation keeps a little over half of its digits, which in float32 gives 1e-4."""
_LIBRARY_ERROR = 1e-6
"""Many library functions are no more accurate than this, even in float64."""
_RIPPLE_POWER = 3
"""Errors that grow as this power of the step, twice running, come from a ripple and not noise."""


def negligible(eps: float) -> float:
    """Return the relative error that a right gradient may owe to its own rounding."""
    return max(_LIBRARY_ERROR, float(eps**_DIGITS_KEPT))


def _spread(terms: Array) -> float:
    """Return how far a sum can move if each term is off by its own size, with a random sign."""
    return min(AGREE * float(norm(terms)), float(np.abs(terms).sum()))


class Claim(NamedTuple):
    """A claimed slope, and three measures of the terms that it is the sum of.

    `size` is the larger of the sum and its typical value under random signs, `total` the sum of the
    magnitudes, and `spread` what a tolerance multiplies.
    """

    mode: str
    cotangent: Array
    slope: float
    size: float
    total: float
    spread: float

    @classmethod
    def of(cls, mode: str, cotangent: Array, terms: Array, least_spread: float) -> "Claim":
        """Return the claim that is the sum of some terms."""
        slope, length, total = float(terms.sum()), float(norm(terms)), float(np.abs(terms).sum())
        spread = max(abs(slope), min(AGREE * length, total), least_spread)
        return cls(mode, cotangent, slope, max(abs(slope), length), total, spread)


@dataclass
class Comparison:
    """A claim, its measurement with an error bar, and the `slack` that is allowed besides."""

    claim: Claim
    measured: float
    error: float
    slack: float
    status: Literal["agrees", "doubtful", "wrong"] = "agrees"

    @property
    def mismatch(self) -> float:
        """The distance between claim and measurement."""
        return abs(self.claim.slope - self.measured)

    @property
    def bound(self) -> float:
        """How wrong the claimed slope can be."""
        return self.mismatch + 2 * self.error

    def is_within(self, bars: float) -> bool:
        """Tell whether the mismatch is at most so many error bars, and the slack."""
        return self.mismatch <= bars * self.error + self.slack

    def is_beyond(self, bars: float) -> bool:
        """Tell whether it is more, which that of a NaN is not."""
        return self.mismatch > bars * self.error + self.slack

    def is_sharper_than(self, share: float) -> bool:
        """Tell whether the claim is confirmed to a share of its size."""
        return self.claim.size > 0 and self.bound <= share * self.claim.size


def compare(claims: Sequence[Claim], ladder: Ladder) -> list[Comparison]:
    """Hold the claims of several modes, under one cotangent, against what a ladder measures."""
    table, cotangent = ladder.table, claims[0].cotangent
    rows = table.rows.along(cotangent)
    alone = len(rows[0]) == 1 and table.wary is table.rows
    best = (rows[0][0], rows[1][0]) if alone else table.best.along(cotangent)
    return [_compare(claim, ladder, float(best[0]), float(best[1]), *rows) for claim in claims]


def _compare(
    claim: Claim, ladder: Ladder, measured: float, error: float, slopes: Array, errors: Array
) -> Comparison:
    """Hold a claim against the best measurement of each output, and against each row.

    A row that agrees overrules a best measurement that does not: wide steps see through the stairs
    of a rounded function, and narrow ones see a flat stretch that is meant.
    """
    table, function = ladder.table, ladder.site.function
    slack = negligible(function.eps) * claim.size
    if tolerance := function.source.tolerance:
        slack += tolerance * max(claim.spread, _spread(claim.cotangent * table.best.slope))
    result = Comparison(claim, measured, error, slack)
    if not np.isfinite(claim.slope):
        return Comparison(claim._replace(size=0.0), measured, error, 0.0, "doubtful")
    misses = np.abs(slopes - claim.slope)
    bounds = np.where(misses <= AGREE * errors + slack, misses + 2 * errors, np.inf)
    row = int(np.argmin(bounds))
    # Wide steps also average a ripple away, and that is part of the true slope.
    rippled = measured != 0 and not tolerance and _ripples(ladder.steps, errors[:row])
    if not result.is_within(AGREE) and (rippled or not bounds[row] < result.mismatch / 2):
        result.status = "doubtful" if result.is_within(BLAME) else "wrong"
    elif bounds[row] < result.bound:
        result.measured, result.error = float(slopes[row]), float(errors[row])
    return result


def _ripples(steps: Array, errors: Array) -> bool:
    growth = (steps[1:] / steps[:-1])[: max(len(errors) - 1, 0)] ** _RIPPLE_POWER
    steep = errors[1:] > growth * errors[:-1]
    return bool((steep[1:] & steep[:-1]).any())
