"""The cotangents that a user gives."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from softwarp.gradcheck._libraries import Array

from .call import Call, is_number
from .function import Function
from .tree import StructureError, Tree


def read_cotangents(call: Call, function: Function, cotangents: Any) -> Array:
    """Return them as a vector, and leave out the outputs that are given None."""
    library, outputs = function.library, function.outputs
    try:
        matched = call.output.match(cotangents, "cotangents")
    except StructureError as error:
        raise _mismatch(function, Tree(cotangents).leaves, str(error)) from None
    given = [matched[k] for k in call.numeric]
    vector = np.zeros(outputs.size)
    for slot, cotangent in zip(outputs, given, strict=True):
        if cotangent is None:
            continue
        cotangent = library.dense(cotangent, slot.like)
        fits = is_number(library, cotangent) and library.to_host(cotangent).shape == slot.shape
        typed = hasattr(cotangent, "dtype") and hasattr(slot.like, "dtype")
        if not fits or not slot.active or (typed and library.dtype(cotangent) != slot.dtype):
            listed = given if len(given) > 1 else Tree(cotangents).leaves
            raise _mismatch(function, listed, f"the cotangent for {slot.name} does not fit")
        slot.of(vector)[...] = library.to_host(cotangent)
    if not np.isfinite(vector).all() or (vector.size and not vector.any()):
        raise ValueError("check_grad: cotangents must be finite, and not all zero or None")
    function.select_outputs([cotangent is not None for cotangent in given])
    vector = outputs.rounded(np.where(function.live, vector, 0.0))
    return outputs.conjugated(vector) if library.conjugates else vector


def _mismatch(function: Function, given: Sequence[Any], reason: str) -> ValueError:
    library, outputs = function.library, function.outputs

    def describe(k: int) -> str:
        if k >= len(given) or given[k] is None:
            return "None" if k < len(given) else "missing"
        value = library.dense(given[k], outputs[min(k, len(outputs) - 1)].like)
        if not is_number(library, value):
            return type(value).__name__
        return f"{library.dtype(value)} {library.to_host(value).shape}"

    left = [f"{slot.name}: {slot.dtype} {slot.shape}" for slot in outputs]
    left += ["missing"] * (len(given) - len(left))
    rows = [("outputs", "cotangents"), *((text, describe(k)) for k, text in enumerate(left))]
    width = max(len(text) for text, _ in rows)
    table = "".join(f"\n  {text:{width}}    {cotangent}" for text, cotangent in rows)
    return ValueError(f"check_grad: {reason}{table}")
