"""Calls of a user's function with other values in place of its inputs."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from softwarp.gradcheck._libraries import NUMPY, Array, Flat, Library
from softwarp.gradcheck._report import Finding, FindingError

from .arguments import Arguments
from .modules import run_with
from .tree import Tree

_NUMERIC = "float", "int", "bool", "complex"


def is_number(library: Library, value: Any) -> bool:
    """Tell whether a value is a number, or an array of them."""
    if library.owns(value) or NUMPY.owns(value):
        return any(kind in library.dtype(value) for kind in _NUMERIC)
    return isinstance(value, int | float | complex)


class Call:
    """A function of the `varied` leaves, whose constants are copies that it may not write.

    Attributes
    ----------
    values : list
        One for each leaf.
    modules : list
        For each module, its span of `values` and its parameters.
    output : Tree
        The first result, of which `numeric` has the positions and `arrays` the values of the
        leaves that are numbers.
    """

    def __init__(
        self,
        f: Callable[..., Any],
        arguments: Arguments,
        library: Library,
        values: Sequence[Any],
        varied: Sequence[int],
        seed: int | None,
        wide: bool = False,
    ) -> None:
        self._f, self._arguments, self._library, self.seed = f, arguments, library, seed
        self.values, self.varied, self.modules = list(values), varied, list(arguments.modules)
        self.count, self._wide = 0, wide
        self.output = Tree(None)
        self.numeric: list[int] = []
        self.arrays: list[Any] = []
        self._scratch: set[int] = set()
        self._snapshots: dict[int, Array] = {
            k: library.to_host(value).copy()
            for k, value in enumerate(values)
            if is_number(library, value) and (library.owns(value) or isinstance(value, np.ndarray))
        }

    def _with(self, inputs: Sequence[Any]) -> list[Any]:
        values = list(self.values)
        for k in self._scratch:
            values[k] = values[k] * 1  # A copy that a compiler can trace.
        for k, array in zip(self.varied, inputs, strict=True):
            values[k] = array
        return values

    def args(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        """Return the user's arguments with these inputs."""
        return self._arguments.rebuild(self._with(inputs))

    def reset_random(self) -> None:
        """Seed the global generators, if the user has asked for that."""
        if self.seed is not None:
            self._library.seed(self.seed)
            if keras := sys.modules.get("keras"):
                keras.utils.set_random_seed(self.seed)

    def _run(self, inputs: Sequence[Any]) -> Any:
        values = self._with(inputs)
        modules = [(module, values[span]) for span, module in self.modules]
        return run_with(modules, partial(self._f, *self._arguments.rebuild(values)), self._wide)

    def _flat(self, run: Callable[..., Any], inputs: Sequence[Any]) -> list[Any]:
        self.count += 1
        self.reset_random()
        tree = Tree(run(list(inputs)))
        leaves = [self._library.dense(leaf, None) for leaf in tree.leaves]
        numeric = [k for k, leaf in enumerate(leaves) if is_number(self._library, leaf)]
        arrays = [leaves[k] for k in numeric]
        if not self.numeric:
            self.output, self.numeric, self.arrays = tree, numeric, arrays
        return arrays

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        """Return the numbers among the results."""
        return self._flat(self._run, inputs)

    def compiled(self, compiler: Callable[..., Any] | None) -> Flat:
        """Return the same under a compiler, by default the library's own."""
        return partial(self._flat, self._library.compile(self._run, compiler))

    def output_names(self) -> list[str]:
        """Name the numbers among the results."""
        return [f"output{self.output.paths[k]}" for k in self.numeric]

    def written(self) -> set[int]:
        """Return the constants that no longer have their first values."""
        return {
            k
            for k, snapshot in self._snapshots.items()
            if k not in self.varied
            and self._library.to_host(self.values[k]).tobytes() != snapshot.tobytes()
        }

    def allow_writes(self, leaves: set[int]) -> None:
        """Give every later call a fresh copy of some constants, with their first values."""
        self._scratch = leaves
        for k in leaves:
            self.values[k] = self._library.from_host(self._snapshots[k], self.values[k])

    def check_constants(self) -> None:
        """Fail if an array that is not varied has been written."""
        if written := self.written():
            name = self._arguments.leaves[min(written)].name
            raise FindingError(Finding("fail", f"f or its gradient mutates its input {name}"))

    def restore(self) -> None:
        """Give the variables that were assigned their own values back."""
        for k in self.varied:
            if self._library.is_variable(self.values[k]):
                self._library.load(self._snapshots[k], self.values[k])
