"""The average of a data set under warping."""

import warnings
from typing import Any, Unpack

import numpy as np

from softwarp._adapters import adapter_for
from softwarp._core import Array, SeriesOptions, settings
from softwarp._tools import averaging
from softwarp._tools.averaging import Floats
from softwarp._tools.buckets import DataSet
from softwarp._tools.dataset import finite_on_host, pair_up, read
from softwarp._tools.host import to_host

_NAME = "barycenter"


def barycenter(
    X: Array,
    weights: Array | None = None,
    *,
    length: int | None = None,
    init: Array | None = None,
    divergence: bool = False,
    tol: float = averaging.TOLERANCE,
    max_iter: int = averaging.MOST_ITERATIONS,
    **options: Unpack[SeriesOptions],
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
    tol : float
        Stop when an iteration gains less than this part of the data's spread, which is the cost
        of the series against their mean without warping, plus up to gamma per step. The search
        uses float32 where that resolves such a gain, and float64 otherwise.
    max_iter : int
        The most iterations.
    **options
        Those of `soft_dtw`. `x_lengths` has one entry per series of X, and there is no `y_lengths`.

    Returns
    -------
    array
        ``(length, channels)``, or ``(length,)`` if the series have no channel axis. It is of the
        input's kind and float type, but found on the CPU and not differentiable.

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
    tol, max_iter = settings.tolerance(_NAME, tol), settings.count(_NAME, "max_iter", max_iter)
    given = {name: to_host(_NAME, name, value) for name, value in options.items()}
    if given.pop("y_lengths", None) is not None:
        raise TypeError(f"{_NAME}: there is no y_lengths; x_lengths gives the lengths in X")
    original = read(_NAME, "X", X, given.pop("x_lengths", None))
    data = finite_on_host(_NAME, "X", original)
    dtype = data.first.dtype
    shares = _shares(weights, data.size)
    if not shares.all():
        data, shares = data.take(shares > 0), shares[shares > 0]

    start = _start(data, shares, length, init)
    *_, checked = pair_up(_NAME, DataSet.of(start[None]), data, given, divergence, ("init", "X"))
    goal = averaging.Goal(checked, divergence, tol, max_iter)
    found = averaging.search(goal, data, start, shares)
    if found.trouble is not None:
        warnings.warn(f"{_NAME}: did not converge: {found.trouble}", RuntimeWarning, stacklevel=2)
    result = (found.series[:, 0] if data.univariate else found.series).astype(dtype)
    return adapter_for(original.first).reals(_NAME, ("X", "result"), (original.first, result))[1]


def _floats(name: str, value: Any) -> Floats:
    (array,) = adapter_for(value).reals(_NAME, (name,), (value,))
    return np.array(to_host(_NAME, name, array), np.float64)


def _shares(weights: Array | None, count: int) -> Floats:
    shares = np.ones(count) if weights is None else _floats("weights", weights)
    if shares.shape != (count,):
        raise ValueError(
            f"{_NAME}: weights has shape {shares.shape}, and must have one entry for each of "
            f"{count} series"
        )
    wrong = np.flatnonzero(~np.isfinite(shares) | (shares < 0))
    if len(wrong):
        raise ValueError(
            f"{_NAME}: weights[{wrong[0]}] is {shares[wrong[0]]}, and must be finite and not "
            "negative"
        )
    if not shares.any():
        raise ValueError(f"{_NAME}: weights are all 0, and at least one must be positive")
    shares /= shares.max()
    shares /= shares.sum()
    return shares


def _start(data: DataSet, shares: Floats, length: int | None, init: Array | None) -> Floats:
    if length is not None:
        length = settings.count(_NAME, "length", length)
    if init is None:
        return averaging.mean(data, shares, length or averaging.typical_length(data, shares))
    start = _floats("init", init)
    if start.ndim not in (1, 2):
        raise ValueError(
            f"{_NAME}: init has shape {start.shape}, and must be (steps,) or (steps, channels)"
        )
    start = finite_on_host(_NAME, "init", read(_NAME, "init", start[None])).first[0]
    if length not in (None, len(start)):
        raise ValueError(f"{_NAME}: length is {length}, but init has {len(start)} steps; give one")
    return np.asarray(start)
