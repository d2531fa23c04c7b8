"""Soft-DTW and DILATE as Keras 3 losses, on the TensorFlow, JAX and PyTorch back ends."""

from typing import Any

from softwarp._core import Array, needs
from softwarp._core.moves import Moves, MovesName, Slack
from softwarp._core.options import MetricName
from softwarp._tools.losses import Divergence

with needs("softwarp.keras", "keras"):
    import keras

    from softwarp._tools.keras_loss import Loss

__all__ = ["DILATELoss", "SoftDTWLoss"]

_OPTIONS = "metric", "band", "warp_penalty", "moves", "x_slack", "y_slack"
_OTHERS = "divide_by_length", "reduction"


@keras.saving.register_keras_serializable(package="softwarp")
class SoftDTWLoss(Loss):
    """Soft-DTW, or a divergence, between batches shaped ``(batch, n)`` or ``(batch, n, d)``.

    A matrix is a batch of univariate series here. To `softwarp.soft_dtw` and the other functions
    it is one series with many channels.

    Masked steps of the prediction are left out, wherever they lie. So are the same steps of the
    target, if it has as many and no mask of its own. A sample with no step left does not count.
    Sample weights are per sample. Import this module before loading a model that uses the loss.

    Parameters
    ----------
    gamma : float, default 1.0
        The smoothing. Assign ``loss.gamma = 0.5`` in a callback to anneal it. On JAX each change
        compiles every program again, so make one per epoch and not one per batch.
    divergence : bool or "sharp", default False
        Use `softwarp.divergence` or `softwarp.sharp_divergence`, which are 0 for a perfect
        prediction.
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

    _caller, _setting_names = "SoftDTWLoss", ("gamma", "divergence", *_OPTIONS, *_OTHERS)

    def __init__(
        self,
        gamma: float = 1.0,
        divergence: Divergence = False,
        *,
        divide_by_length: bool = False,
        metric: MetricName = "sqeuclidean",
        band: int | float | Array | None = None,
        warp_penalty: float = 0.0,
        moves: Moves | MovesName | None = None,
        x_slack: Slack = 0,
        y_slack: Slack = 0,
        reduction: str | None = "sum_over_batch_size",
        name: str = "soft_dtw_loss",
        dtype: Any = None,
    ) -> None:
        settings: dict[str, Any] = {"gamma": gamma, "divergence": divergence}
        settings |= {"metric": metric, "band": band, "warp_penalty": warp_penalty, "moves": moves}
        settings |= {"x_slack": x_slack, "y_slack": y_slack, "divide_by_length": divide_by_length}
        super().__init__(reduction, name, dtype, **settings)


@keras.saving.register_keras_serializable(package="softwarp")
class DILATELoss(Loss):
    """DILATE between batches shaped ``(batch, n)`` or ``(batch, n, d)``: see `softwarp.dilate`.

    A matrix is a batch of univariate series here, and one series with many channels to that
    function. The time term assumes that prediction and target have equal lengths. Masks, sample
    weights and loading are as for `SoftDTWLoss`.

    Parameters
    ----------
    alpha : float, default 0.5
        From 0, for timing alone, to 1, for shape alone. It can be annealed as gamma can.
    gamma, divide_by_length, metric, band, warp_penalty, reduction, name, dtype
        As for `SoftDTWLoss`.
    moves, x_slack, y_slack
        The same, but the moves may have no weights, and the slack must be 0.

    Examples
    --------
    >>> from softwarp.keras import DILATELoss
    >>> print(f"{float(DILATELoss(alpha=0)([[1, 2, 3, 4]], [[1, 2, 2, 3]])):.4f}")
    0.1747
    """

    _caller, _setting_names = "DILATELoss", ("alpha", "gamma", *_OPTIONS, *_OTHERS)

    def __init__(
        self,
        *,
        alpha: float = 0.5,
        gamma: float = 1.0,
        divide_by_length: bool = False,
        metric: MetricName = "sqeuclidean",
        band: int | float | Array | None = None,
        warp_penalty: float = 0.0,
        moves: Moves | MovesName | None = None,
        x_slack: Slack = 0,
        y_slack: Slack = 0,
        reduction: str | None = "sum_over_batch_size",
        name: str = "dilate_loss",
        dtype: Any = None,
    ) -> None:
        settings: dict[str, Any] = {"alpha": alpha, "gamma": gamma}
        settings |= {"metric": metric, "band": band, "warp_penalty": warp_penalty, "moves": moves}
        settings |= {"x_slack": x_slack, "y_slack": y_slack, "divide_by_length": divide_by_length}
        super().__init__(reduction, name, dtype, **settings)
