"""The options of `check_grad`, and the errors for those that do not fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from .modules import is_module
from .roles import Selection

_MODES = "reverse", "forward"


def read_modes(modes: str | Sequence[str] | None) -> tuple[str, ...]:
    """Return the modes that are named, with reverse mode first."""
    if modes is None:
        return ()
    names = [modes] if isinstance(modes, str) else list(modes)
    if not names or not set(names) <= set(_MODES):
        raise ValueError(f"check_grad: modes is {modes!r}; use 'reverse', 'forward' or both")
    return tuple(mode for mode in _MODES if mode in names)


@dataclass(frozen=True)
class Options:
    """`check_grad` describes each. `modes` has only those that must work."""

    vjp: Callable[..., Any] | None
    grad: Callable[..., Any] | None
    reference: Callable[..., Any] | None
    order: int
    seed: int
    modes: tuple[str, ...]
    wrt: Selection | None
    stopped: Selection
    modules: Sequence[Any]
    cotangents: Any
    unconnected: str
    compiled: bool | Callable[..., Any]
    tolerance: float | None
    reset_random: bool

    @property
    def explicit(self) -> bool:
        """Whether the user gives the gradient, in place of autodiff."""
        return self.vjp is not None or self.grad is not None

    def __post_init__(self) -> None:
        for name in "vjp", "grad", "reference":
            if (value := getattr(self, name)) is not None and not callable(value):
                raise TypeError(f"check_grad: {name} must be callable, not {type(value).__name__}")
        if not isinstance(self.order, int | np.integer) or self.order < 1:
            self._refuse("order", "an integer from 1 up")
        if self.unconnected not in ("zero", "error"):
            self._refuse("unconnected", "'zero' or 'error'")
        if not isinstance(self.reset_random, bool | np.bool_):
            self._refuse("reset_random", "True or False")
        tolerance: Any = 0.0 if self.tolerance is None else self.tolerance
        if not (isinstance(tolerance, Real) and 0 <= float(tolerance) < 1):
            self._refuse("tolerance", "a relative error from 0 to under 1, or None")
        if not all(map(is_module, self.modules)):
            raise TypeError("check_grad: modules must be PyTorch, Keras or TensorFlow modules")
        if self.explicit:
            self._check_explicit()

    def _refuse(self, name: str, instead: str) -> None:
        raise ValueError(f"check_grad: {name} is {getattr(self, name)!r}; use {instead}")

    def _check_explicit(self) -> None:
        if self.vjp is not None and self.grad is not None:
            raise ValueError("check_grad: pass vjp or grad, not both")
        if self.order > 1:
            raise ValueError(
                f"check_grad: order={self.order} needs autodiff, and vjp or grad gives only the "
                "first derivative; check the gradient as a function, with a vjp of its own"
            )
        given = {
            "modes='forward'": "forward" in self.modes,
            "modules": self.modules,
            "compiled": self.compiled,
        }
        if option := next((name for name, value in given.items() if value), None):
            raise ValueError(f"check_grad: {option} needs autodiff; leave out vjp and grad")
