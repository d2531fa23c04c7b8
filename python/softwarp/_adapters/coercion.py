"""From whatever NumPy can read to arrays that the library can."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

SINGLE = np.dtype(np.float32)
DOUBLE = np.dtype(np.float64)


def reals(operation: str, names: Sequence[str], arrays: Sequence[Any]) -> Sequence[NDArray[Any]]:
    """Return aligned arrays of float32 if none is wider than that, or else of float64."""
    dtype = getattr(arrays[0], "dtype", None)
    if dtype is SINGLE or dtype is DOUBLE:
        for array in arrays:
            if type(array) is not np.ndarray or array.dtype is not dtype or not array.flags.aligned:
                break
        else:
            return arrays

    arrays = [_real(operation, name, array) for name, array in zip(names, arrays, strict=True)]
    dtype = SINGLE if all(_is_narrow_float(array.dtype) for array in arrays) else DOUBLE
    return [np.require(array, dtype, "A") for array in arrays]


def integers(operation: str, name: str, value: Any) -> NDArray[np.int64]:
    """Return an aligned array of int64."""
    array = _array(operation, name, value)
    if array.dtype.kind not in "iu" and array.size > 0:
        came = repr(value) if array.ndim == 0 else f"dtype {array.dtype}"
        raise TypeError(f"{operation}: {name} must hold integers, got {came}")
    return np.require(array, np.int64, "A")


def scalar(operation: str, name: str, value: Any) -> float:
    """Return the number in an array with no axes."""
    array = _array(operation, name, value)
    if array.ndim != 0:
        raise ValueError(f"{operation}: {name} must be a scalar, got shape {array.shape}")
    if array.dtype.kind not in "iuf" and not _is_narrow_float(array.dtype):
        raise TypeError(f"{operation}: {name} must be a real number, got {value!r}")
    return float(array)


def _is_narrow_float(dtype: np.dtype[Any]) -> bool:
    return (dtype.kind == "f" and dtype.itemsize <= 4) or dtype.name == "bfloat16"


def _array(operation: str, name: str, value: Any) -> NDArray[Any]:
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(
            f"{operation}: {name} is not a rectangular array; pad series of unequal lengths, "
            "and pass x_lengths and y_lengths"
        ) from error


def _real(operation: str, name: str, value: Any) -> NDArray[Any]:
    array = _array(operation, name, value)
    if array.dtype == object:
        for entry in array.flat:
            if not isinstance(entry, numbers.Real | np.bool_):
                raise TypeError(f"{operation}: {name} must hold real numbers, got {entry!r:.60}")
        array = array.astype(DOUBLE)
    elif array.dtype.kind not in "biuf" and not _is_narrow_float(array.dtype):
        raise TypeError(f"{operation}: {name} must hold real numbers, got dtype {array.dtype}")
    if type(value) is not np.ndarray and np.ma.isMaskedArray(value):  # type: ignore[no-untyped-call]
        return np.where(value.mask, np.nan, array)  # what is masked is missing, not usable
    return array
