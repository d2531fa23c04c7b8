"""NumPy copies of any library's arrays, for the work that is done on the CPU alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from softwarp._adapters import NUMPY, adapter_for
from softwarp._adapters.framework import Framework
from softwarp._core import Adapter, Array, Call, host
from softwarp._core.containers import LISTS, held_tensor
from softwarp._core.options import allows
from softwarp._functions.arguments import check_one_pair


def peek(value: Any) -> Any:
    """Return a tensor as a NumPy array, or None while it is traced. Other things pass through."""
    adapter = adapter_for(value)
    if adapter is not NUMPY and isinstance(value, LISTS):
        entries = [peek(entry) for entry in value]
        return None if any(entry is None for entry in entries) else entries
    return adapter.on_host(adapter.constant(held_tensor(value)))


def to_host(caller: str, name: str, value: Any) -> Any:
    """`peek`, for work that cannot go on without the entries."""
    entries = peek(value)
    if entries is None and value is not None:
        raise TypeError(
            f"{caller}: {name} is traced, and its values are needed; call this outside of "
            "compiled and mapped code"
        )
    return entries


def floats_on_host(caller: str, name: str, value: Any) -> NDArray[np.float64]:
    """Return a copy of any array of real numbers."""
    (array,) = adapter_for(value).reals(caller, (name,), (value,))
    return np.array(to_host(caller, name, array), np.float64)


def one_pair_on_host(call: Call, names: tuple[str, str] = ("x", "y")) -> Call:
    """Return a call on NumPy arrays, or refuse one that is not of two finite series."""
    check_one_pair(call, names)
    caller, known_as = call.options["caller"], dict(zip(call.arrays, names, strict=True))
    operands = {k: to_host(caller, known_as.get(k, k), a) for k, a in call.operands.items()}
    call = host.converted(call.on(operands))
    for name, series in zip(names, call.arrays.values(), strict=True):
        check_finite(caller, name, series)
    if not allows(call.options):
        raise ValueError(f"{caller}: warp_penalty must be finite")
    return call


def check_finite(caller: str, name: str, series: Array, advice: str = "") -> None:
    """Refuse ``(steps, channels)`` that hold NaN or an infinity."""
    if not (finite := np.isfinite(series)).all():
        step = finite.all(axis=1).argmin()
        raise ValueError(f"{caller}: {name} is not finite at step {step}{advice}")


def from_host(adapter: Adapter, array: Array, beside: Array) -> Array:
    """Return a NumPy array in a library, on the device of one of its arrays."""
    if isinstance(adapter, Framework):
        return adapter.convert(array, array.dtype.name, beside)
    if adapter is NUMPY:
        return array
    with beside.device:
        return adapter.xp.asarray(array)
