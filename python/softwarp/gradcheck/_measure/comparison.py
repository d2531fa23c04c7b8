"""One claimed slope beside the measured one."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from softwarp.gradcheck._libraries import Array

from .table import Table
from .vectors import norm

AGREE = 3.0
"""A claim within this many error bars agrees."""
BLAME = 10.0
"""A claim beyond this many error bars can be blamed."""

_DIGITS_KEPT = 0.58
"""A long computation keeps a little over half of its digits, which in float32 gives 1e-4."""
_LIBRARY_ERROR = 1e-6
"""Many library functions are no more accurate than this, even in float64."""

Status: TypeAlias = Literal["wrong", "doubtful", "excused", "agrees"]
"""Only a probe can be excused: its claim is far off, for a reason that steps cannot follow."""


def negligible(eps: float) -> float:
    """Return the relative error that a right gradient may owe to its own rounding."""
    return max(_LIBRARY_ERROR, float(eps**_DIGITS_KEPT))


def scatter_of_sum(terms: Array) -> float:
    """Return how far a sum can move if each term is off by its own size, with a random sign."""
    return min(AGREE * float(norm(terms)), float(np.abs(terms).sum()))


class Claim(NamedTuple):
    """A claimed slope, which is a sum of terms, and the `slack` by which it may be off.

    `size` is the larger of the sum and its typical value under random signs, and `total` is the sum
    of the terms' magnitudes.
    """

    mode: str
    cotangent: Array
    slope: float
    size: float
    total: float
    slack: float


class Comparison(NamedTuple):
    """A claim, and its measurement with an error bar."""

    claim: Claim
    measured: float
    error: float

    @property
    def mismatch(self) -> float:
        """The distance between claim and measurement."""
        return abs(self.claim.slope - self.measured)

    @property
    def bound(self) -> float:
        """How wrong the claimed slope can be."""
        return self.mismatch + 2 * self.error

    @property
    def bars(self) -> float:
        """By how many error bars the mismatch exceeds the slack; NaN if the claim is not finite."""
        excess = self.mismatch - self.claim.slack if np.isfinite(self.claim.slope) else np.nan
        return 0.0 if excess <= 0 else float(np.divide(excess, self.error))

    @property
    def status(self) -> Status:
        """What the mismatch alone says of the claim."""
        return "agrees" if self.bars <= AGREE else "wrong" if self.bars > BLAME else "doubtful"

    def is_sharper_than(self, share: float) -> bool:
        """Tell whether the claim is confirmed to a share of its size."""
        return self.bound < share * self.claim.size


def compare(claims: list[Claim], table: Table) -> list[Comparison]:
    """Hold claims that share a cotangent against the best measurement of each output.

    A sharp row that agrees overrules that: wide steps see through the stairs of a rounded function,
    and narrow ones see a flat stretch that is meant.
    """
    cotangent = claims[0].cotangent
    best = np.array(table.best.along(cotangent)).tolist()
    rows = np.transpose(table.rows.along(cotangent))[: table.count_narrow_rows(cotangent)]

    def choose(claim: Claim) -> Comparison:
        result = Comparison(claim, *best)
        by_row = (Comparison(claim, *row) for row in rows.tolist())
        limit = result.bound if result.bars <= AGREE else result.mismatch / 2
        better = [each for each in by_row if each.bars <= AGREE and each.bound < limit]
        return min(better, key=lambda each: each.bound, default=result)

    return [choose(claim) for claim in claims]
