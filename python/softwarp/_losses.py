"""What the loss classes share: their checks, and the loss of each sample."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from softwarp import _settings
from softwarp._adapters import adapter_for
from softwarp._adapters.batching import differ
from softwarp._arguments import check_ranges, series_arguments
from softwarp._options import Array

OPERATION = "SoftDTWLoss"


def check_settings(options: Mapping[str, Any], **switches: object) -> None:
    """Refuse bad options when a loss is made, and not at its first batch."""
    for name, value in switches.items():
        _settings.switch(OPERATION, name, value)
    band_shape = np.shape(options.get("band", 0))
    series = np.zeros(band_shape[0] if band_shape else 1)
    checked = series_arguments(OPERATION, series, series, options)[3]
    check_ranges(OPERATION, checked.ranges, bool(switches.get("divergence")), ragged=False)


def as_batches(names: Sequence[str], x: Any, y: Any) -> list[Array]:
    """Return ``(batch, n)`` or ``(batch, n, d)`` arrays as ``(batch, n, d)``."""
    given = adapter_for(x, y, operation=OPERATION).reals(OPERATION, names, (x, y))
    for name, array in zip(names, given, strict=True):
        if len(array.shape) not in (2, 3):
            raise ValueError(
                f"{OPERATION}: {name} must have shape (batch, n) or (batch, n, d), "
                f"got {tuple(array.shape)}"
            )
    batches = [array[..., None] if len(array.shape) == 2 else array for array in given]
    if differ(batches[0].shape[-1], batches[1].shape[-1]):
        raise ValueError(
            f"{OPERATION}: {names[0]} has {batches[0].shape[-1]} channels and {names[1]} has "
            f"{batches[1].shape[-1]}; their shapes are {tuple(given[0].shape)} and "
            f"{tuple(given[1].shape)}, read as (batch, n) or (batch, n, d)"
        )
    return batches


def sample_losses(
    x: Array, y: Array, options: Mapping[str, Any], divergence: bool, divide_by_length: bool
) -> Array:
    """Return one loss per pair of ``(batch, steps, channels)``."""
    adapter, x, y, checked = series_arguments(OPERATION, x, y, options)
    losses = adapter.value(x, y, checked, divergence)
    if not divide_by_length:
        return losses
    n, m = [
        adapter.cast(adapter.steps(series, -2)[-1] + 1 if lengths is None else lengths, losses)
        for series, lengths in ((x, checked.x_lengths), (y, checked.y_lengths))
    ]
    return losses / ((n + m) / 2)
