"""When pairs share a series so much that its gradient should not be kept for each of them."""

import math

from softwarp._core import DIFFERENTIABLE, LENGTHS, Call, Shape, direction_name
from softwarp._core.batching import batch_axes, batch_shape

MOST_KEPT = 2**20
"""Up to so many entries, keeping each pair's gradients is quicker than a second sweep."""


def shares_series(call: Call) -> bool:
    """Whether its gradients are better summed by the library. An unknown extent counts as large."""
    x, y = (tuple(call.arrays[series].shape) for series in LENGTHS)
    if len(x) == len(y) and not any(map(_is_one, x[:-2] + y[:-2])):
        return False
    axes, batch = batch_axes(call), batch_shape(call)
    if not any(
        _stretches(axes[series], batch) and _is_large(call, series, batch) for series in LENGTHS
    ):
        return False
    # A series that comes with several lengths, or moves in several ways, is not one series.
    numbers = [direction_name(name) for name in DIFFERENTIABLE]
    return not any(
        _stretches(axes[series], axes[name])
        for series, lengths in LENGTHS.items()
        for name in (lengths, direction_name(series), *numbers)
        if name in axes
    )


def _is_one(extent: object) -> bool:
    return type(extent) is int and extent == 1  # comparing a compiler's symbol would pin it down


def _stretches(own: Shape, other: Shape) -> bool:
    padded = (1,) * len(other) + own
    return any(
        _is_one(a) and not _is_one(b) for a, b in zip(padded[::-1], other[::-1], strict=False)
    )


def _is_large(call: Call, series: str, batch: Shape) -> bool:
    shape = (*batch, *call.arrays[series].shape[-2:])
    return not all(type(extent) is int for extent in shape) or math.prod(shape) > MOST_KEPT
