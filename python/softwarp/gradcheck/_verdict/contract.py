"""What must hold before slopes mean anything: finite, repeatable results that stay put."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from softwarp.gradcheck._function.function import Function, Pullback
from softwarp.gradcheck._libraries import Array
from softwarp.gradcheck._report import Finding, FindingError

from .sameness import difference, jitter

_REPEATS = 2
"""Enough for a function with a state, or one that is random in every call."""
_PATIENT_REPEATS = 32
"""Enough to see an event that has a chance of one in five, 999 times in 1000."""


class Backward(NamedTuple):
    """A backward pass at the point of interest, with a cotangent and its gradient."""

    pull: Pullback
    cotangent: Array
    gradient: Array


def _advice(function: Function) -> str:
    if function.source.seeded:
        return "; reset_random reaches only the global generators, and layers named in modules"
    return "; if it draws random numbers, as dropout does, pass reset_random=True"


def check_repeats(function: Function, nearby: Array, patient: bool) -> None:
    """Fail a function that is random, or has a state. Patience catches a rare random event.

    Repeats are counted per function, so a later call makes only those that are still owed.
    """
    value, outputs = function.value, function.outputs

    def allowed() -> Array:
        # A sum in a varying order jitters by the rounding of its terms, even if they cancel.
        terms = np.abs(function.point) * function.inputs.eps
        own = jitter(function, outputs, value, nearby)
        return np.asarray(own + (own > 0) * 2 * terms.sum(where=np.isfinite(terms)))

    while function.repeats < (_PATIENT_REPEATS if patient else _REPEATS):
        function.repeats += 1
        if words := difference(outputs, value, function(function.point), allowed):
            raise function.fault(
                f"{function.title} is not repeatable (random, or with a state): for the same "
                f"inputs, {words}{_advice(function)}"
            )


def check_values(function: Function) -> list[Finding]:
    """Fail a result that a later call has overwritten, or that is NaN without cause."""
    outputs, value = function.outputs, function.value
    if words := difference(outputs, value, function.read([slot.like for slot in outputs])):
        raise function.fault(f"a result is overwritten by the next call: {words}")
    missing = np.flatnonzero(np.isnan(value) & outputs.active)
    if missing.size and not function.history and not np.isnan(function.point).any():
        raise function.fault(f"f returns NaN at {outputs.at(missing[0]).describe(missing[0])}")
    if outputs.active.any() and not function.live.any():
        return [Finding("inconclusive", f"{function.title} has no finite output", function.order)]
    return []


def check_gradients(
    function: Function, cotangent: Array, other: Array, strict_connection: bool
) -> Backward:
    """Fail a gradient that changes, is overwritten, or goes against `unconnected` or `stopped`."""
    inputs = function.inputs
    pull = function.pullback(function.point, watched=True)
    arrays = pull(cotangent)
    first = function.read_derivatives(arrays)
    try:
        elsewhere = function.read_derivatives(function.pullback(other)(cotangent / 2))
    except FindingError as error:
        if error.__cause__ is None:
            raise
        elsewhere = first  # The gradient may refuse a point that f accepts.
    if words := difference(inputs, first, function.read_derivatives(arrays)):
        message = f"a gradient is overwritten by the next call: that of {words}"
        raise function.fault(message, mode="reverse")
    if function.source.explicit:
        function(other)  # It may share a workspace with the gradient.
    allowed = partial(jitter, function, inputs, first, elsewhere)
    for fresh in (False, True):
        again = (function.pullback(function.point) if fresh else pull)(cotangent)
        if words := difference(inputs, first, function.read_derivatives(again), allowed):
            raise function.fault(
                "the gradient is not repeatable (random, or changed by an earlier call): for the "
                f"same inputs and cotangent, that of {words}{_advice(function)}",
                mode="reverse",
            )
    if not function.history:
        _check_connections(function, arrays, first, strict_connection)
    return Backward(pull, cotangent, first)


def _check_connections(
    function: Function, arrays: Sequence[Any], gradient: Array, strict: bool
) -> None:
    for slot, array in zip(function.inputs, arrays, strict=True):
        if slot.active and array is None and strict:
            message = "the gradient is unconnected (None)"
            raise function.fault(message, mode="reverse", input=slot.name)
        if not slot.active and (leaks := np.flatnonzero(gradient[slot.span])).size:
            position = slot.start + leaks[0]
            raise function.fault(
                "the input is declared as stopped, and gets a gradient",
                mode="reverse",
                input=slot.name,
                index=slot.index(position),
                claimed=float(gradient[position]),
            )


def check_stopped_tangents(function: Function) -> None:
    """Fail an input that is declared as stopped, and gives an output a tangent."""
    for slot in function.inputs:
        direction = function.inputs.mask([slot]) * np.arange(1.0, function.point.size + 1)
        if not slot.active and function.tangent(function.point, direction).any():
            message = "the input is declared as stopped, and gives a tangent"
            raise function.fault(message, mode="forward", input=slot.name)
