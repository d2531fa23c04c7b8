"""Carrying one series, or anything that runs along it, onto the time axis of another."""

from typing import Unpack

from softwarp._core import Array, Call, SeriesOptions, differ, result_of
from softwarp._core.arrays import broadcast
from softwarp._core.batching import batch_shape
from softwarp._core.moves import weights_of
from softwarp._core.signatures import lists_options
from softwarp._functions.arguments import series_call
from softwarp._operations import WARP
from softwarp._operations.metrics import side_by_side

_LEAST_MASS = 1e-6
"""A step of x with less is matched with nothing, and its mean would be mostly rounding."""
_LEAST_CHANCE = 1e-3
"""A step that is this likely to be matched counts, however small the weights make its mass."""


@lists_options
def warp(
    x: Array, y: Array, values: Array | None = None, **options: Unpack[SeriesOptions]
) -> Array:
    """Warp y onto the steps of x: each gets the mean of the steps of y that it is matched with.

    That is ``alignment @ values / alignment.sum(-1)``. On a CPU the value builds no ``(n, m)``
    array, so it suits long series with a band. Its derivatives do build some.

    Parameters
    ----------
    x, y, **options
        As for `soft_dtw`.
    values : array, optional
        What to warp in place of y: ``(..., m, k)``, or ``(m,)``. ``np.arange(m)`` gives the time in
        y of each step of x. Steps past `y_lengths` are not read. Their dtype has the same say as
        the series', so NumPy's integers mean float64 for all.

    Returns
    -------
    array
        ``(..., n, k)``, or ``(..., n)`` for values of one axis. A step whose alignment sums to
        under 1e-6, and to under a thousandth of every move's weight, gets 0 and no gradient. That
        is padding, what slack leaves out, and all of a pair that has no path.

    Examples
    --------
    >>> import softwarp as sw
    >>> sw.warp([0, 5, 9], [0, 0, 4, 6, 9], gamma=0)
    array([0., 5., 9.])
    >>> sw.warp([0, 5, 9], [0, 0, 4, 6, 9], range(5), gamma=0)
    array([0.5, 2.5, 4. ])
    """
    values = y if values is None else values
    adapter, call = series_call(WARP, "warp", x, y, options, others=(values,))
    x, y, values = adapter.reals("warp", ("x", "y", "values"), (*call.arrays.values(), values))
    univariate = len(values.shape) == 1
    signal = values[:, None] if univariate else values
    _check_shape(call, signal, tuple(values.shape))

    xp = adapter.xp
    signal = side_by_side(xp, [signal, xp.ones_like(signal[..., :1])])
    sums = result_of(adapter, call._replace(arrays={"x": x, "y": y, "signal": signal}))
    totals, mass = sums[..., :-1], sums[..., -1:]
    unmatched = mass < min(_LEAST_MASS, _LEAST_CHANCE * min(weights_of(call.options["moves"])))
    finite = xp.isfinite(totals)  # the others must not reach the gradient of the mass
    with adapter.quiet():
        means = xp.where(finite, totals, 0) / xp.where(unmatched, 1, mass)
    means = xp.where(unmatched, 0, xp.where(finite, means, adapter.constant(totals)))
    return means[..., 0] if univariate else means


def _check_shape(call: Call, signal: Array, given: tuple[int, ...]) -> None:
    m, batch = call.arrays["y"].shape[-2], batch_shape(call)
    if not given or differ(signal.shape[-2], m) or signal.shape[-1] == 0:
        raise ValueError(
            f"warp: values must have a step for each of y's, as ({m},) or (..., {m}, k), got shape "
            f"{given}; for a batch of univariate values, pass values[..., None]"
        )
    if broadcast(batch, given[:-2]) is None:
        raise ValueError(
            f"warp: the batch axes of values, {given[:-2]}, and of the series, {batch}, do not "
            "broadcast"
        )
