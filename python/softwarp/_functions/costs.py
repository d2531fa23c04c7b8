"""The functions of a cost matrix, for any cost that is not a built-in metric."""

from typing import Unpack

from softwarp._core import Array, result_of
from softwarp._core.options import CostOptions
from softwarp._core.signatures import lists_options
from softwarp._functions.arguments import cost_call
from softwarp._operations import DERIVATIVE, FROM_COST


@lists_options
def soft_dtw_from_cost(cost: Array, **options: Unpack[CostOptions]) -> Array:
    """Soft-DTW of given costs.

    Parameters
    ----------
    cost : array
        ``(..., n, m)``. +inf forbids a cell. NaN or -inf inside the band makes the pair NaN.
    **options
        Those of `soft_dtw`, less the metric. The lengths count rows and columns.

    Returns
    -------
    array
        One value per matrix, which is +inf where no path is left.

    Examples
    --------
    >>> import softwarp as sw
    >>> print(sw.soft_dtw_from_cost([[1, 5], [2, 3]], gamma=0))
    4.0
    """
    return result_of(*cost_call(FROM_COST, "soft_dtw_from_cost", cost, (), options))


@lists_options
def alignment_from_cost(cost: Array, **options: Unpack[CostOptions]) -> Array:
    """Return the gradient of `soft_dtw_from_cost`: the probability that a path visits each cell.

    Examples
    --------
    >>> import softwarp as sw
    >>> sw.alignment_from_cost([[0, 0], [float("inf"), 0]])
    array([[1. , 0.5],
           [0. , 1. ]])
    """
    return result_of(*cost_call(DERIVATIVE, "alignment_from_cost", cost, (), options))


@lists_options
def derivative_from_cost(cost: Array, *directions: Array, **options: Unpack[CostOptions]) -> Array:
    """Contract derivative k + 1 of `soft_dtw_from_cost` with k directions.

    With none it is the alignment, and with one the Hessian-vector product. It is symmetric in
    its directions, so its own derivative along one more is this function again.

    Parameters
    ----------
    cost, **options
        As for `soft_dtw_from_cost`.
    *directions : array
        At most four, each shaped like the cost. Cells that no path may visit are not read.

    Returns
    -------
    array
        Shaped like the cost.

    Examples
    --------
    >>> import softwarp as sw
    >>> sw.derivative_from_cost([[0, 0], [float("inf"), 0]], [[0, 1], [0, 0]])
    array([[ 0.  , -0.25],
           [ 0.  ,  0.  ]])
    """
    return result_of(*cost_call(DERIVATIVE, "derivative_from_cost", cost, directions, options))
