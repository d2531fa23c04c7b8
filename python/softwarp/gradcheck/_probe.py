"""The claimed derivatives against the measured slope, along one direction at one point."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ._function import Function
from ._ladder import Ladder, Line, norm
from ._library import Array

AGREE = 3.0
"""A claim within this many error bars agrees."""
BLAME = 10.0
"""A claim beyond this many error bars can be blamed."""
LOOSEST = 0.25
"""A measurement less sharp than this cannot pass a gradient."""
STRICT = 0.05
"""The same, where a blurred measurement could as well belong to another function."""


def negligible(eps: float) -> float:
    """Return the relative error that a right gradient may owe to its own rounding."""
    return max(1e-6, float(eps**0.58))


def random_signed(rng: np.random.Generator, size: int) -> Array:
    """Return entries of either sign that are near neither 0 nor 1."""
    octaves = rng.uniform(0.15, 1.0, size) * rng.choice([-1.0, 1.0], size)
    return np.asarray(np.exp2(octaves) * rng.choice([-1.0, 1.0], size))


def _ripples(steps: Array, errors: Array) -> bool:
    """Tell whether errors grow as a power of the step, as under a ripple and not under rounding.

    Wide steps average either away, and only rounding is no part of the true slope.
    """
    steep = errors[1:] > (steps[-1] / steps[-2]) ** 3 * errors[:-1]
    return bool((steep[1:] & steep[:-1]).any())


@dataclass
class Site:
    """A function at a point, with the derivatives that it claims there."""

    function: Function
    point: Array
    value: Array
    modes: tuple[str, ...]

    @cached_property
    def gradient(self) -> Callable[[Array], Array]:
        """The map from a cotangent to the claimed gradient."""
        return self.function.gradient_map(self.point)

    def tangent(self, direction: Array) -> Array:
        """Return the claimed tangent of the live outputs."""
        function = self.function
        # A power of two brings the direction into the range of every dtype, and changes no digit.
        scale = np.exp2(np.ceil(np.log2(np.abs(direction).max())))
        arrays = function.push(self.point, direction / scale)
        return np.where(function.live, function.read_derivatives(arrays, "forward") * scale, 0.0)

    def terms(self, mode: str, cotangent: Array, direction: Array) -> Array:
        """Return the terms whose sum is the claimed slope."""
        if mode == "forward":
            return np.asarray(cotangent * self.tangent(direction))
        return np.where(direction == 0, 0.0, self.gradient(cotangent) * direction)

    def moved(self, move: Array) -> "Site":
        """Return the site a move away, for its claims alone."""
        return replace(self, point=self.function.rounded(self.point + move))


@dataclass
class Comparison:
    """A claimed slope beside the measured one, for one cotangent and one mode."""

    mode: str
    cotangent: Array
    claimed: float
    size: float
    measured: float
    error: float
    status: Literal["agrees", "doubtful", "wrong"]

    @property
    def mismatch(self) -> float:
        """The distance between claim and measurement."""
        return abs(self.claimed - self.measured)

    @property
    def bound(self) -> float:
        """How wrong the claimed slope can be."""
        return self.mismatch + 2 * self.error

    @property
    def resolution(self) -> float:
        """The same, relative to the size of the claim."""
        return self.bound / self.size if self.size > 0 else np.inf

    def is_suspect(self) -> bool:
        """Tell whether the mismatch, too small to blame alone, would count beside others."""
        return self.status != "agrees" and self.mismatch > (AGREE + 1) * self.error


class Probe:
    """A ladder along one line, climbed only as far as it takes to judge the claims.

    Attributes
    ----------
    plain : Comparison
        The comparison under the given cotangent, in the first mode.
    worst : Comparison
        The one that agrees least, under any cotangent and mode.
    still : bool
        The claim is zero, and no output moves.
    noisy : bool
        The first steps, which suit a tame function, saw mostly noise.
    settled : bool
        Everything agreed sharply, without the whole ladder.
    excused : bool
        A large mismatch was put down to a gradient that varies inside the steps.
    """

    def __init__(
        self, site: Site, line: Line, cotangent: Array, reweigh: bool, first: int | None = None
    ) -> None:
        self.site, self.line, self.cotangent = site, line, cotangent
        function = site.function
        self.tight = negligible(max([line.eps, *(s.eps for s in function.outputs if s.active)]))
        self.excused = False
        self.ladder = Ladder(function, site.point, site.value, line, first)
        self._reweigh = reweigh and np.count_nonzero(cotangent) > 1
        self._tangent = site.tangent(line.direction) if "forward" in site.modes else None
        self._plain_terms = {mode: self._terms(mode, cotangent) for mode in site.modes}
        self.table = self.ladder.table()
        self.still = not any(terms.any() for terms in self._plain_terms.values())
        self.still = self.still and self.ladder.is_still()
        start = self._compare(site.modes[0], cotangent, self._plain_terms[site.modes[0]])
        self.noisy = bool(start.error > STRICT * start.size > 0)
        if not self.still:
            self._seek()
        self._judge()
        self.settled = self.still or all(map(self._is_settled, self._comparisons))
        if not self.settled:
            self.ladder.complete()
            self.table = self.ladder.table()
            self._judge()

    def _terms(self, mode: str, cotangent: Array) -> Array:
        if mode == "forward" and self._tangent is not None:
            return np.asarray(cotangent * self._tangent)
        return self.site.terms(mode, cotangent, self.line.direction)

    def _seek(self) -> None:
        """Grow the ladder toward its sharpest row, until the agreement is tight."""
        mode = self.site.modes[0]
        while self._compare(mode, self.cotangent, self._plain_terms[mode]).resolution > self.tight:
            if not self._grow():
                return
            self.table = self.ladder.table()

    def _grow(self) -> bool:
        """Go down while that takes curvature or kinks out of the steps, or up to dilute noise."""
        table, used = self.table, self.cotangent != 0
        misfit = norm(table.misfit[:, used] * self.cotangent[used])
        rounded = misfit[0] <= 10 * norm(table.rounding[used] * self.cotangent[used]) < np.inf
        shrinks = len(misfit) == 1 or misfit[0] <= misfit[1] / 2
        if shrinks and not rounded and self.ladder.grow(upward=False):
            return True
        return self.sharpest_rung() == self.ladder.high - 3 and self.ladder.grow(upward=True)

    def sharpest_rung(self) -> int:
        """Return the first rung of the row with the least error, where a like probe can start."""
        return self.ladder.low + int(np.argmin(self.table.rows.along(self.cotangent)[1]))

    def _judge(self) -> None:
        self._comparisons = [
            self._compare(mode, self.cotangent, terms) for mode, terms in self._plain_terms.items()
        ]
        if self._reweigh and not self.still:
            balanced = self._balanced()
            self._comparisons += [
                self._compare(mode, balanced, self._terms(mode, balanced))
                for mode in self.site.modes
            ]
        self.plain = self._comparisons[0]
        ranks = ["wrong", "doubtful", "agrees"]
        self.worst = min(self._comparisons, key=lambda each: ranks.index(each.status))

    def _is_settled(self, comparison: Comparison) -> bool:
        sharp = comparison.bound <= np.sqrt(self.tight) * comparison.size
        close = comparison.mismatch <= 2 * comparison.error + self.tight * comparison.size
        kinked = comparison.resolution > self.tight and self.is_kinked()
        return bool(sharp and close and not kinked)

    def _compare(self, mode: str, cotangent: Array, terms: Array) -> Comparison:
        claimed = float(terms.sum())
        # The terms of a tangent have already cancelled, so the gradient's give the scale.
        if mode == "forward" and "reverse" in self.site.modes:
            terms = self._terms("reverse", cotangent)
        size = max(abs(claimed), float(norm(terms)))
        slack = self.tight * size
        measured, error = map(float, self.table.best.along(cotangent))
        mismatch = abs(claimed - measured)
        result = Comparison(mode, cotangent, claimed, size, measured, error, "agrees")
        if not np.isfinite(claimed):
            result.status, result.size = "doubtful", 0.0
            return result
        slopes, errors = self.table.rows.along(cotangent)
        misses = np.abs(slopes - claimed)
        bounds = np.where(misses <= AGREE * errors + slack, misses + 2 * errors, np.inf)
        row = int(np.argmin(bounds))
        vouched = bounds[row] < mismatch / 2 and not _ripples(self.line.steps, errors[:row])
        if mismatch > AGREE * error + slack and not vouched:
            result.status = "wrong" if mismatch > BLAME * error + slack else "doubtful"
        elif bounds[row] < result.bound:
            result.measured, result.error = float(slopes[row]), float(errors[row])
        return result

    def _balanced(self) -> Array:
        """Weigh the outputs so that neither a large nor a noisy one drowns the rest.

        Within one array the weights keep to a range that a right gradient can sum without loss.
        """
        best, function = self.table.best, self.site.function
        error = best.scatter + best.bias
        sharp = np.where(error < np.abs(best.slope), np.abs(best.slope), 0.0) * function.live
        floors = [100 * s.eps / self.tight * sharp[s.span].max(initial=0) for s in function.outputs]
        floors = [floor or max(floors) for floor in floors]
        scale = np.maximum(np.maximum(sharp, error / self.tight), function.outputs.spread(floors))
        scale = np.where(function.live & (scale > 0), scale, np.inf)
        weights = np.nan_to_num(scale.min() / scale)
        weights[weights < self.line.eps**3] = 0.0
        return function.rounded(-self.cotangent * weights, function.outputs)

    def resolution(self) -> float:
        """Return by what share the whole gradient may be off, blurred outputs counting in full."""
        plain, best = self.plain, self.table.best
        bound, error = plain.bound, best.scatter + best.bias
        slopes = np.abs(best.slope[(error < np.abs(best.slope)) & (self.cotangent != 0)])
        if plain.resolution > np.sqrt(self.tight) and self._reweigh and slopes.size:
            sharp = np.where(error < STRICT * slopes.mean(), self.cotangent, 0.0)
            terms = self._terms(plain.mode, sharp)
            blurred = float(np.abs(self._plain_terms[plain.mode] - terms).sum())
            bound = min(bound, self._compare(plain.mode, sharp, terms).bound + blurred)
        return bound / abs(plain.claimed) if abs(plain.claimed) > 0 else np.inf

    def is_kinked(self) -> bool:
        """Tell whether the slopes of some output differ on the two sides at the least steps."""
        return bool(self.table.kinked[self.cotangent != 0].any())

    def is_sharp(self) -> bool:
        """Tell whether the claim agrees sharply enough to pass.

        Wide stairs that the last place of the outputs does not explain may be meant, as those of
        `round` are, so they get less benefit of the doubt.
        """
        if self.worst.status != "agrees" or (resolution := self.resolution()) > LOOSEST:
            return False
        if resolution <= STRICT:
            return True
        used = self.cotangent != 0
        stuck = (self.ladder.moves(self.ladder.low)[:, used] == 0).all()
        last_place = norm(self.cotangent[used] * self.table.rounding[used])
        return bool(not stuck or self.plain.error < 200 * last_place)

    def strongest_part(self, comparison: Comparison) -> tuple[int, Comparison]:
        """Group the outputs by their best row; return the rung and comparison that agree least."""
        choice, cotangent = self.table.choice, comparison.cotangent
        rungs = np.unique(choice[cotangent != 0])
        if len(rungs) == 1:
            return int(rungs[0]), comparison
        masked = (np.where(choice == rung, cotangent, 0.0) for rung in rungs)
        parts = [self._compare(comparison.mode, u, self._terms(comparison.mode, u)) for u in masked]
        scores = [np.divide(p.mismatch, p.error + self.tight * p.size) for p in parts]
        strongest = int(np.argmax(np.nan_to_num(scores)))
        return int(rungs[strongest]), parts[strongest]

    def finest_witness(self, comparison: Comparison, rung: int) -> int:
        """Return the finest rung, up to a given one, whose row still shows a mismatch clearly."""
        slopes, errors = self.table.rows.along(comparison.cotangent)
        alike = np.abs(slopes - comparison.measured) < comparison.mismatch / 4
        clear = alike & (errors < comparison.mismatch / (3 * BLAME))
        return int(np.flatnonzero(clear).min(initial=rung))
