"""Soft-DTW, the differentiable distance between time series."""

from softwarp import _native, _threadpool, bands
from softwarp._alignment_losses import dilate, mean_cost_divergence, sharp_divergence
from softwarp._costs import alignment_from_cost, derivative_from_cost, soft_dtw_from_cost
from softwarp._embedding import get_include
from softwarp._info import build_info
from softwarp._series import (
    alignment,
    best_path,
    divergence,
    divergence_value_and_grad,
    soft_dtw,
    soft_dtw_hvp,
    soft_dtw_value_and_grad,
)
from softwarp._softmin import softmin, softmin_weights
from softwarp._tools.barycenter import barycenter
from softwarp._tools.cdist import cdist
from softwarp.gradcheck import assert_grad, check_grad

__version__ = _native.version

_threadpool.join()

__all__ = [
    "alignment",
    "alignment_from_cost",
    "assert_grad",
    "bands",
    "barycenter",
    "best_path",
    "build_info",
    "cdist",
    "check_grad",
    "derivative_from_cost",
    "dilate",
    "divergence",
    "divergence_value_and_grad",
    "get_include",
    "mean_cost_divergence",
    "sharp_divergence",
    "soft_dtw",
    "soft_dtw_from_cost",
    "soft_dtw_hvp",
    "soft_dtw_value_and_grad",
    "softmin",
    "softmin_weights",
]
