"""Nested containers: their leaves, a name for each, and the way back."""

import copy
import dataclasses
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .sparse import open_sparse


class StructureError(ValueError):
    """One container does not have the layout of another."""


class _Node(NamedTuple):
    keys: list[str]
    children: list[Any]
    rebuild: Callable[[list[Any]], Any]


def _open(value: Any) -> _Node | None:
    """Take one level of a container apart; a leaf gives None."""
    kind = type(value)
    if isinstance(value, Mapping):
        keys = list(value)

        def mapping(children: list[Any]) -> Any:
            items = dict(zip(keys, children, strict=True))
            if not isinstance(value, dict):
                return kind(items)
            rebuilt = copy.copy(value)
            rebuilt.update(items)
            return rebuilt

        return _Node([f"[{key!r}]" for key in keys], list(value.values()), mapping)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return _Node([f".{field}" for field in value._fields], list(value), kind._make)
    if isinstance(value, tuple | list):
        return _Node([f"[{k}]" for k in range(len(value))], list(value), kind)
    if dataclasses.is_dataclass(kind):
        fields = [field.name for field in dataclasses.fields(value)]

        def record(children: list[Any]) -> Any:
            rebuilt = copy.copy(value)
            for field, child in zip(fields, children, strict=True):
                object.__setattr__(rebuilt, field, child)
            return rebuilt

        return _Node([f".{f}" for f in fields], [getattr(value, f) for f in fields], record)
    jax = sys.modules.get("jax")
    if jax and value is not None and not hasattr(value, "shape"):
        children, layout = jax.tree_util.tree_flatten(value, lambda child: child is not value)
        if not (len(children) == 1 and children[0] is value):
            return _Node([f"[{k}]" for k in range(len(children))], children, layout.unflatten)
    return None


class Tree:
    """The layout of a nested container, with its leaves in order.

    With `stored`, the leaf of a sparse array is its stored values, and `sparse` marks those leaves.
    """

    def __init__(self, value: Any, stored: bool = False) -> None:
        self._sparse = open_sparse(value) if stored else None
        self._node = None if self._sparse else _open(value)
        children = self._node.children if self._node else []
        self._children = [Tree(child, stored) for child in children]
        self.leaves: list[Any] = [self._sparse.values if self._sparse else value]
        self.sparse = [self._sparse is not None]
        self.paths = [""]
        if self._node:
            self.leaves = [leaf for child in self._children for leaf in child.leaves]
            self.sparse = [flag for child in self._children for flag in child.sparse]
            self.paths = [
                key + path
                for key, child in zip(self._node.keys, self._children, strict=True)
                for path in child.paths
            ]

    def rebuild(self, leaves: Sequence[Any]) -> Any:
        """Return a container of this layout that holds other leaves."""
        return self._fill(iter(leaves))

    def _fill(self, leaves: Iterator[Any]) -> Any:
        if self._node is None:
            return self._sparse.rebuild(next(leaves)) if self._sparse else next(leaves)
        return self._node.rebuild([child._fill(leaves) for child in self._children])

    def match(self, other: Any, name: str) -> list[Any]:
        """Return what `other` holds for each leaf here. None stands for a whole branch."""
        if self._sparse and tuple(getattr(other, "shape", ())) == self._sparse.shape:
            return [self._sparse.pick(other)]
        if other is None or self._node is None:
            return [other] * len(self.leaves)
        keys, node = self._node.keys, _open(other)
        if node is None or len(node.keys) != len(keys):
            came = "is not a container" if node is None else f"has {len(node.keys)} entries"
            raise StructureError(f"{name} {came}; expected {len(keys)} entries")
        children = node.children
        if set(node.keys) == set(keys):
            children = [children[node.keys.index(key)] for key in keys]
        elif not isinstance(other, tuple | list):
            raise StructureError(f"{name} has {', '.join(node.keys)}; expected {', '.join(keys)}")
        return [
            leaf
            for key, tree, child in zip(keys, self._children, children, strict=True)
            for leaf in tree.match(child, name + key)
        ]
