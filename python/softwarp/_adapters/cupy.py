"""CuPy arrays: the NumPy adapter, on the arrays' device and CuPy's current stream there."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import cupy
import numpy as np

from softwarp import _cuda
from softwarp._adapters import coercion
from softwarp._adapters.batching import flatten_cost_options
from softwarp._adapters.containers import arrays_in, stacked
from softwarp._adapters.numpy import NumpyAdapter
from softwarp._options import Array, Options, Shape


def _describe(array: Array) -> _cuda.Span:
    item = array.itemsize
    if any(stride % item for stride in array.strides):
        raise ValueError("softwarp: an array's strides are not aligned to its elements")
    strides = tuple([stride // item for stride in array.strides])
    return _cuda.Span(array.data.ptr, array.dtype.name, array.shape, strides)


def _reserve(size: int) -> Array:
    # The pool hands a freed block only to later work on the same stream, so it can go at once.
    return cupy.empty(size, np.uint8)


class _OnCurrentStream:
    """The functions of `softwarp._native`."""

    def __getattr__(self, name: str) -> Callable[..., int]:
        function = getattr(_cuda.native, name)
        stream = cupy.cuda.get_current_stream().ptr
        site = _cuda.Site(_describe, stream, _reserve, _cuda.workspace_limit())
        return lambda *arguments: function(*arguments, site)


def _on_device(method: Callable[..., Any]) -> Any:
    """Run a primitive on the device of its first array, with its lengths and ranges there too."""

    @functools.wraps(method)
    def placed(self: NumpyAdapter, first: Array, *arguments: Any) -> Any:
        def moved(options: Options) -> Options:
            second = arguments[0]
            m = second.shape[-2] if isinstance(second, cupy.ndarray) else first.shape[-1]
            return _cuda.with_indices_moved(options, first.shape[-2], m, cupy.asarray)

        for argument in arguments:
            for other in argument if isinstance(argument, tuple) else (argument,):
                if isinstance(other, cupy.ndarray) and other.device.id != first.device.id:
                    names = [a.operation for a in arguments if type(a) is Options]
                    operation = names[0] if names else method.__name__
                    raise ValueError(
                        f"{operation}: got arrays on both device {first.device.id} and device "
                        f"{other.device.id}; move them to one"
                    )
        with first.device:
            return method(self, first, *[moved(a) if type(a) is Options else a for a in arguments])

    return placed


def _converted(array: Array, dtype: Any) -> Array:
    if array.dtype == dtype:
        return array
    with array.device:
        return array.astype(dtype)


def _joined(operation: str, name: str, value: Any) -> Any:
    """Stack a list that has CuPy arrays in it."""
    found = [array for array in arrays_in(value) if isinstance(array, cupy.ndarray)]
    if not found or isinstance(value, cupy.ndarray):
        return value

    def convert(entry: Any) -> Array:
        if isinstance(entry, cupy.ndarray):
            return entry
        return cupy.asarray(coercion.array_of(operation, name, entry))

    with found[0].device:
        return stacked(cupy, operation, name, value, convert)


def _stand_in(value: Any) -> Any:
    """Return something that NumPy's checks can read, with the dtype and the rank of an array."""
    return np.zeros((1,) * value.ndim, value.dtype) if isinstance(value, cupy.ndarray) else value


def _best_path(self: NumpyAdapter, x: Array, y: Array, options: Options) -> Array:
    value = cupy.empty(1, np.float64)
    path = cupy.empty((len(x) + len(y) - 1, 2), np.int64)
    self.library.best_path(x, y, flatten_cost_options(cupy, (), options), value, path)
    steps = int((path[:, 0] >= 0).sum())  # it decides a shape, so the host must wait for it
    if steps == 0:
        bad = "an argument holds NaN, an infinity, or a length or range that is not possible"
        too_large = "the cost of every path from x to y overflows"
        raise ValueError(f"best_path: {bad if np.isnan(value.get()[0]) else too_large}")
    return path[:steps].copy()


class CupyAdapter(NumpyAdapter):
    """See `Adapter`."""

    xp: Any = cupy
    library: Any = _OnCurrentStream()

    @staticmethod
    def allocate(shape: Shape, dtype: np.dtype[Any]) -> Array:
        return cupy.empty(shape, dtype)

    @staticmethod
    def reals(operation: str, names: Sequence[str], arrays: Sequence[Any]) -> Sequence[Array]:
        arrays = [_joined(operation, *named) for named in zip(names, arrays, strict=True)]
        checked = coercion.reals(operation, names, [_stand_in(array) for array in arrays])
        devices = [array.device for array in arrays if isinstance(array, cupy.ndarray)]
        if not devices:
            raise TypeError(
                f"{operation}: {names[0]} is on the host and an option is a CuPy array; "
                "move one of them"
            )
        with devices[0]:
            return [
                _converted(array, like.dtype)
                if isinstance(array, cupy.ndarray)
                else cupy.asarray(like)
                for array, like in zip(arrays, checked, strict=True)
            ]

    @staticmethod
    def integers(operation: str, name: str, value: Any) -> Array:
        value = _joined(operation, name, value)
        if not isinstance(value, cupy.ndarray):
            return coercion.integers(operation, name, value)
        if value.dtype.kind not in "iu" and value.size > 0:
            raise TypeError(f"{operation}: {name} must hold integers, got dtype {value.dtype}")
        return _converted(value, np.int64)

    @staticmethod
    def scalar(operation: str, name: str, value: Any) -> Any:
        if not isinstance(value, cupy.ndarray):
            return coercion.scalar(operation, name, value)
        if value.ndim != 0:
            raise ValueError(f"{operation}: {name} must be a scalar, got shape {value.shape}")
        if value.dtype.kind not in "iuf":
            raise TypeError(f"{operation}: {name} must be a real number, got dtype {value.dtype}")
        return value if value.dtype == np.float32 else _converted(value, np.float64)

    def on_host(self, array: Array) -> Array | None:
        return array.get() if isinstance(array, cupy.ndarray) else array

    softmin = _on_device(NumpyAdapter.softmin)
    softmin_weights = _on_device(NumpyAdapter.softmin_weights)
    value = _on_device(NumpyAdapter.value)
    value_and_grad = _on_device(NumpyAdapter.value_and_grad)
    listed = _on_device(NumpyAdapter.listed)
    alignment = _on_device(NumpyAdapter.alignment)
    best_path = _on_device(_best_path)
    value_from_cost = _on_device(NumpyAdapter.value_from_cost)
    derivative = _on_device(NumpyAdapter.derivative)


CUPY = CupyAdapter()
