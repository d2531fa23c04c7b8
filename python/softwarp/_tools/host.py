"""NumPy copies of any library's arrays, for SciPy, scikit-learn and matplotlib."""

from typing import Any

from softwarp._adapters import NUMPY, adapter_for
from softwarp._core.containers import LISTS, held_tensor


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
