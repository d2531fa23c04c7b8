"""The functions of two series."""

from typing import Unpack

import numpy as np

from softwarp._adapters import adapter_for
from softwarp._core import Array, Operation, SeriesOptions, frames, result_of
from softwarp._core.containers import is_a
from softwarp._core.signatures import lists_options
from softwarp._functions.arguments import series_call, with_shape_of
from softwarp._functions.shortcut import shortcut
from softwarp._operations import ALIGNMENT, DIVERGENCE, SOFT_DTW, SoftDtw


@lists_options
def soft_dtw(x: Array, y: Array, **options: Unpack[SeriesOptions]) -> Array:
    """Soft-DTW between two series, or between the series of two batches.

    The value may be negative, and is not 0 for a series against itself. `divergence` is.

    Parameters
    ----------
    x, y : array
        ``(n,)`` is one univariate series, ``(n, d)`` one series of d channels, and
        ``(..., n, d)`` a batch. So ``(batch, horizon)``, which is a batch to the loss classes, is
        one series here: pass ``x[..., None]``. Batch axes broadcast. float32 and float64 are
        computed as they come, half precision in float32, and anything else in float64.
    gamma : float, default 1.0
        The smoothing. 0 gives hard DTW.
    metric : {"sqeuclidean", "euclidean", "manhattan", "cosine", "gak"}, default "sqeuclidean"
        The cost of matching two steps.
    x_lengths, y_lengths : array of int, optional
        The steps in use, per series. The padding may hold anything, and gets gradient 0.
    band : int, float or array of int, optional
        A radius: how many steps of the longer series a path may stray from the diagonal. A float
        between 0 and 1 gives each pair the radius ``floor(band * max(n, m) + 0.5)``. An array is
        ``(n, 2)`` non-decreasing ``[begin, end)`` columns for each row, as `softwarp.bands`
        builds. With slack, those may miss the corners, and the first and last rows may be empty.
    warp_penalty : float, default 0.0
        Added for each move that is not diagonal.
    moves : {"symmetric2", "monotonic"} or Moves, optional
        What each move costs. "symmetric2" counts the diagonal twice. Under "monotonic" x never
        moves alone, so each step of y is matched with one step of x.
    x_slack, y_slack : int or (int, int), default 0
        How many steps of that series a path may leave out at each end, or ``(begin, end)``.
        ``math.inf`` is any number, so ``y_slack=math.inf`` finds x inside y.
    threads : int, optional
        The most threads to use. By default, as many as the process may run on, within any limit
        of ``OMP_NUM_THREADS``, threadpoolctl or a control group.

    Returns
    -------
    array
        One value per pair. It is NaN for a pair with NaN or an infinity in its steps in use, and
        +inf, with gradient 0, if the moves and slack leave it no path.

    Examples
    --------
    >>> import softwarp as sw
    >>> print(f"{sw.soft_dtw([1, 2, 2, 3], [1, 2, 3, 4]):.6f}")
    -0.895444
    >>> print(sw.soft_dtw([1, 2, 2, 3], [1, 2, 3, 4], gamma=0))
    1.0
    """
    return _value(SOFT_DTW, "soft_dtw", x, y, options)


@lists_options
def divergence(x: Array, y: Array, **options: Unpack[SeriesOptions]) -> Array:
    """``soft_dtw(x, y) - soft_dtw(x, x) / 2 - soft_dtw(y, y) / 2``: exactly 0 for equal series.

    The arguments are those of `soft_dtw`, so a matrix is one series, and a batch of univariate
    series is ``(batch, n, 1)``. A band must be a radius, or a fraction, which each of the three
    terms takes of its own lengths. The moves and slack must treat x and y alike. With a band or
    slack the result can be negative.

    Examples
    --------
    >>> import softwarp as sw
    >>> print(f"{sw.divergence([1, 2, 2, 3], [1, 2, 3, 4]):.6f}")
    1.309416
    >>> print(sw.divergence([1, 2, 2, 3], [1, 2, 2, 3]))
    0.0
    """
    return _value(DIVERGENCE, "divergence", x, y, options)


@lists_options
def soft_dtw_value_and_grad(
    x: Array, y: Array, **options: Unpack[SeriesOptions]
) -> tuple[Array, tuple[Array, Array]]:
    """`soft_dtw` and its gradients, with the same arguments.

    Returns
    -------
    value : array
    (gx, gy) : tuple of array
        The gradients of the sum of the values, shaped like x and y.

    Examples
    --------
    >>> import softwarp as sw
    >>> value, (gx, gy) = sw.soft_dtw_value_and_grad([1, 2, 2, 3], [1, 2, 3, 4])
    >>> gx.round(3)
    array([-0.379,  0.503, -0.987, -1.737])
    """
    return _value_and_grad(SOFT_DTW, "soft_dtw_value_and_grad", x, y, options)


