"""Lets threadpoolctl, and so scikit-learn and joblib, limit the default number of threads."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from softwarp import _native

_PACKAGE = "threadpoolctl"


def join() -> None:
    """Register with threadpoolctl now, or when it is imported: softwarp itself imports NumPy alone.

    It looks for libraries as a limit is set, so registering at the first call would be too late.
    """
    if sys.modules.get(_PACKAGE) is not None:
        _register(sys.modules[_PACKAGE])
    else:
        sys.meta_path.insert(0, _OnImport())


class _OnImport:
    """Finds threadpoolctl as Python would, and adds the registration to its loading."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == _PACKAGE else None
        if spec is None:
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_register(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == _PACKAGE:  # the loader of a zip file serves others too
                _register(module)

        loader.exec_module = execute_and_register
        return spec


def _register(threadpoolctl: Any) -> None:
    if not hasattr(threadpoolctl, "register"):  # before version 3.2
        return

    class Controller(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = internal_api = "softwarp"
        filename_prefixes = ("libsoftwarp",)

        def get_num_threads(self) -> int:
            return _native.default_threads()

        def set_num_threads(self, num_threads: int) -> None:
            _native.limit_threads(num_threads)

        def get_version(self) -> str:
            return _native.version

    threadpoolctl.register(Controller)
