"""Whether two results that should be the same are, but for another order of operations."""

from collections.abc import Callable

import numpy as np

from softwarp.gradcheck._function.function import Function
from softwarp.gradcheck._function.layout import Layout
from softwarp.gradcheck._libraries import Array
from softwarp.gradcheck._libraries.formats import is_inexact
from softwarp.gradcheck._measure.comparison import AGREE, negligible


def jitter(function: Function, layout: Layout, *vectors: Array) -> Array:
    """Return the differences that rounding, or the user's tolerance, allows in such vectors."""
    eps = max(slot.format.eps for slot in [*function.inputs, *function.outputs])
    share = AGREE * negligible(eps) + function.source.tolerance
    inexact = layout.spread([is_inexact(slot.dtype) for slot in layout])
    return np.asarray(share * layout.largest(*vectors) * inexact)


def difference(
    layout: Layout, one: Array, other: Array, allowed: Callable[[], Array | float] = lambda: 0.0
) -> str | None:
    """Describe where two vectors differ most beyond what is allowed, if they do."""
    if np.array_equal(one, other):
        return None
    same = (one == other) | (np.isnan(one) & np.isnan(other))
    excess = np.where(same, 0.0, np.nan_to_num(np.abs(one - other) - allowed(), nan=np.inf))
    if excess[position := int(np.argmax(excess))] <= 0:
        return None
    name = layout.at(position).describe(position)
    return f"{name} was {one[position]:z.9g}, then {other[position]:z.9g}"
