"""The average of a data set under warping."""

import warnings
from typing import Unpack

from softwarp._adapters import adapter_for
from softwarp._core import Array, frames, settings
from softwarp._core.channels import axes
from softwarp._core.options import BarycenterOptions
from softwarp._core.signatures import lists_options
from softwarp._tools import averaging
from softwarp._tools.averaging import Floats
from softwarp._tools.buckets import DataSet
from softwarp._tools.dataset import finite_on_host, pair_up, read
from softwarp._tools.host import floats_on_host, to_host
from softwarp._tools.weights import checked_weights, shares_of

_NAME = "barycenter"


@lists_options
def barycenter(
    X: Array,
    weights: Array | None = None,
    *,
    length: int | None = None,
    init: Array | None = None,
    divergence: bool = False,
    channels_first: bool = False,
    tol: float = averaging.TOLERANCE,
    max_iter: int = averaging.MOST_ITERATIONS,
    **options: Unpack[BarycenterOptions],
) -> Array:
    """Find the series whose weighted mean Soft-DTW to a data set is least.

    The objective is not convex, so this is the minimum that SciPy's L-BFGS reaches from the start.

    Parameters
    ----------
    X : data set
        In any of the forms that `cdist` takes.
    weights : array, optional
        One per series, none negative and not all 0. Only their ratios matter.
    length : int, optional
        The steps of the result. By default those of `init`, or else the weighted median in X.
    init : array, optional
        The start. By default, the weighted mean of the series, each stretched to `length`.
    divergence : bool
        Minimise `divergence`, which does not smooth the result as `soft_dtw` does.
    channels_first : bool
        The series of X, `init` and the result have their channels before their steps.
    tol : float
        Stop when an iteration gains less than this part of the data's spread, which is the cost
        of the series against their mean without warping, plus up to gamma per step. The search
        uses float32 where that resolves such a gain, and float64 otherwise.
    max_iter : int
        The most iterations. 0 gives the start.
    **options
        Those of `soft_dtw`. `x_lengths` has one entry per series of X, and there is no `y_lengths`.

    Returns
    -------
    array
        ``(length, channels)`` or its transpose, or ``(length,)`` if the series have no channel
        axis. It is of the input's kind and float type, but found on the CPU and not differentiable.

    Warns
    -----
    RuntimeWarning
        If the search did not converge. Its last point is returned.

    Examples
    --------
    >>> import softwarp as sw
    >>> peaks = [[0, 4, 0, 0, 0], [0, 0, 4, 0, 0], [0, 0, 0, 4, 0]]
    >>> sw.barycenter(peaks, init=[0, 0, 1, 0, 0], gamma=0.1).round(1) + 0
    array([0., 0., 4., 0., 0.])
    """
    tol, max_iter = settings.tolerance(_NAME, tol), settings.count(_NAME, "max_iter", max_iter, 0)
    given = {name: to_host(_NAME, name, value) for name, value in options.items()}
    if given.pop("y_lengths", None) is not None:
        raise TypeError(f"{_NAME}: there is no y_lengths; x_lengths gives the lengths in X")
    original = read(_NAME, "X", X, given.pop("x_lengths", None), channels_first=channels_first)
    data = finite_on_host(_NAME, "X", original)
    dtype = data.first.dtype
    shares = shares_of(checked_weights(_NAME, "weights", weights, data.size))
    if not shares.all():
        data, shares = data.take(shares > 0), shares[shares > 0]

    start = _start(data, shares, length, init, channels_first)
    *_, checked = pair_up(_NAME, start, data, given, divergence, ("init", "X"))
    goal = averaging.Goal(checked, divergence, tol, max_iter)
    found = averaging.search(goal, data, start.first[0].copy(), shares)
    if found.trouble is not None:
        warnings.warn(f"{_NAME}: did not converge: {found.trouble}", RuntimeWarning, stacklevel=2)
    result = found.series.T if channels_first else found.series
    result = (found.series[:, 0] if data.univariate else result).astype(dtype, order="C")
    return adapter_for(original.first).reals(_NAME, ("X", "result"), (original.first, result))[1]


def _start(
    data: DataSet, shares: Floats, length: int | None, init: Array | None, channels_first: bool
) -> DataSet:
    """Return the data set of the one series from which to search."""
    if length is not None:
        length = settings.count(_NAME, "length", length)
    if init is None:
        length = length or averaging.typical_length(data, shares)
        return DataSet.of(averaging.mean(data, shares, length)[None])
    columns = frames.columns_of(_NAME, ["init"], [init], transposed=channels_first)
    series = floats_on_host(_NAME, "init", init)
    if series.ndim not in (1, 2):
        raise ValueError(
            f"{_NAME}: init has shape {series.shape}, and must be (steps,) or "
            f"({axes(channels_first)})"
        )
    start = read(_NAME, "init", series[None], channels_first=channels_first)
    start = finite_on_host(_NAME, "init", start)
    if length not in (None, start.longest):
        raise ValueError(
            f"{_NAME}: length is {length}, but init has {start.longest} steps; give one"
        )
    return start._replace(columns=columns)
