"""From every form in which a data set may come to one padded array and its lengths."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softwarp._adapters import adapter_for
from softwarp._core import Adapter, Array, Options, coercion, differ, settings
from softwarp._core.containers import is_a, refuse_non_array
from softwarp._core.host import check_indices, warn_of_guess
from softwarp._core.options import check_shapes
from softwarp._functions.arguments import series_call
from softwarp._operations import value_operation
from softwarp._tools.host import peek, to_host

_FORMS = "(count, steps, channels), (count, steps), or a list of series"


class DataSet(NamedTuple):
    """Series of one float type and one channel count."""

    series: Array
    """``(count, steps, channels)``, in the library that they came in."""
    lengths: Array | None = None
    """NumPy integers, or None if all steps are in use."""
    univariate: bool = False
    """Whether the series came without a channel axis."""
    traced: bool = False
    """Whether the entries could not be read. The lengths are then as they were given, if at all."""
    listed: list[int] | None = None
    """While traced, the steps of the members of a list."""

    @property
    def size(self) -> int:
        """The number of series."""
        return int(self.series.shape[0])

    @property
    def steps(self) -> NDArray[np.int64]:
        """The length of each series."""
        return np.full(self.size, self.series.shape[1]) if self.lengths is None else self.lengths

    def take(self, which: slice | NDArray[Any]) -> "DataSet":
        """Return some of the series."""
        lengths = None if self.lengths is None else self.lengths[which]
        return self._replace(series=self.series[which], lengths=lengths)


def read(
    caller: str,
    name: str,
    data: Any,
    lengths: Any = None,
    lengths_name: str = "x_lengths",
    differentiable: bool = False,
) -> DataSet:
    """Check a data set, and find its lengths unless they are given.

    If the work is ``differentiable`` and the series are a model's output, a NaN may be that model's
    fault. It is then passed on where lengths are given, and earns a warning where it is padding.
    """
    data, listed = _unpacked(data), None
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        adapter = adapter_for(*data, caller=caller)
        series, univariate, listed = _padded(caller, name, adapter, data)
    else:
        adapter = adapter_for(data)
        series, univariate = _whole(caller, name, adapter, data)
    if series.shape[0] == 0:
        return DataSet(series, None, univariate)

    missing = adapter.on_host(adapter.xp.isnan(series))
    if missing is None or (lengths is not None and peek(lengths) is None):
        return DataSet(series, lengths, univariate, True, listed)
    if lengths is not None:
        lengths = _given_lengths(caller, lengths_name, peek(lengths), *series.shape[:2])
    from_model = differentiable and adapter.is_differentiated(series)
    ends = np.full(len(missing), missing.shape[1]) if listed is None else np.array(listed)
    if missing.any() and not (from_model and lengths is not None and (lengths <= ends).all()):
        lengths = _lengths_before_nan(caller, name, missing, lengths)
        if from_model and (lengths < ends).any():
            warn_of_guess(caller, lengths_name, stacklevel=3)
    if lengths is not None:
        longest = int(lengths.max())
        series, lengths = series[:, :longest], None if lengths.min() == longest else lengths
    return DataSet(series, lengths, univariate)


def finite_on_host(caller: str, name: str, data: DataSet) -> DataSet:
    """Bring a data set to NumPy, and refuse it if it is empty or holds an infinity."""
    series = to_host(caller, name, data.series)
    if data.size == 0:
        raise ValueError(f"{caller}: {name} holds no series, and needs at least one")
    _refuse_any(
        np.isinf(series), data.steps, caller, name, "is infinite", "every value must be finite"
    )
    return data._replace(series=series)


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
    channels = x.series.shape[2], y.series.shape[2]
    if differ(*channels):
        raise ValueError(
            f"{caller}: the series of {names[0]} have {channels[0]} channels, and those of "
            f"{names[1]} have {channels[1]}; a data set is {_FORMS}"
        )
    adapter, call = series_call(
        value_operation(divergence), caller, x.series[:, None], y.series, given
    )
    check_shapes(call.options, divergence, ragged=x.lengths is not None or y.lengths is not None)
    x, y = x._replace(series=call.arrays["x"][:, 0]), y._replace(series=call.arrays["y"])
    return adapter, x, y, call.options


def check_lengths(caller: str, name: str, lengths: Array, count: int) -> None:
    """Refuse lengths that are neither one number nor one per series."""
    shape = tuple(lengths.shape)
    if len(shape) > 1 or (len(shape) == 1 and differ(shape[0], count)):
        raise ValueError(
            f"{caller}: {name} has shape {shape}, and must have one entry for each of "
            f"{count} series"
        )


def _unpacked(data: Any) -> Any:
    """Return a container of series of any lengths as a list, and anything else as it is."""
    if is_a(data, "torch.nn.utils.rnn", "PackedSequence"):
        return sys.modules["torch.nn.utils.rnn"].unpack_sequence(data)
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


def _whole(caller: str, name: str, adapter: Adapter, data: Any) -> tuple[Array, bool]:
    refuse_non_array(caller, name, data)
    if not (hasattr(data, "shape") or hasattr(data, "__array__")):
        raise TypeError(f"{caller}: {name} is of type {type(data).__name__}, and must be {_FORMS}")
    (series,) = adapter.reals(caller, (name,), (data,))
    shape = tuple(series.shape)
    if len(shape) not in (2, 3):
        advice = f"; for one series, pass [{name}]" if len(shape) == 1 else ""
        raise ValueError(f"{caller}: {name} has shape {shape}, and must be {_FORMS}{advice}")
    if 0 in shape[1:]:
        raise ValueError(f"{caller}: series 0 of {name} is empty: {name} has shape {shape}")
    return (series[:, :, None], True) if len(shape) == 2 else (series, False)


def _padded(
    caller: str, name: str, adapter: Adapter, data: Sequence[Any]
) -> tuple[Array, bool, list[int]]:
    """Pad with NaN, in one concatenation that any library can differentiate.

    Also returns whether no series had a channel axis, and the steps of each.
    """
    if len(data) == 0:
        return np.empty((0, 1, 1)), False, []
    names = [f"series {k} of {name}" for k in range(len(data))]
    members = adapter.reals(caller, names, data)
    shapes = [tuple(member.shape) for member in members]
    channels = (*shapes[0], 1, 1)[1]
    for label, shape in zip(names, shapes, strict=True):
        if len(shape) not in (1, 2):
            advice = f"; for one series, pass [{name}]" if len(shape) == 0 else ""
            raise ValueError(
                f"{caller}: {label} has shape {shape}, and must be (steps,) or "
                f"(steps, channels){advice}"
            )
        if 0 in shape:
            raise ValueError(f"{caller}: {label} is empty: it has shape {shape}")
        if (*shape, 1)[1] != channels:
            raise ValueError(
                f"{caller}: {label} has {(*shape, 1)[1]} channels, and series 0 has "
                f"{channels}; each series is (steps,) or (steps, channels)"
            )

    steps = [shape[0] for shape in shapes]
    longest = max(steps)
    members = [member if len(member.shape) == 2 else member[:, None] for member in members]
    padding = adapter.xp.zeros_like(members[steps.index(longest)]) + np.nan
    pieces = [piece for member in members for piece in (member, padding[member.shape[0] :])]
    joined = adapter.xp.concatenate(pieces, axis=0)
    series = adapter.xp.reshape(joined, (len(data), longest, channels))
    return series, all(len(shape) == 1 for shape in shapes), steps


def _given_lengths(caller: str, name: str, value: Any, count: int, steps: int) -> NDArray[Any]:
    lengths = coercion.integers(caller, name, value)
    check_lengths(caller, name, lengths, count)
    lengths = np.full(count, lengths)
    check_indices({"caller": caller, name: lengths}, steps, steps)
    return lengths


def _lengths_before_nan(
    caller: str, name: str, missing: NDArray[np.bool_], lengths: NDArray[Any] | None
) -> NDArray[Any]:
    rule = "only trailing steps that are NaN in every channel are padding"
    if lengths is None:
        present = np.asarray(~missing.all(axis=2))
        empty = np.flatnonzero(~present.any(axis=1))
        if len(empty):
            raise ValueError(f"{caller}: series {empty[0]} of {name} is empty: it is all NaN")
        lengths = present.shape[1] - present[:, ::-1].argmax(axis=1)
    else:
        rule = "that is within the length given for it"
    _refuse_any(missing, lengths, caller, name, "has NaN", rule)
    return lengths


def _refuse_any(
    bad: NDArray[np.bool_], lengths: NDArray[Any], caller: str, name: str, fault: str, rule: str
) -> None:
    in_use = bad.any(axis=2) & (np.arange(bad.shape[1]) < lengths[:, None])
    if in_use.any():
        series, step = np.unravel_index(in_use.argmax(), in_use.shape)
        raise ValueError(f"{caller}: series {series} of {name} {fault} at step {step}; {rule}")
