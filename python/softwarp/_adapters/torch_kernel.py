"""``torch.ops.softwarp.kernel``: the one place where PyTorch tensors reach native code.

Its arguments are flat, and it always returns five tensors, as PyTorch's fallback for batched
gradients takes no lists. Slots that were not asked for are empty. Exported programs store the
arguments, so the schema cannot change, and two of them hold more than they say:

    name     the kernel, and optionally "@" and `Options.operation`
    wanted   a bit for each of the first four inputs, and then the two of `Options.guessed`
"""

from collections.abc import Sequence
from typing import Any

import torch

from softwarp._adapters import torch_cuda
from softwarp._adapters.kernels import Call, output_shapes, run_on_host
from softwarp._adapters.memory import check_room
from softwarp._adapters.torch_devices import check_placement
from softwarp._options import Array, Metric, Options, Shape

TENSORS = 10
"""How many arguments are operands. The first seven are the inputs, filled up with None."""

LIBRARY = torch.library.Library("softwarp", "DEF")
LIBRARY.define(
    "kernel(Tensor gamma, Tensor warp_penalty, Tensor first, Tensor? second, Tensor? third, "
    "Tensor? fourth, Tensor? fifth, Tensor? ranges, Tensor? x_lengths, Tensor? y_lengths, "
    "str name, int metric, int? radius, int threads, int wanted) "
    "-> (Tensor, Tensor, Tensor, Tensor, Tensor)",
    tags=(torch.Tag.pt2_compliant_tag,),
)
KERNEL = torch.ops.softwarp.kernel.default


def arguments_of(call: Call) -> tuple[Any, ...]:
    """Return the operator's arguments."""
    options = call.options
    unused = (None,) * (5 - len(call.arrays))
    bits = [position in call.wanted for position in range(4)] + list(options.guessed)
    wanted = sum([1 << place for place, bit in enumerate(bits) if bit])
    name = f"{call.kernel}@{options.operation}"
    settings = name, int(options.metric), options.radius, options.threads, wanted
    return (*call.inputs, *unused, *call.operands[-3:], *settings)


def call_of(arguments: Sequence[Any]) -> Call:
    """Undo `arguments_of`."""
    gamma, penalty, *arrays, ranges, x_lengths, y_lengths = arguments[:TENSORS]
    name, metric, radius, threads, wanted = arguments[TENSORS:]
    kernel, _, operation = name.partition("@")
    settings = threads, operation or kernel, (bool(wanted >> 4 & 1), bool(wanted >> 5 & 1))
    return Call(
        kernel,
        tuple([array for array in arrays if array is not None]),
        Options(gamma, Metric(metric), penalty, radius, ranges, x_lengths, y_lengths, *settings),
        tuple([position for position in range(4) if wanted >> position & 1]),
    )


def _allocate(call: Call, shapes: Sequence[Shape]) -> tuple[Array, ...]:
    return tuple([call.arrays[0].new_empty(0 if s is None else s) for s in call.spread(shapes)])


def _fake(*arguments: Any) -> tuple[Array, ...]:
    """Return the shapes. PyTorch also comes here if any one tensor is on the meta device."""
    call = call_of(arguments)
    check_placement(call)
    return _allocate(call, output_shapes(call))


def _run(*arguments: Any) -> tuple[Array, ...]:
    call = call_of(arguments)
    shapes, first = output_shapes(call), call.arrays[0]
    if torch_cuda.on_device(first):
        outputs = _allocate(call, shapes)
        torch_cuda.run_on_device(call, [outputs[slot] for slot in call.slots])
        return outputs
    check_placement(call)
    if not first.is_cpu:
        raise NotImplementedError(
            f"{call.options.operation}: no kernel takes tensors on {first.device}; "
            "move them to the CPU or to a CUDA device"
        )
    for shape in shapes:
        check_room("a result", shape, first.itemsize, call.options.operation)
    outputs = _allocate(call, shapes)
    if call.options.threads == 0:
        call = call._replace(options=call.options._replace(threads=torch.get_num_threads()))
    operands = [a if a is None else a.numpy(force=True) for a in call.operands]
    run_on_host(call.on(operands), [outputs[slot].numpy() for slot in call.slots])
    return outputs


LIBRARY.impl("kernel", _run, "CompositeExplicitAutograd")
torch.library.register_fake(KERNEL, _fake, lib=LIBRARY)
