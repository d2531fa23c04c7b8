"""A function held against a plain implementation in float64, entry by entry.

An entry's error bar is what f's dtype explains: its rounding, that of a typical entry, as sums
cancel, and the change that rounding the inputs and the cotangent makes to the reference.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from softwarp.gradcheck._function.function import Function
from softwarp.gradcheck._function.layout import Slot
from softwarp.gradcheck._libraries import Array
from softwarp.gradcheck._libraries.formats import FLOAT32, FLOAT64, is_inexact
from softwarp.gradcheck._measure.comparison import Claim
from softwarp.gradcheck._measure.draws import Draws
from softwarp.gradcheck._measure.points import scales
from softwarp.gradcheck._measure.probe import LOOSEST
from softwarp.gradcheck._measure.site import Site
from softwarp.gradcheck._measure.vectors import norm, random_weights, rms
from softwarp.gradcheck._report import Agreement, Finding, FindingError, Report, Sample

from .diagnosis import describe
from .locate import Entries
from .patterns import cotangent_pattern, value_pattern
from .resolution import SAMPLES

_ENTRY_BARS, WHOLE_BARS = 8.0, 2.0
"""How many error bars one entry may be off by, and a whole array in the L2 norm."""
_GROWTH = {FLOAT64.eps: 1024, FLOAT32.eps: 32}
"""The last places that a long sum loses. A half-precision kernel sums in float32, and loses one."""
_SHAKES = 8
"""How many pairs of opposite shakes may go to explain a mismatch. A tie needs several."""
_MARGIN = 4.0
"""The ratio of two rms of 8 samples is under a quarter of its true value less than once in 1000."""
_ZERO = 1e-3
"""A gradient under this share of what the last place of f hides is zero."""
_PLOTTED = 200
"""How many entries of a wrong gradient go in the plot."""


def unit_error(function: Function) -> float:
    """Return the relative error bar that follows from a function's dtypes."""
    return function.eps * _GROWTH.get(function.eps, 1)


def shakes(
    function: Function, vector: Array, lengths: Array, rng: np.random.Generator
) -> Iterator[Array]:
    """Yield the vector as f's dtype might have rounded it."""
    for _ in range(_SHAKES):
        move = function.eps * lengths * rng.uniform(-1, 1, vector.size)
        yield from (vector + move, vector - move)


def _excess(found: Array, expected: Array, bars: Array) -> float:
    """Return the mismatch as a share of what is allowed."""
    misses = np.nan_to_num(np.abs(found - expected), nan=np.inf, posinf=np.inf)
    if not misses.any():
        return 0.0
    return float(max((misses / bars).max() / _ENTRY_BARS, norm(misses) / norm(bars) / WHOLE_BARS))


