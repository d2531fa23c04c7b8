"""A function of a library's arrays, seen as a map between two float64 vectors.

Everything above this module works on those vectors and knows no library. Every call gets fresh
arrays, and is watched for writes to them.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ._library import Array, Flat, Library
from ._report import Finding, FindingError

Reverse = Callable[[Sequence[Any]], Flat]
"""From inputs to the map from cotangents to gradients."""

_EPS = {"float16": 2.0**-10, "bfloat16": 2.0**-7, "float32": 2.0**-23}


@dataclass(frozen=True)
class Slot:
    """Where one array lies in a vector. An inactive one is not probed, or gets no cotangent."""

    name: str
    like: Any
    shape: tuple[int, ...]
    dtype: str
    span: slice
    active: bool

    @property
    def eps(self) -> float:
        """The relative spacing of the dtype, at least that of float64."""
        return _EPS.get(self.dtype, 2.0**-52)

    def of(self, vector: Array) -> Array:
        """Return this slot's part of a vector, in its own shape."""
        return vector[self.span].reshape(self.shape)

    def index(self, position: int) -> tuple[int, ...]:
        """Return the array index of a position in the vector."""
        return tuple(int(k) for k in np.unravel_index(position - self.span.start, self.shape))


class Layout(list[Slot]):
    """The slots of one vector."""

    def __init__(self, library: Library, names: Sequence[str], arrays: Sequence[Any]) -> None:
        self.size = 0
        for name, array in zip(names, arrays, strict=True):
            shape, dtype = library.to_host(array).shape, library.dtype(array)
            span = slice(self.size, self.size + int(np.prod(shape)))
            self.append(Slot(name, array, shape, dtype, span, "float" in dtype))
            self.size = span.stop

    def keep(self, active: Sequence[bool]) -> None:
        """Make the other slots inactive."""
        self[:] = [replace(s, active=s.active and on) for s, on in zip(self, active, strict=True)]

    def spread(self, values: Sequence[Any]) -> Array:
        """Return a vector that repeats one value per slot."""
        return np.repeat(values, [slot.span.stop - slot.span.start for slot in self])

    @property
    def eps(self) -> Array:
        """The relative spacing of each entry."""
        return self.spread([slot.eps for slot in self])

    @property
    def active(self) -> Array:
        """Whether each entry is in an active slot."""
        return self.spread([slot.active for slot in self]).astype(bool)

    def at(self, position: int) -> Slot:
        """Return the slot that holds a position."""
        return next(slot for slot in self if position < slot.span.stop)


def _join(arrays: Sequence[Array]) -> Array:
    return np.concatenate([np.empty(0), *(array.ravel() for array in arrays)], dtype=np.float64)


