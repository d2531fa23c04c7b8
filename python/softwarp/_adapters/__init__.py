"""One adapter per array library, and the choice among them."""

import sys

import numpy as np

from softwarp._adapters.numpy import NumpyAdapter
from softwarp._core import Adapter
from softwarp._core.containers import LISTS, arrays_in, held_tensor, is_a

__all__ = ["NUMPY", "adapter_for"]

NUMPY = NumpyAdapter()
_PLAIN = frozenset({np.ndarray, float, int, str, type(None)})


def adapter_for(*arguments: object, caller: str = "softwarp") -> Adapter:
    """Return the adapter of the library whose arrays are among the arguments, or in lists there."""
    chosen: Adapter = NUMPY
    seen: object = None
    for argument in arguments:
        if type(argument) in _PLAIN or type(argument) is seen:
            continue
        if isinstance(argument, LISTS):
            adapter = adapter_for(*arrays_in(argument), caller=caller)
        else:
            adapter, seen = _owner(held_tensor(argument)), type(argument)
        if chosen is NUMPY:
            chosen = adapter
        elif adapter is not NUMPY and adapter is not chosen:
            raise TypeError(
                f"{caller}: got arrays of both {chosen.name} and {adapter.name}, and "
                "no gradient passes between them; convert one, or pass it as a NumPy array"
            )
    return chosen


def _owner(value: object) -> Adapter:
    # An array's library is loaded already. torch.compile follows import statements, and not
    # importlib.
    if is_a(value, "torch", "Tensor"):
        from softwarp._adapters.torch import TORCH

        return TORCH
    if is_a(value, "jax", "Array"):
        from softwarp._adapters.jax import JAX

        return JAX
    if is_a(value, "cupy", "ndarray"):
        from softwarp._adapters.cupy import CUPY

        return CUPY
    if "tensorflow" in sys.modules and _is_tensorflow(value):
        from softwarp._adapters.tensorflow import TENSORFLOW

        return TENSORFLOW
    return NUMPY


def _is_tensorflow(value: object) -> bool:
    names = "Tensor", "Variable", "RaggedTensor", "SparseTensor", "IndexedSlices"
    return any(is_a(value, "tensorflow", name) for name in names)
