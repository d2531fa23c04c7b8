"""The checks of every public function, for every array library.

They look at types and shapes. The entries of lengths and ranges are checked by the library,
which is the first to see them when they are traced.
"""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from softwarp import _native
from softwarp._adapters import NUMPY, Adapter, adapter_for
from softwarp._adapters.batching import broadcast, differ
from softwarp._adapters.coercion import DOUBLE, SINGLE
from softwarp._options import (
    Array,
    CostOptions,
    Metric,
    Options,
    PathOptions,
    SeriesOptions,
    Shape,
)

SERIES_KEYWORDS = SeriesOptions.__optional_keys__
PATH_KEYWORDS = PathOptions.__optional_keys__
_COST_KEYWORDS = CostOptions.__optional_keys__
_METRICS = dict(Metric.__members__)
_INT_MAX = 2**31 - 1
_DEFAULTS = Options(1.0, Metric.sqeuclidean, 0.0, None, None, None, None, 0)
_FROM_METRIC_TO_THREADS = _DEFAULTS[1 : Options._fields.index("operation")]


def series_arguments(
    operation: str,
    x: Any,
    y: Any,
    given: Mapping[str, Any],
    keywords: frozenset[str] = SERIES_KEYWORDS,
    others: tuple[Any, ...] = (),
) -> tuple[Adapter, Array, Array, Options]:
    """Return the adapter, both series as ``(..., steps, channels)``, and the options.

    ``others`` are further arrays of the call, which have a say in the choice of adapter.
    """
    if type(x) is type(y) is np.ndarray and not others and keywords is SERIES_KEYWORDS:
        plain = _plain_arguments(operation, x, y, given)
        if plain is not None:
            return plain
    adapter = adapter_for(x, y, *_unlisted(given), *others, operation=operation)
    x, y = adapter.reals(operation, ("x", "y"), (x, y))
    x, x_shape = _with_channels(operation, "x", x)
    y, y_shape = _with_channels(operation, "y", y)
    if x_shape[-1] != y_shape[-1] and differ(x_shape[-1], y_shape[-1]):
        raise ValueError(
            f"{operation}: x has {x_shape[-1]} channels and y has {y_shape[-1]}; "
            "for a batch of univariate series, pass x[..., None] and y[..., None]"
        )
    x_batch, y_batch = x_shape[:-2], y_shape[:-2]
    batch = x_batch if x_batch == y_batch else broadcast(x_batch, y_batch)
    if batch is None:
        raise ValueError(
            f"{operation}: the batch axes of x, {x_batch}, and of y, {y_batch}, do not broadcast"
        )
    return adapter, x, y, _options(operation, adapter, given, keywords, batch, x_shape[-2])


def cost_arguments(
    operation: str, cost: Any, directions: tuple[Any, ...], given: Mapping[str, Any]
) -> tuple[Adapter, Array, tuple[Array, ...], Options]:
    """Return the adapter, the costs, the directions and the options."""
    if len(directions) > _native.max_directions:
        raise ValueError(
            f"{operation}: got {len(directions)} directions, and the limit is "
            f"{_native.max_directions}, which gives derivative {_native.max_directions + 1}"
        )
    adapter = adapter_for(cost, *directions, *_unlisted(given), operation=operation)
    names = ("cost", *(f"directions[{k}]" for k in range(len(directions))))
    cost, *converted = adapter.reals(operation, names, (cost, *directions))
    shape = tuple(cost.shape)
    if len(shape) < 2 or 0 in shape[-2:]:
        raise ValueError(
            f"{operation}: cost must have shape (..., n, m) with n and m at least 1, got {shape}"
        )
    converted = [
        with_shape_of(operation, adapter, name, direction, "cost", cost)
        for name, direction in zip(names[1:], converted, strict=True)
    ]
    options = _options(operation, adapter, given, _COST_KEYWORDS, shape[:-2], shape[-2])
    return adapter, cost, tuple(converted), options


