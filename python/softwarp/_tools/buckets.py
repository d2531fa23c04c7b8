"""A data set as a few padded arrays, so that one long series does not pad all the others."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softwarp._core import Adapter, Array
from softwarp._core.frames import Columns

SMALL = 2**20
"""The padded entries up to which more calls would cost more than the padding does."""
_MOST_GROWTH = 3
"""How many times its size padding may make a bucket. Evenly spread lengths come to 2."""


class Bucket(NamedTuple):
    """Series in one array."""

    series: Array
    """``(count, steps, channels)``, in the library that they came in."""
    lengths: Array | None = None
    """NumPy integers, or None if all steps are in use."""
    places: list[int] | None = None
    """The index of each series in its data set, rising, or None if there is no other bucket."""
    listed: list[int] | None = None
    """The steps of the members of a list, until their lengths are known."""

    @property
    def size(self) -> int:
        """The number of series."""
        return int(self.series.shape[0])

    @property
    def steps(self) -> NDArray[np.int64]:
        """The length of each series."""
        return np.full(self.size, self.series.shape[1]) if self.lengths is None else self.lengths

    def take(self, which: slice | NDArray[Any]) -> "Bucket":
        """Return some of the series, with no places."""
        return Bucket(self.series[which], None if self.lengths is None else self.lengths[which])


class DataSet(NamedTuple):
    """Series of one float type and one channel count."""

    buckets: list[Bucket]
    longest: int
    """The steps of the longest series, here or in the data set that this was taken from."""
    univariate: bool = False
    """Whether the series came without a channel axis."""
    traced: bool = False
    """Whether the entries could not be read. The lengths are then as they were given, if at all."""
    channels_first: bool = False
    """Whether the series came with their channels before their steps. Here they never are."""
    columns: Columns | None = None
    """Those of the DataFrames that the series came in."""

    @staticmethod
    def of(series: Array, lengths: Array | None = None) -> "DataSet":
        """Return the data set that is one checked array."""
        return DataSet([Bucket(series, lengths)], series.shape[1])

    @property
    def first(self) -> Array:
        """An array with the dtype, the device and the channels of all."""
        return self.buckets[0].series

    @property
    def size(self) -> int:
        """The number of series."""
        return sum(bucket.size for bucket in self.buckets)

    @property
    def steps(self) -> NDArray[np.int64]:
        """The length of each series."""
        return self.in_order([bucket.steps for bucket in self.buckets])

    @property
    def is_split(self) -> bool:
        """Whether there is more than one bucket."""
        return len(self.buckets) > 1

    @property
    def is_ragged(self) -> bool:
        """Whether the series may differ in length."""
        widths = [bucket.series.shape[1] for bucket in self.buckets]
        unequal = any(width != widths[0] for width in widths[1:])
        return unequal or any(bucket.lengths is not None for bucket in self.buckets)

    @property
    def order(self) -> NDArray[np.intp]:
        """Where each series of a split data set is, if the buckets are laid end to end."""
        return np.argsort(np.array([k for bucket in self.buckets for k in bucket.places or ()]))

    def in_order(self, parts: Sequence[NDArray[Any]], axis: int = 0) -> NDArray[Any]:
        """Join one NumPy array for each bucket, along an axis with an entry for each series."""
        return np.concatenate(parts, axis).take(self.order, axis) if self.is_split else parts[0]

    def converted(self, convert: Callable[[Array], Array]) -> "DataSet":
        """Return the same series in another type or library."""
        return self._replace(buckets=[b._replace(series=convert(b.series)) for b in self.buckets])

    def astype(self, dtype: Any) -> "DataSet":
        """Return the same NumPy series in some float type."""
        return self.converted(lambda series: np.asarray(series, dtype))

    def take(self, which: slice | NDArray[Any]) -> "DataSet":
        """Return some of the series."""
        if not self.is_split:
            return self._replace(buckets=[self.buckets[0].take(which)])
        rows, buckets = self.order[which], []
        for bucket in self.buckets:
            places = np.flatnonzero((rows >= 0) & (rows < bucket.size))
            if len(places):
                buckets.append(bucket.take(rows[places])._replace(places=places.tolist()))
            rows = rows - bucket.size
        if len(buckets) == 1:
            buckets = [buckets[0]._replace(places=None)]
        return self._replace(buckets=buckets)

    def members(self) -> list[Array]:
        """Return each series without its padding."""
        found = [s[:n] for b in self.buckets for s, n in zip(b.series, b.steps, strict=True)]
        return [found[k] for k in self.order] if self.is_split else found


def bucketed(adapter: Adapter, members: Sequence[Array]) -> list[Bucket]:
    """Deal ``(steps, channels)`` arrays to buckets, the longest first.

    While padding the rest would be wasteful, those over half as long as its longest leave it. This
    looks at shapes alone, and in plain Python, so that any compiler can follow.
    """
    steps, channels = [member.shape[0] for member in members], members[0].shape[1]
    rest, groups = list(range(len(members))), []
    while True:
        lengths = [steps[k] for k in rest]
        longest = max(lengths)
        entries = len(rest) * longest
        if entries <= _MOST_GROWTH * sum(lengths) or entries * channels <= SMALL:
            break
        groups.append([k for k in rest if 2 * steps[k] > longest])
        rest = [k for k in rest if 2 * steps[k] <= longest]
    if not groups:
        return [padded(adapter, members)]
    return [padded(adapter, [members[k] for k in group], group) for group in (*groups, rest)]


def padded(adapter: Adapter, members: Sequence[Array], places: list[int] | None = None) -> Bucket:
    """Pad with NaN, in one concatenation that any library can differentiate."""
    steps = [member.shape[0] for member in members]
    longest = max(steps)
    padding = adapter.xp.zeros_like(members[steps.index(longest)]) + np.nan
    pieces = [piece for member in members for piece in (member, padding[member.shape[0] :])]
    joined = adapter.xp.concatenate(pieces, axis=0)
    series = adapter.xp.reshape(joined, (len(members), longest, members[0].shape[1]))
    return Bucket(series, None, places, steps)
