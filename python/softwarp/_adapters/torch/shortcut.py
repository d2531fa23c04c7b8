"""The commonest eager call, for which the checks take longer than the kernel of a small batch."""

import functools
from collections.abc import Mapping
from typing import Any

import torch

from softwarp._adapters import NUMPY
from softwarp._adapters.torch.autograd import Eager, is_eager
from softwarp._core import Array, Call, Operation, Template
from softwarp._core.options import OPTIONS, SCALAR_TYPES, Context, checked


def plain_value(
    operation: Operation,
    caller: str,
    x: Any,
    y: Any,
    given: Mapping[str, Any],
    univariate_rank: int = 1,
) -> Array | None:
    """Return the value if the series need no conversion or broadcasting, and no option is an array.

    Any other call gives None, and so meets the checks.
    """
    if not is_eager((x, y)) or not SCALAR_TYPES.issuperset(map(type, given.values())):
        return None
    if x.dtype is not y.dtype or x.dtype not in (torch.float32, torch.float64):
        return None
    if x.is_nested or y.is_nested or x.device != y.device or x.ndim != y.ndim:
        return None
    if x.ndim == univariate_rank:
        x, y = x.unsqueeze(-1), y.unsqueeze(-1)
    if not univariate_rank < x.ndim <= 3:
        return None
    (*x_batch, n, channels), (*y_batch, m, y_channels) = x.shape, y.shape
    if x_batch != y_batch or channels != y_channels or 0 in (n, m, channels):
        return None
    tracked = ("x",) * x.requires_grad + ("y",) * y.requires_grad
    template = _template(operation, caller, tracked if torch.is_grad_enabled() else (), **given)
    if template is None:
        return None
    values, *_ = _apply(template, x, y)
    return values


class _Plain(Eager):
    """Takes a first derivative without the general rule."""

    @staticmethod
    def backward(context: Any, *cotangents: Array | None) -> tuple[Array | None, ...]:
        weight, *higher = cotangents
        if weight is None or any(cotangent is not None for cotangent in higher):
            return Eager.backward(context, *cotangents)
        _, _, *slopes = context.saved_tensors  # with no padding to mask
        per_cell, each = weight[..., None, None], iter(slopes)
        return tuple([next(each) * per_cell if need else None for need in context.needs_input_grad])


_apply = super(torch.autograd.Function, _Plain).apply  # as for `apply_eagerly`


@functools.lru_cache(typed=True)
def _template(
    operation: Operation, caller: str, wanted: tuple[str, ...], /, **given: Any
) -> Template | None:
    try:
        options = checked(Context(caller, NUMPY), given, OPTIONS)
    except (TypeError, ValueError):
        return None
    operation.check(options)
    template, _ = Call(operation, {"x": None, "y": None}, options, wanted).split()
    return template if template.operands == ("x", "y") else None  # a length becomes an array
