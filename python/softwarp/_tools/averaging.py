"""The search for the series that is closest to a data set, on checked NumPy arrays."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softwarp._adapters import NUMPY
from softwarp._core import Call, Options, Shape, host, needs
from softwarp._core.moves import penalties_of
from softwarp._core.options import is_general
from softwarp._operations import SOFT_DTW_IN_DOUBLE
from softwarp._operations.metrics import METRICS
from softwarp._tools.buckets import Bucket, DataSet

Floats = NDArray[np.float64]

TOLERANCE = 1e-5
MOST_ITERATIONS = 1000

_MATCHES_PER_STEP = 1.5
"""About how many steps of the other series a step is matched with: half the curvature."""
_SINGLE_NOISE = 1e-6
"""Ten times the rounding of a float32 objective, relative to the size of its terms."""
_SINGLE_PAYS = 2**17
"""The cells under which the time goes to SciPy, and not to the kernel."""


class Goal(NamedTuple):
    """What to minimise, and when to stop."""

    options: Options
    divergence: bool
    tol: float
    max_iter: int


class Found(NamedTuple):
    """The end of a search."""

    series: Floats
    iterations: int
    trouble: str | None = None
    """Why it did not converge."""


def typical_length(data: DataSet, weights: Floats | None = None) -> int:
    """Return the weighted median length, or the longer of two."""
    up_to = np.bincount(data.steps, weights).cumsum()
    return int(np.argmax(up_to > up_to[-1] * (0.5 + 1e-9)))


def resampled(data: DataSet, length: int) -> Floats:
    """Stretch each series to one length, by linear interpolation."""
    return data.in_order([_resampled(bucket, length) for bucket in data.buckets])


def _resampled(data: Bucket, length: int) -> Floats:
    if data.lengths is None and data.series.shape[1] == length:
        return np.ascontiguousarray(data.series, np.float64)
    last = data.steps[:, None] - 1
    place = np.arange(length) * last / (length - 1) if length > 1 else last / 2
    before = place.astype(np.intp)
    rows = np.arange(data.size)[:, None]
    first = np.asarray(data.series[rows, before], np.float64)
    second = data.series[rows, np.minimum(before + 1, last)]
    stretched: Floats = first + (place - before)[..., None] * (second - first)
    return stretched


def mean(data: DataSet, weights: Floats, length: int) -> Floats:
    """Return the step-by-step mean, which is the usual start."""
    return _weighted(weights, resampled(data, length))


def search(goal: Goal, data: DataSet, start: Floats | int, weights: Floats | None = None) -> Found:
    """Minimise the mean of the values by L-BFGS, with weights that sum to 1.

    The start is a series, or the length at which to take the data's mean.
    """
    options, _, tol, max_iter = goal
    caller = options["caller"]
    data = data.astype(np.float64)
    if weights is None:
        weights = np.full(data.size, 1 / data.size)
    if isinstance(start, int):
        start = mean(data, weights, start)
    if max_iter == 0:
        return Found(start, 0)
    with needs(caller, "barycenter"):
        from scipy.optimize import minimize

    with np.errstate(over="ignore", invalid="ignore"):
        enough = tol * _spread(data, weights, options)
    if _single_resolves(enough, data, weights, start, options):
        data = data.astype(np.float32)
    objective = _objective(goal, data, weights, start.shape)
    first, slope = objective(start)
    if first == math.inf and is_general(options):
        raise ValueError(
            f"{caller}: the moves, slack and band leave no path of finite cost from a series of "
            f"{len(start)} steps to one of the data; choose another length"
        )
    if not (math.isfinite(first) and math.isfinite(enough)):
        raise ValueError(f"{caller}: the costs overflow float64; scale the series down")

    # L-BFGS first tries a step of length 1, so measure steps and values in those of a good guess.
    steepness = math.hypot(*slope.flat)
    stride = steepness * _inverse_curvature(data, weights, start, options)
    unit = stride * steepness
    rounding = 4 * math.ulp(first)
    enough = max(enough, rounding)
    if unit <= rounding:
        return Found(start, 1)

    def scaled(move: Floats) -> tuple[float, Floats]:
        value, gradient = first, slope
        if move.any():
            value, gradient = objective(start + stride * move.reshape(start.shape))
        return (value - first) / unit, gradient.ravel() / steepness

    progress = _Progress(enough / unit)
    result = minimize(
        scaled,
        np.zeros(start.size),
        jac=True,
        method="L-BFGS-B",
        callback=progress.record,
        options={"maxiter": max_iter, "maxfun": 25 * max_iter, "ftol": 0, "gtol": 0},
    )
    found = Found(start + stride * result.x.reshape(start.shape), max(result.nit, 1))
    # By the guessed curvature, a step from here would gain half the squared gradient.
    if progress.settled or result.success or np.square(result.jac).sum() / 2 <= enough / unit / 10:
        return found
    if result.nit >= max_iter:
        return found._replace(
            trouble=f"it was still gaining at max_iter={max_iter}; raise that, or tol"
        )
    return found._replace(
        trouble=f"after {result.nit} iterations no step led lower, as at a kink of the objective; "
        "a larger gamma, or the sqeuclidean metric, is smoother"
    )


class _Progress:
    """Ends the search when an iteration gains too little."""

    def __init__(self, enough: float) -> None:
        self.settled = False
        self._enough = enough
        self._values = [0.0]

    def record(self, intermediate_result: Any) -> None:
        """Take the end of an iteration. SciPy goes by the name of the parameter."""
        self._values.append(intermediate_result.fun)
        # One poor iteration is often followed by a good one.
        if len(self._values) > 2 and self._values[-3] - self._values[-1] <= 2 * self._enough:
            self.settled = True
            raise StopIteration


def _objective(
    goal: Goal, data: DataSet, weights: Floats, shape: Shape
) -> Callable[[Floats], tuple[float, Floats]]:
    """Return the function of a series: the value, less the data's self terms, and its gradient."""
    # On short series, preparing the calls anew for each point would add a quarter to the time.
    x = np.empty(shape, data.first.dtype)
    to_data = [host.prepared(_against(x, b, goal.options).wanting(["x"])) for b in data.buckets]
    if goal.divergence:
        to_itself = Call(SOFT_DTW_IN_DOUBLE, {"x": x, "y": x}, goal.options, ("x", "y"))
        fill_own, own = host.prepared(to_itself)

    def at(series: Floats) -> tuple[float, Floats]:
        x[:] = series
        for fill, _ in to_data:
            fill()
        value, gradient = (
            _weighted(weights, data.in_order([cross[name] for _, cross in to_data]))
            for name in ("values", "grad_x")
        )
        if goal.divergence:
            fill_own()
            value = value - own["values"] / 2
            gradient = gradient - own["grad_x"] / 2 - own["grad_y"] / 2
        return float(value), gradient

    return at


