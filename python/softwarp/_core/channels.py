"""Advice for series that may have come with their channels and steps the other way round."""

from collections.abc import Sequence

from softwarp._core.adapter import Adapter
from softwarp._core.arrays import Shape, differ


def axes(channels_first: bool) -> str:
    """Name those of one series."""
    return "channels, steps" if channels_first else "steps, channels"


def other_layout(channels_first: bool) -> str:
    """Say how to have series read the other way round."""
    other = not channels_first
    return f"for series shaped ({axes(other)}), pass channels_first={other}"


def warn_if_one_step(
    adapter: Adapter, subject: str, steps: int | None, channels: int | None, channels_first: bool
) -> None:
    """Warn of what univariate series look like when they are read in the other layout."""
    if steps == 1 and differ(channels, 1):
        adapter.warn(
            f"{subject} has one step and {channels} channels, so nothing can be warped; "
            f"{other_layout(channels_first)}"
        )


def _to_transpose(names: Sequence[str], first: Shape, second: Shape) -> list[str]:
    """Return which of two ``(..., steps, channels)`` shapes to transpose for equal channels.

    A univariate series is never named, as it would be left with one step.
    """
    (n, x_channels), (m, y_channels) = first[-2:], second[-2:]
    if n == y_channels and x_channels != 1:
        return [names[0]]
    if m == x_channels and y_channels != 1:
        return [names[1]]
    return list(names) if n == m and n is not None and 1 not in (x_channels, y_channels) else []


def transpose_advice(
    names: Sequence[str], first: Shape, second: Shape, channels_first: bool | None = None
) -> str:
    """Return a clause for an error, or nothing if no transpose would help.

    ``channels_first`` is the caller's argument of that name, if it has one.
    """
    found = _to_transpose(names, first, second)
    if not found:
        return ""
    other = axes(not channels_first)
    advice = f"; if a series is ({other}), transposing {' and '.join(found)} would fit"
    if len(found) == 2 and channels_first is not None:
        return f"{advice}, as channels_first={not channels_first} does"
    return advice
