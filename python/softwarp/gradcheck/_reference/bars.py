"""The error bars that follow from a function's dtype.

An entry's bar has three parts: its own rounding; that of a typical entry, as sums cancel; and the
change in the reference when its inputs and its cotangent are off by a last place of that dtype.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from softwarp.gradcheck._function.function import Function
from softwarp.gradcheck._function.layout import Slot
from softwarp.gradcheck._libraries import Array
from softwarp.gradcheck._libraries.formats import FLOAT32, FLOAT64, is_inexact
from softwarp.gradcheck._measure.points import scales
from softwarp.gradcheck._measure.vectors import norm, rms

ENTRY_BARS, WHOLE_BARS = 8.0, 2.0
"""How many error bars one entry may be off by, and a whole array in the L2 norm."""

_LOST = {FLOAT64.eps: 2**16, FLOAT32.eps: 2**7}
"""The last places that a long recurrence loses. Half precision sums in float32, and loses one."""
_ZERO = 2**8 * FLOAT64.eps
"""What the rounding of the reference leaves of a zero derivative, as a share of its values."""
_MOVES = 8
"""How many pairs of opposite moves may go to explain a mismatch. A tie needs several."""


def _eps(function: Function) -> float:
    """Return the spacing of the coarsest dtype that goes in or comes out, checked or not."""
    return max(function.source.coarsest, function.eps, *(s.format.eps for s in function.outputs))


def unit_error(function: Function) -> float:
    """Return the relative error bar of one number."""
    return _eps(function) * _LOST.get(_eps(function), 1)


def misrounded(
    function: Function, vector: Array, lengths: Array, rng: np.random.Generator
) -> Iterator[Array]:
    """Yield a vector as the function's dtype might have rounded it."""
    for _ in range(_MOVES):
        move = _eps(function) * lengths * rng.uniform(-1, 1, vector.size)
        yield from (vector + move, vector - move)


def points_near(function: Function, point: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Yield a point as the function's dtype might have rounded it."""
    return misrounded(function, point, scales(function, point, "own"), rng)


class Pair(NamedTuple):
    """One array from the function and from its reference, with error bars."""

    found: Array
    expected: Array
    bars: Array

    @classmethod
    def of(
        cls, function: Function, slot: Slot, found: Array, expected: Array, shaken: Iterator[Array]
    ) -> "Pair":
        """Take a slot from two vectors. The `shaken` references are drawn only while needed."""
        found, expected = found[slot.span], expected[slot.span]
        # What is not finite in the slot's dtype has no error to measure, and must only be alike.
        rounded = slot.format.rounded(expected)
        finite = np.isfinite(rounded)
        alike = ~finite & ((found == rounded) | (np.isnan(found) & np.isnan(expected)))
        sizes = np.where(finite, np.abs(expected), 0.0)
        # The L2 norm of sizes + rms is at least sqrt(2) times that of the sizes.
        share = unit_error(function) + function.source.tolerance / (WHOLE_BARS * np.sqrt(2))
        base = share * (sizes + rms(sizes)) * is_inexact(slot.dtype) + slot.format.underflow
        pair = cls(np.where(alike, 0.0, found), np.where(alike, 0.0, expected), base)
        while not pair.agrees() and (near := next(shaken, None)) is not None:
            change = np.where(finite, np.abs(near[slot.span] - expected), 0.0)
            pair = pair._replace(bars=np.fmax(pair.bars, base + change))
        return pair

    @property
    def scores(self) -> Array:
        """The mismatch of each entry, in error bars."""
        scores: Array = np.abs(self.found - self.expected) / self.bars
        return np.nan_to_num(scores, nan=np.inf)

    def agrees(self, floor: float = 0.0) -> bool:
        """Tell whether each entry and the whole are within their bars, and a `floor` besides."""
        misses, bars = np.abs(self.found - self.expected), self.bars + floor
        return bool((misses <= ENTRY_BARS * bars).all() and norm(misses) <= WHOLE_BARS * norm(bars))


def floor_of(function: Function, source: Slot, result: Slot, expected: Array) -> tuple[float, bool]:
    """Return an absolute error to allow each entry of a derivative, and whether that is zero.

    A right derivative may come from rounded outputs, as 1 - y^2 does for tanh, and then it has
    their last places. These are shared among the entries of `result`, which is the input `source`
    for a gradient and an output for a tangent.
    """
    values = np.abs(np.where(function.live, function.value, 0.0))
    values = values if result is source else values[result.span]
    share = min(values.sum() / result.size, norm(values) / np.sqrt(result.size))
    # A zero may be the difference of terms that a tiny input has made large, as in x / |x|.
    scale = min(rms(np.where(function.movable, function.point, 0.0)[source.span]) or 1.0, 1.0)
    zero = rms(expected) <= _ZERO * share / scale
    return float(unit_error(function) * share / (scale if zero else 1.0)), bool(zero)
