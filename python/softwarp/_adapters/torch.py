"""PyTorch tensors.

An operator alone gives zeros in forward mode, and a Function alone cannot be compiled or
exported. So the kernel is an operator whose autograd is a Function, behind an entry that Dynamo
leaves for AOTAutograd to trace.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from softwarp._adapters import rules
from softwarp._adapters.containers import PAD, refuse_non_array
from softwarp._adapters.framework import Framework
from softwarp._adapters.kernels import SLOTS, Call, Outputs, vectorised
from softwarp._adapters.torch_devices import check_devices
from softwarp._adapters.torch_kernel import (
    KERNEL,
    LIBRARY,
    TENSORS,
    arguments_of,
    call_of,
)
from softwarp._options import Array, Options


class _Differentiable(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(*arguments: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return KERNEL(*arguments)

    @staticmethod
    def setup_context(context: Any, arguments: tuple[Any, ...], outputs: Any) -> None:
        context.settings = arguments[TENSORS:]
        slots = call_of(arguments).slots
        context.set_materialize_grads(False)
        context.mark_non_differentiable(*[outputs[k] for k in range(SLOTS) if k not in slots])
        # The result itself is not saved, so that the caller may change it in place.
        saved = *arguments[:TENSORS], *[outputs[k] for k in slots[1:]]
        context.save_for_backward(*saved)
        context.save_for_forward(*saved)

    @staticmethod
    def backward(context: Any, *cotangents: Array | None) -> tuple[Array | None, ...]:
        call, outputs = _restore(context, context.saved_tensors)
        needed = [position for position, need in enumerate(context.needs_input_grad) if need]
        given = call.spread([cotangents[slot] for slot in call.slots])
        found = rules.pull(TORCH, call, outputs, given, needed)
        return tuple([found.get(position) for position in range(len(context.needs_input_grad))])

    @staticmethod
    def jvp(context: Any, *tangents: Array | None) -> tuple[Array | None, ...]:
        # PyTorch turns forward mode off in here, which hides this rule from an outer jvp. With it
        # on, the saved tensors must shed this level's tangents.
        with forward_ad._set_fwd_grad_enabled(True):
            saved = [
                tensor if tensor is None else forward_ad.unpack_dual(tensor, level=0).primal
                for tensor in context.saved_tensors
            ]
            call, outputs = _restore(context, saved)
            return tuple(rules.push(TORCH, call, outputs, tangents[: len(call.inputs)]))

    @staticmethod
    def vmap(info: Any, axes: tuple[int | None, ...], *arguments: Any) -> tuple[Any, Any]:
        call = call_of(arguments)
        axes = axes[: len(call.inputs)] + axes[TENSORS - 3 : TENSORS]
        whole = vectorised(torch, call, axes)
        if whole is not None:
            outputs = TORCH.run(whole)
        else:
            mapped = list(zip(call.operands, axes, strict=True))
            each = [
                TORCH.run(call.on(a if axis is None else a.select(axis, k) for a, axis in mapped))
                for k in range(info.batch_size)
            ]
            outputs = call.spread([torch.stack([one[k] for one in each]) for k in call.slots])
        filled = [call.arrays[0].new_empty(0) if a is None else a for a in outputs]
        return tuple(filled), tuple([None if a is None else 0 for a in outputs])


def _restore(context: Any, saved: Any) -> tuple[Call, Outputs]:
    call = call_of((*saved[:TENSORS], *context.settings))
    return call, call.spread([None, *saved[TENSORS:]])


LIBRARY.impl("kernel", _Differentiable.apply, "Autograd")


def _enter(*arguments: Any) -> Any:
    """Run the kernel, which also computes the gradients that the backward pass will ask for."""
    if torch.is_grad_enabled():
        call = call_of(arguments)
        tracked = [position for position, a in enumerate(call.inputs) if a.requires_grad]
        arguments = arguments_of(call.wanting(tracked))
    # torch.func must meet the Function before the dispatcher does.
    if torch._C._are_functorch_transforms_active():
        return _Differentiable.apply(*arguments)
    return KERNEL(*arguments)


torch.compiler.allow_in_graph(_enter)


# The compiler drops a clone, and its backward pass would then read the caller's NumPy array.
LIBRARY.define("copy(Tensor array) -> Tensor", tags=(torch.Tag.pt2_compliant_tag,))
LIBRARY.impl("copy", torch.clone, "CompositeExplicitAutograd")


def _as_tensor(number: float | Array) -> Array:
    if isinstance(number, torch.Tensor):
        return number
    # Under torch.compile, a float that only meets arithmetic stays an input of the graph.
    return torch.ones((), dtype=torch.float64, device="cpu") * number


class TorchAdapter(Framework):
    """See `Framework`."""

    xp: Any = torch

    def tensor(self, operation: str, name: str, value: Any) -> Array | None:
        if not isinstance(value, torch.Tensor):
            # The checks of NumPy arrays cannot be traced.
            if not (torch.compiler.is_dynamo_compiling() and isinstance(value, np.ndarray)):
                return None
            tensor = torch.as_tensor(value)
            return tensor if torch.compiler.is_exporting() else torch.ops.softwarp.copy(tensor)
        if type(value) is not torch.Tensor:
            refuse_non_array(operation, name, value)
        if value.layout != torch.strided or value.is_nested:
            way = f"{PAD}: to_padded_tensor pads" if value.is_nested else "call to_dense"
            raise TypeError(f"{operation}: {name} is sparse or nested, and must be dense; {way}")
        return value

    def reals(self, operation: str, names: Sequence[str], arrays: Sequence[Any]) -> Sequence[Array]:
        tensors = super().reals(operation, names, arrays)
        check_devices(operation, list(zip(names, tensors, strict=True)))
        return tensors

    def foreign_reals(self, operation: str, name: str, value: Any) -> Array:
        if torch.compiler.is_dynamo_compiling():
            return torch.tensor(value, dtype=torch.float64)
        return super().foreign_reals(operation, name, value)

    def integers(self, operation: str, name: str, array: Any) -> Array:
        if torch.compiler.is_dynamo_compiling() and isinstance(array, int | list | tuple):
            array = torch.tensor(array)
        return super().integers(operation, name, array)

    def dtype_name(self, tensor: Array) -> str:
        return str(tensor.dtype).removeprefix("torch.")

    def default_float(self) -> str:
        return str(torch.get_default_dtype()).removeprefix("torch.")

    def convert(self, array: Array, dtype: str, beside: Array | None = None) -> Array:
        if isinstance(array, torch.Tensor):
            return array.to(getattr(torch, dtype))
        tensor = torch.from_numpy(np.array(array, dtype, order="C"))
        return tensor if beside is None else tensor.to(beside.device)

    def run(self, call: Call) -> Outputs:
        gamma, penalty, *others = call.operands
        outputs = _enter(*arguments_of(call.on((_as_tensor(gamma), _as_tensor(penalty), *others))))
        return call.spread([outputs[slot] for slot in call.slots])

    def steps(self, like: Array, axis: int) -> Array:
        return torch.arange(like.shape[axis], device=like.device)

    def cast(self, value: float | Array, like: Array) -> Array:
        if isinstance(value, torch.Tensor):
            if value.is_meta and type(value) is torch.Tensor:  # only a fake one can be moved
                check_devices(
                    "softwarp", [("the data", like), ("gamma, warp_penalty or alpha", value)]
                )
            return value.to(like.device, like.dtype)
        return torch.ones((), dtype=like.dtype, device=like.device) * value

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

    def on_host(self, array: Array) -> Array | None:
        if torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active():
            return None
        return array.numpy(force=True) if not array.is_meta else None

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def best_path(self, x: Array, y: Array, options: Options) -> Array:
        return super().best_path(x, y, options)


TORCH = TorchAdapter()
