"""Gradients from the user's own `vjp` or `grad`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from softwarp.gradcheck._libraries import Library
from softwarp.gradcheck._libraries.formats import is_inexact
from softwarp.gradcheck._report import Finding, FindingError

from .arguments import Arguments
from .call import Call
from .tree import StructureError


class Explicit:
    """The map from inputs and cotangents to gradients. One of `vjp` and `grad` is given."""

    def __init__(
        self,
        call: Call,
        arguments: Arguments,
        library: Library,
        vjp: Callable[..., Any] | None,
        grad: Callable[..., Any] | None,
    ) -> None:
        self._call, self._arguments, self._library = call, arguments, library
        self._vjp, self._grad = vjp, grad

    def __call__(self, inputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        """Return one gradient, or None, for each input."""
        call, args = self._call, self._call.args(inputs)
        call.reset_random()
        if self._vjp is not None:
            result = self._vjp(args, self._nested(cotangents))
        else:
            result = self._grad(*args) if self._grad else None
        call.check_constants()
        return self._match(result)

    def _nested(self, cotangents: Sequence[Any]) -> Any:
        """Nest cotangents as the output is, with zeros for a floating-point output left out."""
        call, library = self._call, self._library
        leaves: list[Any] = [None] * len(call.output.leaves)
        for k, output, given in zip(call.numeric, call.arrays, cotangents, strict=True):
            absent = given is None and is_inexact(library.dtype(output))
            zeros = np.zeros(library.to_host(output).shape) if absent else None
            leaves[k] = given if zeros is None else library.from_host(zeros, output)
        return call.output.rebuild(leaves)

    def _match(self, result: Any) -> list[Any]:
        """Match a result to the inputs. One argument's gradient may come bare."""
        names, trees = self._arguments.names, self._arguments.trees
        sequence = isinstance(result, tuple | list)
        readings = [result] if sequence else []
        if len(trees) == 1:
            readings.append([result])
        elif result is None:
            readings.append([None] * len(trees))
        message = f"{len(result) if sequence else 1} gradients came back for {len(trees)} arguments"
        for reading in readings:
            if len(reading) != len(trees):
                continue
            try:
                leaves = [
                    leaf
                    for name, tree, gradient in zip(names, trees, reading, strict=True)
                    for leaf in tree.match(gradient, f"the gradient of {name}")
                ]
            except StructureError as error:
                message = str(error)
                continue
            gradients = [leaves[k] for k in self._call.varied]
            if reading is result or not any(isinstance(g, tuple) for g in gradients):
                return gradients
        raise FindingError(Finding("fail", message, mode="reverse"))
