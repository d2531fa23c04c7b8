"""From every form in which a data set may come to checked buckets and their lengths."""

import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softwarp._adapters import adapter_for
from softwarp._core import Adapter, Array, Options, coercion, differ, frames, settings
from softwarp._core.channels import axes, other_layout, transpose_advice, warn_if_one_step
from softwarp._core.containers import is_a, refuse_non_array
from softwarp._core.host import check_indices, guess_warning
from softwarp._core.options import check_shapes
from softwarp._functions.arguments import series_call
from softwarp._operations import value_operation
from softwarp._tools.buckets import Bucket, DataSet, bucketed, padded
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
    channels_first = settings.switch(caller, "channels_first", channels_first)
    if is_a(data, "torch.nn.utils.rnn", "PackedSequence"):  # which has one layout
        data, channels_first = _sequences(data), False
    columns = (
        None if isinstance(data, Sequence) else frames.columns_of(caller, [name], [data], True)
    )
    data = _unpacked(data)
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        adapter = adapter_for(*data, caller=caller)
        labels = [f"series {k} of {name}" for k in range(len(data))]
        columns = frames.columns_of(caller, labels, data, transposed=channels_first) or columns
        members, univariate = _members(caller, name, adapter, data, channels_first)
        buckets = bucketed(adapter, members) if members else [Bucket(np.empty((0, 1, 1)))]
    else:
        adapter = adapter_for(data)
        series, univariate = _whole(caller, name, adapter, data, channels_first)
        buckets = [Bucket(series)]
    longest = buckets[0].series.shape[1]
    found = DataSet(buckets, longest, univariate, channels_first=channels_first, columns=columns)
    if found.first.shape[0] == 0:
        return found
    subject = f"{caller}: every series of {name}"
    warn_if_one_step(adapter, subject, longest, found.first.shape[2], channels_first)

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
        advice = advice or f"; a data set is {_forms(y.channels_first)}"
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


def _unpacked(data: Any) -> Any:
    """Return a container of series of any lengths as a list, and anything else as it is."""
    if is_a(data, "torch", "Tensor"):
        return list(data.unbind()) if data.is_nested else data
    if hasattr(data, "to_numpy"):  # a table or a column, whose cells may be lists
        data = np.asarray(data)
    if isinstance(data, np.ndarray) and data.dtype.kind == "O":
        column = (
            data[:, 0] if data.shape[1:] == (1,) and len(data) and np.ndim(data[0, 0]) else data
        )
        return list(column) if column.ndim == 1 else data
    return data


def _sequences(packed: Any) -> Any:
    """Return the series of a PackedSequence, which PyTorch's own function would pad on the way."""
    sizes, ranks = packed.batch_sizes, packed.unsorted_indices
    starts = sizes.cumsum(0) - sizes
    # The series of rank r, from the longest, is in each step that holds more than r series.
    lengths = (len(sizes) - sizes.bincount().cumsum(0))[:-1].tolist()
    ranks = range(len(lengths)) if ranks is None else ranks.tolist()
    rows = sys.modules["torch"].cat([starts[: lengths[rank]] + rank for rank in ranks])
    return packed.data[rows].split([lengths[rank] for rank in ranks])


def _forms(channels_first: bool) -> str:
    return f"(count, {axes(channels_first)}), (count, steps), or a list of series"


def _whole(
    caller: str, name: str, adapter: Adapter, data: Any, channels_first: bool
) -> tuple[Array, bool]:
    """Return ``(count, steps, channels)``, and whether there was no channel axis."""
    refuse_non_array(caller, name, data)
    forms = _forms(channels_first)
    if not (hasattr(data, "shape") or hasattr(data, "__array__")):
        raise TypeError(f"{caller}: {name} is of type {type(data).__name__}, and must be {forms}")
    (series,) = adapter.reals(caller, (name,), (data,))
    shape = tuple(series.shape)
    if len(shape) not in (2, 3):
        advice = f"; for one series, pass [{name}]" if len(shape) == 1 else ""
        raise ValueError(f"{caller}: {name} has shape {shape}, and must be {forms}{advice}")
    if 0 in shape[1:]:
        raise ValueError(f"{caller}: series 0 of {name} is empty: {name} has shape {shape}")
    if len(shape) == 2:
        return series[:, :, None], True
    return (adapter.xp.moveaxis(series, 1, 2) if channels_first else series), False


def _members(
    caller: str, name: str, adapter: Adapter, data: Sequence[Any], channels_first: bool
) -> tuple[list[Array], bool]:
    """Return each series as ``(steps, channels)``, and whether none had a channel axis."""
    if len(data) == 0:
        return [], False
    labels = [f"series {k} of {name}" for k in range(len(data))]
    given = adapter.reals(caller, labels, data)
    forms, members = f"(steps,) or ({axes(channels_first)})", []
    for label, series in zip(labels, given, strict=True):
        shape = tuple(series.shape)
        if len(shape) not in (1, 2):
            advice = f"; for one series, pass [{name}]" if len(shape) == 0 else ""
            raise ValueError(f"{caller}: {label} has shape {shape}, and must be {forms}{advice}")
        if 0 in shape:
            raise ValueError(f"{caller}: {label} is empty: it has shape {shape}")
        if len(shape) == 1:
            members.append(series[:, None])
        else:
            members.append(adapter.xp.moveaxis(series, 0, 1) if channels_first else series)

    first = members[0].shape
    for label, member in zip(labels, members, strict=True):
        if member.shape[1] != first[1]:
            advice = transpose_advice(("series 0", label), first, member.shape, channels_first)
            raise ValueError(
                f"{caller}: {label} has {member.shape[1]} channels, and series 0 has "
                f"{first[1]}{advice or f'; each series is {forms}'}"
            )
    return members, all(len(series.shape) == 1 for series in given)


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
