"""A function of a library's arrays, seen as a map between two float64 vectors.

Everything that measures and judges works on those vectors and knows no library. Every call gets
fresh arrays. Those of a call that is `watched` must come back unwritten.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

import numpy as np

from softwarp.gradcheck._libraries import Array, Flat, Library
from softwarp.gradcheck._report import Finding, FindingError

from .layout import Layout, Slot

Maker: TypeAlias = Callable[[Array, Any], Any]
"""Makes a library's array from NumPy values and an array that it is to be like."""


class Pullback(Protocol):
    """The backward pass of one call."""

    def __call__(self, cotangent: Array, make: Maker | None = None) -> list[Any]:
        """Return the library's own gradient arrays, or None. Cotangents are dense unless made."""


@dataclass(frozen=True)
class Source:
    """What a `Function` calls, and how."""

    library: Library
    flat: Flat
    tolerance: float = 0.0
    """The relative error that the user allows."""
    explicit: Callable[[Sequence[Any], Sequence[Any]], list[Any]] | None = None
    """The user's map from inputs and cotangents to gradients, in place of autodiff."""
    takes_cotangent: bool = True
    coarsest: float = 0.0
    """The relative spacing of the coarsest argument, whether it is checked or not."""
    seeded: bool = False
    """Whether the global random state is reset before each call."""
    trusted: bool = False
    """Whether it is a reference, whose derivatives may come in any dtype."""
    context: Callable[[], AbstractContextManager[Any]] = nullcontext
    """What every use of the library runs within."""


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
    grid : Layout
        The dtypes of the points at which derivatives are claimed.
    history : tuple of str
        The modes by which this function was derived from the user's.
    repeats : int
        How many times it has been called again at its point, to see that it repeats.
    """

    def __init__(
        self,
        source: Source,
        inputs: Layout,
        name_outputs: Callable[[], Sequence[str]],
        history: tuple[str, ...] = (),
        point: Array | None = None,
    ) -> None:
        self.source, self.library, self.inputs = source, source.library, inputs
        self.grid, self.repeats = inputs, 0
        if point is None:
            point = inputs.join([self.library.to_host(slot.like) for slot in inputs])
        self.point, self.history, self.order = point, history, len(history) + 1
        self.title = "f" if not history else f"the derivative of order {len(history)}"
        arrays = self.call(point, watched=True)
        self.outputs = Layout(self.library, name_outputs(), arrays)
        self.value = self.read(arrays)
        self.movable = np.isfinite(point) & inputs.active
        self.select_outputs([True] * len(self.outputs))

    def select_outputs(self, active: Sequence[bool]) -> None:
        """Leave the other outputs without a cotangent."""
        self.outputs.keep(active)
        self.live = self.outputs.active & np.isfinite(self.value)

    @property
    def eps(self) -> float:
        """The relative spacing of the coarsest dtype that is checked."""
        slots = [slot for slot in [*self.inputs, *self.outputs] if slot.active]
        return max((slot.format.eps for slot in slots), default=0.0)

    @property
    def probed(self) -> list[Slot]:
        """The inputs that have an entry to probe."""
        return [slot for slot in self.inputs if self.movable[slot.span].any()]

    def fault(self, message: str, **details: Any) -> FindingError:
        """Return the error that fails the check at this function's order."""
        return FindingError(Finding("fail", message, self.order, **details))

    def name_mode(self, mode: str) -> str:
        """Return words such as ``"forward over reverse"``."""
        return " over ".join([mode, *reversed(self.history)])

    # Values

    def _load(self, point: Array | None) -> list[Any]:
        return [
            self.library.load(None if point is None else s.of(point), s.like) for s in self.inputs
        ]

    def _guard(self, layout: Layout, arrays: Sequence[Any], sent: Array | None, who: str) -> None:
        for slot, array in zip(layout, arrays, strict=True):
            if array is None:
                continue
            now, before = self.library.to_host(array), slot.of(self.point if sent is None else sent)
            # The first test is the quick one.
            if not (np.array_equal(now, before) or np.array_equal(now, before, equal_nan=True)):
                what = "input" if layout is self.inputs else "cotangent for"
                raise self.fault(f"{who} mutates its {what} {slot.name}")

    def call(self, point: Array | None, watched: bool = False) -> list[Any]:
        """Return the library's own output arrays at a point.

        Here and in `pullback`, None is the point of interest in exactly the layout that the user
        gave, even if its entries share memory.
        """
        with self.source.context():
            arrays = self._load(point)
            outputs = self.source.flat(arrays)
        if watched:
            self._guard(self.inputs, arrays, point, self.title)
        return outputs

    def read(self, outputs: Sequence[Any]) -> Array:
        """Return the vector of output arrays; all NaN if they are not of the usual kind."""
        arrays = [self.library.to_host(output) for output in outputs]
        kinds = [(array.shape, np.iscomplexobj(array)) for array in arrays]
        if kinds != [(slot.shape, slot.parts == 2) for slot in self.outputs]:
            return np.full(self.outputs.size, np.nan)
        return self.outputs.join(arrays)

    def __call__(self, point: Array) -> Array:
        """Return the outputs at a point, which are NaN where the function refuses it."""
        try:
            return self.read(self.call(self.inputs.rounded(point)))
        except FindingError:
            raise
        except Exception:
            return np.full(self.outputs.size, np.nan)

    def on_both_sides(self, point: Array, move: Array) -> Array:
        """Return the outputs a move ahead of a point, and then a move behind it."""
        return np.array([self(point + move), self(point - move)])

    # Derivatives

    @contextmanager
    def _differentiating(self, mode: str) -> Iterator[None]:
        """Turn an exception from a derivative into a failure."""
        try:
            with self.source.context():
                yield
        except FindingError:
            raise
        except Exception as error:
            message = f"the derivative raised {type(error).__name__}: {error}"
            if mode == "forward" and self.library.lacks_forward_rule(error):
                message = "an operation has no jvp rule; add one, or pass modes='reverse'"
            raise self.fault(message, mode=mode) from error

    def connected(self) -> list[bool]:
        """Tell for each output whether autodiff follows it."""
        with self._differentiating("reverse"):
            return self.library.connected(self.source.flat, self._load(self.point))

    def obstacle(self, mode: str) -> str | None:
        """Say why the function has no derivative in a mode, if it has none."""
        try:
            if mode == "reverse":
                return None if any(self.connected()) else "no output has a gradient"
            tangents = self.push(self.point, self.movable.astype(float))
            return None if any(t is not None for t in tangents) else "no output has a tangent"
        except FindingError as error:
            return error.finding.message.splitlines()[0]

    def pullback(
        self, point: Array | None, used: Sequence[bool] | None = None, watched: bool = False
    ) -> Pullback:
        """Run the function for reverse mode. The `used` outputs are by default the active ones."""
        used = [slot.active for slot in self.outputs] if used is None else used
        source = self.source
        with self._differentiating("reverse"):
            arrays = self._load(point)
            if not source.explicit:
                pull = self.library.pullback(source.flat, arrays, used, nested=False)

        def pull_vector(cotangent: Array, make: Maker | None = None) -> list[Any]:
            sent = self.outputs.rounded(cotangent)
            with self._differentiating("reverse"):
                cotangents = [
                    (make or self.library.from_host)(slot.of(sent), slot.like) if wanted else None
                    for slot, wanted in zip(self.outputs, used, strict=True)
                ]
                found = source.explicit(arrays, cotangents) if source.explicit else pull(cotangents)
            if watched and make is None:
                self._guard(self.inputs, arrays, point, "the gradient")
                self._guard(self.outputs, cotangents, sent, "the gradient")
            return found

        return pull_vector

    def read_derivatives(self, arrays: Sequence[Any], mode: str = "reverse") -> Array:
        """Return the vector of gradients or tangents, once their shapes and dtypes are right."""
        layout = self.inputs if mode == "reverse" else self.outputs
        what = "gradient" if mode == "reverse" else "tangent"
        vector = np.empty(layout.size)
        for slot, array in zip(layout, arrays, strict=True):
            if array is None:
                vector[slot.span] = 0.0
                continue
            with self._differentiating(mode):
                array = self.library.dense(array, slot.like)
                values, dtype = self.library.to_host(array), self.library.dtype(array)
            typed = hasattr(array, "dtype") and hasattr(slot.like, "dtype")
            fits = values.dtype.kind in ("fiuc" if slot.parts == 2 else "fiu")
            if values.shape != slot.shape:
                message = f"the {what} has shape {values.shape}, not {slot.shape}"
                if values.size > np.prod(slot.shape):
                    message += "; is a sum over broadcast axes missing?"
            elif dtype != slot.dtype and (not fits or (typed and not self.source.trusted)):
                message = f"the {what} has dtype {dtype}, not {slot.dtype}"
            else:
                slot.of(vector)[...] = values
                continue
            raise self.fault(message, mode=mode, input=slot.name)
        return vector

    def gradient_map(self, point: Array) -> Callable[[Array], Array]:
        """Return the map from a cotangent to the claimed gradient, both as real vectors."""
        pull = self.pullback(self.inputs.rounded(point))

        def gradient(cotangent: Array) -> Array:
            if not self.library.conjugates:
                return self.read_derivatives(pull(cotangent))
            arrays = pull(self.outputs.conjugated(cotangent))
            return self.inputs.conjugated(self.read_derivatives(arrays))

        if self.source.takes_cotangent:
            return gradient
        return lambda cotangent: cotangent[0] * gradient(cotangent)

    def push(self, point: Array, direction: Array) -> list[Any]:
        """Return the library's own tangent arrays, or None, for a direction at a point."""
        with self._differentiating("forward"):
            arrays = self._load(self.inputs.rounded(point))
            tangents = [self.library.from_host(s.of(direction), s.like) for s in self.inputs]
            return self.library.push(self.source.flat, arrays, tangents, "forward" in self.history)

    def tangent(self, point: Array, direction: Array) -> Array:
        """Return the claimed tangent of the live outputs."""
        # A power of two brings the direction into the range of every dtype, and changes no digit.
        scale = np.ldexp(1.0, np.frexp(max(direction.max(), -direction.min()))[1])
        tangent = self.read_derivatives(self.push(point, direction / scale), "forward")
        tangent *= scale
        tangent[~self.live] = 0.0
        return tangent

    def zeros(self, slot: Slot) -> Any:
        """Return the library's own array of zeros for a slot."""
        return self.library.from_host(np.zeros(slot.shape), slot.like)

    def derivative(self, mode: str, weights: Array) -> "Function":
        """Return (inputs, cotangent) -> gradients, or (inputs, tangent) -> tangents.

        Its first derivative is the next order of this function, so differences are never nested.
        """
        library, count, reverse = self.library, len(self.inputs), mode == "reverse"
        weighted, results = (self.outputs, self.inputs) if reverse else (self.inputs, self.outputs)
        extra = [slot for slot in weighted if slot.active]

        def flat(arrays: Sequence[Any]) -> list[Any]:
            given = dict(zip(extra, arrays[count:], strict=True))
            if reverse:
                used = [slot.active for slot in weighted]
                pull = library.pullback(self.source.flat, arrays[:count], used, nested=True)
                found = pull([given.get(slot) for slot in weighted])
            else:
                tangents = [given[slot] if slot.active else self.zeros(slot) for slot in weighted]
                found = library.push(self.source.flat, arrays[:count], tangents, nested=True)
            return [
                self.zeros(slot) if array is None else library.dense(array, slot.like)
                for slot, array in zip(results, found, strict=True)
                if slot.active
            ]

        kind, result = ("cotangent", "gradient") if reverse else ("tangent", "tangent")
        names = [f"{result}{self.order}({slot.name})" for slot in results if slot.active]
        with self._differentiating(mode):
            inputs = Layout(
                library,
                [s.name for s in self.inputs] + [f"{kind}{self.order}({s.name})" for s in extra],
                [s.like for s in self.inputs] + [self.zeros(s) for s in extra],
            )
            inputs.keep([s.active for s in self.inputs] + [True] * len(extra))
            point = inputs.rounded(np.concatenate([self.point, *(weights[s.span] for s in extra)]))
            source, history = replace(self.source, flat=flat), (*self.history, mode)
            derived = Function(source, inputs, lambda: names, history, point)
        free = self.live if reverse else self.movable
        derived.movable = np.concatenate([self.movable, *(free[s.span] for s in extra)])
        return derived