def softmin_arguments(
    operation: str, a: Any, gamma: Any, axis: int
) -> tuple[Adapter, Array, float | Array, int]:
    """Return the adapter, the array, gamma, and the axis counted from the front."""
    adapter = adapter_for(a, gamma, operation=operation)
    (a,) = adapter.reals(operation, ("a",), (a,))
    shape = tuple(a.shape)
    if not _is_integer(axis):
        raise TypeError(f"{operation}: axis must be an integer, got {axis!r}")
    if not -len(shape) <= axis < len(shape):
        raise ValueError(f"{operation}: axis is {axis}, but a has shape {shape}")
    if shape[axis] == 0:
        raise ValueError(f"{operation}: a has no entries along axis {axis}: its shape is {shape}")
    return adapter, a, _gamma(operation, adapter, gamma), int(axis) % len(shape)


def with_shape_of(
    operation: str, adapter: Adapter, name: str, array: Array, owner: str, like: Array
) -> Array:
    """Return the array, or refuse it if it is not shaped like the one that it goes with."""
    if not _fits(array.shape, like.shape):
        raise ValueError(
            f"{operation}: {name} must have the shape of {owner}, {tuple(like.shape)}, "
            f"got {tuple(array.shape)}"
        )
    if not any(extent is None for extent in (*array.shape, *like.shape)):
        return array
    # An extent that is not known yet may turn out to be 1. That would broadcast, but not stack.
    return adapter.xp.sum(adapter.xp.stack([array, adapter.xp.zeros_like(like)]), axis=0)


def check_ranges(operation: str, ranges: Array | None, divergence: bool, ragged: bool) -> None:
    """Refuse a band of ranges where the pairs have several shapes."""
    if ranges is None or not (divergence or ragged):
        return
    clash = (
        "and a divergence has three"
        if divergence
        else "so it cannot go with x_lengths, y_lengths or series that differ in length"
    )
    raise ValueError(f"{operation}: a band of ranges fits one shape, {clash}; give band a radius")


def _unlisted(given: Mapping[str, Any]) -> list[Any]:
    """Return the options that have a say in the choice of adapter. A list of lengths has none."""
    return [value for value in given.values() if not isinstance(value, list | tuple)]


def _plain_arguments(
    operation: str, x: Array, y: Array, given: Mapping[str, Any]
) -> tuple[Adapter, Array, Array, Options] | None:
    """Accept the commonest call at once, as for a short pair the checks outlast the kernel.

    That is two NumPy arrays that need no conversion or broadcasting, and no option but gamma.
    """
    gamma = given.get("gamma") if given else _DEFAULTS.gamma
    if len(given) > 1 or type(gamma) is not float or not 0 <= gamma < math.inf:
        return None
    options = tuple.__new__(
        Options, (gamma, *_FROM_METRIC_TO_THREADS, operation, _DEFAULTS.guessed)
    )
    dtype, rank = x.dtype, x.ndim
    if dtype is not y.dtype or (dtype is not SINGLE and dtype is not DOUBLE) or rank != y.ndim:
        return None
    if not (x.size and y.size and x.flags.aligned and y.flags.aligned):
        return None
    if rank == 1:
        return NUMPY, x[:, None], y[:, None], options
    if rank in (2, 3) and x.shape[-1] == y.shape[-1] and (rank == 2 or len(x) == len(y)):
        return NUMPY, x, y, options
    return None


def _with_channels(operation: str, name: str, series: Array) -> tuple[Array, Shape]:
    given = series.shape
    rank = len(given)
    if rank == 0:
        raise ValueError(f"{operation}: {name} is a scalar; a series has shape (n,) or (..., n, d)")
    series, shape = (series[:, None], (given[0], 1)) if rank == 1 else (series, tuple(given))
    if shape[-2] == 0 or shape[-1] == 0:
        missing = "steps" if shape[-2] == 0 else "channels"
        raise ValueError(
            f"{operation}: {name} is empty: with shape {tuple(given)} it has no {missing}"
        )
    return series, shape


def _fits(first: Shape, second: Shape) -> bool:
    """Whether two shapes are equal as far as they are known, which in TensorFlow may be in part."""
    if len(first) != len(second):
        return False
    return not any(differ(a, b) for a, b in zip(first, second, strict=True))


