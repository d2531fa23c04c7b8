"""Where each of several arrays lies in one float64 vector.

A complex entry takes two neighbouring places, for its real and its imaginary part.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from softwarp.gradcheck._libraries import Array, Library
from softwarp.gradcheck._libraries.formats import FLOAT64, FORMATS, Format, is_inexact


@dataclass(frozen=True, eq=False)
class Slot:
    """The place of one array. An inactive one is not probed, or gets no cotangent."""

    name: str
    like: Any
    shape: tuple[int, ...]
    dtype: str
    start: int
    active: bool

    @property
    def parts(self) -> int:
        """How many places an entry takes."""
        return 2 if "complex" in self.dtype else 1

    @property
    def size(self) -> int:
        """How many places the array takes."""
        return math.prod(self.shape) * self.parts

    @property
    def span(self) -> slice:
        """Those places."""
        return slice(self.start, self.start + self.size)

    @property
    def format(self) -> Format:
        """The format of the dtype, or float64 if that rounds no more than the vector does."""
        return FORMATS.get(self.dtype, FLOAT64)

    def of(self, vector: Array) -> Array:
        """Return a view of this slot's part of a vector, in its own shape."""
        part = vector[self.span]
        return (part.view(np.complex128) if self.parts == 2 else part).reshape(self.shape)

    def index(self, position: int) -> tuple[int, ...]:
        """Return the array index of a position in the vector."""
        entry = (position - self.start) // self.parts
        return tuple(int(k) for k in np.unravel_index(entry, self.shape))

    def is_imaginary(self, position: int) -> bool:
        """Tell whether a position holds an imaginary part."""
        return (position - self.start) % self.parts == 1

    def describe(self, position: int) -> str:
        """Name the number at a position, as in ``x[0, 2].imag``."""
        part = "" if self.parts == 1 else ".imag" if self.is_imaginary(position) else ".real"
        return f"{self.name}{list(self.index(position)) or ''}{part}"


class Layout(list[Slot]):
    """The slots of one vector."""

    def __init__(self, library: Library, names: Sequence[str], arrays: Sequence[Any]) -> None:
        self.size = 0
        for name, array in zip(names, arrays, strict=True):
            shape, dtype = library.to_host(array).shape, library.dtype(array)
            self.append(Slot(name, array, shape, dtype, self.size, is_inexact(dtype)))
            self.size += self[-1].size

    def keep(self, active: Sequence[bool]) -> None:
        """Make the other slots inactive."""
        self[:] = [replace(s, active=s.active and on) for s, on in zip(self, active, strict=True)]

    def spread(self, values: Sequence[Any]) -> Array:
        """Return a vector that repeats one value per slot."""
        return np.repeat(values, [slot.size for slot in self])

    def mask(self, slots: Sequence[Slot]) -> Array:
        """Mark the places of some slots."""
        return self.spread([slot in slots for slot in self]).astype(bool)

    @property
    def active(self) -> Array:
        """Whether each place is in an active slot."""
        return self.mask([slot for slot in self if slot.active])

    @property
    def eps(self) -> Array:
        """The relative spacing of each place."""
        return self.spread([slot.format.eps for slot in self])

    def at(self, position: int) -> Slot:
        """Return the slot that holds a position."""
        return next(slot for slot in self if position < slot.span.stop)

    def join(self, arrays: Sequence[Array]) -> Array:
        """Return the vector of one NumPy array per slot."""
        vector = np.empty(self.size)
        for slot, array in zip(self, arrays, strict=True):
            slot.of(vector)[...] = array
        return vector

    def rounded(self, vector: Array) -> Array:
        """Return the nearest vector that the dtypes can hold."""
        if all(slot.format is FLOAT64 for slot in self):
            return vector
        return np.concatenate([s.format.rounded(vector[s.span]) for s in self], dtype=np.float64)

    def spacing(self, vector: Array) -> Array:
        """Return the unit in the last place of each number."""
        return np.concatenate([slot.format.spacing(vector[slot.span]) for slot in self])

    def conjugated(self, vector: Array) -> Array:
        """Return a vector with its imaginary parts negated."""
        return self.join([slot.of(vector).conj() for slot in self])

    def largest(self, *vectors: Array) -> Array:
        """Return, for each place, the largest finite magnitude in its array."""
        sizes = np.abs(vectors)
        finite = np.isfinite(sizes)
        return self.spread([sizes[:, s.span].max(initial=0, where=finite[:, s.span]) for s in self])
