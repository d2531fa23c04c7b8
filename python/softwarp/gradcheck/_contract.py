"""What must hold before slopes mean anything: finite, repeatable results that stay put."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._function import Function, Layout
from ._library import Array, Flat
from ._points import hair
from ._probe import negligible
from ._report import Finding, FindingError

_REPEATS = 2
_PATIENT_REPEATS = 32


def _difference(one: Array, other: Array, allowed: Array | float) -> int | None:
    """Return the position where two vectors differ most beyond what is allowed, if any."""
    same = (one == other) | (np.isnan(one) & np.isnan(other))
    excess = np.where(same, 0.0, np.nan_to_num(np.abs(one - other) - allowed, nan=np.inf))
    return int(np.argmax(excess)) if (excess > 0).any() else None


def _largest(layout: Layout, *vectors: Array) -> Array:
    """Return, for each entry, the largest finite magnitude in its array."""
    size = np.max([np.where(np.isfinite(v), np.abs(v), 0.0) for v in vectors], axis=0)
    return layout.spread([size[slot.span].max(initial=0.0) for slot in layout])


def _rounding(function: Function, layout: Layout, *vectors: Array) -> Array:
    """Return the differences that another order of operations may make to these vectors."""
    eps = max(slot.eps for slot in [*function.inputs, *function.outputs])
    inexact = layout.spread(["float" in slot.dtype for slot in layout])
    return np.asarray(3 * negligible(eps) * _largest(layout, *vectors) * inexact)


def _describe(layout: Layout, position: int, one: Array, other: Array) -> str:
    slot = layout.at(position)
    index = list(slot.index(position)) or ""
    return f"{slot.name}{index} was {one[position]:.9g}, then {other[position]:.9g}"


def check_repeats(function: Function, elsewhere: Array, patient: bool) -> None:
    """Fail a function that is random, or has a state. Patience catches a rare random event."""
    value, outputs = function.value, function.outputs
    allowed = _rounding(function, outputs, value, elsewhere)
    # A sum in a varying order jitters by the rounding of its terms, even if they cancel.
    terms = np.abs(function.point) * function.inputs.eps
    allowed += (allowed > 0) * 2 * terms[np.isfinite(terms)].sum()
    for _ in range(_PATIENT_REPEATS if patient else _REPEATS):
        again = function(function.point)
        if (position := _difference(value, again, allowed)) is not None:
            raise function.fault(
                f"{function.title} is not repeatable (random, or with a state): for the same "
                f"inputs, {_describe(outputs, position, value, again)}"
            )


def check_values(function: Function) -> list[Finding]:
    """Fail a result that a later call has overwritten, or that is NaN without cause."""
    outputs, value = function.outputs, function.value
    kept = function.read([slot.like for slot in outputs])
    if (position := _difference(value, kept, 0.0)) is not None:
        message = "a result is overwritten by the next call: "
        raise function.fault(message + _describe(outputs, position, value, kept))
    missing = np.flatnonzero(np.isnan(value) & outputs.active)
    if missing.size and not function.history and not np.isnan(function.point).any():
        slot = outputs.at(missing[0])
        raise function.fault(f"f returns NaN at {slot.name}{list(slot.index(missing[0])) or ''}")
    if outputs.active.any() and not function.live.any():
        return [Finding("inconclusive", f"{function.title} has no finite output", function.order)]
    return []


def check_gradients(
    function: Function, cotangent: Array, other: Array, strict_connection: bool
) -> None:
    """Fail a gradient that changes or is overwritten, or is missing or present against orders."""
    inputs = function.inputs
    pull = function.pullback(function.point)
    arrays = pull(cotangent)
    first = function.read_derivatives(arrays)
    try:
        elsewhere = function.read_derivatives(function.pullback(other)(cotangent / 2))
    except FindingError as error:
        if error.__cause__ is None:
            raise
        elsewhere = first  # The gradient may refuse a point that f accepts.
    kept = function.read_derivatives(arrays)
    if (position := _difference(first, kept, 0.0)) is not None:
        message = "a gradient is overwritten by the next call: that of "
        raise function.fault(message + _describe(inputs, position, first, kept), mode="reverse")
    allowed = _rounding(function, inputs, first, elsewhere)
    for fresh in (False, True):
        again = function.read_derivatives(
            (function.pullback(function.point) if fresh else pull)(cotangent)
        )
        if (position := _difference(first, again, allowed)) is not None:
            raise function.fault(
                "the gradient is not repeatable (random, or changed by an earlier call): for the "
                f"same inputs and cotangent, that of {_describe(inputs, position, first, again)}",
                mode="reverse",
            )
    if not function.history:
        _check_connections(function, arrays, first, strict_connection)


def _check_connections(
    function: Function, arrays: Sequence[Any], gradient: Array, strict: bool
) -> None:
    for slot, array in zip(function.inputs, arrays, strict=True):
        if slot.active and array is None and strict:
            message = "the gradient is unconnected (None)"
            raise function.fault(message, mode="reverse", input=slot.name)
        if not slot.active and (leaks := np.flatnonzero(gradient[slot.span])).size:
            position = slot.span.start + leaks[0]
            raise function.fault(
                "the input is declared as stopped, and gets a gradient",
                mode="reverse",
                input=slot.name,
                index=slot.index(position),
                claimed=float(gradient[position]),
            )


def check_compiled(
    function: Function,
    flat: Flat,
    cotangent: Array | None,
    other: Array,
    rng: np.random.Generator,
) -> None:
    """Fail compiled values or gradients that are not the eager ones, at two points in turn."""
    compiled = copy.copy(function)
    compiled.flat = flat

    def results(subject: Function, point: Array) -> list[Array]:
        value = subject.read(subject.call(point))
        return [value] if cotangent is None else [value, subject.gradient_map(point)(cotangent)]

    kinds = ("", function.outputs), ("the gradient of ", function.inputs)
    for run, point in enumerate([function.point, other, function.point], start=1):
        eager = results(function, point)
        # A compiler may round differently, which matters as much as rounding the inputs does.
        moves = [hair(function, point, rng) for _ in range(3)]
        shaken = [results(function, function.rounded(point + move)) for move in moves]
        try:
            found = results(compiled, point)
        except Exception as error:
            message = f"the compiled function raised {type(error).__name__}: {error}"
            raise function.fault(message) from error
        for k, (prefix, layout) in enumerate(kinds[: len(eager)]):
            allowed = _rounding(function, layout, eager[k])
            allowed += 4 * _largest(layout, *(near[k] - eager[k] for near in shaken))
            if (position := _difference(eager[k], found[k], allowed)) is not None:
                raise function.fault(
                    f"compiled run {run} differs from the eager one: "
                    f"{prefix}{_describe(layout, position, eager[k], found[k])} when compiled"
                )
