"""A ladder along one line, climbed only as far as it takes to judge the claims."""

import numpy as np

from softwarp.gradcheck._libraries import Array

from .comparison import AGREE, Claim, Comparison, compare, negligible
from .ladder import Ladder
from .line import ROW, Line
from .site import Site
from .table import CLEAR, Table
from .vectors import norm

LOOSEST = 0.25
"""A measurement less sharp than this share of the slope cannot pass a gradient."""
BLURRED = 0.05
"""One less sharp than this has seen mostly noise."""
SLIGHT = 1e-2
"""The largest relative mismatch that the rounding of a gradient may account for."""

_BY_CHANCE = 2.0
"""By how much a wider row's error may rise while rounding rules it. Curvature makes it over 4."""
_RUNGS_TO_CONFIRM = 3
"""How many rungs beyond reach, up to 5% of the scale, may go to confirm a mismatch."""
_HIDDEN = 1e-3
"""Rounding hides a slope if it leaves an error of this share. Only then do steps go wide."""
_HEADROOM = 100
"""A weighted gradient may lose this many last places of its largest term, and stay accurate."""


class Probe:
    """The claimed derivatives against the measured slope, along one direction at one point.

    Attributes
    ----------
    plain : Comparison
        The comparison under the given cotangent, in the first mode.
    worst : Comparison
        The one that agrees least, under any cotangent and mode.
    tight : float
        The relative agreement past which there is no need to measure.
    noisy : bool
        The first steps, which suit a tame function, saw mostly noise.
    settled : bool
        Everything agreed that tightly, without the whole ladder.
    excused : bool
        A large mismatch was put down to something that steps cannot follow.
    """

    def __init__(
        self,
        site: Site,
        line: Line,
        cotangent: Array,
        reweigh: bool,
        first: int | None = None,
        least_spread: float = 0.0,
    ) -> None:
        """Measure from the `first` rung, and with `reweigh` try a balanced cotangent too.

        The user's tolerance is a share of the claim, or of `least_spread` if that is larger.
        """
        self.site, self.line, self.cotangent = site, line, cotangent
        self.tight, self.excused = negligible(site.function.eps), False
        self.ladder = Ladder(site, line, line.start if first is None else first)
        self._reweigh = reweigh and np.count_nonzero(cotangent) > 1
        self._least_spread = least_spread
        if "forward" in site.modes:
            self._tangent = site.function.tangent(site.point, line.direction)
        self._claims = self._claims_under(cotangent)
        self.plain = self.worst = compare(self._claims, self.ladder)[0]
        scatter = norm(np.where(cotangent != 0, self.table.best.scatter * cotangent, 0.0))
        self.noisy = bool(scatter > BLURRED * self.plain.claim.size > 0)
        while not self.plain.is_sharper_than(self.tight) and self._grow():
            self.plain = compare(self._claims, self.ladder)[0]
        self._judge()
        tight = all(each.is_sharper_than(self.tight) for each in self._comparisons)
        self.settled = self.is_still() or (tight and self.worst.status == "agrees")
        if not self.settled and self.ladder.extend(0, line.near):
            self._judge()
        while self._is_hidden() and self.ladder.extend(self.ladder.low, self.ladder.high + 1):
            self._judge()

    @property
    def table(self) -> Table:
        """What the ladder has measured."""
        return self.ladder.table

    # Claims

    def _terms(self, mode: str, cotangent: Array) -> Array:
        if mode == "forward":
            return np.asarray(cotangent * self._tangent)
        return self.site.terms(mode, cotangent, self.line.direction)

    def _claims_under(self, cotangent: Array) -> list[Claim]:
        first, *others = self.site.modes
        claim = Claim.of(first, cotangent, self._terms(first, cotangent), self._least_spread)
        # The terms of a tangent have already cancelled, so the gradient's give the scale.
        slopes = {mode: float(self._terms(mode, cotangent).sum()) for mode in others}
        return [claim, *(claim._replace(mode=mode, slope=slope) for mode, slope in slopes.items())]

    def under(self, cotangent: Array, mode: str) -> Comparison:
        """Return the comparison under another cotangent."""
        return compare(self._claims_under(cotangent), self.ladder)[self.site.modes.index(mode)]

    def strongest_part(self, comparison: Comparison) -> tuple[int, Comparison]:
        """Group the outputs by their best row; return the row and comparison that agree least."""
        choice, cotangent = self.table.choice, comparison.claim.cotangent
        rows = np.unique(choice[cotangent != 0])
        masked = (np.where(choice == row, cotangent, 0.0) for row in rows)
        parts = [self.under(weights, comparison.claim.mode) for weights in masked]
        scores = [np.divide(part.mismatch, part.error + part.slack) for part in parts]
        strongest = int(np.argmax(np.nan_to_num(scores)))
        return int(rows[strongest]), parts[strongest]

    def _judge(self) -> None:
        self._comparisons = compare(self._claims, self.ladder)
        if self._reweigh and not self.is_still():
            self._comparisons += compare(self._claims_under(self._balanced()), self.ladder)
        self.plain = self._comparisons[0]
        ranks = ["wrong", "doubtful", "agrees"]
        self.worst = min(self._comparisons, key=lambda each: ranks.index(each.status))

    def _balanced(self) -> Array:
        """Weigh the outputs so that neither a large nor a noisy one drowns the rest.

        Within one array the weights keep to a range that a right gradient can sum without loss.
        """
        best, function = self.table.best, self.site.function
        error, sizes = best.scatter + best.bias, np.abs(best.slope)
        sizes[error >= sizes] = 0.0
        floors = [
            _HEADROOM * slot.format.eps / self.tight * sizes[slot.span].max(initial=0)
            for slot in function.outputs
        ]
        floor = function.outputs.spread(floors)
        scale = np.maximum(np.maximum(sizes, error / self.tight), floor)
        # Under a claim of zero, an output that does not move agrees, and would only add its error.
        counted = function.live if self._claims[0].total else self.table.excursion > 0
        scale[~(counted & (scale > 0))] = np.inf
        weights = scale.min() / scale if scale.min() < np.inf else 0.0
        return function.outputs.rounded(-self.cotangent * weights)

    # Climbing

    def _grow(self) -> bool:
        """Go down while that takes curvature or kinks out of the steps, or up to dilute noise."""
        ladder, used = self.ladder, self.cotangent != 0
        misfit = norm(self.table.misfit[:2, used] * self.cotangent[used])
        rounding = norm(self.table.rounding[0, used] * self.cotangent[used])
        shrinks = len(misfit) == 1 or misfit[0] <= misfit[1] / 2
        if shrinks and not misfit[0] <= CLEAR * rounding and ladder.extend(ladder.low - 1, 0):
            return True
        rising = self.sharpest_rung() == ladder.high - ROW
        return rising and ladder.extend(ladder.low, min(ladder.high + 1, self.line.near))

    def sharpest_rung(self) -> int:
        """Return the first rung of the row with the least error."""
        return self.ladder.low + int(np.argmin(self.table.rows.along(self.cotangent)[1]))

    def _is_hidden(self) -> bool:
        """Tell whether rounding keeps the probe from an answer, and a wider step would help."""
        plain, ladder = self.plain, self.ladder
        if self.is_still():  # With no slope to go by, the error is held against a slope of 1.
            error = norm(self.table.rounding[0] * self.cotangent) / ladder.steps[-1]
            return bool(error > _HIDDEN * norm(self.cotangent) * self.line.shortest)
        if np.isnan(ladder.moves(ladder.high - 1)).any():
            return False
        wrong = self.worst.status == "wrong"
        if wrong and self._may_be_stairs(self.worst):
            return True
        # Noise far over the last place may be a solver's, which a wide step could keep from ending.
        noise = norm(self.table.misfit[-1] * self.cotangent)
        rounded = bool(noise < CLEAR**2 * norm(self.last_places() * self.cotangent))
        share = max(_HIDDEN if rounded else BLURRED, self.site.function.source.tolerance / AGREE)
        blurred = plain.error > share * max(plain.claim.total, abs(plain.measured))
        unsure = not wrong and not all(each.is_within(1) for each in self._comparisons)
        unsure &= rounded or ladder.high < self.line.near + _RUNGS_TO_CONFIRM
        if not (unsure or (blurred and not self.is_stationary())) or self.is_kinked():
            return False
        errors = self.table.wary.along(self.cotangent)[1]
        return bool(errors[-1] <= _BY_CHANCE * errors.min())

    def _may_be_stairs(self, wrong: Comparison) -> bool:
        """Tell whether the steps may have stayed on one tread of a rounded term.

        Then nothing has moved yet, or the widest row is too noisy to confirm a large mismatch.
        """
        ladder = self.ladder
        if not ladder.moves(ladder.high - ROW).any():
            return True
        slopes, errors = self.table.rows.along(wrong.claim.cotangent)
        large = wrong.mismatch > BLURRED * abs(wrong.claim.slope)
        confirmed = abs(slopes[-1] - wrong.measured) + AGREE * errors[-1] < wrong.mismatch
        return bool(large and not confirmed and ladder.high < self.line.near + _RUNGS_TO_CONFIRM)

    # Answers

    def last_places(self) -> Array:
        """Return the rounding of each output, allowing that it is a difference of the inputs."""
        inputs = self.site.function.eps * np.abs(self.line.direction).max()
        return np.asarray(self.table.rounding[0] + inputs)

    def is_wide(self) -> bool:
        """Tell whether rounding drove the steps beyond their usual reach."""
        return self.ladder.high > self.line.near

    def is_still(self) -> bool:
        """Tell whether the claim is zero, and no output moves."""
        if any(claim.total != 0 or claim.slope != 0 for claim in self._claims):
            return False
        return not any(self.ladder.moves(k).any() for k in range(self.ladder.low, self.ladder.high))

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
        if self._reweigh and not plain.is_sharper_than(np.sqrt(self.tight)):
            error, sizes = best.scatter + best.bias, np.abs(best.slope)
            seen = sizes[(error < sizes) & (self.cotangent != 0)]
            sharp = np.where(error < BLURRED * seen.sum() / max(seen.size, 1), self.cotangent, 0.0)
            aside = np.abs(self._terms(mode, self.cotangent) - self._terms(mode, sharp)).sum()
            bound = min(bound, self.under(sharp, mode).bound + aside)
        return bound / abs(plain.claim.slope) if abs(plain.claim.slope) > 0 else np.inf

    def is_sharp(self) -> bool:
        """Tell whether the claim agrees sharply enough to pass."""
        loosest = LOOSEST + self.site.function.source.tolerance
        return self.worst.status == "agrees" and self.uncertainty() <= loosest
