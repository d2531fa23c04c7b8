"""A call's derivative rules as an ``autograd.Function``, and the route of plain eager tensors.

A Function here takes one argument that describes the call, and then its operands.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from softwarp._adapters import torch as package  # whose adapter and rules call each other
from softwarp._adapters.torch import kernel
from softwarp._core import DIFFERENTIABLE, Array, Call, Named, Template, gradient_name
from softwarp._operations.measures import Slope

_PLAIN_TYPES = torch.Tensor, torch.nn.Parameter


class Rules(torch.autograd.Function):  # type: ignore[misc]
    """A subclass adds the forward pass, and calls `remember`."""

    @staticmethod
    def backward(context: Any, *cotangents: Array | None) -> tuple[Array | None, ...]:
        call, outputs = _restored(context, context.saved_tensors)
        _, *needs = context.needs_input_grad
        needed = list(itertools.compress(context.template.operands, needs))
        if isinstance(call.operation, Slope) and is_eager(call.operands.values()):
            # ``functional.hvp`` wants only the direction's gradient, and the rest are third-order.
            nodes = by_name(context.template.operands, [node for node, _ in context.next_functions])
            needed = [name for name in needed if _is_awaited(nodes[name])]
        given = by_name(call.output_names, cotangents)
        if not (needed and given):
            return (None,) * len(context.needs_input_grad)
        found = call.operation.pull(package.TORCH, call, outputs, given, needed)
        for name in needed:
            if name in DIFFERENTIABLE and name in found:  # PyTorch itself sums and casts the others
                found[name] = found[name].sum().to(call.options[name].device)
        gradients = [
            found.get(name) if name in needed else None for name in context.template.operands
        ]
        return None, *gradients, *[None] * (len(needs) - len(gradients))

    @staticmethod
    def jvp(context: Any, _: None, *tangents: Array | None) -> tuple[Array | None, ...]:
        # PyTorch turns forward mode off in here, which hides this rule from an outer jvp. With it
        # on, the saved tensors must shed this level's tangents.
        with forward_ad._set_fwd_grad_enabled(True):
            saved = [forward_ad.unpack_dual(a, level=0).primal for a in context.saved_tensors]
            call, outputs = _restored(context, saved)
            given = by_name(context.template.operands, tangents)
            changes = call.operation.push(package.TORCH, call, outputs, given)
            return *map(changes.get, call.output_names), *[None] * context.unused_outputs


def remember(
    context: Any, template: Template, operands: Sequence[Array], outputs: Sequence[Array]
) -> None:
    """Keep what the rules read. That is not the result, so a caller may change it in place."""
    _, *gradients = outputs
    saved = *operands, *gradients[: len(template.wanted)]
    context.template, context.unused_outputs = template, len(gradients) - len(template.wanted)
    context.set_materialize_grads(False)
    context.save_for_backward(*saved)
    context.save_for_forward(*saved)


def _is_awaited(node: Any) -> bool:
    """Whether this backward pass needs a node. ``needs_input_grad`` is the same in every pass."""
    try:
        return bool(torch._C._will_engine_execute_node(node))
    except RuntimeError:  # for a leaf whose gradient ``autograd.grad`` was asked for
        return True


def _restored(context: Any, saved: Sequence[Array]) -> tuple[Call, Named]:
    template: Template = context.template
    gradients = by_name(map(gradient_name, template.wanted), saved[len(template.operands) :])
    return template.filled(saved), gradients


def by_name(names: Iterable[str], values: Iterable[Any]) -> Named:
    """Name the leading values, and leave out each None."""
    return {name: value for name, value in zip(names, values, strict=False) if value is not None}


class Eager(Rules):
    """Goes straight to the kernel, as the operator's dispatch takes longer than a small batch."""

    @staticmethod
    def forward(context: Any, template: Template, *operands: Array) -> tuple[Array, ...]:
        outputs = kernel.run(template, operands)
        remember(context, template, operands, outputs)
        return tuple(outputs)


# Past the Python half of ``apply``, which looks for what `is_eager` has ruled out.
apply_eagerly = super(torch.autograd.Function, Eager).apply


def is_eager(operands: Iterable[Array]) -> bool:
    """Whether tensors hold their numbers, and no compiler, transform or mode is active."""
    if torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active():
        return False
    if torch._C._get_tracing_state() or torch._C._len_torch_dispatch_stack():
        return False
    for tensor in operands:
        if type(tensor) not in _PLAIN_TYPES or tensor.is_meta or not torch._C._has_storage(tensor):
            return False
    return not is_in_torch_dispatch_mode()  # a mode that acts before dispatch is on no stack


def with_gradients(call: Call, operands: Named) -> Call:
    """Have a call compute the gradients that the backward pass will ask for."""
    if not torch.is_grad_enabled():
        return call
    return call.expecting(
        package.TORCH, [name for name, tensor in operands.items() if tensor.requires_grad]
    )
