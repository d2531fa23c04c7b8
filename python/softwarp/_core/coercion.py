"""From whatever NumPy can read to arrays that the library can."""

import functools
import numbers
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softwarp._core.arrays import DOUBLE, SINGLE
from softwarp._core.containers import LISTS, PAD, arrays_in, is_a, refuse_non_array, stacked


def reals(caller: str, names: Sequence[str], arrays: Sequence[Any]) -> Sequence[NDArray[Any]]:
    """Return aligned arrays of float32 if none is wider than that, or else of float64."""
    dtype = getattr(arrays[0], "dtype", None)
    if dtype is SINGLE or dtype is DOUBLE:
        for array in arrays:
            if type(array) is not np.ndarray or array.dtype is not dtype or not array.flags.aligned:
                break
        else:
            return arrays

    arrays = [array_of(caller, name, array) for name, array in zip(names, arrays, strict=True)]
    dtype = SINGLE if all(_is_narrow_float(array.dtype) for array in arrays) else DOUBLE
    return [np.require(array, dtype, "A") for array in arrays]


def integers(caller: str, name: str, value: Any) -> NDArray[np.int64]:
    """Return an aligned array of int64."""
    array = _whole(caller, name, value)
    if array.dtype == object:  # as a table of nullable integers gives
        array = np.array(array.tolist())
    if array.dtype.kind not in "iu" and array.size > 0:
        came = repr(value) if array.ndim == 0 else f"dtype {array.dtype}"
        raise TypeError(f"{caller}: {name} must hold integers, got {came}")
    return np.require(array, np.int64, "A")


def scalar(caller: str, name: str, value: Any) -> float:
    """Return the number in an array with no axes."""
    array = _whole(caller, name, value)
    if array.ndim != 0:
        raise ValueError(f"{caller}: {name} must be a scalar, got shape {array.shape}")
    if array.dtype.kind not in "iuf" and not _is_narrow_float(array.dtype):
        raise TypeError(f"{caller}: {name} must be a real number, got {value!r}")
    return float(array)


def _is_narrow_float(dtype: np.dtype[Any]) -> bool:
    return (dtype.kind == "f" and dtype.itemsize <= 4) or dtype.name == "bfloat16"


def _whole(caller: str, name: str, value: Any) -> NDArray[Any]:
    """Return an array in which nothing may be missing."""
    array = _array(caller, name, value)
    if type(array) is not np.ndarray and np.ma.is_masked(array):
        raise ValueError(f"{caller}: {name} has a masked entry, and none may be missing")
    return np.asarray(array)


def array_of(caller: str, name: str, value: Any) -> NDArray[Any]:
    """Return real numbers in the type that they came in, with NaN for those that are missing."""
    given = _array(caller, name, value)
    array = np.asarray(given)
    if array.dtype == object:
        missing = getattr(sys.modules.get("pandas"), "NA", np.nan)
        entries = [np.nan if entry is missing else entry for entry in array.flat]
        for entry in entries:
            if not isinstance(entry, numbers.Real | np.bool_):
                raise TypeError(f"{caller}: {name} must hold real numbers, got {entry!r:.60}")
        array = np.array(entries, DOUBLE).reshape(array.shape)
    elif array.dtype.kind not in "biuf" and not _is_narrow_float(array.dtype):
        raise TypeError(f"{caller}: {name} must hold real numbers, got dtype {array.dtype}")
    if type(given) is not np.ndarray:
        return np.where(np.ma.getmask(given), np.nan, array)
    return array


def _array(caller: str, name: str, value: Any) -> NDArray[Any]:
    """Return a plain array, or a masked one if a mask lies anywhere in the value."""
    if (type(value) is np.ndarray and value.dtype != object) or _is_masked_array(value):
        return value  # type: ignore[no-any-return]
    refuse_non_array(caller, name, value)
    listed = arrays_in(value) if isinstance(value, LISTS) else []
    inside = [array for array in listed if type(array) is not np.ndarray]
    for array in inside:
        refuse_non_array(caller, name, array)
    if any(_is_masked_array(array) for array in inside):
        convert = functools.partial(_array, caller, name)
        return stacked(np.ma, caller, name, value, convert)  # type: ignore[no-any-return]
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{caller}: {name} is not a rectangular array; {PAD}") from error
    if array.dtype == object and any(isinstance(a, (*LISTS, np.ndarray)) for a in array.flat):
        return _array(caller, name, array.tolist())  # a column of lists, or of arrays
    return array


def _is_masked_array(value: object) -> bool:
    return is_a(value, "numpy.ma", "MaskedArray")
