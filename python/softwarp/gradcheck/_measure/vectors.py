"""Lengths of vectors, and random ones."""

import numpy as np

from softwarp.gradcheck._libraries import Array

_SAFE_LENGTHS = 1e-140, 1e140
"""Between these, no square that matters to a length overflows or underflows."""
_SIZES = np.concatenate([np.linspace(0.5, 0.9, 1024), np.linspace(1.1, 1.5, 1024)])
_WEIGHTS: Array = np.concatenate([_SIZES, -_SIZES])
"""Looking weights up is several times quicker than drawing them."""


def dot(rows: Array, vector: Array) -> Array:
    """Return ``rows @ vector`` without BLAS, whose idle threads would slow those of f."""
    return np.asarray(np.einsum("...i,...i", rows, vector))


def norm(terms: Array) -> Array:
    """Return the Euclidean length along the last axis, free of overflow and underflow."""
    length = np.sqrt(dot(terms, terms))
    safe = (length > _SAFE_LENGTHS[0]) & (length < _SAFE_LENGTHS[1])
    if safe.all() or not terms.any():
        return np.asarray(length)
    return np.asarray(np.hypot.reduce(terms, axis=-1, initial=0.0))  # Much slower.


def rms(terms: Array) -> float:
    """Return the root of the mean square, which is 0 for no terms."""
    return float(norm(terms) / np.sqrt(max(terms.size, 1)))


def random_signs(rng: np.random.Generator, size: int) -> Array:
    """Return entries of 1 or -1."""
    return np.asarray(2 * rng.integers(2, size=size, dtype=np.int8) - 1)


def random_weights(rng: np.random.Generator, size: int) -> Array:
    """Return entries of either sign, between 0.5 and 0.9 or between 1.1 and 1.5.

    A weight near 0 would hide its output, and one near 1 a gradient that ignores its cotangent.
    """
    return _WEIGHTS.take(rng.integers(len(_WEIGHTS), size=size, dtype=np.uint16), mode="clip")
