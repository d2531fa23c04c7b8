"""A call's derivative rules as an ``autograd.Function``, and the route of plain eager tensors.

A Function here takes one argument that describes the call, and then its operands.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from softwarp._adapters import torch as package  # whose adapter and rules call each other
from softwarp._adapters.torch import kernel
from softwarp._core.arrays import Array
from softwarp._core.call import Call, Named, Template, gradient_name, pull_back

_PLAIN_TYPES = torch.Tensor, torch.nn.Parameter


class Rules(torch.autograd.Function):  # type: ignore[misc]
    """A subclass adds the forward pass, and calls `remember`."""

    @staticmethod
    def backward(context: Any, *cotangents: Array | None) -> tuple[Array | None, ...]:
        call, outputs = _restored(context, context.saved_tensors)
        operands, (_, *needs) = context.template.operands, context.needs_input_grad
        needed = [name for name, need in zip(operands, needs, strict=False) if need]
        found = pull_back(
            package.TORCH, call, outputs, _given(call.output_names, cotangents), needed
        )
        return None, *map(found.get, operands), *[None] * (len(needs) - len(operands))

    @staticmethod
    def jvp(context: Any, _: None, *tangents: Array | None) -> tuple[Array | None, ...]:
        # PyTorch turns forward mode off in here, which hides this rule from an outer jvp. With it
        # on, the saved tensors must shed this level's tangents.
        with forward_ad._set_fwd_grad_enabled(True):
            saved = [forward_ad.unpack_dual(a, level=0).primal for a in context.saved_tensors]
            call, outputs = _restored(context, saved)
            given = _given(context.template.operands, tangents)
            changes = call.operation.push(package.TORCH, call, outputs, given)
            return *map(changes.get, call.output_names), *[None] * context.unused_outputs


def remember(
    context: Any, template: Template, operands: Sequence[Array], outputs: Sequence[Array]
) -> None:
    """Keep what the rules read. The result is not among that, so a caller may change it in place."""
    _, *gradients = outputs
    saved = *operands, *gradients[: len(template.wanted)]
    context.template, context.unused_outputs = template, len(gradients) - len(template.wanted)
    context.set_materialize_grads(False)
    context.save_for_backward(*saved)
    context.save_for_forward(*saved)


def _restored(context: Any, saved: Sequence[Array]) -> tuple[Call, Named]:
    template: Template = context.template
    gradients = zip(
        map(gradient_name, template.wanted), saved[len(template.operands) :], strict=True
    )
    return template.filled(saved), dict(gradients)


def _given(names: Sequence[str], tensors: Sequence[Array | None]) -> Named:
    return {
        name: tensor for name, tensor in zip(names, tensors, strict=False) if tensor is not None
    }


class Eager(Rules):
    """Goes straight to the kernel, as the operator's dispatch takes longer than a small batch."""

    @staticmethod
    def forward(context: Any, template: Template, *operands: Array) -> tuple[Array, ...]:
        outputs = kernel.run(template, operands)
        remember(context, template, operands, outputs)
        return tuple(outputs)


def is_eager(operands: Sequence[Array]) -> bool:
    """Whether tensors hold their numbers, and no tracer, transform or mode looks on."""
    if torch._C._are_functorch_transforms_active():
        return False
    if torch._C._get_tracing_state() or torch._C._len_torch_dispatch_stack():
        return False
    for tensor in operands:
        if type(tensor) not in _PLAIN_TYPES or tensor.is_meta or not torch._C._has_storage(tensor):
            return False
    return not is_in_torch_dispatch_mode()  # a mode that acts before dispatch is on no stack


def with_gradients(template: Template, operands: Sequence[Array]) -> Template:
    """Have a call compute the gradients that the backward pass will ask for."""
    if not (template.operation.gives_gradients and torch.is_grad_enabled()):
        return template
    named = zip(template.operands, operands, strict=False)
    tracked = [name for name, tensor in named if tensor.requires_grad]
    return template.filled(operands).wanting(tracked).split()[0]
