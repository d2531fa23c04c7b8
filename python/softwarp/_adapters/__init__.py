"""One adapter per array library, and the choice among them."""

from softwarp._adapters.interface import Adapter
from softwarp._adapters.numpy import NumpyAdapter

__all__ = ["Adapter", "adapter_for"]

_NUMPY = NumpyAdapter()


def adapter_for(*arguments: object) -> Adapter:
    """Return the adapter of the library whose arrays are among the arguments."""
    return _NUMPY
