"""Soft-DTW as a Keras 3 loss, on the TensorFlow, JAX and PyTorch back ends."""

import dataclasses
import functools
import numbers
from typing import Any

import numpy as np

from softwarp._adapters import NUMPY, adapter_for
from softwarp._core import DIFFERENTIABLE, Array, differ, needs
from softwarp._core.moves import Moves, MovesName, Slack
from softwarp._core.options import MetricName
from softwarp._tools.compiled_loss import Programs, Settings, programs_on
from softwarp._tools.losses import CALLER, as_batches, check_settings, sample_losses

with needs("softwarp.keras", "keras"):
    import keras
    from keras import ops
    from keras.src.backend.common.masking import get_keras_mask
    from keras.src.losses.loss import reduce_weighted_values

__all__ = ["SoftDTWLoss"]

_OPTIONS = "gamma", "metric", "band", "warp_penalty", "moves", "x_slack", "y_slack"
_SWITCHES = "divergence", "divide_by_length"
_SETTINGS = *_OPTIONS, *_SWITCHES, "reduction"


@keras.saving.register_keras_serializable(package="softwarp")
class SoftDTWLoss(keras.losses.Loss):  # type: ignore[misc]
    """Soft-DTW, or its divergence, between batches shaped ``(batch, n)`` or ``(batch, n, d)``.

    Masked steps of the prediction are left out, wherever they lie. So are the same steps of the
    target, if it has as many and no mask of its own. A sample with no step left does not count.
    Sample weights are per sample. Import this module before loading a model that uses the loss.

    Parameters
    ----------
    gamma : float, default 1.0
        The smoothing. Assign ``loss.gamma = 0.5`` in a callback to anneal it. On JAX each change
        compiles every program again, so make one per epoch and not one per batch.
    divergence : bool, default False
        Use `softwarp.divergence`, which is 0 for a perfect prediction.
    divide_by_length : bool, default False
        Divide each sample's loss by ``(n + m) / 2``, counting the steps in use.
    metric, band, warp_penalty, moves, x_slack, y_slack
        As for `softwarp.soft_dtw`, with the prediction as x.
    reduction, name, dtype
        As for any Keras loss.

    Examples
    --------
    >>> from softwarp.keras import SoftDTWLoss
    >>> loss = SoftDTWLoss(divergence=True)
    >>> print(f"{float(loss([[1, 2, 3, 4]], [[1, 2, 2, 3]])):.4f}")
    1.3094
    """

    moves: Moves | MovesName | None = None
    x_slack: Slack = 0
    y_slack: Slack = 0
    _programs = Programs()  # until the settings are all there

    def __init__(
        self,
        gamma: float = 1.0,
        divergence: bool = False,
        *,
        divide_by_length: bool = False,
        metric: MetricName = "sqeuclidean",
        band: int | Array | None = None,
        warp_penalty: float = 0.0,
        moves: Moves | MovesName | None = None,
        x_slack: Slack = 0,
        y_slack: Slack = 0,
        reduction: str | None = "sum_over_batch_size",
        name: str = "soft_dtw_loss",
        dtype: Any = None,
    ) -> None:
        super().__init__(name=name, reduction=reduction, dtype=dtype)
        scalars = {"gamma": gamma, "warp_penalty": warp_penalty}
        for setting, value in scalars.items():
            if not isinstance(value, numbers.Real):
                raise TypeError(
                    f"{CALLER}: {setting} must be a number, got {value!r:.60}; to learn it, "
                    "call softwarp.soft_dtw in a layer, and pass the result to add_loss"
                )
        options = {**scalars, "metric": metric, "band": band}
        options |= {"moves": moves, "x_slack": x_slack, "y_slack": y_slack}
        check_settings(options, divergence=divergence, divide_by_length=divide_by_length)
        self.gamma, self.warp_penalty = gamma, warp_penalty
        self.divergence, self.divide_by_length = divergence, divide_by_length
        self.metric, self.band = metric, np.asarray(band).tolist()
        self.moves, self.x_slack, self.y_slack = moves, x_slack, y_slack
        self._programs = programs_on(keras.backend.backend())

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in _SETTINGS:
            super().__setattr__(name, value)
            return
        before = self._settings()
        super().__setattr__(name, _plain(name, value))
        self._programs.assigned(before, self._settings())

    def _settings(self) -> Settings:
        return {name: getattr(self, name, None) for name in _SETTINGS}

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Array:
        """Return the reduced loss.

        The base class would weigh the losses by the mask, as if there were one loss per step.
        """
        if sample_weight is not None:
            sample_weight = ops.convert_to_tensor(sample_weight, self.dtype)
            if any(differ(extent, 1) for extent in tuple(sample_weight.shape)[1:]):
                raise ValueError(
                    f"{CALLER}: sample_weight must have shape (batch,), as a sample has one "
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
        tensors = [ops.convert_to_tensor(_read(*named), self.dtype) for named in given.items()]
        x, y = as_batches(tuple(given), *tensors)
        options = {name: settings[name] for name in _OPTIONS}
        if x_mask is not None and y_mask is None:
            y_mask = _mask_of_target(_per_step(x_mask), y)
        if x_mask is not None:
            x, options["x_lengths"] = _packed(x, _per_step(x_mask))
        if y_mask is not None:
            y, options["y_lengths"] = _packed(y, _per_step(y_mask))
        return sample_losses(x, y, options, settings["divergence"], settings["divide_by_length"])

    def get_config(self) -> dict[str, Any]:
        """Return the settings, as plain values that every later release reads."""
        config = {"name": self.name, "dtype": self.dtype, **self._settings()}
        if isinstance(self.moves, Moves):
            config["moves"] = {k: list(a) for k, a in dataclasses.asdict(self.moves).items()}
        return config

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "SoftDTWLoss":
        """Undo `get_config`."""
        if isinstance(moves := config.get("moves"), dict):
            config = config | {"moves": Moves(**moves)}
        return cls(**config)


def _plain(name: str, value: Any) -> Any:
    """Check a setting, and return it as `get_config` does. A tensor is checked when it is used."""
    if name in _SWITCHES:
        return bool(value)
    if name == "reduction" or adapter_for(value) is not NUMPY:
        return value
    check_settings({name: value})
    if name == "moves":
        return value
    return float(value) if name in DIFFERENTIABLE else np.asarray(value).tolist()


def _read(name: str, value: Any) -> Any:
    """Read what is no tensor as the functions do. Keras would use the entries under a mask."""
    if adapter_for(value) is not NUMPY:
        return value
    return NUMPY.reals(CALLER, (name,), (value,))[0]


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
