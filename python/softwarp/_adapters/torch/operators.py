"""``torch.ops.softwarp.run``, which compilers, transforms and exported programs see.

An operator alone gives zeros in forward mode, and a Function alone cannot be compiled or exported.
So the operator's autograd is a Function, behind an entry that Dynamo leaves for AOTAutograd.

Exported programs store its arguments, so the schema cannot change. They are a `Template` as JSON,
where a missing option has its default and a missing field is None, and then the operands. It
returns the outputs, and empty tensors after them, as PyTorch's fallback for batched gradients takes
no lists.
"""

import functools
import json
from collections.abc import Sequence
from typing import Any

import torch

from softwarp._adapters.torch import kernel
from softwarp._adapters.torch.autograd import Rules, by_name, remember, with_gradients
from softwarp._adapters.torch.devices import check_placement
from softwarp._adapters.torch.transfers import uploaded, with_indices_uploaded
from softwarp._core import DEFAULTS, DIFFERENTIABLE, Array, Call, Named, Template
from softwarp._core.batching import output_shapes, vectorised
from softwarp._operations import KERNELS

_MOST_OPERANDS, _OUTPUTS = 12, 6

LIBRARY: Any = torch.library.Library("softwarp", "DEF")
LIBRARY.define(
    f"run(str call, {', '.join(f'Tensor? operand{k}=None' for k in range(_MOST_OPERANDS))}) "
    f"-> ({', '.join(['Tensor'] * _OUTPUTS)})",
    tags=(torch.Tag.pt2_compliant_tag,),
)
RUN = torch.ops.softwarp.run.default


def encoded(template: Template) -> str:
    """Return the operator's first argument. A compiler's symbol for a number is fixed here."""
    plain = {"operation": template.operation.name, "constants": dict(template.constants)}
    fields = {name: field for name, field in template._asdict().items() if field is not None}
    return json.dumps(fields | plain, default=_fixed)


def _fixed(symbol: Any) -> float:
    return float(symbol) if isinstance(symbol, torch.SymFloat) else int(symbol)


@functools.cache
def _decoded(text: str) -> Template:
    stored = json.loads(text)
    operands, wanted, guessed = (tuple(stored[key]) for key in ("operands", "wanted", "guessed"))
    options, triangle = DEFAULTS | stored["constants"], stored.get("triangle")
    if stored["operation"] not in KERNELS or options.keys() - {"caller", *DEFAULTS}:
        raise NotImplementedError(f"softwarp: this program needs a newer release, for {text}")
    options |= {name: tuple(value) for name, value in options.items() if type(value) is list}
    constants = tuple([(name, value) for name, value in options.items() if name not in operands])
    return Template(
        KERNELS[stored["operation"]],
        operands,
        constants,
        wanted,
        guessed,
        triangle if triangle is None else tuple(triangle),
    )


def _padded(outputs: Sequence[Array]) -> tuple[Array, ...]:
    return *outputs, *[outputs[0].new_empty(0) for _ in range(_OUTPUTS - len(outputs))]


def _real(text: str, *operands: Array) -> tuple[Array, ...]:
    template = _decoded(text)
    return _padded(kernel.run(template, operands[: len(template.operands)]))


def _fake(text: str, *operands: Array) -> tuple[Array, ...]:
    """Return the shapes. PyTorch also comes here if any one tensor is on the meta device."""
    call = _decoded(text).filled(operands)
    check_placement(call)
    return _padded([call.first.new_empty(shape) for shape in output_shapes(call).values()])


class _Transformable(Rules):
    @staticmethod
    def forward(*arguments: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return RUN(*arguments)

    @staticmethod
    def setup_context(context: Any, arguments: tuple[Any, ...], outputs: Any) -> None:
        text, *operands = arguments
        template = _decoded(text)
        remember(context, template, operands[: len(template.operands)], outputs)
        context.mark_non_differentiable(*outputs[_OUTPUTS - context.unused_outputs :])

    @staticmethod
    def vmap(info: Any, in_axes: tuple[int | None, ...], text: str, *operands: Array) -> Any:
        template, (_, *axes) = _decoded(text), in_axes
        call, mapped = template.filled(operands), by_name(template.operands, axes)
        whole = vectorised(torch, call, mapped)
        if whole is not None:
            outputs = run(whole)
        else:
            slices = {name: call.operands[name].unbind(axis) for name, axis in mapped.items()}
            each = [
                run(call.on({k: a[n] for k, a in slices.items()})) for n in range(info.batch_size)
            ]
            outputs = {name: torch.stack([one[name] for one in each]) for name in call.output_names}
        results = [outputs[name] for name in call.output_names]
        return _padded(results), tuple(0 if k < len(results) else None for k in range(_OUTPUTS))


LIBRARY.impl("run", _real, "CompositeExplicitAutograd")
LIBRARY.impl("run", _Transformable.apply, "Autograd")
torch.library.register_fake(RUN, _fake, lib=LIBRARY)


def _enter(fields: tuple[Any, ...], *operands: Array) -> list[Array]:
    """Take a template with its operation's name, as a graph holds no objects of ours."""
    name, *rest = fields
    asked = _decoded(encoded(Template(KERNELS[name], *rest))).filled(operands)  # with no symbols
    call = with_gradients(asked, asked.operands)
    template, _ = call.split()
    # torch.func must meet the Function before the dispatcher does.
    apply = _Transformable.apply if torch._C._are_functorch_transforms_active() else RUN
    outputs = by_name(call.output_names, apply(encoded(template), *operands))
    return [outputs[name] for name in asked.output_names]


torch.compiler.allow_in_graph(_enter)


def run(call: Call) -> Named:
    """Run a call through the operator."""
    # Inductor takes an operator's device from its first tensor, which may be gamma, and a CUDA
    # graph would keep the numbers that the host held at its capture.
    device = call.first.device if torch.compiler.is_compiling() else torch.device("cpu")
    if device.type != "cpu":
        call = with_indices_uploaded(call)
    numbers = {name: _as_tensor(call.options[name], device) for name in DIFFERENTIABLE}
    (operation, *rest), operands = call.on(numbers).split()
    return dict(zip(call.output_names, _enter((operation.name, *rest), *operands), strict=True))


def _as_tensor(number: float | Array, device: Any) -> Array:
    if isinstance(number, torch.Tensor):
        return uploaded(number, device) if number.is_cpu else number
    # Under torch.compile, a float that only meets arithmetic stays an input of the graph.
    return torch.ones((), dtype=torch.float64, device=device) * number
