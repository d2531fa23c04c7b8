"""``torch.ops.softwarp.kernel``: the one place where PyTorch tensors reach native code.

Its arguments are flat, and it always returns five tensors, as PyTorch's fallback for batched
gradients takes no lists. Slots that were not asked for are empty.
"""

from collections.abc import Sequence
from typing import Any

import torch

from softwarp._adapters import torch_cuda
from softwarp._adapters.kernels import Call, output_shapes, run_on_host
from softwarp._adapters.memory import check_room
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
    wanted = sum([1 << position for position in call.wanted])
    settings = call.kernel, int(options.metric), options.radius, options.threads, wanted
    return (*call.inputs, *unused, *call.operands[-3:], *settings)


def call_of(arguments: Sequence[Any]) -> Call:
    """Undo `arguments_of`."""
    gamma, penalty, *arrays, ranges, x_lengths, y_lengths = arguments[:TENSORS]
    kernel, metric, radius, threads, wanted = arguments[TENSORS:]
    return Call(
        kernel,
        tuple([array for array in arrays if array is not None]),
        Options(gamma, Metric(metric), penalty, radius, ranges, x_lengths, y_lengths, threads),
        tuple([position for position in range(4) if wanted >> position & 1]),
    )


def _allocate(call: Call, shapes: Sequence[Shape]) -> tuple[Array, ...]:
    return tuple([call.arrays[0].new_empty(0 if s is None else s) for s in call.spread(shapes)])


def _fake(*arguments: Any) -> tuple[Array, ...]:
    call = call_of(arguments)
    return _allocate(call, output_shapes(call))


def _run(*arguments: Any) -> tuple[Array, ...]:
    call = call_of(arguments)
    shapes = output_shapes(call)
    tensors = [operand for operand in call.operands if operand is not None]
    if any(map(torch_cuda.on_device, tensors)):
        outputs = _allocate(call, shapes)
        torch_cuda.run_on_device(call, [outputs[slot] for slot in call.slots])
        return outputs
    for tensor in tensors:
        if not tensor.is_cpu:
            raise NotImplementedError(
                f"softwarp: no kernel takes tensors on {tensor.device}; "
                "move them to the CPU or to a CUDA device"
            )
    for shape in shapes:
        check_room("a result", shape, call.arrays[0].itemsize)
    outputs = _allocate(call, shapes)
    if call.options.threads == 0:
        call = call._replace(options=call.options._replace(threads=torch.get_num_threads()))
    operands = [a if a is None else a.numpy(force=True) for a in call.operands]
    run_on_host(call.on(operands), [outputs[slot].numpy() for slot in call.slots])
    return outputs


LIBRARY.impl("kernel", _run, "CompositeExplicitAutograd")
torch.library.register_fake(KERNEL, _fake, lib=LIBRARY)