def _is_integer(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _is_real(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _options(
    operation: str,
    adapter: Adapter,
    given: Mapping[str, Any],
    keywords: frozenset[str],
    batch: Shape,
    rows: int,
) -> Options:
    gamma, metric, warp_penalty, radius, ranges, x_lengths, y_lengths, threads, *_ = _DEFAULTS
    for name, value in given.items():
        if name not in keywords:
            raise TypeError(
                f"{operation}: unexpected keyword argument {name!r}; "
                f"the options are {', '.join(sorted(keywords))}"
            )
        if name == "gamma":
            gamma = _gamma(operation, adapter, value)
        elif name == "metric":
            metric = _metric(operation, value)
        elif name == "warp_penalty":
            warp_penalty = _number(operation, adapter, name, value)
        elif value is None:
            continue
        elif name == "x_lengths":
            x_lengths = _lengths(operation, adapter, name, value, batch)
        elif name == "y_lengths":
            y_lengths = _lengths(operation, adapter, name, value, batch)
        elif name == "band":
            radius, ranges = _band(operation, adapter, value, rows)
        else:
            threads = _threads(operation, value)

    ragged = x_lengths is not None or y_lengths is not None
    check_ranges(operation, ranges, "divergence" in operation, ragged)
    return Options(
        gamma, metric, warp_penalty, radius, ranges, x_lengths, y_lengths, threads, operation
    )


def _number(operation: str, adapter: Adapter, name: str, value: Any) -> float | Array:
    """Return a finite float, or a scalar that only the adapter's library can read."""
    if type(value) is not float:
        value = _float(value) if _is_real(value) else adapter.scalar(operation, name, value)
    if type(value) is float and not -math.inf < value < math.inf:
        raise ValueError(f"{operation}: {name} must be finite, got {value}")
    return value


def _float(real: Any) -> float:
    """Convert a number, even an integer or a fraction that is too large."""
    try:
        return float(real)
    except OverflowError:
        return math.inf


def _gamma(operation: str, adapter: Adapter, value: Any) -> float | Array:
    gamma = _number(operation, adapter, "gamma", value)
    if type(gamma) is float and gamma < 0:
        raise ValueError(f"{operation}: gamma must not be negative, got {gamma}; 0 is hard DTW")
    return gamma


def _metric(operation: str, value: object) -> Metric:
    if isinstance(value, str) and value in _METRICS:
        return _METRICS[value]
    raise (ValueError if isinstance(value, str) else TypeError)(
        f"{operation}: metric must be one of {', '.join(map(repr, _METRICS))}, got {value!r}; "
        "for any other, build the costs and call soft_dtw_from_cost"
    )


def _lengths(operation: str, adapter: Adapter, name: str, value: Any, batch: Shape) -> Array:
    lengths = adapter.integers(operation, name, value)
    joint = broadcast(lengths.shape, batch)
    if joint is None or not _fits(joint, batch):
        raise ValueError(
            f"{operation}: {name} has shape {tuple(lengths.shape)}, and must have one entry per "
            f"series, for a batch of shape {tuple(batch)}"
        )
    return lengths


def _band(
    operation: str, adapter: Adapter, value: Any, rows: int
) -> tuple[int | None, Array | None]:
    if not _is_integer(value):
        ranges = adapter.integers(operation, "band", value)
        if _fits(ranges.shape, (rows, 2)):
            return None, ranges
        if len(ranges.shape) != 0:
            raise ValueError(
                f"{operation}: band must be a radius, or [begin, end) columns for each row, of "
                f"shape ({rows}, 2); got shape {tuple(ranges.shape)}"
            )
        try:
            value = int(ranges)
        except TypeError:
            raise TypeError(
                f"{operation}: band is a traced radius, and must be a Python int; "
                "mark it static, or pass (n, 2) ranges, which may be traced"
            ) from None
    if value < 0:
        raise ValueError(f"{operation}: band must not be negative, got {value}; None is no band")
    return min(int(value), _INT_MAX), None


def _threads(operation: str, value: Any) -> int:
    if not _is_integer(value):
        raise TypeError(f"{operation}: threads must be an integer or None, got {value!r}")
    if value < 1:
        raise ValueError(f"{operation}: threads must be at least 1, got {value}; None uses all")
    return min(int(value), _INT_MAX)
