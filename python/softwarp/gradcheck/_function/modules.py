"""The parameters of PyTorch, Keras and TensorFlow modules, as inputs of a function."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from .sparse import is_a

_KINDS = ("keras", "Layer"), ("torch.nn", "Module"), ("tensorflow", "Module")


class Parameters(NamedTuple):
    """A module's trainable arrays, and the names of its frozen ones.

    Only those of PyTorch can be replaced in another dtype. `state` has its other tensors by name.
    """

    package: str
    module: Any
    names: list[str]
    values: list[Any]
    frozen: list[str]
    state: dict[str, Any]


def is_module(value: Any) -> bool:
    """Tell whether `value` is a module of a framework that is already imported."""
    return any(is_a(value, *kind) for kind in _KINDS)


def is_unbuilt(module: Any) -> bool:
    """Tell whether a module makes its parameters in a first call that is still to come."""
    if is_a(module, "torch.nn", "Module"):
        tensors = [*module.parameters(), *module.buffers()]
        return any(map(sys.modules["torch.nn"].parameter.is_lazy, tensors))
    return is_a(module, "keras", "Layer") and not module.built


def parameters_of(module: Any) -> Parameters:
    """Return the parameters of a module."""
    if is_a(module, "keras", "Layer"):
        variables = module.trainable_variables
        values = [sys.modules["keras"].ops.copy(variable.value) for variable in variables]
        frozen = [variable.path for variable in module.non_trainable_weights]
        return Parameters("keras", module, [each.path for each in variables], values, frozen, {})
    if is_a(module, "torch.nn", "Module"):
        trainable = {name: p for name, p in module.named_parameters() if p.requires_grad}
        fixed = {name: p for name, p in module.named_parameters() if not p.requires_grad}
        state = fixed | dict(module.named_buffers())
        # functional_call swaps tensors for the length of one forward, so a call is made a forward.
        holder = sys.modules["torch"].nn.Module()
        holder.held, holder.forward = module, lambda call: call()
        return Parameters("torch", holder, [*trainable], [*trainable.values()], [*fixed], state)
    values = list(module.trainable_variables)
    names = [f"trainable_variables[{k}]" for k in range(len(values))]
    frozen = [f"variables[{k}]" for k, each in enumerate(module.variables) if not each.trainable]
    return Parameters("tensorflow", module, names, values, frozen, {})


def lend(own: Parameters, reference: Any) -> Parameters:
    """Return the parameters of a reference module that is to run on those of another."""
    theirs = parameters_of(reference)
    if theirs.package == "tensorflow":
        raise ValueError("check_grad: reference is a tf.Module; use a function of f's variables")
    shapes = [[tuple(x.shape) for x in (*p.values, *p.state.values())] for p in (theirs, own)]
    if shapes[0] != shapes[1]:
        raise ValueError(
            f"check_grad: reference has parameters and buffers of shapes {shapes[0]}, and f of "
            f"{shapes[1]}; they must match in order, or reference must be a function"
        )
    return theirs._replace(state=dict(zip(theirs.state, own.state.values(), strict=True)))


def run_with(
    modules: Sequence[tuple[Parameters, Sequence[Any]]], call: Callable[[], Any], wide: bool
) -> Any:
    """Call with other values for the modules' parameters, and if `wide` the rest in float64.

    TensorFlow's variables have been assigned those values already.
    """
    mapping: list[tuple[Any, Any]] = []
    for each, values in modules:
        if each.package == "torch":
            call = partial(_run_torch, each, values, call, wide)
        elif each.package == "keras":
            mapping += zip(each.module.trainable_variables, values, strict=True)
    if not any(each.package == "keras" for each, _ in modules):
        return call()
    with sys.modules["keras"].StatelessScope(mapping):  # An inner scope would hide an outer one.
        return call()


def _run_torch(own: Parameters, values: Sequence[Any], call: Callable[[], Any], wide: bool) -> Any:
    state = {
        name: tensor.double().clone() if wide and tensor.is_floating_point() else tensor.clone()
        for name, tensor in own.state.items()
    }
    state.update(zip(own.names, values, strict=True))
    held = {f"held.{name}": value for name, value in state.items()}
    return sys.modules["torch"].func.functional_call(own.module, held, (call,))
