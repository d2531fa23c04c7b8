"""From a public function's arguments to an adapter and a checked call, for every array library."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

from softwarp._adapters import adapter_for
from softwarp._core import Adapter, Array, Call, Operation, Shape, differ, frames
from softwarp._core.arrays import broadcast, fits
from softwarp._core.channels import transpose_advice
from softwarp._core.library import MAX_DIRECTIONS
from softwarp._core.options import OPTIONS, Context, CostOptions, checked, is_integer
from softwarp._operations import DIRECTIONS

Keywords: TypeAlias = Mapping[str, Any]
_COST_KEYWORDS = CostOptions.__optional_keys__


def series_call(
    operation: Operation,
    caller: str,
    x: Any,
    y: Any,
    given: Keywords,
    keywords: Collection[str] = OPTIONS,
    others: tuple[Any, ...] = (),
    names: tuple[str, str] = ("x", "y"),
    channels_first: bool | None = None,
) -> tuple[Adapter, Call]:
    """Return a call whose series are ``(..., steps, channels)``.

    ``others`` are further arrays of the function, which have a say in the choice of adapter.
    ``names`` are what its errors call the series. ``channels_first`` is for those errors alone:
    a function that takes it has already transposed the series.
    """
    adapter = _adapter_of(caller, (x, y, *others), given)
    x_name, y_name = names
    frames.columns_of(caller, names, (x, y))
    x, y = adapter.reals(caller, names, (x, y))
    x, x_shape = _with_channels(caller, x_name, x)
    y, y_shape = _with_channels(caller, y_name, y)
    if x_shape[-1] != y_shape[-1] and differ(x_shape[-1], y_shape[-1]):
        advice = transpose_advice(names, x_shape, y_shape, channels_first)
        raise ValueError(
            f"{caller}: {x_name} has {x_shape[-1]} channels and {y_name} has {y_shape[-1]}"
            f"{advice}; for a batch of univariate series, pass "
            f"{x_name}[..., None] and {y_name}[..., None]"
        )
    x_batch, y_batch = x_shape[:-2], y_shape[:-2]
    batch = x_batch if x_batch == y_batch else broadcast(x_batch, y_batch)
    if batch is None:
        raise ValueError(
            f"{caller}: the batch axes of {x_name}, {x_batch}, and of {y_name}, {y_batch}, do not "
            "broadcast"
        )
    options = checked(Context(caller, adapter, batch, x_shape[-2]), given, keywords)
    operation.check(options)
    return adapter, Call(operation, {"x": x, "y": y}, options)


def cost_call(
    operation: Operation,
    caller: str,
    cost: Any,
    directions: Sequence[Any],
    given: Keywords,
    keywords: Collection[str] = _COST_KEYWORDS,
) -> tuple[Adapter, Call]:
    """Return a call on costs, and any directions."""
    if len(directions) > MAX_DIRECTIONS:
        raise ValueError(
            f"{caller}: got {len(directions)} directions, and the limit is "
            f"{MAX_DIRECTIONS}, which gives derivative {MAX_DIRECTIONS + 1}"
        )
    adapter = _adapter_of(caller, (cost, *directions), given)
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
    options = checked(Context(caller, adapter, shape[:-2], shape[-2]), given, keywords)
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


def check_one_pair(call: Call, names: Sequence[str] = ("x", "y")) -> None:
    """Refuse a batch."""
    for name, array in zip(names, call.arrays.values(), strict=True):
        if len(array.shape) > 2:
            one = "one matrix, (n, m)" if name == "cost" else "one series, (n,) or (n, d)"
            raise ValueError(
                f"{call.options['caller']}: {name} has shape {tuple(array.shape)}, and must be "
                f"{one}"
            )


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


def _adapter_of(caller: str, arrays: tuple[Any, ...], given: Keywords) -> Adapter:
    """Return the adapter of a call's arrays and options. A list of lengths has no say in it."""
    unlisted = [value for value in given.values() if not isinstance(value, (list, tuple))]
    return adapter_for(*arrays, *unlisted, caller=caller)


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
