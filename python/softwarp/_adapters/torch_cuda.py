"""The kernel for CUDA tensors: on their device, with its current stream and PyTorch's allocator."""

import functools
import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import torch

from softwarp import _cuda
from softwarp._adapters.kernels import Call, flat_results, flattened, launch
from softwarp._adapters.torch_devices import check_placement
from softwarp._options import Array


def on_device(tensor: Array) -> bool:
    """Whether a tensor is on a GPU."""
    return bool(tensor.is_cuda)


def _describe(tensor: Array) -> _cuda.Span:
    dtype = str(tensor.dtype).removeprefix("torch.")
    return _cuda.Span(tensor.data_ptr(), dtype, tuple(tensor.shape), tensor.stride())


def _functions_on(device: Any) -> Any:
    """Return what `flattened` needs. ``with device:`` is lost where torch functions are off."""
    arange = functools.partial(torch.arange, device=device)
    return SimpleNamespace(arange=arange, broadcast_to=torch.broadcast_to, stack=torch.stack)


def run_on_device(call: Call, results: Sequence[Array]) -> None:
    """Fill one contiguous tensor per entry of ``call.slots``."""
    check_placement(call)
    first, device = call.arrays[0], call.arrays[0].device
    gamma, penalty = (a if on_device(a) else float(a) for a in call.operands[:2])
    if (type(gamma) is float and not 0 <= gamma < math.inf) or (
        type(penalty) is float and not math.isfinite(penalty)
    ):
        for result in results:
            result.fill_(math.nan)
        return

    indices = [a if a is None or on_device(a) else a.numpy() for a in call.operands[-3:]]
    arrays = [array.resolve_neg() for array in call.arrays]
    call = call.on((gamma, penalty, *arrays, *indices))
    upload = functools.partial(torch.tensor, device=device)
    options = _cuda.with_indices_moved(call.options, *call.extents, upload)

    call, pairs = flattened(_functions_on(device), call._replace(options=options))
    with torch.cuda.device(device):
        # The allocator hands a freed block only to later work on the same stream.
        site = _cuda.Site(
            _describe,
            torch.cuda.current_stream(device).cuda_stream,
            lambda size: first.new_empty(size, dtype=torch.uint8),
            _cuda.workspace_limit(),
        )
        launch(_cuda.native, call, pairs, flat_results(call, results), site)
