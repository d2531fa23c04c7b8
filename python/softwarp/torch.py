"""Soft-DTW as a PyTorch loss."""

from collections.abc import Callable
from typing import Any, Literal

from softwarp._extras import needs
from softwarp._losses import OPERATION, as_batches, check_settings, sample_losses
from softwarp._options import Array, MetricName

with needs("softwarp.torch", "torch"):
    import torch

# This also registers the operator, which an exported program needs before it is loaded.
from softwarp._adapters.torch import TORCH

__all__ = ["SoftDTWLoss"]

_REDUCTIONS = "mean", "sum", "none"
_SCALARS = "gamma", "warp_penalty"


class SoftDTWLoss(torch.nn.Module):  # type: ignore[misc]
    """Soft-DTW, or its divergence, between batches shaped ``(batch, n)`` or ``(batch, n, d)``.

    Parameters
    ----------
    gamma : float or tensor, default 1.0
        The smoothing, kept as a tensor: assign ``loss.gamma = 0.5`` to anneal it, which recompiles
        nothing. A ``torch.nn.Parameter`` is learned.
    divergence : bool, default False
        Use `softwarp.divergence`, which is 0 for a perfect prediction.
    reduction : {"mean", "sum", "none"}, default "mean"
        Over the batch.
    divide_by_length : bool, default False
        Divide each pair's loss by ``(n + m) / 2``, counting the steps in use.
    metric, band, warp_penalty, threads
        As for `softwarp.soft_dtw`. The warp penalty is kept as gamma is.

    Examples
    --------
    >>> import torch
    >>> from softwarp.torch import SoftDTWLoss
    >>> x = torch.tensor([[1.0, 2, 2, 3]], requires_grad=True)
    >>> SoftDTWLoss()(x, torch.tensor([[1.0, 2, 3, 4]])).backward()
    >>> x.grad
    tensor([[-0.3790,  0.5030, -0.9870, -1.7367]])
    """

    def __init__(
        self,
        gamma: float | Array = 1.0,
        divergence: bool = False,
        reduction: Literal["mean", "sum", "none"] = "mean",
        *,
        divide_by_length: bool = False,
        metric: MetricName = "sqeuclidean",
        band: int | Array | None = None,
        warp_penalty: float | Array = 0.0,
        threads: int | None = None,
    ) -> None:
        super().__init__()
        options = {"metric": metric, "band": band, "threads": threads}
        check_settings(options, divergence=divergence, divide_by_length=divide_by_length)
        self.divergence, self.divide_by_length = bool(divergence), bool(divide_by_length)
        self.reduction, self.metric, self.band, self.threads = reduction, metric, band, threads
        for name in _SCALARS:
            self.register_buffer(name, torch.zeros((), dtype=torch.float64))
        self.gamma, self.warp_penalty = gamma, warp_penalty

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "reduction" and value not in _REDUCTIONS:
            raise ValueError(f"{OPERATION}: reduction must be one of {_REDUCTIONS}, got {value!r}")
        if name in _SCALARS and isinstance(value, torch.Tensor):
            TORCH.scalar(OPERATION, name, value)
        elif name in _SCALARS:
            check_settings({name: value})
            kept = getattr(self, name)
            if isinstance(kept, torch.nn.Parameter):  # an optimiser may hold it
                kept.detach().fill_(float(value))
                return
            value = kept.new_full((), float(value), dtype=torch.float64)
        super().__setattr__(name, value)

    def _apply(self, convert: Callable[[Array], Array], recurse: bool = True) -> Any:
        """Follow a model to its device, but not to its dtype: float16 rounds gamma 1e-8 to 0."""
        exact = dict(self._buffers)
        super()._apply(convert, recurse)
        for name, buffer in self._buffers.items():
            if buffer.dtype != exact[name].dtype:
                self._buffers[name] = exact[name].to(buffer.device)
        return self

    def forward(
        self, x: Array, y: Array, x_lengths: Array | None = None, y_lengths: Array | None = None
    ) -> Array:
        """Return the loss of predictions x against targets y, whose lengths may differ.

        ``x_lengths`` and ``y_lengths`` give the steps in use, per series.
        """
        options = {
            # Copies, as DistributedDataParallel rewrites buffers that a backward pass may need.
            "gamma": self.gamma.clone(),  # type: ignore[union-attr]
            "warp_penalty": self.warp_penalty.clone(),  # type: ignore[union-attr]
            "metric": self.metric,
            "band": self.band,
            "threads": self.threads,
            "x_lengths": x_lengths,
            "y_lengths": y_lengths,
        }
        x, y = as_batches(("x", "y"), x, y)
        losses = sample_losses(x, y, options, self.divergence, self.divide_by_length)
        if self.reduction == "none":
            return losses
        return losses.mean() if self.reduction == "mean" else losses.sum()

    def extra_repr(self) -> str:
        """Return the main settings, for ``print(module)``."""
        return f"divergence={self.divergence}, reduction={self.reduction!r}, metric={self.metric!r}"