class Reference:
    """Compares one order of a function with the same order of its reference."""

    def __init__(self, reference: Function, draws: Draws, report: Report) -> None:
        self._function, self._reference = draws.function, reference
        self._draws, self._rng, self._report = draws, draws.rng, report

    def _points_near(self, point: Array) -> Iterator[Array]:
        return shakes(self._function, point, scales(self._function, point, "own"), self._rng)

    def _compare(
        self, slot: Slot, found: Array, expected: Array, shaken: Iterator[Array]
    ) -> tuple[Array, Array, Array]:
        """Return a slot's part of both results, and error bars as wide as it takes or can be."""
        function, numbers, whole = self._function, slot.format, expected
        found, expected = found[slot.span], expected[slot.span]
        # What overflows f's dtype has no error to measure, and must only overflow alike.
        rounded = numbers.rounded(expected)
        special = ~np.isfinite(rounded)
        alike = special & ((found == rounded) | (np.isnan(found) & np.isnan(expected)))
        found, expected = np.where(alike, 0.0, found), np.where(alike, 0.0, expected)
        sizes = np.where(special, 0.0, np.abs(expected))
        share = unit_error(function) + function.source.tolerance / (WHOLE_BARS * np.sqrt(2))
        base = share * (sizes + rms(sizes)) * is_inexact(slot.dtype) + numbers.underflow
        bars = base
        while _excess(found, expected, bars) > 1 and (near := next(shaken, None)) is not None:
            bars = np.fmax(bars, base + np.where(special, 0.0, np.abs(near - whole)[slot.span]))
        return found, expected, bars

    def check_values(self, point: Array, value: Array) -> None:
        """Fail a value that is not the reference's."""
        function, wanted = self._function, self._reference(point)
        for slot in function.outputs:
            shaken = map(self._reference, self._points_near(point))
            found, expected, bars = self._compare(slot, value, wanted, shaken)
            if _excess(found, expected, bars) > 1:
                k = int(np.argmax(np.nan_to_num(np.abs(found - expected) / bars, nan=np.inf)))
                raise function.fault(
                    f"{function.title} differs from the reference{self._where(point)}: "
                    f"{slot.describe(slot.start + k)} is {found[k]:z.9g}, and not "
                    f"{expected[k]:z.9g} +- {bars[k]:.1e}"
                )

    def _where(self, point: Array) -> str:
        return "" if point is self._function.point else " at a point near the given one"

    def check_derivatives(self, modes: tuple[str, ...], other: Array) -> None:
        """Judge each input at the point, and fail one that is wrong at the other point."""
        function = self._function
        for slot in (slot for slot in function.inputs if function.movable[slot.span].any()):
            results = [self._judge(mode, slot, function.point, SAMPLES) for mode in modes]
            findings = [result for result in results if isinstance(result, Finding)]
            agreements = [result for result in results if isinstance(result, Agreement)]
            self._report.findings += findings[:1]
            if not findings:
                worst = max(agreements, key=lambda agreement: agreement.bound)
                words = f"{function.name_mode(' and '.join(modes))}, against the reference"
                self._report._agreements.append(worst._replace(modes=words))
            for mode in modes if other is not function.point else ():
                self._judge(mode, slot, other, 1)

    def _derivative(self, subject: Function, mode: str, point: Array) -> Callable[[Array], Array]:
        if mode == "reverse":
            return subject.gradient_map(point)
        return lambda direction: subject.tangent(point, direction)

    def _shaken(self, mode: str, point: Array, weights: Array) -> Iterator[Array]:
        near = shakes(self._function, weights, weights, self._rng)
        for moved, reweighed in zip(self._points_near(point), near, strict=True):
            try:
                yield self._derivative(self._reference, mode, moved)(reweighed)
            except FindingError:
                continue  # The shake has left the domain.

    def _judge(self, mode: str, slot: Slot, point: Array, samples: int) -> Agreement | Finding:
        """Compare an input's gradients, or the tangents that it causes, under random weights."""
        function, reverse = self._function, mode == "reverse"
        site = Site(function, point, function.value, function.value, (mode,))
        claim = site.gradient if reverse else self._derivative(function, mode, point)
        truth = self._derivative(self._reference, mode, point)
        inside = function.inputs.mask([slot]) & function.movable
        errors, sizes, hidden, explained = [], [], 0.0, True
        for _ in range(samples):
            if reverse:
                weights = self._draws.cotangent()
            else:
                weights = function.inputs.rounded(random_weights(self._rng, inside.size) * inside)
            claimed, wanted = claim(weights), truth(weights)
            if reverse:
                claimed, wanted = np.where(inside, claimed, 0.0), np.where(inside, wanted, 0.0)
            misses, lengths = [], []
            for part in [slot] if reverse else [s for s in function.outputs if s.active and s.size]:
                shaken = self._shaken(mode, point, weights)
                found, expected, bars = self._compare(part, claimed, wanted, shaken)
                floor = self._floor(slot, part, reverse)
                if _excess(found, expected, bars + floor) > 1:
                    raise FindingError(
                        self._blame(site, slot, part, weights, found, expected, bars)
                    )
                explained &= _excess(found, expected, bars) <= 1
                misses.append(norm(found - expected))
                lengths.append(norm(expected))
                hidden = max(hidden, floor * np.sqrt(part.size))
            errors.append(norm(np.array(misses)))
            sizes.append(norm(np.array(lengths)))
        error, size = rms(np.array(errors)), rms(np.array(sizes))
        self._report._samples.append(
            Sample(
                f"order {function.order}, {slot.name}",
                float(norm(claimed)),
                float(norm(wanted)),
                error,
            )
        )
        if size <= _ZERO * hidden and not error < LOOSEST * size:
            return Agreement(function.order, mode, slot.name, _MARGIN * error, zero=True)
        if explained and error <= (LOOSEST + function.source.tolerance) * size:
            return Agreement(function.order, mode, slot.name, _MARGIN * error / size, zero=False)
        message = (
            f"the derivative differs from the reference's by {np.divide(error, size):.1e} of its "
            f"length, which a kink or the rounding of {function.title} may explain"
        )
        return Finding("inconclusive", message, function.order, function.name_mode(mode), slot.name)

    def _floor(self, slot: Slot, part: Slot, reverse: bool) -> float:
        """Return the error in a derivative that is worked out from rounded outputs.

        So is 1 - y^2 from y = tanh(x). An entry takes its share of the last places of all outputs.
        """
        function = self._function
        values = np.abs(np.where(function.live, function.value, 0.0))
        length = min(rms(np.where(function.movable, function.point, 0.0)[slot.span]) or 1.0, 1.0)
        share = values.sum() / slot.size if reverse else rms(values[part.span])
        return float(function.eps * share / length)

    def _blame(
        self,
        site: Site,
        slot: Slot,
        part: Slot,
        weights: Array,
        found: Array,
        expected: Array,
        bars: Array,
    ) -> Finding:
        function, (mode,) = self._function, site.modes
        message = f"the derivative differs from the reference's{self._where(site.point)}"
        finding = Finding("fail", message, function.order, function.name_mode(mode), slot.name)
        scores = np.nan_to_num(np.abs(found - expected) / bars, nan=np.inf)
        order = np.argsort(-scores)
        if mode == "forward":
            worst = order[0]
            message += (
                f" in the tangent of {part.describe(part.start + worst)} (for a random direction)"
            )
            numbers = found[worst], expected[worst], bars[worst]
            claimed, measured, error = map(float, numbers)
            return replace(
                finding, message=message, claimed=claimed, measured=measured, error=error
            )
        alone = np.count_nonzero(scores > _ENTRY_BARS) == 1
        # Bars that allow for any kernel would let a small factor pass for 1.
        errors = np.minimum(bars, bars * scores.max() / _ENTRY_BARS)
        entries = Entries(
            slot, slot.start + order, found[order], expected[order], errors[order], alone
        )
        claim = Claim.of(mode, weights, found, 0.0)
        pattern = cotangent_pattern(site, claim, entries) or value_pattern(
            site, claim, entries, weights
        )
        finding, samples = describe(
            replace(finding, pattern=pattern), entries, weights, self._draws
        )
        self._report._samples = samples[:: max(len(samples) // _PLOTTED, 1)]
        return finding
