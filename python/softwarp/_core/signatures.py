"""Signatures that list a function's options, for `help` and for editors that run the code."""

import inspect
import typing
from collections.abc import Callable
from typing import Any, TypeVar

from softwarp._core.options import DOCUMENTED_DEFAULTS

Function = TypeVar("Function", bound=Callable[..., Any])


def lists_options(function: Function) -> Function:
    """Show ``**options: Unpack[...]`` as keywords with their defaults. Calls are not wrapped."""
    signature = inspect.signature(function)
    *named, options = signature.parameters.values()
    (keywords,) = typing.get_args(options.annotation)
    named += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
        for name, default in DOCUMENTED_DEFAULTS.items()
        if name in keywords.__optional_keys__
    ]
    function.__signature__ = signature.replace(parameters=named)  # type: ignore[attr-defined]
    return function
