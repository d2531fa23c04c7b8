"""The arguments of a function and the parameters of its modules, as one list of named leaves."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .modules import Parameters, is_module, parameters_of
from .tree import Tree


@dataclass
class Leaf:
    """One array or other object. `argument` is the position of the argument that holds it."""

    name: str
    argument: int | None
    value: Any
    sparse: bool = False
    module: Parameters | None = None


def _names(f: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(getattr(f, "forward", f)).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [names[k] if k < len(names) else f"args[{k}]" for k in range(count)]


class Arguments:
    """Takes arguments apart, and puts other values in their place.

    Attributes
    ----------
    leaves : list of Leaf
        Those of the arguments, and then the trainable parameters of modules.
    frozen : list of str
        The names of the other parameters.
    """

    def __init__(self, f: Callable[..., Any], args: Sequence[Any]) -> None:
        self.names = _names(f, len(args))
        self.trees = [Tree(argument, stored=True) for argument in args]
        self.leaves = [
            Leaf(name + path, k, leaf, sparse)
            for k, (name, tree) in enumerate(zip(self.names, self.trees, strict=True))
            for path, leaf, sparse in zip(tree.paths, tree.leaves, tree.sparse, strict=True)
        ]
        self.frozen: list[str] = []
        self.modules: list[tuple[slice, Parameters]] = []

    def owners(self, f: Callable[..., Any], modules: Sequence[Any]) -> list[Leaf]:
        """Return the modules that are f, its arguments or further `modules`, once each."""
        owners = [Leaf("", None, getattr(f, "__self__", f)), *self.leaves]
        owners += [Leaf(f"modules[{k}]", None, module) for k, module in enumerate(modules)]
        return list({id(o.value): o for o in owners if is_module(o.value)}.values())

    def add_parameters(self, owner: Leaf) -> None:
        """Add the parameters of a module to the leaves."""
        module, start = parameters_of(owner.value), len(self.leaves)
        prefix = f"{owner.name}." if owner.name else ""
        for name, value in zip(module.names, module.values, strict=True):
            self.leaves.append(Leaf(prefix + name, owner.argument, value, module=module))
        self.frozen += [prefix + name for name in module.frozen]
        self.modules.append((slice(start, len(self.leaves)), module))

    def rebuild(self, values: Sequence[Any]) -> tuple[Any, ...]:
        """Return the arguments that hold other values, one for each leaf."""
        args, start = [], 0
        for tree in self.trees:
            args.append(tree.rebuild(values[start : start + len(tree.leaves)]))
            start += len(tree.leaves)
        return tuple(args)

    def list_names(self, chosen: set[int]) -> str:
        """Name some leaves, or their argument where it has no others."""
        partial = {leaf.argument for k, leaf in enumerate(self.leaves) if k not in chosen}
        leaves = (self.leaves[k] for k in sorted(chosen))
        names = (
            leaf.name
            if leaf.argument is None or leaf.argument in partial
            else self.names[leaf.argument]
            for leaf in leaves
        )
        return ", ".join(dict.fromkeys(names))
