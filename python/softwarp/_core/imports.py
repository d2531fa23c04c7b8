"""Work that waits for another package to be imported: softwarp itself imports NumPy alone."""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any


def when_imported(package: str, action: Callable[[Any], object]) -> None:
    """Call ``action(module)`` now if a package is loaded, and else as soon as it is."""
    if sys.modules.get(package) is not None:
        action(sys.modules[package])
    else:
        sys.meta_path.insert(0, _OnImport(package, action))


class _OnImport:
    """Finds a package as Python would, and adds an action to its loading."""

    def __init__(self, package: str, action: Callable[[Any], object]) -> None:
        self._package, self._action = package, action

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == self._package else None
        if spec is None or spec.loader is None:
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_act(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == name:  # the loader of a zip file serves others too
                self._action(module)

        loader.exec_module = execute_and_act
        return spec
