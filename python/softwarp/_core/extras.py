"""The error for an optional package that is not installed."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needs(caller: str, extra: str) -> Iterator[None]:
    """Guard imports, so that a failure names the extra that would mend it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{caller}: {error}; install it with: pip install 'softwarp[{extra}]'",
            name=error.name,
        ) from error
