"""Soft-DTW, the differentiable distance between time series."""

import sys as _sys

from softwarp import bands
from softwarp._core import library as _library
from softwarp._core import targets as _targets
from softwarp._core import threadpool as _threadpool
from softwarp._core.library import build_info, get_include
from softwarp._core.moves import Moves
from softwarp._functions.alignment_losses import dilate, mean_cost_divergence, sharp_divergence
from softwarp._functions.costs import alignment_from_cost, derivative_from_cost, soft_dtw_from_cost
from softwarp._functions.paths import best_path, best_path_from_cost
from softwarp._functions.series import (
    alignment,
    divergence,
    divergence_value_and_grad,
    soft_dtw,
    soft_dtw_hvp,
    soft_dtw_value_and_grad,
)
from softwarp._functions.softmin import softmin, softmin_weights
from softwarp._functions.warp import warp
from softwarp._tools.barycenter import barycenter
from softwarp._tools.cdist import cdist
from softwarp._tools.search import search
from softwarp.gradcheck import assert_grad, check_grad

__version__ = _library.VERSION

_threadpool.join()
_targets.join()

# A pickle names a function's module, and release 0.1.0 had the functions in these.
for _name in "_alignment_losses", "_costs", "_embedding", "_info", "_series", "_softmin":
    _sys.modules[f"{__name__}.{_name}"] = _sys.modules[__name__]

__all__ = [
    "Moves",
    "alignment",
    "alignment_from_cost",
    "assert_grad",
    "bands",
    "barycenter",
    "best_path",
    "best_path_from_cost",
    "build_info",
    "cdist",
    "check_grad",
    "derivative_from_cost",
    "dilate",
    "divergence",
    "divergence_value_and_grad",
    "get_include",
    "mean_cost_divergence",
    "search",
    "sharp_divergence",
    "soft_dtw",
    "soft_dtw_from_cost",
    "soft_dtw_hvp",
    "soft_dtw_value_and_grad",
    "softmin",
    "softmin_weights",
    "warp",
]
