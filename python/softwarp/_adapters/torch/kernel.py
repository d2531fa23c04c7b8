"""The one place where PyTorch tensors reach native code."""

import torch

from softwarp._adapters.torch import cuda
from softwarp._adapters.torch.devices import check_placement
from softwarp._core import host
from softwarp._core.arrays import Array
from softwarp._core.call import Call, Template


def run(template: Template, operands: tuple[Array, ...]) -> list[Array]:
    """Return the outputs of a call on real tensors. It records no gradient."""
    if all(operand.is_cpu for operand in operands) and not cuda.on_device(operands[-1]):
        call = template.filled([operand.numpy(force=True) for operand in operands])
        call.options["threads"] = call.options["threads"] or torch.get_num_threads()
        return list(map(torch.from_numpy, host.run_unchecked(call).values()))
    return _elsewhere(template.filled(operands))


def _elsewhere(call: Call) -> list[Array]:
    check_placement(call)
    if not cuda.on_device(call.first):
        raise NotImplementedError(
            f"{call.options['caller']}: no kernel takes tensors on {call.first.device}; "
            "move them to the CPU or to a CUDA device"
        )
    return list(cuda.run(call).values())
