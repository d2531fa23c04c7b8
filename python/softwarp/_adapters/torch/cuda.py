"""CUDA tensors: on their device, with its current stream and PyTorch's allocator."""

import functools
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from softwarp._core import streams
from softwarp._core.arrays import Array, Shape
from softwarp._core.call import Call, Named
from softwarp._core.options import DIFFERENTIABLE


def on_device(tensor: Array) -> bool:
    """Whether a tensor is on a GPU."""
    return bool(tensor.is_cuda)


class _CurrentStream:
    """See `Stream`. It names the device, as ``with device:`` is lost where torch functions are off."""

    def __init__(self, device: Any) -> None:
        self._device = device
        self.handle = torch.cuda.current_stream(device).cuda_stream
        self.xp: Any = SimpleNamespace(
            arange=functools.partial(torch.arange, device=device),
            asarray=functools.partial(torch.tensor, device=device),
            broadcast_to=torch.broadcast_to,
            stack=torch.stack,
        )

    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> Array:
        return torch.empty(shape, dtype=getattr(torch, dtype.name), device=self._device)

    def describe(self, array: Array) -> streams.DeviceArray:
        dtype = np.dtype(str(array.dtype).removeprefix("torch."))
        strides = tuple([stride * dtype.itemsize for stride in array.stride()])
        return streams.DeviceArray(array.data_ptr(), dtype, tuple(array.shape), strides)


def run(call: Call) -> Named:
    """Return the outputs of a call whose options may be tensors on the host."""

    def readable(name: str, tensor: Array) -> Any:
        if name in call.arrays or on_device(tensor):
            return tensor.resolve_neg()
        return float(tensor.detach()) if name in DIFFERENTIABLE else tensor.numpy()

    call = call.on({name: readable(name, tensor) for name, tensor in call.operands.items()})
    with torch.cuda.device(call.first.device):
        return streams.run(_CurrentStream(call.first.device), call)