@lists_options
def divergence_value_and_grad(
    x: Array, y: Array, **options: Unpack[SeriesOptions]
) -> tuple[Array, tuple[Array, Array]]:
    """`divergence` and its gradients, as `soft_dtw_value_and_grad` returns them.

    Examples
    --------
    >>> import softwarp as sw
    >>> value, (gx, gy) = sw.divergence_value_and_grad([1, 2, 2, 3], [1, 2, 2, 3])
    >>> gx
    array([0., 0., 0., 0.])
    """
    return _value_and_grad(DIVERGENCE, "divergence_value_and_grad", x, y, options)


@lists_options
def alignment(x: Array, y: Array, **options: Unpack[SeriesOptions]) -> Array:
    """Return the probability that step i of x is matched with step j of y, ``(..., n, m)``.

    It is the gradient of `soft_dtw` in the costs, and takes the same arguments. If the moves have
    weights, it is the mean weight with which each cost is counted.

    Examples
    --------
    >>> import softwarp as sw
    >>> sw.alignment([1, 2, 3], [1, 3], gamma=0.5).round(2)
    array([[1.  , 0.  ],
           [0.53, 0.53],
           [0.  , 1.  ]])
    """
    return result_of(*series_call(ALIGNMENT, "alignment", x, y, options))


@lists_options
def soft_dtw_hvp(
    x: Array, y: Array, direction: tuple[Array, Array], **options: Unpack[SeriesOptions]
) -> tuple[Array, Array]:
    """Multiply the Hessian of `soft_dtw` in (x, y) by a direction.

    The other arguments are those of `soft_dtw`.

    Parameters
    ----------
    direction : (vx, vy)
        Shaped like x and y.

    Returns
    -------
    (hx, hy) : tuple of array
        The change of the gradients along the direction.

    Examples
    --------
    >>> import softwarp as sw
    >>> hx, hy = sw.soft_dtw_hvp([1, 2, 2, 3], [1, 2, 3, 4], ([1, 0, 0, 0], [0, 0, 0, 0]))
    >>> hx.round(3)
    array([ 1.757, -0.318, -0.093, -0.018])
    """
    caller = "soft_dtw_hvp"
    if not isinstance(direction, tuple | list) or len(direction) != 2:
        raise TypeError(f"{caller}: direction must be a pair (vx, vy), got {direction!r:.60}")
    adapter, call = series_call(SOFT_DTW, caller, x, y, options, others=tuple(direction))
    names = "x", "y", "vx", "vy"
    frames.columns_of(caller, names, (x, y, *direction))
    x_steps, y_steps, vx, vy = adapter.reals(caller, names, (*call.arrays.values(), *direction))
    vx = with_shape_of(caller, adapter, "vx", vx, "x", _shaped_like(x, x_steps))
    vy = with_shape_of(caller, adapter, "vy", vy, "y", _shaped_like(y, y_steps))
    vx, vy = (v[:, None] if len(v.shape) == 1 else v for v in (vx, vy))
    call = call.on({"x": x_steps, "y": y_steps})
    product = SOFT_DTW.total_hessian_product(adapter, call, {"x": vx, "y": vy})
    return _shaped_like(x, product["x"]), _shaped_like(y, product["y"])


def _value(operation: Operation, caller: str, x: Array, y: Array, options: SeriesOptions) -> Array:
    if outputs := shortcut(operation, caller, x, y, options, False):
        return outputs["values"]
    if is_a(x, "torch", "Tensor"):
        from softwarp._adapters.torch.shortcut import plain_value

        values = plain_value(operation, caller, x, y, options)  # AutoGraph fails on a := here
        if values is not None:
            return values
    return result_of(*series_call(operation, caller, x, y, options))


def _value_and_grad(
    operation: SoftDtw, caller: str, x: Array, y: Array, options: SeriesOptions
) -> tuple[Array, tuple[Array, Array]]:
    if outputs := shortcut(operation, caller, x, y, options, True):
        return outputs["values"], (outputs["grad_x"], outputs["grad_y"])
    adapter, call = series_call(operation, caller, x, y, options)
    outputs = operation.with_total_gradients(adapter, call)
    return outputs["values"], (
        _shaped_like(x, outputs["grad_x"]),
        _shaped_like(y, outputs["grad_y"]),
    )


def _shaped_like(given: Array, result: Array) -> Array:
    """Drop the channel axis again, if the series came without one."""
    if type(given) is not np.ndarray or given.dtype.kind == "O":
        (given,) = adapter_for(given).reals("softwarp", ("x",), (given,))
    return result[:, 0] if len(given.shape) == 1 else result
