"""Each operation as one object, with its derivative rules for every framework."""

from softwarp._operations.matrices import ALIGNMENT, DERIVATIVE
from softwarp._operations.values import DIVERGENCE, FROM_COST, SOFT_DTW

KERNELS = {one.name: one for one in (SOFT_DTW, DIVERGENCE, FROM_COST, ALIGNMENT, DERIVATIVE)}
"""The operations that a framework runs as a primitive, by the names that its programs store."""