class Function:
    """A function with its point of interest and its claimed derivatives.

    Attributes
    ----------
    point, value : ndarray
        The inputs, by default those that the layout was made from, and the outputs there.
    movable : ndarray of bool
        The entries of `point` to probe.
    live : ndarray of bool
        The entries of `value` that get a cotangent.
    finest_move : ndarray
        For each output array, the least change that any call has shown.
    """

    def __init__(
        self,
        library: Library,
        flat: Flat,
        inputs: Layout,
        name_outputs: Callable[[], Sequence[str]],
        history: tuple[str, ...] = (),
        point: Array | None = None,
    ) -> None:
        if point is None:
            point = _join([library.to_host(slot.like) for slot in inputs])
        self.library, self.flat, self.inputs, self.point = library, flat, inputs, point
        self.history = history
        self.order = len(history) + 1
        self.title = "f" if not history else f"the derivative of order {len(history)}"
        self.explicit: Reverse | None = None
        self.takes_cotangent = True
        arrays = self.call(point)
        self.outputs = Layout(library, name_outputs(), arrays)
        for slot in self.outputs:
            if "complex" in slot.dtype:
                raise TypeError(
                    f"check_grad: {slot.name} is {slot.dtype}; return its real and imaginary parts"
                )
        self.value = self.read(arrays)
        self.movable = np.isfinite(point) & inputs.active
        self.finest_move = np.full(len(self.outputs), np.inf)
        self.select_outputs([True] * len(self.outputs))

    def select_outputs(self, active: Sequence[bool]) -> None:
        """Leave the other outputs without a cotangent."""
        self.outputs.keep(active)
        self.live = self.outputs.active & np.isfinite(self.value)

    def fault(self, message: str, **details: Any) -> FindingError:
        """Return the error that fails the check at this function's order."""
        return FindingError(Finding("fail", message, self.order, **details))

    def rounded(self, vector: Array, layout: Layout | None = None) -> Array:
        """Round a vector to the dtypes of the inputs, or of another layout."""
        result = vector.copy()
        for slot in self.inputs if layout is None else layout:
            if slot.dtype in ("float16", "float32"):
                result[slot.span] = vector[slot.span].astype(slot.dtype)
        return result

    def _load(self, point: Array) -> list[Any]:
        return [self.library.load(slot.of(point), slot.like) for slot in self.inputs]

    def _guard(self, slots: Sequence[Slot], arrays: Sequence[Any], sent: Array, who: str) -> None:
        for slot, array in zip(slots, arrays, strict=True):
            if array is not None and not np.array_equal(
                self.library.to_host(array), slot.of(sent), equal_nan=True
            ):
                what = "input" if slots is self.inputs else "cotangent for"
                raise self.fault(f"{who} mutates its {what} {slot.name}")

    def call(self, point: Array) -> list[Any]:
        """Return the library's own output arrays at a point."""
        arrays = self._load(point)
        outputs = self.flat(arrays)
        self._guard(self.inputs, arrays, point, self.title)
        return outputs

    def read(self, outputs: Sequence[Any]) -> Array:
        """Return the vector of output arrays; all NaN if their shapes are not the usual ones."""
        arrays = [self.library.to_host(output) for output in outputs]
        if [array.shape for array in arrays] != [slot.shape for slot in self.outputs]:
            return np.full(self.outputs.size, np.nan)
        return _join(arrays)

    def __call__(self, point: Array) -> Array:
        """Return the outputs at a point, which are NaN where the function refuses it."""
        try:
            value = self.read(self.call(point))
        except FindingError:
            raise
        except Exception:
            return np.full(self.outputs.size, np.nan)
        move = np.abs(value - self.value)
        for k, slot in enumerate(self.outputs):
            part = move[slot.span]
            self.finest_move[k] = part.min(initial=self.finest_move[k], where=part > 0)
        return value

    def on_both_sides(self, point: Array, move: Array) -> Array:
        """Return the outputs a move ahead of a point, and then a move behind it."""
        return np.array([self(self.rounded(point + m)) for m in (move, -move)])

    @contextmanager
    def blaming(self, mode: str) -> Iterator[None]:
        """Turn an exception from a derivative into a failure."""
        try:
            yield
        except FindingError:
            raise
        except Exception as error:
            message = f"the derivative raised {type(error).__name__}: {error}"
            raise self.fault(message, mode=mode) from error

    def pullback(self, point: Array) -> Callable[[Array], list[Any]]:
        """Return the map from a cotangent to the library's own gradient arrays, or None."""
        arrays = self._load(point)
        with self.blaming("reverse"):
            if self.explicit:
                pull = self.explicit(arrays)
            else:
                pull = self.library.pullback(self.flat, arrays, nested=False)

        def pull_vector(cotangent: Array) -> list[Any]:
            cotangents = [
                self.library.from_host(slot.of(cotangent), slot.like) if slot.active else None
                for slot in self.outputs
            ]
            sent = _join(
                [
                    slot.of(cotangent) if array is None else self.library.to_host(array)
                    for slot, array in zip(self.outputs, cotangents, strict=True)
                ]
            )
            with self.blaming("reverse"):
                gradients = pull(cotangents)
            self._guard(self.inputs, arrays, point, "the gradient")
            self._guard(self.outputs, cotangents, sent, "the gradient")
            return gradients

        return pull_vector

    def read_derivatives(self, arrays: Sequence[Any], mode: str = "reverse") -> Array:
        """Return the vector of gradients or tangents, once their shapes and dtypes are right."""
        layout = self.inputs if mode == "reverse" else self.outputs
        what = "gradient" if mode == "reverse" else "tangent"
        vector = np.zeros(layout.size)
        for slot, array in zip(layout, arrays, strict=True):
            if array is None:
                continue
            with self.blaming(mode):
                array = self.library.dense(array, slot.like)
                values, dtype = self.library.to_host(array), self.library.dtype(array)
            untyped = not (hasattr(array, "dtype") and hasattr(slot.like, "dtype"))
            if values.shape != slot.shape:
                message = f"the {what} has shape {values.shape}, not {slot.shape}"
                if values.size > np.prod(slot.shape):
                    message += "; is a sum over broadcast axes missing?"
            elif dtype != slot.dtype and not (untyped and values.dtype.kind in "fiu"):
                message = f"the {what} has dtype {dtype}, not {slot.dtype}"
            else:
                vector[slot.span] = values.ravel()
                continue
            raise self.fault(message, mode=mode, input=slot.name)
        return vector

    def gradient_map(self, point: Array) -> Callable[[Array], Array]:
        """Return the map from a cotangent to the claimed gradient at a point."""
        pull = self.pullback(point)
        if self.takes_cotangent:
            return lambda cotangent: self.read_derivatives(pull(cotangent))
        return lambda cotangent: cotangent[0] * self.read_derivatives(pull(cotangent))

    def push(self, point: Array, direction: Array) -> list[Any]:
        """Return the library's own tangent arrays, or None, for a direction at a point."""
        arrays = self._load(point)
        tangents = [self.library.from_host(s.of(direction), s.like) for s in self.inputs]
        with self.blaming("forward"):
            return self.library.push(self.flat, arrays, tangents, "forward" in self.history)

    def derivative(self, mode: str, weights: Array) -> "Function":
        """Return (inputs, cotangent) -> gradients, or (inputs, tangent) -> tangents.

        Its first derivative is the next order of this function, so differences are never nested.
        """
        library, count, reverse = self.library, len(self.inputs), mode == "reverse"
        weighted, results = (self.outputs, self.inputs) if reverse else (self.inputs, self.outputs)
        used = [k for k, slot in enumerate(weighted) if slot.active]
        kept = [k for k, slot in enumerate(results) if slot.active]

        def flat(arrays: Sequence[Any]) -> list[Any]:
            given = dict(zip(used, arrays[count:], strict=True))
            if reverse:
                pull = library.pullback(self.flat, arrays[:count], nested=True)
                found = pull([given.get(k) for k in range(len(weighted))])
            else:
                tangents = [
                    given[k] if k in given else self.zeros(s) for k, s in enumerate(weighted)
                ]
                found = library.push(self.flat, arrays[:count], tangents, nested=True)
            return [
                self.zeros(results[k])
                if found[k] is None
                else library.dense(found[k], results[k].like)
                for k in kept
            ]

        kind, result = ("cotangent", "gradient") if reverse else ("tangent", "tangent")
        extra = [weighted[k] for k in used]
        inputs = Layout(
            library,
            [s.name for s in self.inputs] + [f"{kind}{self.order}({s.name})" for s in extra],
            [s.like for s in self.inputs] + [self.zeros(s) for s in extra],
        )
        inputs.keep([s.active for s in self.inputs] + [True] * len(extra))
        point = self.rounded(_join([self.point, *(s.of(weights) for s in extra)]), inputs)
        names = [f"{result}{self.order}({results[k].name})" for k in kept]
        with self.blaming(mode):
            derived = Function(library, flat, inputs, lambda: names, (*self.history, mode), point)
        free = self.live if reverse else self.movable
        derived.movable = np.concatenate([self.movable, *(free[s.span] for s in extra)])
        return derived

    def zeros(self, slot: Slot) -> Any:
        """Return the library's own array of zeros for a slot."""
        return self.library.from_host(np.zeros(slot.shape), slot.like)
