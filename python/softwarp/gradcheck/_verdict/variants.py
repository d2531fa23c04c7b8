"""Other ways to ask for the same result: another layout, absent cotangents, and a compiler."""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from softwarp.gradcheck._function.function import Function
from softwarp.gradcheck._function.layout import Layout
from softwarp.gradcheck._libraries import NUMPY, Array, Flat
from softwarp.gradcheck._measure.points import SHAKES, shake
from softwarp.gradcheck._report import FindingError

from .contract import Backward
from .sameness import difference, jitter

_SHAKE_MARGIN = 4
"""A variant may round differently, by a few times what a few shakes of the inputs change."""
_MOST_ABSENT = 8
"""How many outputs get a turn at being the only one used, and the only one left out."""
_GAP = 7.0
"""What lies between the entries of a strided cotangent. No weight is near it."""

_Shape: TypeAlias = tuple[int, ...]


def _dense(shape: _Shape) -> _Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


# How autodiff hands cotangents over: from the shape to the strides, and the offset.
_COTANGENT_LAYOUTS: dict[str, tuple[Callable[[_Shape], _Shape], int]] = {
    "a slice of a wider array, as under cat": (lambda s: _dense((*s[:-1], s[-1] + 3)), 4),
    "strided, as under stack": (lambda s: _dense((*s, 2))[:-1], 4),
    "transposed": (lambda s: _dense(s[::-1])[::-1], 0),
    "broadcast, as under sum": (lambda s: (0,) * len(s), 0),
    "broadcast along its last axis": (lambda s: (*_dense(s[:-1]), 0), 0),
    "broadcast along its first axis": (lambda s: (0, *_dense(s[1:])), 0),
}