def _against(series: NDArray[Any], bucket: Bucket, options: Options) -> Call:
    arrays = {"x": series, "y": np.asarray(bucket.series, series.dtype)}
    return Call(SOFT_DTW_IN_DOUBLE, arrays, options | {"y_lengths": bucket.lengths})


def _weighted(weights: Floats, terms: NDArray[Any]) -> Floats:
    total: Floats = np.einsum("k,k...", weights, terms)  # BLAS would add in an order of its own
    return total


def _spread(data: DataSet, weights: Floats, options: Options) -> float:
    """Return the size of the changes of the objective that matter, to which `tol` is relative.

    The objective will not do, as most of it is a constant that grows with gamma. This is what the
    series cost against their mean without warping, plus what smoothing can move: gamma per step,
    though no more than flattening them would cost.
    """
    length = typical_length(data, weights)
    middle = mean(data, weights, length)
    flat = _unwarped(middle.mean(axis=0, keepdims=True), data, weights, options)
    return _unwarped(middle, data, weights, options) + min(options["gamma"] * length, flat)


def _unwarped(series: Floats, data: DataSet, weights: Floats, options: Options) -> float:
    """Return the mean cost of the straightest path from a series to the data."""
    straight = options | {"gamma": 0.0, "warp_penalty": 0.0, "band": 0}
    straight |= {"moves": None, "x_slack": None, "y_slack": None}
    costs = [NUMPY.run(_against(series, bucket, straight))["values"] for bucket in data.buckets]
    return float(_weighted(weights, data.in_order(costs)))


def _inverse_curvature(data: DataSet, weights: Floats, start: Floats, options: Options) -> float:
    """Guess the ratio of a good step to the gradient."""
    matches = _MATCHES_PER_STEP * max(1, float(_weighted(weights, data.steps)) / len(start))
    degree = METRICS[options["metric"]].degree
    if degree == 2:
        return 1 / (2 * matches)
    if degree == 0:
        return float(np.square(start).sum(axis=1).mean()) / matches
    # A distance's gradient has no scale, so take it from how far away the data are.
    away = _unwarped(start, data, weights, options) / len(start) / start.shape[1]
    return (away or float(np.std(start))) / (2 * matches)


def _single_resolves(
    gain: float, data: DataSet, weights: Floats, start: Floats, options: Options
) -> bool:
    """Whether float32, at twice the speed, can tell a gain of this size from its own rounding."""
    if data.size * data.longest * start.size < _SINGLE_PAYS:
        return False
    largest = np.abs(start).max()
    for bucket in data.buckets:
        in_use = np.arange(bucket.series.shape[1])[:, None] < bucket.steps[:, None, None]
        largest = np.abs(bucket.series).max(where=in_use, initial=largest)
    if METRICS[options["metric"]].degree == 0 or not 1e-9 < largest < 1e9:
        return False
    per_step = options["gamma"] + abs(options["warp_penalty"])
    per_step += max(abs(a) for a in penalties_of(options["moves"]) if a < math.inf)
    terms = _unwarped(np.zeros_like(start[:1]), data, weights, options)
    terms += _unwarped(start, data, weights, options)
    terms += per_step * max(len(start), data.longest)
    return bool(_SINGLE_NOISE * terms <= gain)
