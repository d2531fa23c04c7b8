"""A divergence from its three terms, in any array library.

It follows native/src/kernel/divergence.h, and gives the same bits.
"""

import math

from softwarp import _native
from softwarp._adapters.floats import format_of
from softwarp._adapters.interface import Adapter
from softwarp._options import Array


def less_selves(adapter: Adapter, cross: Array, first: Array, second: Array) -> Array:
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
    value = less_selves(adapter, xy, xx, yy)
    unit = _native.divergence_rounding * format_of(like).epsilon
    with adapter.quiet():
        rounding = unit * xp.maximum(xp.abs(xx), xp.abs(yy))
        lost = (value < 0) & ((value > -rounding) | (value > -(unit * gamma * steps)))
    return value - adapter.constant(xp.where(lost, value, 0))
