"""Losses that weigh a matrix by an alignment, so that their gradients are second derivatives."""

from typing import Unpack

from softwarp._core import Adapter, Array, Call, SeriesOptions, result_of
from softwarp._core.signatures import lists_options
from softwarp._functions.arguments import Keywords, series_call
from softwarp._operations import DILATE, MEAN_COST_DIVERGENCE, SHARP_DIVERGENCE


@lists_options
def dilate(
    x: Array, y: Array, *, alpha: float | Array = 0.5, **options: Unpack[SeriesOptions]
) -> Array:
    """DILATE, which counts errors of shape and errors of timing (Le Guen and Thome 2019).

    It is ``alpha * soft_dtw + (1 - alpha) * sum(alignment(i, j) * (i - j)**2) / (n * m)``, with
    each pair's own n and m. That time term assumes equal lengths: it measures from ``i == j``, so
    a series and its stretched copy are charged for it.

    A matrix is one series with many channels. For forecasts shaped ``(batch, horizon)``, pass
    ``x[..., None]`` and ``y[..., None]``, or use a framework's ``DILATELoss``.

    Parameters
    ----------
    x, y, **options
        As for `soft_dtw`, but with no slack, and no weights in `moves`.
    alpha : float
        From 0, for timing alone, to 1, for shape alone. A tensor out of that range gives NaN.

    Returns
    -------
    array
        One value per pair.

    Examples
    --------
    >>> import softwarp as sw
    >>> print(f"{sw.dilate([1, 2, 2, 3], [1, 2, 3, 4], alpha=0):.6f}")
    0.174722
    """
    return result_of(*dilate_call("dilate", x, y, alpha, options))


@lists_options
def sharp_divergence(x: Array, y: Array, **options: Unpack[SeriesOptions]) -> Array:
    """`divergence`, with the expected cost of a path in place of Soft-DTW.

    That is ``sum(alignment * costs)`` plus the expected penalties, or Soft-DTW without its
    entropy (Blondel, Mensch and Vert 2021). It is 0 for equal series, and may be negative near
    them. The arguments are those of `divergence`, so a batch of univariate series is
    ``(batch, n, 1)``. ``SoftDTWLoss(divergence="sharp")`` also takes ``(batch, n)``.

    Examples
    --------
    >>> import softwarp as sw
    >>> print(f"{sw.sharp_divergence([1, 2, 2, 3], [1, 2, 3, 4]):.6f}")
    1.041319
    """
    return result_of(*series_call(SHARP_DIVERGENCE, "sharp_divergence", x, y, options))


@lists_options
def mean_cost_divergence(x: Array, y: Array, **options: Unpack[SeriesOptions]) -> Array:
    """`divergence`, with the mean cost of all allowed paths in place of Soft-DTW.

    It is the limit of `divergence` and of `sharp_divergence` as gamma grows (Blondel, Mensch and
    Vert 2021), so it takes their arguments and does not depend on gamma.

    Examples
    --------
    >>> import softwarp as sw
    >>> print(f"{sw.mean_cost_divergence([1, 2, 2, 3], [1, 2, 3, 4]):.6f}")
    2.412698
    """
    return result_of(*series_call(MEAN_COST_DIVERGENCE, "mean_cost_divergence", x, y, options))


def dilate_call(
    caller: str, x: Array, y: Array, alpha: float | Array, given: Keywords
) -> tuple[Adapter, Call]:
    """Return the checked call of `dilate`."""
    adapter, call = series_call(DILATE, caller, x, y, given, others=(alpha,))
    share = alpha if type(alpha) in (float, int) else adapter.scalar(caller, "alpha", alpha)
    if type(share) in (float, int) and not 0 <= share <= 1:
        raise ValueError(f"{caller}: alpha must be from 0 to 1, got {alpha}")
    return adapter, call._replace(arrays=call.arrays | {"alpha": adapter.cast(share, call.first)})
