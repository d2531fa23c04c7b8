"""Arrays, autodiff and random state of each library, behind one interface."""

import sys
from collections.abc import Sequence
from typing import Any

from .cupy import CuPy
from .jax import Jax
from .library import NUMPY, Array, Flat, Library
from .tensorflow import TensorFlow
from .torch import Torch

__all__ = ["NUMPY", "Array", "Flat", "Library", "library_of"]

_LIBRARIES = {"torch": Torch, "jax": Jax, "tensorflow": TensorFlow, "cupy": CuPy}


def library_of(values: Sequence[Any]) -> Library | None:
    """Return the library besides NumPy that owns some of the values. None is imported here."""
    loaded = [kind() for package, kind in _LIBRARIES.items() if sys.modules.get(package)]
    found = [library for library in loaded if any(map(library.owns, values))]
    if len(found) > 1:
        names = " and ".join(library.name for library in found)
        raise TypeError(f"check_grad: the arguments mix {names} arrays; use one library")
    return found[0] if found else None
