"""Soft-DTW and DILATE as PyTorch losses."""

from typing import Literal

from softwarp._core import DIFFERENTIABLE, Array, needs
from softwarp._core.moves import Moves, MovesName, Slack
from softwarp._core.options import MetricName
from softwarp._operations import value_operation
from softwarp._tools.losses import Divergence, Settings, plain_divergence

with needs("softwarp.torch", "torch"):
    import torch

from softwarp._adapters.torch.autograd import is_eager
from softwarp._adapters.torch.shortcut import plain_value
from softwarp._tools.torch_loss import Loss

__all__ = ["DILATELoss", "SoftDTWLoss"]

_CONSTANTS = "metric", "band", "moves", "x_slack", "y_slack", "threads", "divide_by_length"


class SoftDTWLoss(Loss):
    """Soft-DTW, or a divergence, between batches shaped ``(batch, n)`` or ``(batch, n, d)``.

    A matrix is a batch of univariate series here. To `softwarp.soft_dtw` and the other functions
    it is one series with many channels.

    Parameters
    ----------
    gamma : float or tensor, default 1.0
        The smoothing, kept as a tensor: assign ``loss.gamma = 0.5`` to anneal it, which recompiles
        nothing and reaches a CUDA graph. A ``torch.nn.Parameter`` is learned.
    divergence : bool or "sharp", default False
        Use `softwarp.divergence` or `softwarp.sharp_divergence`, which are 0 for a perfect
        prediction.
    reduction : {"mean", "sum", "none"}, default "mean"
        Over the batch.
    divide_by_length : bool, default False
        Divide each pair's loss by ``(n + m) / 2``, counting the steps in use.
    metric, band, warp_penalty, moves, x_slack, y_slack, threads
        As for `softwarp.soft_dtw`. The warp penalty is kept as gamma is.
    persistent : bool, default True
        Keep gamma and the warp penalty in the ``state_dict``. Pass False for darts, and wherever a
        checkpoint is loaded into a model without the loss. A state that has them still loads, and
        a ``Parameter`` is always kept.

    Examples
    --------
    >>> import torch
    >>> from softwarp.torch import SoftDTWLoss
    >>> x = torch.tensor([[1.0, 2, 2, 3]], requires_grad=True)
    >>> SoftDTWLoss()(x, torch.tensor([[1.0, 2, 3, 4]])).backward()
    >>> x.grad
    tensor([[-0.3790,  0.5030, -0.9870, -1.7367]])
    """

    _caller, _scalars, _constants = "SoftDTWLoss", DIFFERENTIABLE, ("divergence", *_CONSTANTS)

    def __init__(
        self,
        gamma: float | Array = 1.0,
        divergence: Divergence = False,
        reduction: Literal["mean", "sum", "none"] = "mean",
        *,
        divide_by_length: bool = False,
        metric: MetricName = "sqeuclidean",
        band: int | float | Array | None = None,
        warp_penalty: float | Array = 0.0,
        moves: Moves | MovesName | None = None,
        x_slack: Slack = 0,
        y_slack: Slack = 0,
        threads: int | None = None,
        persistent: bool = True,
    ) -> None:
        settings = {"gamma": gamma, "divergence": divergence, "divide_by_length": divide_by_length}
        settings |= {"metric": metric, "band": band, "warp_penalty": warp_penalty, "moves": moves}
        settings |= {"x_slack": x_slack, "y_slack": y_slack, "threads": threads}
        super().__init__(reduction, persistent, **settings)
        self.divergence = plain_divergence(divergence)

    def _loss_of_each_sample(self, x: Array, y: Array, settings: Settings) -> Array:
        losses = self._plain_losses(x, y, settings)
        return super()._loss_of_each_sample(x, y, settings) if losses is None else losses

    def _plain_losses(self, x: Array, y: Array, settings: Settings) -> Array | None:
        """Try the shortcut, if gamma and the penalty are constants that can be read as floats."""
        options = dict(settings)
        divergence = options.pop("divergence")
        if options.pop("divide_by_length") or type(divergence) is not bool:
            return None
        buffers = [self._buffers.get(name) for name in self._scalars]
        if not is_eager(buffers) or torch.autograd.forward_ad._current_level >= 0:
            return None
        for name, buffer in zip(self._scalars, buffers, strict=True):
            if buffer.requires_grad or buffer.ndim or not buffer.is_cpu:
                return None
            options[name] = buffer.item()
        return plain_value(value_operation(divergence), self._caller, x, y, options, 2)


class DILATELoss(Loss):
    """DILATE between batches shaped ``(batch, n)`` or ``(batch, n, d)``: see `softwarp.dilate`.

    A matrix is a batch of univariate series here, and one series with many channels to that
    function. The time term assumes that prediction and target have equal lengths.

    Parameters
    ----------
    alpha : float or tensor, default 0.5
        From 0, for timing alone, to 1, for shape alone. It is kept as gamma is.
    gamma, reduction, divide_by_length, metric, band, warp_penalty, threads, persistent
        As for `SoftDTWLoss`.
    moves, x_slack, y_slack
        The same, but the moves may have no weights, and the slack must be 0.

    Examples
    --------
    >>> import torch
    >>> from softwarp.torch import DILATELoss
    >>> DILATELoss(alpha=0)(torch.tensor([[1.0, 2, 2, 3]]), torch.tensor([[1.0, 2, 3, 4]]))
    tensor(0.1747)
    """

    _caller, _scalars, _constants = "DILATELoss", ("alpha", *DIFFERENTIABLE), _CONSTANTS

    def __init__(
        self,
        *,
        alpha: float | Array = 0.5,
        gamma: float | Array = 1.0,
        reduction: Literal["mean", "sum", "none"] = "mean",
        divide_by_length: bool = False,
        metric: MetricName = "sqeuclidean",
        band: int | float | Array | None = None,
        warp_penalty: float | Array = 0.0,
        moves: Moves | MovesName | None = None,
        x_slack: Slack = 0,
        y_slack: Slack = 0,
        threads: int | None = None,
        persistent: bool = True,
    ) -> None:
        settings = {"alpha": alpha, "gamma": gamma, "divide_by_length": divide_by_length}
        settings |= {"metric": metric, "band": band, "warp_penalty": warp_penalty, "moves": moves}
        settings |= {"x_slack": x_slack, "y_slack": y_slack, "threads": threads}
        super().__init__(reduction, persistent, **settings)
