"""From a public function's arguments to an adapter and a checked call, for every array library."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from softwarp._adapters import NUMPY, adapter_for
from softwarp._core.adapter import Adapter
from softwarp._core.arrays import DOUBLE, SINGLE, Array, Shape, broadcast, differ, fits
from softwarp._core.call import Call, Operation
from softwarp._core.library import MAX_DIRECTIONS
from softwarp._core.options import DEFAULTS, OPTIONS, Context, CostOptions, checked, is_integer
from softwarp._operations.matrices import DIRECTIONS

_COST_KEYWORDS = CostOptions.__optional_keys__


def series_call(
    operation: Operation,
    caller: str,
    x: Any,
    y: Any,
    given: Mapping[str, Any],
    keywords: Collection[str] = OPTIONS,
    others: tuple[Any, ...] = (),
) -> tuple[Adapter, Call]:
    """Return a call whose series are ``(..., steps, channels)``.

    ``others`` are further arrays of the function, which have a say in the choice of adapter.
    """
    if type(x) is type(y) is np.ndarray and not others and keywords is OPTIONS:
        plain = _plain_call(operation, caller, x, y, given)
        if plain is not None:
            return NUMPY, plain
    adapter = adapter_for(x, y, *_unlisted(given), *others, caller=caller)
    x, y = adapter.reals(caller, ("x", "y"), (x, y))
    x, x_shape = _with_channels(caller, "x", x)
    y, y_shape = _with_channels(caller, "y", y)
    if x_shape[-1] != y_shape[-1] and differ(x_shape[-1], y_shape[-1]):
        raise ValueError(
            f"{caller}: x has {x_shape[-1]} channels and y has {y_shape[-1]}; "
            "for a batch of univariate series, pass x[..., None] and y[..., None]"
        )
    x_batch, y_batch = x_shape[:-2], y_shape[:-2]
    batch = x_batch if x_batch == y_batch else broadcast(x_batch, y_batch)
    if batch is None:
        raise ValueError(
            f"{caller}: the batch axes of x, {x_batch}, and of y, {y_batch}, do not broadcast"
        )
    options = checked(Context(caller, adapter, batch, x_shape[-2]), given, keywords)
    operation.check(options)
    return adapter, Call(operation, {"x": x, "y": y}, options)


def cost_call(
    operation: Operation,
    caller: str,
    cost: Any,
    directions: tuple[Any, ...],
    given: Mapping[str, Any],
) -> tuple[Adapter, Call]:
    """Return a call on costs, and any directions."""
    if len(directions) > MAX_DIRECTIONS:
        raise ValueError(
            f"{caller}: got {len(directions)} directions, and the limit is "
            f"{MAX_DIRECTIONS}, which gives derivative {MAX_DIRECTIONS + 1}"
        )
    adapter = adapter_for(cost, *directions, *_unlisted(given), caller=caller)
    names = DIRECTIONS[: len(directions)]
    cost, *converted = adapter.reals(caller, ("cost", *names), (cost, *directions))
    shape = tuple(cost.shape)
    if len(shape) < 2 or 0 in shape[-2:]:
        raise ValueError(
            f"{caller}: cost must have shape (..., n, m) with n and m at least 1, got {shape}"
        )
    arrays = {"cost": cost}
    for name, direction in zip(names, converted, strict=True):
        arrays[name] = with_shape_of(caller, adapter, name, direction, "cost", cost)
    options = checked(Context(caller, adapter, shape[:-2], shape[-2]), given, _COST_KEYWORDS)
    operation.check(options)
    return adapter, Call(operation, arrays, options)


def softmin_call(
    operation: Operation, caller: str, a: Any, gamma: Any, axis: int
) -> tuple[Adapter, Call]:
    """Return a call whose array has the axis last."""
    adapter = adapter_for(a, gamma, caller=caller)
    (a,) = adapter.reals(caller, ("a",), (a,))
    shape = tuple(a.shape)
    if not is_integer(axis):
        raise TypeError(f"{caller}: axis must be an integer, got {axis!r}")
    if not -len(shape) <= axis < len(shape):
        raise ValueError(f"{caller}: axis is {axis}, but a has shape {shape}")
    if shape[axis] == 0:
        raise ValueError(f"{caller}: a has no entries along axis {axis}: its shape is {shape}")
    options = checked(Context(caller, adapter), {"gamma": gamma}, OPTIONS)
    return adapter, Call(operation, {"a": adapter.xp.moveaxis(a, int(axis), -1)}, options)


def with_shape_of(
    caller: str, adapter: Adapter, name: str, array: Array, owner: str, like: Array
) -> Array:
    """Return the array, or refuse it if it is not shaped like the one that it goes with."""
    if not fits(array.shape, like.shape):
        raise ValueError(
            f"{caller}: {name} must have the shape of {owner}, {tuple(like.shape)}, "
            f"got {tuple(array.shape)}"
        )
    if not any(extent is None for extent in (*array.shape, *like.shape)):
        return array
    # An unknown extent may turn out to be 1, and would then broadcast. Stacking fails on it.
    return adapter.xp.sum(adapter.xp.stack([array, adapter.xp.zeros_like(like)]), axis=0)


def _unlisted(given: Mapping[str, Any]) -> list[Any]:
    """Return the options that have a say in the choice of adapter. A list of lengths has none."""
    return [value for value in given.values() if not isinstance(value, list | tuple)]


def _plain_call(
    operation: Operation, caller: str, x: Array, y: Array, given: Mapping[str, Any]
) -> Call | None:
    """Accept the commonest call at once, as for a short pair the checks outlast the kernel.

    That is two NumPy arrays that need no conversion or broadcasting, and no option but gamma.
    """
    gamma = given.get("gamma") if given else DEFAULTS["gamma"]
    if len(given) > 1 or type(gamma) is not float or not 0 <= gamma < math.inf:
        return None
    dtype, rank = x.dtype, x.ndim
    if dtype is not y.dtype or (dtype is not SINGLE and dtype is not DOUBLE) or rank != y.ndim:
        return None
    if not (x.size and y.size and x.flags.aligned and y.flags.aligned):
        return None
    if rank == 1:
        x, y = x[:, None], y[:, None]
    elif not (rank in (2, 3) and x.shape[-1] == y.shape[-1] and (rank == 2 or len(x) == len(y))):
        return None
    return Call(operation, {"x": x, "y": y}, {**DEFAULTS, "caller": caller, "gamma": gamma})


def _with_channels(caller: str, name: str, series: Array) -> tuple[Array, Shape]:
    given = series.shape
    rank = len(given)
    if rank == 0:
        raise ValueError(f"{caller}: {name} is a scalar; a series has shape (n,) or (..., n, d)")
    series, shape = (series[:, None], (given[0], 1)) if rank == 1 else (series, tuple(given))
    if shape[-2] == 0 or shape[-1] == 0:
        missing = "steps" if shape[-2] == 0 else "channels"
        raise ValueError(
            f"{caller}: {name} is empty: with shape {tuple(given)} it has no {missing}"
        )
    return series, shape
