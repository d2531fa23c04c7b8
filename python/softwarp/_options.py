"""The options of a call: as users give them, and as they travel once checked."""

import enum
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict

Array: TypeAlias = Any
"""An array of whichever library the caller uses."""

Shape: TypeAlias = tuple[int, ...]


class Metric(enum.IntEnum):
    """The library's ``softwarp::Metric``."""

    sqeuclidean = 0
    euclidean = 1
    manhattan = 2
    cosine = 3


MetricName: TypeAlias = Literal["sqeuclidean", "euclidean", "manhattan", "cosine"]


class _Shared(TypedDict, total=False):
    x_lengths: Array | None
    y_lengths: Array | None
    band: int | Array | None
    warp_penalty: float | Array
    threads: int | None


class CostOptions(_Shared, total=False):
    """The keywords of a function of costs."""

    gamma: float | Array


class PathOptions(_Shared, total=False):
    """The keywords of a hard path."""

    metric: MetricName


class SeriesOptions(CostOptions, PathOptions, total=False):
    """The keywords of a function of two series."""


class Options(NamedTuple):
    """Checked options. The binding reads the fields by position."""

    gamma: float | Array
    metric: Metric
    warp_penalty: float | Array
    radius: int | None
    ranges: Array | None
    x_lengths: Array | None
    y_lengths: Array | None
    threads: int
    """0 stands for the default."""
    operation: str = "softwarp"
    """The function that the user called, which errors name."""
    guessed: tuple[bool, bool] = (False, False)
    """Whether the lengths of x, and of y, were taken from trailing NaN that nobody could see."""
