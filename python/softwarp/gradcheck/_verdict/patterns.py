"""Words for how a wrong gradient relates to the measured one."""

from collections.abc import Iterator

import numpy as np

from softwarp.gradcheck._libraries import Array
from softwarp.gradcheck._measure.site import Site

from .locate import Entries

_FACTORS = {
    -1.0: "the measured value with the wrong sign",
    2.0: "twice the measured value",
    0.5: "half the measured value",
}
_DIGITS = 5, 12
"""The least and the most digits of a factor. Beyond those, a measurement has none."""
_BARS = 4
"""A value fits a measured one within this many error bars, and the share below."""
_SAME = 2e-6
"""Values that differ by this share are the same. It is under the least share that is blamed."""


def times(factor: float) -> str:
    """Name a factor, with digits enough to tell it from 1."""
    digits = int(np.clip(np.nan_to_num(2 - np.log10(abs(factor - 1))), *_DIGITS))
    return f"{factor + 0.0:.{digits}g} times the measured value"


def _fits(values: Array, entries: Entries, factor: float = 1.0) -> Array:
    """Tell which values are `factor` times the measured ones."""
    allowed = _BARS * entries.error + _SAME * np.abs(entries.measured)
    return np.asarray(np.abs(values - factor * entries.measured) <= abs(factor) * allowed)


def cotangent_pattern(site: Site, cotangent: Array, entries: Entries) -> str | None:
    """Describe a gradient that is not the linear function of its cotangent that it must be."""
    share = max(_SAME, _BARS * site.function.eps)

    def gradient(weights: Array) -> Array:
        return site.gradient(weights)[entries.positions]

    def alike(one: Array, other: Array) -> bool:
        return bool(np.abs(one - other).max() <= _BARS * share * np.abs(one).max())

    if not (claimed := gradient(cotangent)).any():
        return None
    flipped = gradient(-2 * cotangent)
    if alike(claimed, flipped):
        return "the cotangent is ignored"
    if not alike(-2 * claimed, flipped):
        return "not linear in the cotangent"
    mean = cotangent.copy()
    for slot in site.function.outputs:
        slot.of(mean)[...] = slot.of(cotangent).sum() / max(np.prod(slot.shape), 1)
    if not alike(mean, cotangent) and alike(claimed, gradient(mean)) and len(claimed) > 1:
        return "depends only on the sum of the cotangent"
    return None


def _zeros(gradient: Array) -> str | None:
    if not gradient.any():
        return "zero everywhere"
    for axis, length in enumerate(gradient.shape):
        others = tuple(k for k in range(gradient.ndim) if k != axis)
        steps = np.flatnonzero(gradient.any(axis=others)).tolist()
        along = f" of axis {axis}" if others else ""
        if length > 1 and steps in ([0], [length - 1]):
            return f"zero except at the {'last' if steps[0] else 'first'} step{along}"
        if length > 2 and steps == list(range(length - 1)):
            return f"zero at the last step{along}"
    return None


def _factor(entries: Entries) -> str | None:
    sharpest = np.argmax(np.abs(entries.measured) / (entries.error + np.finfo(float).tiny))
    factor = entries.claimed[sharpest] / entries.measured[sharpest]
    for known, words in _FACTORS.items():
        if _fits(entries.claimed, entries, known).all():
            return words
    if factor and np.isfinite(factor) and _fits(entries.claimed, entries, factor).all():
        return times(factor)
    return None


def _rearrangements(site: Site, gradient: Array, entries: Entries) -> Iterator[tuple[str, Array]]:
    """Yield the claimed gradient with each common mix-up undone."""
    slot = entries.slot
    own = slot.of(gradient)
    if slot.parts == 2:
        yield "the complex conjugate of the measured gradient", own.conj()
    for axis in range(own.ndim):
        yield f"the measured gradient reversed along axis {axis}", np.flip(own, axis)
    if own.ndim > 1:
        yield "the transpose of the measured gradient", np.swapaxes(own, -1, -2)
    for other in site.function.inputs:
        if other is not slot and other.parts == slot.parts:
            yield f"swapped: the measured gradient was given to {other.name}", other.of(gradient)


def value_pattern(site: Site, cotangent: Array, entries: Entries, everywhere: Array) -> str | None:
    """Describe the wrong values, from the measured entries and the whole claimed gradient.

    The entries are under a `cotangent` that may leave outputs out, which `everywhere` does not.
    """
    slot, lost = entries.slot, ~_fits(entries.claimed, entries) & (entries.claimed == 0)
    if lost.any() and (words := _zeros(slot.of(site.gradient(everywhere)))):
        return words
    for words, values in _rearrangements(site, site.gradient(cotangent), entries):
        if values.shape == slot.shape:
            numbers = np.ascontiguousarray(values).view(np.float64).ravel()
            if _fits(numbers[entries.positions - slot.start], entries).all():
                return words
    return entry_pattern(entries)


def entry_pattern(entries: Entries) -> str | None:
    """Describe the wrong values, from the measured entries alone."""
    wrong = ~_fits(entries.claimed, entries)
    if entries.alone and not wrong[1:].any() and entries.slot.size > 1:
        return "only this entry is wrong"
    count = f"{wrong.sum()} of the {len(wrong)} entries measured"
    if wrong.any() and not entries.claimed[wrong].any():
        return f"zero where the slope is not, in {count}"
    return _factor(entries) or (f"wrong in {count}" if wrong.any() else None)
