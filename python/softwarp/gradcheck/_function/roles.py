"""Which leaves are varied, and a note for each that is not."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from softwarp.gradcheck._libraries import NUMPY, Library

from .arguments import Arguments
from .modules import is_module

Selection: TypeAlias = int | str | Iterable[int | str]


class Roles:
    """Sets of positions among the leaves.

    Attributes
    ----------
    checked
        The inputs whose derivatives are checked.
    stopped
        Those that are varied only to see that they get no gradient.
    optional
        Those of `checked` that the user may have meant as constants. They are if they get None.
    constants
        The floating-point leaves that are held constant by default.
    """

    def __init__(
        self,
        arguments: Arguments,
        library: Library,
        explicit: bool,
        wrt: Selection | None,
        stopped: Selection,
    ) -> None:
        self._arguments, self._leaves, self._library = arguments, arguments.leaves, library
        self._inexact = {k for k, leaf in enumerate(self._leaves) if self._is_inexact(leaf.value)}
        self.stopped = self._select("stopped", stopped)
        self.optional: set[int] = set()
        self.constants: set[int] = set()
        if wrt is None:
            self._choose(explicit)
            self.checked = self._inexact - self.constants - self.stopped
            return
        chosen = self._select("wrt", wrt)
        self.checked = chosen - self.stopped
        if chosen and not self.checked:
            raise ValueError("check_grad: every input in wrt is also in stopped")

    @property
    def varied(self) -> list[int]:
        """The leaves that the function is a function of."""
        return sorted(self.checked | self.stopped)

    def _is_inexact(self, value: Any) -> bool:
        own = self._library.is_inexact(value)
        return own or isinstance(value, float | complex) or NUMPY.is_inexact(value)

    def _choose(self, explicit: bool) -> None:
        """Take every floating-point leaf, but for those that the user's own types rule out."""
        library, leaves = self._library, self._leaves
        native = {k for k in self._inexact if library.owns(leaves[k].value)}
        if native and not explicit:
            self.constants = self._inexact - native
        given = {k for k in native if leaves[k].module is None}
        variables = {k for k in given if library.is_variable(leaves[k].value)}
        if variables and (explicit or library.differentiates_constants):
            self.optional = given - variables
        elif variables:
            self.constants |= given - variables
        sparse = {k for k in self._inexact if leaves[k].sparse} - variables - self.constants
        if sparse != self._inexact:
            self.optional |= sparse
        self.constants -= self.stopped
        self.optional -= self.stopped

    def _select(self, option: str, selection: Selection) -> set[int]:
        chosen: set[int] = set()
        leaves = {k: self._leaves[k] for k in sorted(self._inexact)}
        for item in selection if isinstance(selection, tuple | list | set | range) else [selection]:
            if isinstance(item, int | np.integer):
                found = {k for k, leaf in leaves.items() if leaf.argument == item}
            else:
                starts = f"{item}[", f"{item}.", f"{item}/"
                found = {
                    k for k, x in leaves.items() if x.name == item or x.name.startswith(starts)
                }
            if not found:
                names = ", ".join(leaf.name for leaf in leaves.values())
                raise ValueError(
                    f"check_grad: {option}={item!r} selects no floating-point input; give the "
                    f"position of an argument or one of {names or 'none'}"
                )
            chosen |= found
        return chosen

    def hold_constant(self, leaves: set[int]) -> None:
        """Give up checking some leaves."""
        self.checked -= leaves
        self.constants |= leaves

    def notes(self) -> list[str]:
        """Name every input that is not checked, with the reason."""
        arguments, leaves = self._arguments, dict(enumerate(self._leaves))
        owners = {leaf.argument for leaf in self._leaves if leaf.module}
        others = {
            k
            for k, leaf in leaves.items()
            if leaf.value is not None and not (is_module(leaf.value) and leaf.argument in owners)
        }
        groups = {
            "held constant, unless named in wrt": self.constants,
            "not checked, as wrt leaves them out": self._inexact - {*self.varied, *self.constants},
            "stopped, and so only checked to get no gradient": self.stopped,
            "not checked, as they are not floating-point arrays": others - self._inexact,
            "sparse or ragged, so an index counts the stored values": {
                k for k in self.checked if leaves[k].sparse
            },
        }
        notes = [f"{why}: {arguments.list_names(group)}" for why, group in groups.items() if group]
        if arguments.frozen:
            notes.append(f"not checked, as they are frozen: {', '.join(arguments.frozen)}")
        return notes