class Variants:
    """Holds each variant against the plain call, which the slopes are held against in turn."""

    def __init__(
        self, function: Function, backward: Backward | None, rng: np.random.Generator
    ) -> None:
        self._function, self._backward, self._rng = function, backward, rng

    def _gradient(self, cotangent: Array, point: Array | None) -> Array:
        return self._function.read_derivatives(self._function.pullback(point)(cotangent))

    def _differs(
        self,
        layout: Layout,
        plain: Callable[[Array], Array],
        point: Array,
        expected: Array,
        found: Array,
        *typical: Array,
    ) -> str | None:
        """Describe a difference that no rounding explains. `plain` gives `expected` at `point`."""
        function = self._function
        usual = partial(jitter, function, layout, expected, *typical)

        def shaken() -> Array:
            moves = (shake(function, point, self._rng) for _ in range(SHAKES))
            changes = [plain(function.inputs.rounded(point + move)) - expected for move in moves]
            return np.asarray(usual() + _SHAKE_MARGIN * layout.largest(*changes))

        return difference(layout, expected, found, usual) and difference(
            layout, expected, found, shaken
        )

    @contextmanager
    def _when(self, condition: str) -> Iterator[None]:
        """Say under what condition a failure came about."""
        try:
            yield
        except FindingError as error:
            finding = error.finding
            raise FindingError(
                replace(finding, message=f"{condition}, {finding.message}")
            ) from error

    def _hold_gradient(
        self, cotangent: Array, expected: Array, arrays: list[Any], *typical: Array
    ) -> None:
        function = self._function
        # A zero cotangent times an infinite slope is NaN, where an absent one gives nothing.
        found = function.read_derivatives(arrays)
        np.copyto(found, expected, where=~np.isfinite(expected))
        plain = partial(self._gradient, cotangent)
        if words := self._differs(
            function.inputs, plain, function.point, expected, found, *typical
        ):
            raise function.fault(f"the gradient changes: that of {words}", mode="reverse")

    def check_cotangent_layouts(self) -> None:
        """Fail a gradient that takes a strided or broadcast cotangent for a dense one."""
        function, library = self._function, self._function.library
        slots = [s for s in function.outputs if s.active and library.strides(s.like)]
        if self._backward is None or not slots:
            return
        pull, cotangent, typical = self._backward
        tried = {(tuple(_dense(slot.shape) for slot in slots), 0)}
        for words, (strides_of, offset) in _COTANGENT_LAYOUTS.items():
            if (key := (tuple(strides_of(slot.shape) for slot in slots), offset)) in tried:
                continue
            tried.add(key)
            sent, expected = cotangent, typical
            if not all(map(all, key[0])):  # Entries that share a place must share a value.
                sent = cotangent.copy()
                for slot, strides in zip(slots, key[0], strict=True):
                    first = tuple(slice(None) if stride else slice(1) for stride in strides)
                    slot.of(sent)[...] = slot.of(cotangent)[first]
                expected = function.read_derivatives(pull(sent))
            with self._when(f"when the cotangent is {words}"):
                arrays = pull(sent, partial(self._strided, strides_of, offset))
                self._hold_gradient(sent, expected, arrays, typical)

    def _strided(
        self, strides_of: Callable[[_Shape], _Shape], offset: int, values: Array, like: Any
    ) -> Any:
        library = self._function.library
        if not library.strides(like):
            return library.from_host(values, like)
        shape, strides = values.shape, strides_of(values.shape)
        extent = 1 + sum((length - 1) * step for length, step in zip(shape, strides, strict=True))
        # There is room for a kernel that reads it as dense to be wrong without a crash.
        storage = np.full(offset + max(extent, values.size), _GAP, values.dtype)
        NUMPY.view(storage, shape, strides, offset)[...] = values
        return library.view(library.from_host(storage, like), shape, strides, offset)

    def check_absent_cotangents(self) -> None:
        """Fail a gradient that needs a cotangent for an output that nothing has used."""
        function, outputs = self._function, self._function.outputs
        if self._backward is None or function.source.explicit:
            return
        active = [slot for slot in outputs if slot.active]
        turns = sorted(self._rng.permutation(len(active))[:_MOST_ABSENT])
        subsets = {f"only {active[k].name} is used": [active[k]] for k in turns if len(active) > 1}
        if len(active) > 2:
            subsets |= {
                f"{active[k].name} is not used": active[:k] + active[k + 1 :] for k in turns
            }
        if function.library.runs_without_cotangents:
            subsets["no output is used"] = []
        pull, cotangent, typical = self._backward
        for words, used in subsets.items():
            sent = cotangent * outputs.mask(used)
            expected = function.read_derivatives(pull(sent))
            with self._when(f"when {words}, so that a cotangent is absent (None)"):
                arrays = function.pullback(function.point, [slot in used for slot in outputs])(sent)
                self._hold_gradient(sent, expected, arrays, typical)

    def check_overlapping_inputs(self) -> None:
        """Fail a function whose results on a broadcast input are not those on a dense copy."""
        function, point = self._function, self._function.point
        names = [slot.name for slot in function.inputs if function.library.overlaps(slot.like)]
        if not names:
            return
        with self._when(f"when entries of {', '.join(names)} share memory, as they do as given"):
            found = function.read(function.call(None))
            if words := self._differs(function.outputs, function, point, function.value, found):
                raise function.fault(f"the value changes: {words}")
            if self._backward is not None:
                _, cotangent, expected = self._backward
                self._hold_gradient(cotangent, expected, function.pullback(None)(cotangent))

    def check_compiled(self, flat: Flat, other: Array) -> None:
        """Fail compiled values or gradients that are not the eager ones, at two points in turn."""
        function = self._function
        compiled = copy.copy(function)
        compiled.source = replace(function.source, flat=flat)
        kinds: list[tuple[str, Layout, Callable[[Function, Array], Array]]]
        kinds = [("", function.outputs, lambda f, point: f.read(f.call(point)))]
        if self._backward is not None:
            cotangent = self._backward.cotangent
            kinds.append(
                ("the gradient of ", function.inputs, lambda f, p: f.gradient_map(p)(cotangent))
            )
        for run, point in enumerate([function.point, other, function.point], start=1):
            for prefix, layout, result in kinds:
                try:
                    found = result(compiled, point)
                except Exception as error:
                    cause = error.__cause__ or error if isinstance(error, FindingError) else error
                    message = f"the compiled function raised {type(cause).__name__}: {cause}"
                    raise function.fault(message) from error
                eager = partial(result, function)
                if words := self._differs(layout, eager, point, eager(point), found):
                    raise function.fault(
                        f"compiled run {run} differs from the eager one: "
                        f"{prefix}{words} when compiled"
                    )
