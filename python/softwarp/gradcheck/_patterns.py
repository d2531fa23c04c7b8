"""Words for how a wrong gradient relates to the measured one."""

import numpy as np

from ._library import Array
from ._locate import Entries
from ._probe import Comparison, Site

_FACTORS = {
    -1.0: "the measured value with the wrong sign",
    2.0: "twice the measured value",
    0.5: "half the measured value",
}


def _fits(values: Array, entries: Entries, factor: float = 1.0) -> Array:
    """Tell which values are `factor` times the measured ones."""
    allowed = 4 * entries.error + 1e-5 * np.abs(entries.measured)
    return np.asarray(np.abs(values - factor * entries.measured) <= abs(factor) * allowed)


def _alike(one: Array, other: Array) -> bool:
    return bool(np.abs(one - other).max() <= 1e-5 * np.abs(one).max())


def cotangent_pattern(site: Site, comparison: Comparison, entries: Entries) -> str | None:
    """Describe a gradient that is not the linear function of its cotangent that it must be."""
    cotangent = comparison.cotangent

    def gradient(weights: Array) -> Array:
        return site.gradient(weights)[entries.positions]

    if comparison.mode != "reverse" or not (claimed := gradient(cotangent)).any():
        return None
    flipped = gradient(-2 * cotangent)
    if _alike(claimed, flipped):
        return "the cotangent is ignored"
    if not _alike(-2 * claimed, flipped):
        return "not linear in the cotangent"
    mean = cotangent.copy()
    for slot in site.function.outputs:
        mean[slot.span] = cotangent[slot.span].sum() / max(np.prod(slot.shape), 1)
    if not _alike(mean, cotangent) and _alike(claimed, gradient(mean)) and len(claimed) > 1:
        return "depends only on the sum of the cotangent"
    return None


def _zeros(gradient: Array) -> str | None:
    if not gradient.any():
        return "zero everywhere"
    for axis, length in enumerate(gradient.shape):
        others = tuple(k for k in range(gradient.ndim) if k != axis)
        steps = np.flatnonzero(gradient.any(axis=others)).tolist()
        if length > 1 and steps in ([0], [length - 1]):
            along = f" of axis {axis}" if others else ""
            return f"zero except at the {'last' if steps[0] else 'first'} step{along}"
    return None


def _factor(entries: Entries) -> str | None:
    sharpest = np.argmax(np.abs(entries.measured) / (entries.error + np.finfo(float).tiny))
    factor = entries.claimed[sharpest] / entries.measured[sharpest]
    for known, words in _FACTORS.items():
        if _fits(entries.claimed, entries, known).all():
            return words
    if factor and np.isfinite(factor) and _fits(entries.claimed, entries, factor).all():
        return f"{factor:.5g} times the measured value"
    return None


def _misplaced(site: Site, gradient: Array, entries: Entries) -> str | None:
    slot = entries.slot
    own = slot.of(gradient)
    candidates = {
        f"the measured gradient reversed along axis {axis}": np.flip(own, axis)
        for axis in range(own.ndim)
    }
    if own.ndim > 1:
        candidates["the transpose of the measured gradient"] = np.swapaxes(own, -1, -2)
    for other in site.function.inputs:
        if other is not slot:
            candidates[f"swapped: the measured gradient was given to {other.name}"] = other.of(
                gradient
            )
    for words, values in candidates.items():
        if values.shape == slot.shape:
            picked = values.ravel()[entries.positions - slot.span.start]
            if _fits(picked, entries).all():
                return words
    return None


def value_pattern(site: Site, comparison: Comparison, entries: Entries) -> str | None:
    """Describe the wrong values, from the measured entries and the whole claimed gradient."""
    wrong = ~_fits(entries.claimed, entries)
    missing = wrong.any() and not entries.claimed[wrong].any()
    if comparison.mode == "reverse":
        gradient = site.gradient(comparison.cotangent)
        words = _zeros(entries.slot.of(gradient)) if missing else None
        if words := words or _misplaced(site, gradient, entries):
            return words
    if entries.alone and not wrong[1:].any() and np.prod(entries.slot.shape) > 1:
        return "only this entry is wrong"
    count = f"{wrong.sum()} of the {len(wrong)} entries measured"
    if missing:
        return f"zero where the slope is not, in {count}"
    return _factor(entries) or (f"wrong in {count}" if wrong.any() else None)
