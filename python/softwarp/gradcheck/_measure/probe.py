"""A ladder along one line, climbed only as far as it takes to judge the claims."""

import numpy as np

from softwarp.gradcheck._libraries import Array

from .comparison import Claim, Comparison, compare, negligible, scatter_of_sum
from .ladder import Ladder
from .line import ROW, Line
from .site import Site
from .table import CLEAR, Table
from .vectors import norm

LOOSEST = 0.25
"""A measurement less sharp than this share of the slope cannot pass a gradient."""
BLURRED = 0.05
"""One less sharp than this has seen mostly noise."""

_WORST_FIRST = "wrong", "doubtful", "agrees"
_PLACES_LOST = 100
"""A right gradient may lose this many last places of the largest term that it sums."""


class Probe:
    """The claimed derivatives against the measured slope, along one direction at one point.

    Attributes
    ----------
    comparisons : list of Comparison
        One for each mode, under the probe's cotangent and then under a balanced one.
    plain, worst : Comparison
        The first of them, and the one that agrees least.
    status : Status
        That of the worst, until an excuse or a second opinion changes it.
    negligible : float
        The relative error that needs no further measurement.
    noisy : bool
        The first steps, which suit a tame function, saw mostly noise.
    confirmed : bool
        Every claim agreed to a negligible error, without the whole ladder.
    """

    def __init__(self, site: Site, line: Line, cotangent: Array, tolerated: float = 0.0) -> None:
        """Measure. If the user gave a tolerance, a mismatch up to `tolerated` is within it."""
        self.site, self.line, self.cotangent, self.ladder = (
            site,
            line,
            cotangent,
            Ladder(site, line),
        )
        self.negligible, self._tolerated = negligible(site.function.eps), tolerated
        # A tolerance is relative to the whole gradient, so small outputs must stay small.
        self._reweighs = site.given is None and not site.function.source.tolerance
        self._claims = self._claims_under(cotangent)
        self.plain = compare(self._claims, self.table)[0]
        scatter = norm(np.where(cotangent != 0, self.table.best.scatter * cotangent, 0.0))
        self.noisy = bool(scatter > BLURRED * self.plain.claim.size > 0)
        while not self.plain.is_sharper_than(self.negligible) and self._grow():
            self.plain = compare(self._claims, self.table)[0]
        self.judge()
        sharp = all(each.is_sharper_than(self.negligible) for each in self.comparisons)
        self.confirmed = sharp or self.is_still()
        if not self.confirmed and self.ladder.extend(0, line.near):
            self.judge()

    @property
    def table(self) -> Table:
        """What the ladder has measured."""
        return self.ladder.table

    def _grow(self) -> bool:
        """Go down while that takes curvature or kinks out of the steps, or up to dilute noise."""
        ladder, used = self.ladder, self.cotangent != 0
        misfit = norm(self.table.misfit[:2, used] * self.cotangent[used])
        rounding = norm(self.table.rounding[0, used] * self.cotangent[used])
        shrinks = len(misfit) == 1 or misfit[0] <= misfit[1] / 2
        if (
            shrinks
            and not misfit[0] <= CLEAR * rounding
            and ladder.extend(ladder.low - 1, ladder.high)
        ):
            return True
        sharpest = ladder.low + np.argmin(self.table.rows.along(self.cotangent)[1])
        wider = min(ladder.high + 1, self.line.near)
        return bool(sharpest == ladder.high - ROW and ladder.extend(ladder.low, wider))

    # Claims

    def _terms(self, mode: str, cotangent: Array) -> Array:
        return self.site.terms(mode, cotangent, self.line.direction)

    def _claims_under(self, cotangent: Array) -> list[Claim]:
        terms = [self._terms(mode, cotangent) for mode in self.site.modes]
        slopes = [float(each.sum()) for each in terms]
        # The terms of a tangent have already cancelled, so the gradient's give the scale.
        size, total = max(abs(slopes[0]), float(norm(terms[0]))), float(np.abs(terms[0]).sum())
        slack = self.negligible * size
        if tolerance := self.site.function.source.tolerance:
            sums = map(scatter_of_sum, (terms[0], cotangent * self.table.best.slope))
            slack += max(tolerance * max(size, *sums), self._tolerated)
        pairs = zip(self.site.modes, slopes, strict=True)
        return [Claim(mode, cotangent, slope, size, total, slack) for mode, slope in pairs]

    def under(self, cotangent: Array, mode: str) -> Comparison:
        """Return the comparison under another cotangent."""
        return compare(self._claims_under(cotangent), self.table)[self.site.modes.index(mode)]

    def judge(self) -> None:
        """Compare every claim with what the ladder has measured so far, and drop any excuse."""
        self.comparisons = compare(self._claims, self.table)
        if self._reweighs and np.count_nonzero(self.cotangent) > 1:
            self.comparisons += compare(self._claims_under(self._balanced()), self.table)
        self.plain = self.comparisons[0]
        self.worst = min(self.comparisons, key=lambda each: _WORST_FIRST.index(each.status))
        self.status = self.worst.status

    def _balanced(self) -> Array:
        """Weigh the outputs so that neither a large nor a noisy one drowns the rest.

        Within one array the weights keep to a range that a right gradient can sum without loss.
        """
        best, outputs = self.table.best, self.site.function.outputs
        error, sizes = best.error, np.abs(best.slope)
        sizes *= error < sizes
        lost = [_PLACES_LOST * s.format.eps * sizes[s.span].max(initial=0) for s in outputs]
        scale = np.maximum(sizes, np.maximum(error, outputs.spread(lost)) / self.negligible)
        # Under a claim of zero, an output that does not move agrees, and would only add its error.
        counted = self.site.function.live if self._claims[0].total else self.table.moved
        scale[~(counted & (scale > 0))] = np.inf
        weights = scale.min() / scale if scale.min() < np.inf else 0.0
        return outputs.rounded(-self.cotangent * weights)

    # Answers

    def strongest_part(self) -> tuple[int, Comparison]:
        """Group the outputs by their best row; return the row and comparison that agree least."""
        choice, claim = self.table.choice, self.worst.claim
        rows = np.unique(choice[claim.cotangent != 0])
        parts = [self.under(claim.cotangent * (choice == row), claim.mode) for row in rows]
        scores = [np.divide(part.mismatch, part.error + part.claim.slack) for part in parts]
        strongest = int(np.argmax(np.nan_to_num(scores)))
        return int(rows[strongest]), parts[strongest]

    def last_places(self) -> Array:
        """Return the rounding of each output, allowing that it is a difference of the inputs."""
        inputs = self.site.function.eps * np.abs(self.line.direction).max()
        return np.asarray(self.table.rounding[0] + inputs)

    def is_still(self) -> bool:
        """Tell whether the claim is zero, and no output moves."""
        rungs = range(self.ladder.low, self.ladder.high)
        zero = all(claim.total == claim.slope == 0 for claim in self._claims)
        return zero and not any(self.ladder.moves(rung).any() for rung in rungs)

    def is_stationary(self) -> bool:
        """Tell whether f moves, but far more than its slope explains, as from a minimum."""
        explained = (self.plain.claim.size + self.plain.bound) * self.ladder.steps[-1]
        return bool(CLEAR**2 * explained < norm(self.cotangent * self.table.excursion))

    def is_kinked(self) -> bool:
        """Tell whether the slopes of some output differ on the two sides at the least steps."""
        return bool(self.table.kinked[self.cotangent != 0].any())

    def uncertainty(self) -> float:
        """Return by what share the claimed slope may be off.

        Outputs that are too blurred to measure may be set aside, and their claims count in full.
        """
        plain, best = self.plain, self.table.best
        bound, mode = plain.bound, plain.claim.mode
        if self._reweighs and not plain.is_sharper_than(np.sqrt(self.negligible)):
            error, sizes = best.error, np.abs(best.slope)
            seen = sizes[(error < sizes) & (self.cotangent != 0)]
            sharp = np.where(error < BLURRED * seen.sum() / max(seen.size, 1), self.cotangent, 0.0)
            aside = np.abs(self._terms(mode, self.cotangent) - self._terms(mode, sharp)).sum()
            bound = min(bound, self.under(sharp, mode).bound + aside)
        return bound / abs(plain.claim.slope) if abs(plain.claim.slope) > 0 else np.inf

    def is_sharp(self) -> bool:
        """Tell whether the claim agrees sharply enough to pass."""
        loosest = LOOSEST + self.site.function.source.tolerance
        return self.status == "agrees" and self.uncertainty() <= loosest
