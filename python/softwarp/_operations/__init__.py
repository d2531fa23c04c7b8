"""Each operation as one object, with its derivative rules for every framework."""

from softwarp._core import Operation
from softwarp._operations.best_path import PATHS, PATHS_FROM_COST, PROFILE
from softwarp._operations.dilate import DILATE
from softwarp._operations.matrices import ALIGNMENT, DERIVATIVE, DIRECTIONS, MOVE_COUNTS
from softwarp._operations.path_costs import MEAN_COST_DIVERGENCE, SHARP_DIVERGENCE
from softwarp._operations.soft_dtw import DIVERGENCE, SOFT_DTW, SOFT_DTW_IN_DOUBLE, SoftDtw
from softwarp._operations.softmin import SOFTMIN, SOFTMIN_WEIGHTS
from softwarp._operations.values import FROM_COST
from softwarp._operations.warp import WARP

_MEASURES = (
    SOFT_DTW,
    DIVERGENCE,
    DILATE,
    SHARP_DIVERGENCE,
    MEAN_COST_DIVERGENCE,
    SOFT_DTW.slope,
    DIVERGENCE.slope,
)
KERNELS: dict[str, Operation] = {
    one.name: one
    for one in (
        *_MEASURES,
        *[measure.sum for measure in _MEASURES],
        FROM_COST,
        ALIGNMENT,
        DERIVATIVE,
        MOVE_COUNTS,
        WARP,
    )
}
"""The operations that a framework runs as a primitive, by the names that its programs store."""


def value_operation(divergence: bool) -> Operation:
    """Return the operation that a ``divergence`` switch chooses."""
    return DIVERGENCE if divergence else SOFT_DTW
