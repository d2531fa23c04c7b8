"""What the loss classes share: their checks, and the loss of each sample."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from softwarp._adapters import adapter_for
from softwarp._core import Array, differ, result_of, settings
from softwarp._functions.arguments import series_call
from softwarp._operations import value_operation
from softwarp._operations.sources import steps_in_use

CALLER = "SoftDTWLoss"


def check_settings(options: Mapping[str, Any], **switches: object) -> None:
    """Refuse bad options when a loss is made, and not at its first batch."""
    for name, value in switches.items():
        settings.switch(CALLER, name, value)
    band_shape = np.shape(options.get("band", 0))
    series = np.zeros(band_shape[0] if band_shape else 1)
    series_call(value_operation(bool(switches.get("divergence"))), CALLER, series, series, options)


def as_batches(names: Sequence[str], x: Any, y: Any) -> list[Array]:
    """Return ``(batch, n)`` or ``(batch, n, d)`` arrays as ``(batch, n, d)``."""
    given = adapter_for(x, y, caller=CALLER).reals(CALLER, names, (x, y))
    for name, array in zip(names, given, strict=True):
        if len(array.shape) not in (2, 3):
            raise ValueError(
                f"{CALLER}: {name} must have shape (batch, n) or (batch, n, d), "
                f"got {tuple(array.shape)}"
            )
    batches = [array[..., None] if len(array.shape) == 2 else array for array in given]
    if differ(batches[0].shape[-1], batches[1].shape[-1]):
        raise ValueError(
            f"{CALLER}: {names[0]} has {batches[0].shape[-1]} channels and {names[1]} has "
            f"{batches[1].shape[-1]}; their shapes are {tuple(given[0].shape)} and "
            f"{tuple(given[1].shape)}, read as (batch, n) or (batch, n, d)"
        )
    return batches


def sample_losses(
    x: Array, y: Array, options: Mapping[str, Any], divergence: bool, divide_by_length: bool
) -> Array:
    """Return one loss per pair of two batches."""
    x, y = as_batches(("x", "y"), x, y)
    adapter, call = series_call(value_operation(divergence), CALLER, x, y, options)
    losses = result_of(adapter, call)
    if not divide_by_length:
        return losses
    n, m = steps_in_use(adapter, call)
    return losses / ((n + m) / 2)
