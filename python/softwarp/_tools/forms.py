"""From every form in which a data set may come to buckets of ``(count, steps, channels)``."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from softwarp._adapters import adapter_for
from softwarp._core import Adapter, Array, frames, settings
from softwarp._core.channels import axes, transpose_advice
from softwarp._core.containers import is_a, refuse_non_array
from softwarp._tools.buckets import Bucket, DataSet, bucketed


def as_data_set(
    caller: str, name: str, data: Any, channels_first: bool
) -> tuple[Adapter, DataSet, list[Array]]:
    """Return the adapter, the set with no lengths yet, and its series if they came one by one."""
    channels_first = settings.switch(caller, "channels_first", channels_first)
    if is_a(data, "torch.nn.utils.rnn", "PackedSequence"):  # which has one layout
        data, channels_first = _sequences(data), False
    columns = None
    members: list[Array] = []
    if not isinstance(data, Sequence):
        columns = frames.columns_of(caller, [name], [data], are_sets=True)
    data = _unpacked(data)
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        adapter, labels = adapter_for(*data, caller=caller), _labels(name, data)
        columns = frames.columns_of(caller, labels, data, transposed=channels_first) or columns
        members, univariate = _members(caller, name, adapter, data, channels_first)
        buckets = bucketed(adapter, members) if members else [Bucket(np.empty((0, 1, 1)))]
    else:
        adapter = adapter_for(data)
        series, univariate = _whole(caller, name, adapter, data, channels_first)
        buckets = [Bucket(series)]
    longest = buckets[0].series.shape[1]
    found = DataSet(buckets, longest, univariate, channels_first=channels_first, columns=columns)
    return adapter, found, members


def forms_of(channels_first: bool) -> str:
    """Name the forms of a data set, for an error."""
    return f"(count, {axes(channels_first)}), (count, steps), or a list of series"


def _labels(name: str, data: Sequence[Any]) -> list[str]:
    return [f"series {k} of {name}" for k in range(len(data))]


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


def _whole(
    caller: str, name: str, adapter: Adapter, data: Any, channels_first: bool
) -> tuple[Array, bool]:
    """Return ``(count, steps, channels)``, and whether there was no channel axis."""
    refuse_non_array(caller, name, data)
    forms = forms_of(channels_first)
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
    labels = _labels(name, data)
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
