"""Carries a change of a Keras loss's settings into the programs that were compiled with it.

Keras traces a training step once, with the settings as constants. PyTorch's compiler notices a
change by itself, and JAX and TensorFlow do not.
"""

import math
import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from softwarp._core import Array
from softwarp._core.moves import Moves
from softwarp._tools.losses import SCALARS, Settings

_WAY_OUT = "call model.compile again, or make a new tf.function"


class Programs:
    """The programs that have traced one loss."""

    _assigned_in_trace = False

    def __init__(self, caller: str) -> None:
        self._caller = caller

    def run(self, losses: Callable[[Settings], Array], settings: Settings) -> Array:
        """Return ``losses(settings)``, and take note if that is being traced."""
        if not self._tracing() or self._assigned_in_trace:
            return losses(settings)
        return self._trace(losses, settings)

    def assigned(self, before: Settings, after: Settings) -> None:
        """Make them follow new settings. A program that assigns its own keeps those."""
        self._assigned_in_trace = self._tracing()
        if _changed(before, after) and not self._assigned_in_trace:
            self._follow(after)

    def _tracing(self) -> bool:
        return False

    def _trace(self, losses: Callable[[Settings], Array], settings: Settings) -> Array:
        return losses(settings)

    def _follow(self, settings: Settings) -> None:
        pass


class JaxPrograms(Programs):
    """Keras hands a JAX program the model's variables alone, so it has to be compiled again."""

    _traced = False

    def _tracing(self) -> bool:
        from softwarp._adapters.jax.sharding import is_staging

        return is_staging()

    def _trace(self, losses: Callable[[Settings], Array], settings: Settings) -> Array:
        self._traced = True
        return losses(settings)

    def _follow(self, settings: Settings) -> None:
        if self._traced:
            self._traced = False
            sys.modules["jax"].clear_caches()  # JAX cannot be told to forget fewer


class _Graph(NamedTuple):
    fixed: dict[str, Any]
    """The settings that are constants in it."""
    live: dict[str, Any]
    """The other settings, as numbers that it reads at each call."""
    validity: Any
    """A factor of the result, which turns to NaN when a constant is out of date."""
    asserts: bool


class TensorFlowPrograms(Programs):
    """A graph reads the scalars at each call, and no other change lets it run."""

    def __init__(self, caller: str) -> None:
        super().__init__(caller)
        self._graphs: list[_Graph] = []

    def _tracing(self) -> bool:
        return bool(sys.modules["tensorflow"].inside_function())

    def _trace(self, losses: Callable[[Settings], Array], settings: Settings) -> Array:
        import tensorflow as tf
        from tensorflow.python.saved_model.save_context import in_save_context

        from softwarp._adapters.tensorflow.live import Live
        from softwarp._adapters.tensorflow.route import Route, is_exporting, route_for

        if in_save_context():
            return losses(settings)
        if is_exporting():  # whoever converts the graph expects constants
            self._graphs.append(_Graph(dict(settings), {}, None, asserts=False))
            return losses(settings)

        live = {k: Live(settings[k]) for k in SCALARS if type(settings.get(k)) is float}
        fixed = {name: value for name, value in settings.items() if name not in live}
        result = losses({**fixed, **{name: number.read() for name, number in live.items()}})
        graph = _Graph(fixed, live, valid := Live(1.0), route_for(result) is Route.HOST)
        self._graphs.append(graph)
        validity = valid.read()
        if graph.asserts:
            reason = "a setting other than gamma, warp_penalty and alpha changed after compiling"
            tf.debugging.Assert(validity > 0, [f"{self._caller}: {reason}; {_WAY_OUT}"])
        return result * tf.cast(validity, result.dtype)

    def _follow(self, settings: Settings) -> None:
        """Raise nothing here, which would stop a caller who is about to compile again."""
        for graph in self._graphs:
            stale = _changed(graph.fixed, settings)
            for name, number in graph.live.items():
                if type(settings[name]) is float:
                    number.assign(settings[name])
                else:
                    stale.append(name)
            if graph.validity is not None:
                graph.validity.assign(math.nan if stale else 1.0)
            if stale and not graph.asserts:
                fate = "keeps that one" if graph.validity is None else "now gives NaN"
                reason = f"a program that was compiled with another {stale[0]} {fate}"
                warnings.warn(f"{self._caller}: {reason}; {_WAY_OUT}", RuntimeWarning, stacklevel=4)


def programs_on(backend: str, caller: str) -> Programs:
    """Return an empty record for one of Keras's back ends."""
    return {"jax": JaxPrograms, "tensorflow": TensorFlowPrograms}.get(backend, Programs)(caller)


def _changed(before: Settings, after: Settings) -> list[str]:
    """Return the names that changed. A tensor counts as the same only if it is the same one."""

    def same(old: Any, new: Any) -> bool:
        plain = float, int, str, list, Moves
        return old is new or (isinstance(old, plain) and isinstance(new, plain) and old == new)

    return [name for name, old in before.items() if not same(old, after[name])]
