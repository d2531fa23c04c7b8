"""What the PyTorch losses have in common: settings that are tensors. No pickle refers to this."""

import math
import warnings
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple

import torch

# This also registers the operators, which an exported program needs before it is loaded.
from softwarp._adapters.torch import TORCH
from softwarp._core import Array
from softwarp._core.moves import Moves, MovesName, Slack
from softwarp._core.settings import switch
from softwarp._tools.losses import Settings, check_settings, described, sample_losses

_REDUCTIONS = "mean", "sum", "none"


class Loss(torch.nn.Module):  # type: ignore[misc]
    """A loss between two batches, with each setting as an attribute."""

    _caller: ClassVar[str]
    """The public class that errors name."""
    _scalars: ClassVar[tuple[str, ...]]
    """The settings that are kept as tensors."""
    _constants: ClassVar[tuple[str, ...]]
    """The other settings of `sample_losses`."""

    moves: Moves | MovesName | None = None
    x_slack: Slack = 0
    y_slack: Slack = 0
    persistent = True
    _non_persistent_buffers_set: set[str]
    _lent: frozenset[str] = frozenset()
    """The scalars whose buffer is a tensor of the caller's, and so is never written."""
    _off_device: Mapping[str, float] = MappingProxyType({})
    """The numbers of the scalars whose buffer is on the meta device, which holds none."""
    _captured = False
    """Whether a CUDA graph has recorded a call."""

    def __init__(self, reduction: str, persistent: bool, **settings: Any) -> None:
        super().__init__()
        # A scalar is checked as it is assigned, which leaves a tensor's number unread.
        check_settings(self._caller, settings | dict.fromkeys(self._scalars, 1.0))
        for name in self._scalars:
            self.register_buffer(name, torch.zeros((), dtype=torch.float64))
        for name, value in settings.items():
            setattr(self, name, value)
        self.divide_by_length = bool(settings["divide_by_length"])
        self.reduction, self.persistent = reduction, persistent

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "reduction" and value not in _REDUCTIONS:
            raise ValueError(
                f"{self._caller}: reduction must be one of {_REDUCTIONS}, got {value!r}"
            )
        if name == "divergence" and isinstance(value, str):
            check_settings(self._caller, {name: value})
        if name == "persistent":
            value = switch(self._caller, name, value)
            for scalar in self._buffers.keys() & self._scalars:
                self.register_buffer(scalar, self._buffers[scalar], persistent=value)
        super().__setattr__(name, self._holding(name, value) if name in self._scalars else value)

    def forward(
        self, x: Array, y: Array, x_lengths: Array | None = None, y_lengths: Array | None = None
    ) -> Array:
        """Return the loss of predictions x against targets y, whose lengths may differ.

        ``x_lengths`` and ``y_lengths`` give the steps in use, per series.
        """
        if not torch.compiler.is_compiling() and torch.cuda.is_initialized():
            self._captured |= torch.cuda.is_current_stream_capturing()
        settings = {name: getattr(self, name) for name in self._constants}
        settings |= {"x_lengths": x_lengths, "y_lengths": y_lengths}
        losses = self._loss_of_each_sample(x, y, settings)
        if self.reduction == "none":
            return losses
        return losses.mean() if self.reduction == "mean" else losses.sum()

    def extra_repr(self) -> str:
        """Return the settings, for ``print(module)``."""
        scalars = {name: self._shown(name) for name in self._scalars}
        others = *self._constants, "reduction", "persistent"
        return described(scalars | {name: getattr(self, name) for name in others})

    def _loss_of_each_sample(self, x: Array, y: Array, settings: Settings) -> Array:
        """Return the loss of each sample, given all settings but the scalars."""
        # Copies, as DistributedDataParallel rewrites buffers that a backward pass may need.
        scalars = {name: getattr(self, name).clone() for name in self._scalars}
        return sample_losses(self._caller, x, y, {**settings, **scalars})

    def _shown(self, name: str) -> "float | _Learned":
        kept = getattr(self, name)
        number = self._off_device.get(name, math.nan)
        if type(kept) in (torch.Tensor, torch.nn.Parameter) and not kept.is_meta:
            number = float(f"{kept.item():.7g}")  # so that a float32 0.1 shows as 0.1
        return _Learned(number) if kept.requires_grad else number

    def _holding(self, name: str, value: Any) -> Array:
        """Return the tensor for a scalar's new value: if it may be written, the one in use."""
        kept = getattr(self, name)
        if isinstance(value, torch.Tensor):
            TORCH.scalar(self._caller, name, value)
            if value is kept:
                return kept
            if not self._captured or value.requires_grad or kept.requires_grad:
                self._lent = self._lent | {name}
                return value
        else:
            check_settings(self._caller, {name: value})
            value = float(value)
            if kept.is_meta:
                self._off_device = {**self._off_device, name: value}
            traced = torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active()
            fit = kept.dtype == torch.float64 and not kept.requires_grad
            own = fit and name not in self._lent and not traced
            # An optimiser holds a parameter, and a CUDA graph the address of what it has read.
            if not (own or self._captured or isinstance(kept, torch.nn.Parameter)):
                self._lent = self._lent - {name}  # PyTorch 2.11 cannot compile -= here
                return kept.new_full((), value, dtype=torch.float64)
        if self._captured and kept.is_cpu:
            warnings.warn(
                f"{self._caller}: {name} is on the CPU, so a CUDA graph keeps the number that it "
                "captured; move the loss to the GPU before capturing",
                RuntimeWarning,
                stacklevel=3,
            )
        with torch.inference_mode(not torch.compiler.is_compiling() and kept.is_inference()):
            kept.detach().fill_(value)
        return kept

    def _apply(self, convert: Callable[[Array], Array], recurse: bool = True) -> Any:
        """Follow a model to its device, and keep the numbers.

        float16 would round a gamma of 1e-8 to 0, and ``to_empty`` would leave any number at all.
        """
        before = dict(self._buffers)
        super()._apply(convert, recurse)
        for name in before.keys() & self._scalars:
            kept, device = before[name], self._buffers[name].device
            if kept.is_meta:
                number = self._off_device.get(name, math.nan)
                kept = torch.tensor(number, dtype=torch.float64, device=device)
            elif device.type == "meta":
                self._off_device = {**self._off_device, name: kept.item()}
            self._buffers[name] = kept.to(device)
        return self

    def _load_from_state_dict(self, state: Mapping[str, Any], prefix: str, *rest: Any) -> None:
        """Take the scalars of a state that has them, also if this loss would not store its own."""
        left_out = set(self._non_persistent_buffers_set)
        self._non_persistent_buffers_set -= {k for k in self._scalars if prefix + k in state}
        try:
            super()._load_from_state_dict(state, prefix, *rest)
        finally:
            self._non_persistent_buffers_set = left_out


class _Learned(NamedTuple):
    number: float

    def __repr__(self) -> str:
        return "<learned>" if math.isnan(self.number) else f"<learned: {self.number}>"
