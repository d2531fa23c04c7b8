"""Each operation as one object, with its derivative rules for every framework."""

from softwarp._core import Operation
from softwarp._operations.best_path import BEST_PATH
from softwarp._operations.matrices import ALIGNMENT, DERIVATIVE, DIRECTIONS, derivative
from softwarp._operations.softmin import SOFTMIN, SOFTMIN_WEIGHTS
from softwarp._operations.values import DIVERGENCE, FROM_COST, SOFT_DTW, SOFT_DTW_IN_DOUBLE

KERNELS = {one.name: one for one in (SOFT_DTW, DIVERGENCE, FROM_COST, ALIGNMENT, DERIVATIVE)}
"""The operations that a framework runs as a primitive, by the names that its programs store."""


def value_operation(divergence: bool) -> Operation:
    """Return the operation that a ``divergence`` switch chooses."""
    return DIVERGENCE if divergence else SOFT_DTW
