"""The parameters of PyTorch, Keras and TensorFlow modules, as inputs of a function."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Parameters(NamedTuple):
    """A module's trainable arrays. `run(values, call)` calls with `values` in their place."""

    names: list[str]
    values: list[Any]
    run: Callable[[Sequence[Any], Callable[[], Any]], Any]


def _is_a(value: Any, package: str, kind: str) -> bool:
    return package in sys.modules and isinstance(value, getattr(sys.modules[package], kind))


def is_module(value: Any) -> bool:
    """Tell whether `value` is a module of a framework that is already imported."""
    kinds = ("keras", "Layer"), ("torch.nn", "Module"), ("tensorflow", "Module")
    return any(_is_a(value, *kind) for kind in kinds)


def is_unbuilt(module: Any) -> bool:
    """Tell whether a module makes its parameters in a first call that is still to come."""
    return _is_a(module, "keras", "Layer") and not module.built


def parameters_of(module: Any) -> Parameters:
    """Return the trainable parameters of a module."""
    if _is_a(module, "keras", "Layer"):
        return _keras_parameters(module)
    if _is_a(module, "torch.nn", "Module"):
        return _torch_parameters(module)
    variables = list(module.trainable_variables)
    names = [f"trainable_variables[{k}]" for k in range(len(variables))]
    return Parameters(names, variables, lambda values, call: call())


def _keras_parameters(layer: Any) -> Parameters:
    keras: Any = sys.modules["keras"]
    variables = list(layer.trainable_variables)

    def run(values: Sequence[Any], call: Callable[[], Any]) -> Any:
        with keras.StatelessScope(list(zip(variables, values, strict=True))):
            return call()

    values = [keras.ops.copy(variable.value) for variable in variables]
    return Parameters([variable.path for variable in variables], values, run)


def _torch_parameters(module: Any) -> Parameters:
    torch: Any = sys.modules["torch"]
    trainable = {name: p for name, p in module.named_parameters() if p.requires_grad}
    # functional_call swaps tensors for the length of one forward, so the call is made a forward.
    holder = torch.nn.Module()
    holder.held = module
    holder.forward = lambda call: call()

    def run(values: Sequence[Any], call: Callable[[], Any]) -> Any:
        state = {name: buffer.clone() for name, buffer in module.named_buffers()}
        state.update(zip(trainable, values, strict=True))
        held = {f"held.{name}": value for name, value in state.items()}
        return torch.func.functional_call(holder, held, (call,))

    return Parameters(list(trainable), list(trainable.values()), run)
