"""The soft minimum, on which Soft-DTW is built."""

from softwarp._core import Array, result_of
from softwarp._functions.arguments import softmin_call
from softwarp._operations import SOFTMIN, SOFTMIN_WEIGHTS


def softmin(a: Array, *, gamma: float | Array = 1.0, axis: int = -1) -> Array:
    """``-gamma * log(sum(exp(-a / gamma)))`` along an axis, without overflow.

    Parameters
    ----------
    a : array
        Entries of +inf are ignored, and NaN gives NaN.
    gamma : float, default 1.0
        0 gives the minimum.
    axis : int, default -1

    Examples
    --------
    >>> import softwarp as sw
    >>> print(f"{sw.softmin([1.0, 2.0, 3.0]):.6f}")
    0.592394
    """
    return result_of(*softmin_call(SOFTMIN, "softmin", a, gamma, axis))


def softmin_weights(a: Array, *, gamma: float | Array = 1.0, axis: int = -1) -> Array:
    """Return the gradient of `softmin`, shaped like ``a``.

    At gamma 0 the first minimum has all the weight. An entry of +inf has none, even if all are.

    Examples
    --------
    >>> import softwarp as sw
    >>> sw.softmin_weights([1.0, 1.0, float("inf")])
    array([0.5, 0.5, 0. ])
    """
    adapter, call = softmin_call(SOFTMIN_WEIGHTS, "softmin_weights", a, gamma, axis)
    return adapter.xp.moveaxis(result_of(adapter, call), -1, int(axis))
