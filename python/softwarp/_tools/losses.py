"""What the loss classes share: their checks, the loss of each sample, and their description.

A loss's settings are options of `soft_dtw`, "divide_by_length", and either "divergence" or, for
DILATE, "alpha".
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from softwarp._adapters import adapter_for
from softwarp._core import Adapter, Array, Call, Operation, differ, frames, result_of
from softwarp._core.channels import transpose_advice
from softwarp._core.options import DIFFERENTIABLE, DOCUMENTED_DEFAULTS, OPTIONS
from softwarp._core.settings import switch
from softwarp._functions.alignment_losses import dilate_call
from softwarp._functions.arguments import series_call
from softwarp._operations import SHARP_DIVERGENCE, value_operation
from softwarp._operations.sources import steps_in_use

Settings: TypeAlias = Mapping[str, Any]
Divergence: TypeAlias = bool | Literal["sharp"]

SCALARS = "alpha", *DIFFERENTIABLE
"""The settings that a compiled program may read at each call."""

_USUAL = DOCUMENTED_DEFAULTS | {"divide_by_length": False, "persistent": True}
_ALWAYS_SHOWN = "gamma", "metric"


def check_settings(caller: str, settings: Settings) -> None:
    """Refuse some or all bad settings when they are made, and not at the first batch."""
    switch(caller, "divide_by_length", settings.get("divide_by_length", False))
    divergence = settings.get("divergence", False)
    if not isinstance(divergence, bool | np.bool_) and not _is_sharp(divergence):
        raise TypeError(
            f"{caller}: divergence must be True or False, or 'sharp', got {divergence!r}"
        )
    band_shape = np.shape(settings.get("band", 0))
    series = np.zeros(band_shape[0] if band_shape else 1)
    _call(caller, series, series, settings)


def plain_divergence(divergence: Any) -> Divergence:
    """Return a checked setting as a Python value."""
    return "sharp" if _is_sharp(divergence) else bool(divergence)


def as_batches(caller: str, names: Sequence[str], x: Any, y: Any) -> list[Array]:
    """Return ``(batch, n)`` or ``(batch, n, d)`` arrays as ``(batch, n, d)``."""
    frames.columns_of(caller, names, (x, y), are_sets=True)
    given = adapter_for(x, y, caller=caller).reals(caller, names, (x, y))
    for name, array in zip(names, given, strict=True):
        if len(array.shape) not in (2, 3):
            raise ValueError(
                f"{caller}: {name} must have shape (batch, n) or (batch, n, d), "
                f"got {tuple(array.shape)}"
            )
    x, y = [array[..., None] if len(array.shape) == 2 else array for array in given]
    if differ(x.shape[-1], y.shape[-1]):
        raise ValueError(
            f"{caller}: {names[0]} has {x.shape[-1]} channels and {names[1]} has {y.shape[-1]}; "
            f"their shapes are {tuple(given[0].shape)} and {tuple(given[1].shape)}, read as "
            f"(batch, n) or (batch, n, d){transpose_advice(names, x.shape, y.shape)}"
        )
    return [x, y]


def sample_losses(caller: str, x: Array, y: Array, settings: Settings) -> Array:
    """Return one loss per pair of two batches."""
    x, y = as_batches(caller, ("x", "y"), x, y)
    adapter, call = _call(caller, x, y, settings)
    losses = result_of(adapter, call)
    if not settings["divide_by_length"]:
        return losses
    n, m = steps_in_use(adapter, call)
    return losses / ((n + m) / 2)


def described(settings: Settings) -> str:
    """Return the main settings and all that are not the default, as arguments."""
    shown = []
    for name, value in settings.items():
        if name == "band" and (shape := np.shape(value)):
            shown.append(f"band=<ranges for {shape[0]} steps>")
        elif name in _ALWAYS_SHOWN or name not in _USUAL or repr(value) != repr(_USUAL[name]):
            shown.append(f"{name}={value!r}")
    return ", ".join(shown)


def _is_sharp(divergence: Any) -> bool:
    return isinstance(divergence, str) and divergence == "sharp"


def _call(caller: str, x: Array, y: Array, settings: Settings) -> tuple[Adapter, Call]:
    options = {name: value for name, value in settings.items() if name in OPTIONS}
    if "alpha" in settings:
        return dilate_call(caller, x, y, settings["alpha"], options)
    return series_call(_operation(settings.get("divergence", False)), caller, x, y, options)


def _operation(divergence: Any) -> Operation:
    return SHARP_DIVERGENCE if _is_sharp(divergence) else value_operation(bool(divergence))
