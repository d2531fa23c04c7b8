"""The parameters of PyTorch, Keras and TensorFlow modules, as inputs of a function."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .sparse import is_a


class Parameters(NamedTuple):
    """A module's trainable arrays, and the names of its frozen ones.

    `run(values, call)` calls with `values` in their place, of any dtype if `castable`.
    """

    names: list[str]
    values: list[Any]
    run: Callable[[Sequence[Any], Callable[[], Any]], Any]
    frozen: list[str]
    castable: bool = False


def is_module(value: Any) -> bool:
    """Tell whether `value` is a module of a framework that is already imported."""
    kinds = ("keras", "Layer"), ("torch.nn", "Module"), ("tensorflow", "Module")
    return any(is_a(value, *kind) for kind in kinds)


def is_unbuilt(module: Any) -> bool:
    """Tell whether a module makes its parameters in a first call that is still to come."""
    return is_a(module, "keras", "Layer") and not module.built


def parameters_of(module: Any) -> Parameters:
    """Return the trainable parameters of a module."""
    if is_a(module, "keras", "Layer"):
        return _keras_parameters(module)
    if is_a(module, "torch.nn", "Module"):
        return _torch_parameters(module)
    variables = list(module.trainable_variables)
    names = [f"trainable_variables[{k}]" for k in range(len(variables))]
    frozen = [f"variables[{k}]" for k, each in enumerate(module.variables) if not each.trainable]
    return Parameters(names, variables, lambda values, call: call(), frozen)


def _keras_parameters(layer: Any) -> Parameters:
    keras: Any = sys.modules["keras"]
    variables = list(layer.trainable_variables)

    def run(values: Sequence[Any], call: Callable[[], Any]) -> Any:
        with keras.StatelessScope(list(zip(variables, values, strict=True))):
            return call()

    values = [keras.ops.copy(variable.value) for variable in variables]
    frozen = [variable.path for variable in layer.non_trainable_weights]
    return Parameters([variable.path for variable in variables], values, run, frozen)


def _torch_parameters(module: Any) -> Parameters:
    torch: Any = sys.modules["torch"]
    trainable = {name: p for name, p in module.named_parameters() if p.requires_grad}
    frozen = {name: p for name, p in module.named_parameters() if not p.requires_grad}
    # functional_call swaps tensors for the length of one forward, so the call is made a forward.
    holder = torch.nn.Module()
    holder.held = module
    holder.forward = lambda call: call()

    def run(values: Sequence[Any], call: Callable[[], Any]) -> Any:
        state = {name: buffer.clone() for name, buffer in module.named_buffers()}
        state.update(zip(trainable, values, strict=True))
        if any(new.dtype != old.dtype for new, old in zip(values, trainable.values(), strict=True)):
            state = frozen | state  # A reference runs in float64 throughout.
            state = {name: t.double() if t.is_floating_point() else t for name, t in state.items()}
        held = {f"held.{name}": value for name, value in state.items()}
        return torch.func.functional_call(holder, held, (call,))

    return Parameters(list(trainable), list(trainable.values()), run, list(frozen), castable=True)
