"""The hard paths."""

from typing import Any, Unpack

from softwarp._core import Adapter, Array, Call, Shape, result_of
from softwarp._core.batching import batch_shape
from softwarp._core.options import CostPathOptions, PathOptions
from softwarp._core.signatures import lists_options
from softwarp._functions.arguments import cost_call, series_call
from softwarp._operations import PATHS, PATHS_FROM_COST


@lists_options
def best_path(x: Array, y: Array, **options: Unpack[PathOptions]) -> Any:
    """Return the hard DTW path, as ``(steps, 2)`` indices into x and y.

    The arguments are those of `soft_dtw`, less gamma. Going back from the last cell, ties go to
    starting, then to the diagonal, then to ``(i - 1, j)``, then to ``(i, j - 1)``. Among end cells
    they go to the first by row, and then by column.

    Returns
    -------
    array, or list
        For a batch, lists of paths that are nested like its axes.

    Raises
    ------
    ValueError
        If a pair has no path. The message has its index.

    Examples
    --------
    >>> import softwarp as sw
    >>> sw.best_path([1, 2, 2, 3], [1, 2, 3, 4]).tolist()
    [[0, 0], [1, 1], [2, 1], [3, 2], [3, 3]]
    """
    keywords = PathOptions.__optional_keys__
    return _paths(*series_call(PATHS, "best_path", x, y, options, keywords))


@lists_options
def best_path_from_cost(cost: Array, **options: Unpack[CostPathOptions]) -> Any:
    """`best_path` of given costs. The arguments are those of `soft_dtw_from_cost`, less gamma.

    Examples
    --------
    The frames that each of two tokens lasts:

    >>> import numpy as np
    >>> import softwarp as sw
    >>> path = sw.best_path_from_cost([[0, 0, 1, 5, 5], [5, 5, 0, 0, 0]], moves="monotonic")
    >>> np.bincount(path[:, 0])
    array([2, 3])
    """
    keywords = CostPathOptions.__optional_keys__
    return _paths(*cost_call(PATHS_FROM_COST, "best_path_from_cost", cost, (), options, keywords))


def _paths(adapter: Adapter, call: Call) -> Any:
    return _nested(result_of(adapter, call), batch_shape(call))


def _nested(items: list[Array], shape: Shape) -> Any:
    if not shape:
        return items[0]
    each = len(items) // max(shape[0], 1)
    return [_nested(items[k * each : (k + 1) * each], shape[1:]) for k in range(shape[0])]
