"""A divergence from its three terms, in any array library.

It follows native/src/kernel/divergence.h, and gives the same bits.
"""

import math

from softwarp._core import Adapter, Array, Call, format_of
from softwarp._core.library import DIVERGENCE_ROUNDING
from softwarp._core.options import between


def paired(call: Call, first: str, second: str) -> Call:
    """Return the call with its series ``first`` in the place of x, and ``second`` in that of y."""
    arrays = {"x": call.arrays[first], "y": call.arrays[second]}
    return Call(call.operation, arrays, between(call.options, first, second))


def minus_self_terms(adapter: Adapter, cross: Array, first: Array, second: Array) -> Array:
    """Subtract half of each self term. Infinite terms that cancel give +inf."""
    xp = adapter.xp
    with adapter.quiet():
        result = cross - (first / 2 + second / 2)
    return xp.where(xp.isnan(result) & ~xp.isnan(cross), math.inf, result)


def divergence_of(
    adapter: Adapter, xy: Array, xx: Array, yy: Array, like: Array, gamma: Array, steps: Array
) -> Array:
    """Return the value. What is negative by rounding alone becomes 0, and keeps its gradient.

    The terms were computed in the float type of ``like``, on series of ``steps`` steps together.
    """
    xp = adapter.xp
    value = minus_self_terms(adapter, xy, xx, yy)
    unit = DIVERGENCE_ROUNDING * format_of(like).epsilon
    with adapter.quiet():
        rounding = unit * xp.maximum(xp.abs(xx), xp.abs(yy))
        rounded = (value < 0) & ((value > -rounding) | (value > -(unit * gamma * steps)))
    return value - adapter.constant(xp.where(rounded, value, 0))
