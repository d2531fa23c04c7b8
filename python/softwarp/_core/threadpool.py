"""Lets threadpoolctl, and so scikit-learn and joblib, limit the default number of threads."""

from typing import Any

from softwarp import _native
from softwarp._core.imports import when_imported


def join() -> None:
    """Register. It looks for libraries as a limit is set, so the first call would be too late."""
    when_imported("threadpoolctl", _register)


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
