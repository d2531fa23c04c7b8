"""What the Keras losses have in common: masks and live settings. No stored file refers to this."""

import dataclasses
import functools
import numbers
from typing import Any, ClassVar, Self

import keras
import numpy as np
from keras import ops
from keras.src.backend.common.masking import get_keras_mask
from keras.src.losses.loss import reduce_weighted_values

from softwarp._adapters import NUMPY, adapter_for
from softwarp._core import Array, differ, frames
from softwarp._core.moves import Moves, MovesName, Slack
from softwarp._tools.compiled_loss import Programs, programs_on
from softwarp._tools.losses import (
    SCALARS,
    Settings,
    as_batches,
    check_settings,
    described,
    sample_losses,
)


class Loss(keras.losses.Loss):  # type: ignore[misc]
    """A loss between two batches, with each setting as an attribute."""

    _caller: ClassVar[str]
    """The public class that errors name."""
    _setting_names: ClassVar[tuple[str, ...]]

    moves: Moves | MovesName | None = None
    x_slack: Slack = 0
    y_slack: Slack = 0
    _programs = Programs("")  # until the settings are all there

    def __init__(self, reduction: str | None, name: str, dtype: Any, **settings: Any) -> None:
        super().__init__(name=name, reduction=reduction, dtype=dtype)
        for setting, value in settings.items():
            if setting in SCALARS and not isinstance(value, numbers.Real):
                function = "dilate" if "alpha" in settings else "soft_dtw"
                raise TypeError(
                    f"{self._caller}: {setting} must be a number, got {value!r:.60}; to learn it, "
                    f"call softwarp.{function} in a layer, and pass the result to add_loss"
                )
        check_settings(self._caller, settings)
        for setting, value in (settings | {"band": np.asarray(settings["band"]).tolist()}).items():
            setattr(self, setting, value)
        self._programs = programs_on(keras.backend.backend(), self._caller)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._setting_names:
            super().__setattr__(name, value)
            return
        before = self._settings()
        super().__setattr__(name, _plain(self._caller, name, value))
        self._programs.assigned(before, self._settings())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({described(self._settings())})"

    def _settings(self) -> Settings:
        return {name: getattr(self, name, None) for name in self._setting_names}

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Array:
        """Return the reduced loss.

        The base class would weigh the losses by the mask, as if there were one loss per step.
        """
        if sample_weight is not None:
            sample_weight = ops.convert_to_tensor(sample_weight, self.dtype)
            if any(differ(extent, 1) for extent in tuple(sample_weight.shape)[1:]):
                raise ValueError(
                    f"{self._caller}: sample_weight must have shape (batch,), as a sample has one "
                    f"loss, got {tuple(sample_weight.shape)}; use a mask to leave steps out"
                )
            sample_weight = ops.reshape(sample_weight, (-1,))
        with keras.name_scope(self.name):
            losses = self.call(y_true, y_pred)
            counted = None
            for mask in get_keras_mask(y_true), get_keras_mask(y_pred):
                if mask is not None:
                    some = ops.any(_per_step(mask), axis=1)
                    counted = some if counted is None else ops.logical_and(counted, some)
            return reduce_weighted_values(
                losses, sample_weight, counted, self.reduction, self.dtype
            )

    def call(self, y_true: Any, y_pred: Any) -> Array:
        """Return the loss of each sample."""
        losses = functools.partial(self._losses_under, y_true, y_pred)
        return self._programs.run(losses, self._settings())

    def _losses_under(self, y_true: Any, y_pred: Any, settings: Settings) -> Array:
        x_mask, y_mask = get_keras_mask(y_pred), get_keras_mask(y_true)
        given = {"y_pred": y_pred, "y_true": y_true}
        frames.columns_of(self._caller, tuple(given), (y_pred, y_true), are_sets=True)
        arrays = [_read(self._caller, name, value) for name, value in given.items()]
        tensors = [ops.convert_to_tensor(array, self.dtype) for array in arrays]
        x, y = as_batches(self._caller, tuple(given), *tensors)
        settings = dict(settings)
        if x_mask is not None and y_mask is None:
            y_mask = _mask_of_target(_per_step(x_mask), y)
        if x_mask is not None:
            x, settings["x_lengths"] = _packed(x, _per_step(x_mask))
        if y_mask is not None:
            y, settings["y_lengths"] = _packed(y, _per_step(y_mask))
        return sample_losses(self._caller, x, y, settings)

    def get_config(self) -> dict[str, Any]:
        """Return the settings, as plain values that every later release reads."""
        config = {"name": self.name, "dtype": self.dtype, **self._settings()}
        if isinstance(self.moves, Moves):
            config["moves"] = {k: list(a) for k, a in dataclasses.asdict(self.moves).items()}
        return config

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """Undo `get_config`."""
        if isinstance(moves := config.get("moves"), dict):
            config = config | {"moves": Moves(**moves)}
        return cls(**config)


def _plain(caller: str, name: str, value: Any) -> Any:
    """Check a setting, and return it as `get_config` does. A tensor is checked when it is used."""
    if name in ("divergence", "divide_by_length") and not isinstance(value, str):
        return bool(value)
    if name == "reduction" or adapter_for(value) is not NUMPY:
        return value
    check_settings(caller, {name: value})
    if name == "moves":
        return value
    return float(value) if name in SCALARS else np.asarray(value).tolist()


def _read(caller: str, name: str, value: Any) -> Any:
    """Read what is no tensor as the functions do. Keras would use the entries under a mask."""
    if adapter_for(value) is not NUMPY:
        return value
    return NUMPY.reals(caller, (name,), (value,))[0]


def _per_step(mask: Array) -> Array:
    """Return a mask as ``(batch, steps)``, or as ``(batch, 1)`` if it masks whole samples."""
    mask = ops.cast(mask, "bool")
    if len(mask.shape) == 1:
        return mask[:, None]
    return ops.any(mask, axis=2) if len(mask.shape) == 3 else mask


def _mask_of_target(mask: Array, target: Array) -> Array | None:
    steps = mask.shape[1], target.shape[1]
    if None not in steps:
        return mask if steps[0] in (1, steps[1]) else None
    # TensorFlow learns these extents only as the graph runs.
    n, m = ops.shape(mask)[1], ops.shape(target)[1]
    stretched = ops.take(mask, ops.minimum(ops.arange(m), n - 1), axis=1)
    return ops.logical_or(stretched, ops.logical_and(ops.not_equal(n, m), ops.not_equal(n, 1)))


def _packed(series: Array, mask: Array) -> tuple[Array, Array]:
    """Move the steps in use to the front, and count them. An empty series gets one zero step."""
    mask = ops.logical_and(mask, ops.ones_like(series[:, :, 0], "bool"))
    used = ops.cast(mask, "int32")
    places = ops.cumsum(ops.ones_like(used), axis=1)
    order = ops.argsort(places + (1 - used) * places[:, -1:], axis=1)
    series = ops.where(mask[:, :, None], series, 0)
    packed = ops.take_along_axis(series, order[:, :, None], axis=1)
    return packed, ops.maximum(ops.sum(used, axis=1), 1)
