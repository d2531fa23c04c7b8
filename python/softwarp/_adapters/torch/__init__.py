"""PyTorch tensors."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from softwarp._adapters.framework import Framework
from softwarp._adapters.torch import autograd, cuda, kernel, operators, released  # noqa: F401
from softwarp._adapters.torch.devices import check_devices
from softwarp._adapters.torch.transfers import is_exporting, uploaded, with_indices_uploaded
from softwarp._core import Array, Call, Named
from softwarp._core.containers import PAD, refuse_non_array


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _warn(message: str) -> None:
    """Run as the compiler traces, where a warning of its own would break the graph."""
    warnings.warn(message, UserWarning, stacklevel=6)


class TorchAdapter(Framework):
    """See `Framework`."""

    name = "torch"
    xp: Any = torch

    def tensor(self, caller: str, name: str, value: Any) -> Array | None:
        if not isinstance(value, torch.Tensor):
            # The checks of NumPy arrays cannot be traced.
            if not (torch.compiler.is_dynamo_compiling() and isinstance(value, np.ndarray)):
                return None
            tensor = torch.as_tensor(value)
            return tensor if is_exporting() else torch.ops.softwarp.copy(tensor)
        if type(value) is not torch.Tensor:
            refuse_non_array(caller, name, value)
        if value.layout != torch.strided or value.is_nested:
            way = f"{PAD}: to_padded_tensor pads" if value.is_nested else "call to_dense"
            raise TypeError(f"{caller}: {name} is sparse or nested, and must be dense; {way}")
        return value

    def reals(self, caller: str, names: Sequence[str], arrays: Sequence[Any]) -> Sequence[Array]:
        tensors = super().reals(caller, names, arrays)
        check_devices(caller, list(zip(names, tensors, strict=True)))
        return tensors

    def foreign_reals(self, caller: str, name: str, value: Any) -> Array:
        if torch.compiler.is_dynamo_compiling():
            return torch.tensor(value, dtype=torch.float64)
        return super().foreign_reals(caller, name, value)

    def integers(self, caller: str, name: str, value: Any) -> Array:
        if torch.compiler.is_dynamo_compiling() and isinstance(value, int | list | tuple):
            value = torch.tensor(value)
        return super().integers(caller, name, value)

    def warn(self, message: str) -> None:
        _warn(message)

    def dtype_name(self, tensor: Array) -> str:
        return str(tensor.dtype).removeprefix("torch.")

    def default_float(self) -> str:
        return str(torch.get_default_dtype()).removeprefix("torch.")

    def convert(self, array: Array, dtype: str, beside: Array | None = None) -> Array:
        if isinstance(array, torch.Tensor):
            return array.to(getattr(torch, dtype))
        tensor = torch.from_numpy(np.array(array, dtype, order="C"))
        return tensor if beside is None else uploaded(tensor, beside.device)

    def run_kernel(self, call: Call) -> Named:
        operands = call.operands
        if not autograd.is_eager(operands.values()):
            return operators.run(call)
        if cuda.on_device(call.first) and not all(map(cuda.on_device, operands.values())):
            call = with_indices_uploaded(call)
        if any(map(self.is_differentiated, operands.values())):
            call = autograd.with_gradients(call, operands)
            template, tensors = call.split()
            outputs = autograd.apply_eagerly(template, *tensors)
        else:
            outputs = kernel.run(*call.split())
        return dict(zip(call.output_names, outputs, strict=True))

    def steps(self, like: Array, axis: int) -> Array:
        return torch.arange(like.shape[axis], device=like.device)

    def cast(self, value: float | Array, like: Array) -> Array:
        if isinstance(value, torch.Tensor):
            if value.is_meta and type(value) is torch.Tensor:  # only a fake one can be moved
                check_devices(
                    "softwarp", [("the data", like), ("gamma, warp_penalty or alpha", value)]
                )
            return uploaded(value, like.device).to(like.dtype)
        return torch.ones((), dtype=like.dtype, device=like.device) * value

    def columns(self, matrix: Array, indices: Array) -> Array:
        return matrix.index_select(1, uploaded(indices, matrix.device))

    def constant(self, array: Array) -> Array:
        return array.detach()

    def sum_to(self, array: Array, like: Array) -> Array:
        return array.sum_to_size(like.shape)

    def is_differentiated(self, array: Array) -> bool:
        recorded = array.requires_grad and torch.is_grad_enabled()
        return bool(recorded or forward_ad.unpack_dual(array).tangent is not None)

    def in_host_memory(self, array: Array) -> bool:
        # A compiler's sizes may be symbols, which a comparison would pin down.
        known = not torch.compiler.is_compiling() and all(type(n) is int for n in array.shape)
        return known and bool(array.is_cpu)

    def pulled(self, function: Callable[[Named], Named], inputs: Named, cotangents: Named) -> Named:
        outputs, pull = torch.func.vjp(function, inputs)
        gradients: Named = pull({k: cotangents[k].expand_as(a) for k, a in outputs.items()})[0]
        return gradients

    def pushed(self, function: Callable[[Named], Named], inputs: Named, tangents: Named) -> Named:
        # By two reverse passes, as forward mode does not nest.
        outputs, pull = torch.func.vjp(function, inputs)
        return self.pulled(
            lambda c: pull(c)[0], {k: torch.zeros_like(a) for k, a in outputs.items()}, tangents
        )

    def on_host(self, array: Array) -> Array | None:
        if torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active():
            return None
        return array.numpy(force=True) if not array.is_meta else None

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def indices_from_host(self, call: Call, shape: tuple[int | None, ...]) -> list[Array] | None:
        return super().indices_from_host(call, shape)


TORCH = TorchAdapter()
