"""NumPy copies of any library's arrays, for SciPy, scikit-learn and matplotlib."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from softwarp._options import Array


def to_host(array: Array) -> NDArray[Any]:
    """Return the entries of an array, wherever it lives and whether or not it has a gradient."""
    if hasattr(array, "detach"):
        array = array.detach().cpu()
    elif hasattr(array, "__cuda_array_interface__") and hasattr(array, "get"):
        array = array.get()
    return np.asarray(array)
