"""Values and derivatives held against those of a reference, entry by entry."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from softwarp.gradcheck._function.function import Function
from softwarp.gradcheck._function.layout import Slot
from softwarp.gradcheck._libraries import Array
from softwarp.gradcheck._measure.probe import BLURRED
from softwarp.gradcheck._measure.site import Site
from softwarp.gradcheck._measure.vectors import norm, random_weights, rms
from softwarp.gradcheck._report import Agreement, Finding, FindingError, Report, Sample
from softwarp.gradcheck._verdict.diagnosis import describe
from softwarp.gradcheck._verdict.locate import Entries
from softwarp.gradcheck._verdict.patterns import cotangent_pattern, value_pattern

from .bars import ENTRY_BARS, Pair, floor_of, misrounded, points_near

_SAMPLES, _MARGIN = 8, 4.0
"""The ratio of two rms of 8 samples is under a quarter of its true value less than once in 1000."""


def _derivative(function: Function, mode: str, point: Array) -> Callable[[Array], Array]:
    return function.gradient_map(point) if mode == "reverse" else partial(function.tangent, point)


class Entrywise:
    """Compares one order of a function with the same order of its reference."""

    def __init__(self, reference: Function, site: Site, report: Report) -> None:
        self._function, self._reference = site.function, reference
        self._site, self._rng, self._report = site, site.rng, report

    def _differs(self, point: Array) -> str:
        near = "" if point is self._function.point else " at a point near the given one"
        return f"differs from the reference{near}"

    def check_values(self, point: Array, value: Array) -> None:
        """Fail a value that is not the reference's."""
        function, expected = self._function, self._reference(point)
        for slot in function.outputs:
            shaken = map(self._reference, points_near(function, point, self._rng))
            if not (pair := Pair.of(function, slot, value, expected, shaken)).agrees():
                k = int(np.argmax(pair.scores))
                raise function.fault(
                    f"{function.title} {self._differs(point)}: {slot.describe(slot.start + k)} is "
                    f"{pair.found[k]:z.9g}, and not {pair.expected[k]:z.9g} +- {pair.bars[k]:.1e}; "
                    "if it uses a coarser dtype inside, pass a tolerance"
                )

    def check_derivatives(self, modes: tuple[str, ...], other: Array) -> None:
        """Judge each input at the point, and fail one that is wrong at the other point."""
        function, report = self._function, self._report
        for slot in function.probed:
            results = [self._judge(mode, slot) for mode in modes]
            report.findings += [each for each in results if isinstance(each, Finding)]
            agreements = [each for each in results if isinstance(each, Agreement)]
            if agreements == results:
                words = f"{function.name_mode(' and '.join(modes))}, against the reference"
                worst = max(agreements, key=lambda agreement: agreement.bound)
                report._agreements.append(worst._replace(modes=words))
            for mode in modes:
                next(self._samples(mode, slot, other))

    def _judge(self, mode: str, slot: Slot) -> Agreement | Finding:
        function = self._function
        samples = self._samples(mode, slot, function.point)
        rows = np.array([next(samples) for _ in range(_SAMPLES)])
        claimed, size, error, nonzero = map(rms, rows.T)
        label = f"order {function.order}, {slot.name}"
        self._report._samples.append(Sample(label, claimed, size, error))
        if error < (BLURRED + function.source.tolerance) * size:
            return Agreement(function.order, mode, slot.name, _MARGIN * error / size, zero=False)
        if not nonzero and np.isfinite(error):
            return Agreement(function.order, mode, slot.name, _MARGIN * error, zero=True)
        message = (
            f"the derivative differs from the reference by {np.divide(error, size):.1e} of its "
            f"length, which a kink or the rounding of {function.title} may explain"
        )
        return Finding("inconclusive", message, function.order, function.name_mode(mode), slot.name)

    def _samples(self, mode: str, slot: Slot, point: Array) -> Iterator[Array]:
        """Compare an input's gradients, or the tangents that it causes, under random weights.

        Yield the lengths of the claim, the reference, and their difference.
        A fourth number is 0 if the reference is zero.
        """
        function, reverse = self._function, mode == "reverse"
        derivatives = [_derivative(each, mode, point) for each in (function, self._reference)]
        inside = function.inputs.mask([slot]) & function.movable
        results = [slot] if reverse else [s for s in function.outputs if s.active and s.size]
        while True:
            if reverse:
                weights = self._site.cotangent()
                found, expected = (np.where(inside, each(weights), 0.0) for each in derivatives)
            else:
                weights = function.inputs.rounded(random_weights(self._rng, inside.size) * inside)
                found, expected = (each(weights) for each in derivatives)
            lengths = np.zeros(4)
            for result in results:
                pair = Pair.of(
                    function, result, found, expected, self._shaken(mode, point, weights)
                )
                floor, zero = floor_of(function, slot, result, pair.expected)
                if not pair.agrees(floor):
                    raise self._blame(mode, point, slot, result, weights, pair)
                own = norm(np.array([pair.found, pair.expected, pair.found - pair.expected]))
                lengths = np.hypot(lengths, [*own, not zero])
            yield lengths

    def _shaken(self, mode: str, point: Array, weights: Array) -> Iterator[Array]:
        function, rng = self._function, self._rng
        places = points_near(function, point, rng), misrounded(function, weights, weights, rng)
        for moved, reweighed in zip(*places, strict=True):
            try:
                yield _derivative(self._reference, mode, moved)(reweighed)
            except FindingError:
                continue  # The shake has left the domain.

    def _blame(
        self, mode: str, point: Array, slot: Slot, result: Slot, weights: Array, pair: Pair
    ) -> FindingError:
        function, scores = self._function, pair.scores
        message, order = f"the derivative {self._differs(point)}", np.argsort(-scores)
        finding = Finding("fail", message, function.order, function.name_mode(mode), slot.name)
        found, expected, bars = (each[order] for each in pair)
        if mode == "forward":
            message += f" at {result.describe(result.start + order[0])} (for a random direction)"
            claimed, measured, bar = float(found[0]), float(expected[0]), float(bars[0])
            return FindingError(
                replace(finding, message=message, claimed=claimed, measured=measured, error=bar)
            )
        alone = np.count_nonzero(scores > ENTRY_BARS) == 1
        # Narrower bars let the pattern see a small factor that only the L2 norm has shown.
        bars = bars * min(scores.max() / ENTRY_BARS, 1.0)
        entries = Entries(slot, slot.start + order, found, expected, bars, alone)
        site = replace(self._site, point=point)
        pattern = cotangent_pattern(site, weights, entries)
        pattern = pattern or value_pattern(site, weights, entries, weights)
        return describe(replace(finding, pattern=pattern), entries, weights, site)
