"""Checked data sets: the lengths of their series, and whether two sets can meet."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softwarp._core import Adapter, Array, Options, coercion, differ, frames, settings
from softwarp._core.channels import other_layout, transpose_advice, warn_if_one_step
from softwarp._core.host import check_indices, guess_warning
from softwarp._core.options import check_shapes
from softwarp._functions.arguments import series_call
from softwarp._operations import value_operation
from softwarp._tools.buckets import Bucket, DataSet, padded
from softwarp._tools.forms import as_data_set, forms_of
from softwarp._tools.host import peek, to_host


def read(
    caller: str,
    name: str,
    data: Any,
    lengths: Any = None,
    lengths_name: str = "x_lengths",
    differentiable: bool = False,
    channels_first: bool = False,
) -> DataSet:
    """Check a data set, and find its lengths unless they are given.

    If the work is ``differentiable`` and the series are a model's output, a NaN may be that model's
    fault. It is then passed on where lengths are given, and earns a warning where it is padding.
    """
    adapter, found, members = as_data_set(caller, name, data, channels_first)
    buckets = found.buckets
    if found.first.shape[0] == 0:
        return found
    subject = f"{caller}: every series of {name}"
    warn_if_one_step(adapter, subject, found.longest, found.first.shape[2], found.channels_first)

    masks: list[Any] = [_nan_mask(adapter, bucket.series) for bucket in buckets]
    if any(mask is None for mask in masks) or (lengths is not None and peek(lengths) is None):
        if lengths is not None:
            # Only the kernel can check these, and it names a series by its index in the call.
            whole = padded(adapter, members) if found.is_split else buckets[0]
            buckets = [whole._replace(lengths=lengths)]
        return found._replace(buckets=buckets, traced=True)
    if lengths is not None:
        lengths = _given_lengths(caller, lengths_name, peek(lengths), found.size, found.longest)
    from_model = differentiable and any(adapter.is_differentiated(b.series) for b in buckets)
    ends = found.in_order([b.steps if b.listed is None else np.array(b.listed) for b in buckets])
    passed_on = from_model and lengths is not None and (lengths <= ends).all()
    if (found.is_split or masks[0].any()) and not passed_on:
        lengths = _lengths_before_nan(caller, name, found, masks, lengths)
        if from_model and (lengths < ends).any():
            warnings.warn(guess_warning(caller, lengths_name), RuntimeWarning, stacklevel=3)
    if lengths is None:
        return found
    buckets = [_trimmed(bucket, lengths) for bucket in buckets]
    return found._replace(buckets=buckets, longest=int(lengths.max()))


def finite_on_host(caller: str, name: str, data: DataSet) -> DataSet:
    """Bring a data set to NumPy, and refuse it if it is empty or holds an infinity."""
    data = data.converted(lambda series: to_host(caller, name, series))
    if data.size == 0:
        raise ValueError(f"{caller}: {name} holds no series, and needs at least one")
    first_bad = data.in_order([_first(np.isinf(b.series).any(axis=2)) for b in data.buckets])
    _refuse_any(first_bad, data.steps, caller, name, "is infinite", "every value must be finite")
    return data


def pair_up(
    caller: str,
    x: DataSet,
    y: DataSet,
    given: Mapping[str, Any],
    divergence: bool,
    names: tuple[str, str] = ("X", "Y"),
) -> tuple[Adapter, DataSet, DataSet, Options]:
    """Return the adapter, both data sets in one type, and the options, which hold no lengths."""
    settings.switch(caller, "divergence", divergence)
    channels = x.first.shape[2], y.first.shape[2]
    if differ(*channels):
        advice = transpose_advice(names, x.first.shape, y.first.shape, y.channels_first)
        advice = advice or f"; a data set is {forms_of(y.channels_first)}"
        raise ValueError(
            f"{caller}: the series of {names[0]} have {channels[0]} channels, and those of "
            f"{names[1]} have {channels[1]}{advice}"
        )
    frames.check_order(caller, [(names[0], x.columns), (names[1], y.columns)])
    adapter, call = series_call(
        value_operation(divergence), caller, x.first[:, None], y.first, given
    )
    check_shapes(call.options, divergence, ragged=x.is_ragged or y.is_ragged)
    x, y = (_like(adapter, caller, data, call.arrays["y"]) for data in (x, y))
    return adapter, x, y, call.options


def check_lengths(caller: str, name: str, lengths: Array, count: int) -> None:
    """Refuse lengths that are neither one number nor one per series."""
    shape = tuple(lengths.shape)
    if len(shape) > 1 or (len(shape) == 1 and differ(shape[0], count)):
        raise ValueError(
            f"{caller}: {name} has shape {shape}, and must have one entry for each of "
            f"{count} series"
        )


def _like(adapter: Adapter, caller: str, data: DataSet, like: Array) -> DataSet:
    """Convert a data set to the library and the float type of an array."""

    def convert(series: Array) -> Array:
        alike = type(series) is type(like) and series.dtype == like.dtype
        return series if alike else adapter.reals(caller, ("x", "y"), (like, series))[1]

    return data.converted(convert)


def _nan_mask(adapter: Adapter, series: Array) -> NDArray[np.bool_] | None:
    """Return None while the series are traced. NumPy is several times quicker than a framework."""
    entries = adapter.on_host(series) if adapter.in_host_memory(series) else None
    return adapter.on_host(adapter.xp.isnan(series)) if entries is None else np.isnan(entries)


def _given_lengths(caller: str, name: str, value: Any, count: int, steps: int) -> NDArray[Any]:
    lengths = coercion.integers(caller, name, value)
    check_lengths(caller, name, lengths, count)
    lengths = np.full(count, lengths)
    check_indices({"caller": caller, name: lengths}, steps, steps)
    return lengths


def _trimmed(bucket: Bucket, lengths: NDArray[Any]) -> Bucket:
    """Give a bucket its share of the lengths, and drop the steps that none of its series uses."""
    own = lengths if bucket.places is None else lengths[bucket.places]
    longest = int(own.max())
    return Bucket(bucket.series[:, :longest], None if own.min() == longest else own, bucket.places)


def _lengths_before_nan(
    caller: str, name: str, data: DataSet, masks: list[Any], lengths: NDArray[Any] | None
) -> NDArray[Any]:
    rule = "only trailing steps that are NaN in every channel are padding"
    if all((mask.any(axis=1) == mask.all(axis=1)).all() for mask in masks):
        rule += f". Whole channels are NaN; {other_layout(data.channels_first)}"
    if lengths is None:
        lengths = data.in_order(
            [mask.shape[1] - _first(~mask.all(axis=2)[:, ::-1]) for mask in masks]
        )
        if not lengths.all():
            raise ValueError(
                f"{caller}: series {lengths.argmin()} of {name} is empty: it is all NaN"
            )
    else:
        rule = "that is within the length given for it"
    first_bad = data.in_order([_first(mask.any(axis=2)) for mask in masks])
    _refuse_any(first_bad, lengths, caller, name, "has NaN", rule)
    return lengths


def _first(marked: Any) -> NDArray[np.intp]:
    """Return the first marked step of each series, or the step past the end if there is none."""
    return np.where(marked.any(axis=1), marked.argmax(axis=1), marked.shape[1])


def _refuse_any(
    first_bad: NDArray[Any], lengths: NDArray[Any], caller: str, name: str, fault: str, rule: str
) -> None:
    bad = np.flatnonzero(first_bad < lengths)
    if len(bad):
        raise ValueError(
            f"{caller}: series {bad[0]} of {name} {fault} at step {first_bad[bad[0]]}; {rule}"
        )
