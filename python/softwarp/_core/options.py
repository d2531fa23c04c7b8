"""Each option, declared once: its name, type, default, check and kind. All glue follows from it.

The checks look at types and shapes. The entries of lengths and ranges are checked by the library,
which is the first to see them when they are traced.
"""

import enum
import math
import numbers
import typing
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, TypedDict

import numpy as np

from softwarp._core.arrays import Array, Shape, broadcast, fits
from softwarp._core.moves import (
    Moves,
    MovesName,
    Slack,
    as_float,
    checked_moves,
    checked_slack,
    penalties_of,
    weights_of,
)

if typing.TYPE_CHECKING:
    from softwarp._core.adapter import Adapter

MetricName: TypeAlias = Literal["sqeuclidean", "euclidean", "manhattan", "cosine", "gak"]
METRIC_NAMES: tuple[str, ...] = typing.get_args(MetricName)

Options: TypeAlias = dict[str, Any]
"""Every option, checked, and "caller": the public function that errors name.

The library also takes "pairs" here, which lists the series that meet.
"""

_INT_MAX = 2**31 - 1
SCALAR_TYPES = frozenset({float, int, str, type(None)})
_CONSTANT_TYPES = SCALAR_TYPES | {tuple}


class Kind(enum.Enum):
    """What an option may be besides a Python value, which is a constant to a compiler."""

    STATIC = "nothing else"
    INDEX = "an array of integers"
    DIFFERENTIABLE = "an array of one number, which may get a gradient"


class Context(NamedTuple):
    """What a check may need to know of its call."""

    caller: str
    adapter: "Adapter"
    batch: Shape = ()
    rows: int = 1


_NO_CONTEXT = Context("softwarp", None)  # type: ignore[arg-type]


class Option(NamedTuple):
    """A row of the table. If the default is None, a None that is given is not checked."""

    default: Any
    check: Callable[[Context, str, Any], Any]
    kind: Kind = Kind.STATIC
    series: str | None = None
    """The series, "x" or "y", that it belongs to and takes its name from. An array of it has that
    series' batch axes."""


def is_array(value: object) -> bool:
    """Whether a checked option is an array, and not a Python value."""
    return type(value) not in _CONSTANT_TYPES


def is_integer(value: object) -> bool:
    """Whether a value is an integer of Python or NumPy, and no bool."""
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _number(context: Context, name: str, value: Any) -> float | Array:
    if type(value) is not float:
        if not isinstance(value, numbers.Real) or isinstance(value, bool):
            value = context.adapter.scalar(context.caller, name, value)
        else:
            value = as_float(value)
    if type(value) is float and not -math.inf < value < math.inf:
        raise ValueError(f"{context.caller}: {name} must be finite, got {value}")
    return value


def _gamma(context: Context, name: str, value: Any) -> float | Array:
    gamma = _number(context, name, value)
    if type(gamma) is float and gamma < 0:
        raise ValueError(
            f"{context.caller}: {name} must not be negative, got {gamma}; 0 is hard DTW"
        )
    return gamma


def _metric(context: Context, name: str, value: object) -> str:
    if isinstance(value, str) and value in METRIC_NAMES:
        return METRIC_NAMES[METRIC_NAMES.index(value)]  # a plain str, also for a subclass
    raise (ValueError if isinstance(value, str) else TypeError)(
        f"{context.caller}: {name} must be one of {', '.join(map(repr, METRIC_NAMES))}, got "
        f"{value!r}; for any other, build the costs and call soft_dtw_from_cost"
    )


def _lengths(context: Context, name: str, value: Any) -> Array:
    lengths = context.adapter.integers(context.caller, name, value)
    joint = broadcast(lengths.shape, context.batch)
    if joint is None or not fits(joint, context.batch):
        raise ValueError(
            f"{context.caller}: {name} has shape {tuple(lengths.shape)}, and must have one entry "
            f"per series, for a batch of shape {tuple(context.batch)}"
        )
    return lengths


def _band(context: Context, name: str, value: Any) -> int | float | Array:
    """Return a radius, a fraction of each pair's longer series, or an array of ranges."""
    caller = context.caller
    if isinstance(value, float):
        return _fraction(caller, name, float(value))
    if not is_integer(value):
        if getattr(value, "shape", None) == () and "float" in str(value.dtype):
            return _fraction(caller, name, _untraced(caller, name, value, float))
        ranges = context.adapter.integers(caller, name, value)
        if fits(ranges.shape, (context.rows, 2)):
            return ranges
        if len(ranges.shape) != 0:
            raise ValueError(
                f"{caller}: {name} must be a radius, or [begin, end) columns for each row, of "
                f"shape ({context.rows}, 2); got shape {tuple(ranges.shape)}"
            )
        value = _untraced(caller, name, ranges, int)
    if value < 0:
        raise ValueError(f"{caller}: {name} must not be negative, got {value}; None is no band")
    return min(int(value), _INT_MAX)


def _fraction(caller: str, name: str, value: float) -> float:
    if not 0 < value < 1:
        raise TypeError(
            f"{caller}: {name} must be an integer radius, or a fraction of the length between 0 "
            f"and 1, got {value}; None is no band"
        )
    return value


def _untraced(caller: str, name: str, radius: Array, kind: type) -> Any:
    try:
        return kind(radius)
    except TypeError:
        raise TypeError(
            f"{caller}: {name} is a traced radius, and must be a Python {kind.__name__}; "
            "mark it static, or pass (n, 2) ranges, which may be traced"
        ) from None


def _threads(context: Context, name: str, value: Any) -> int:
    if not is_integer(value):
        raise TypeError(f"{context.caller}: {name} must be an integer or None, got {value!r}")
    if value < 1:
        raise ValueError(f"{context.caller}: {name} must be at least 1, got {value}; None uses all")
    return min(int(value), _INT_MAX)


def _moves(context: Context, name: str, value: Any) -> Any:
    return checked_moves(context.caller, name, value)


def _slack(context: Context, name: str, value: Any) -> Any:
    return checked_slack(context.caller, name, value)


class _Smoothing(TypedDict, total=False):
    gamma: Annotated[float | Array, Option(1.0, _gamma, Kind.DIFFERENTIABLE)]


class _Metric(TypedDict, total=False):
    metric: Annotated[MetricName, Option("sqeuclidean", _metric)]


class _Always(TypedDict, total=False):
    warp_penalty: Annotated[float | Array, Option(0.0, _number, Kind.DIFFERENTIABLE)]
    moves: Annotated[Moves | MovesName | None, Option(None, _moves)]
    threads: Annotated[int | None, Option(None, _threads)]


class _Ends(TypedDict, total=False):
    x_slack: Annotated[Slack, Option(None, _slack, series="x")]
    y_slack: Annotated[Slack, Option(None, _slack, series="y")]


class _Cells(TypedDict, total=False):
    band: Annotated[int | float | Array | None, Option(None, _band, Kind.INDEX)]
    x_lengths: Annotated[Array | None, Option(None, _lengths, Kind.INDEX, "x")]


class CostPathOptions(_Always, _Ends, _Cells, total=False):
    """The keywords of a hard path of costs."""

    y_lengths: Annotated[Array | None, Option(None, _lengths, Kind.INDEX, "y")]


class CostOptions(_Smoothing, CostPathOptions, total=False):
    """The keywords of a function of costs."""


class PathOptions(CostPathOptions, _Metric, total=False):
    """The keywords of a hard path of series."""


class SearchOptions(_Always, _Metric, total=False):
    """The keywords of a search."""


class MultiscaleOptions(SearchOptions, _Ends, total=False):
    """The keywords of a band around a coarse path."""


class BarycenterOptions(_Smoothing, MultiscaleOptions, _Cells, total=False):
    """The keywords of an average, which has one data set and so no `y_lengths`."""


class SeriesOptions(CostOptions, PathOptions, total=False):
    """The keywords of a function of two series."""


OPTIONS: dict[str, Option] = {
    name: hint.__metadata__[0]
    for name, hint in typing.get_type_hints(SeriesOptions, include_extras=True).items()
}
DEFAULTS = {name: option.default for name, option in OPTIONS.items()}
DOCUMENTED_DEFAULTS = DEFAULTS | {"x_slack": 0, "y_slack": 0}
"""As a user would write them. The check turns a slack of 0 into None."""
DIFFERENTIABLE = tuple(name for name in OPTIONS if OPTIONS[name].kind is Kind.DIFFERENTIABLE)
INDICES = tuple(name for name in OPTIONS if OPTIONS[name].kind is Kind.INDEX)
BATCHED = tuple(name for name in INDICES if OPTIONS[name].series is not None)
LENGTHS = {"x": "x_lengths", "y": "y_lengths"}


def checked(context: Context, given: Mapping[str, Any], keywords: Collection[str]) -> Options:
    """Return the options of a call, from the keywords that it was given."""
    options = {"caller": context.caller, **DEFAULTS}
    for name, value in given.items():
        if name not in keywords:
            raise TypeError(
                f"{context.caller}: unexpected keyword argument {name!r}; "
                f"the options are {', '.join(sorted(keywords))}"
            )
        if value is not None or DEFAULTS[name] is not None:
            options[name] = OPTIONS[name].check(context, name, value)
    return options


def allows(options: Options) -> bool:
    """Whether numbers that were read from arrays, after the checks, would have passed them."""
    try:
        for name in DIFFERENTIABLE:
            if type(options[name]) is float:
                OPTIONS[name].check(_NO_CONTEXT, name, options[name])
    except ValueError:
        return False
    return True


def has_lengths(options: Options) -> bool:
    """Whether an option has an entry for each series."""
    return any(options[name] is not None for name in BATCHED)


def has_ranges(options: Options) -> bool:
    """Whether the band is an array of ranges, and not a radius."""
    return is_array(options["band"])


def has_slack(options: Options) -> bool:
    """Whether a path may leave out steps."""
    return options["x_slack"] is not None or options["y_slack"] is not None


def is_general(options: Options) -> bool:
    """Whether paths do anything but go from corner to corner by the default moves."""
    return options["moves"] is not None or has_slack(options)


def is_symmetric(options: Options) -> bool:
    """Whether x against y has the value of y against x, if each keeps its own lengths."""
    return not has_ranges(options) and not _cure_for_asymmetry(options)


def _cure_for_asymmetry(options: Options) -> str:
    for _, x_alone, y_alone in weights_of(options["moves"]), penalties_of(options["moves"]):
        if x_alone != y_alone:
            return "give moves the same weight and penalty for x alone and y alone"
    return "" if options["x_slack"] == options["y_slack"] else "make x_slack and y_slack equal"


def between(options: Options, first: str, second: str) -> Options:
    """Return the options with the series ``first`` in x's place, and ``second`` in y's."""
    places = {"x": first, "y": second}
    return options | {
        name: options[places[option.series] + name.removeprefix(option.series)]
        for name, option in OPTIONS.items()
        if option.series is not None
    }


def check_shapes(options: Options, self_terms: bool, ragged: bool) -> None:
    """Refuse options that do not fit the self terms of a divergence, or ragged series."""
    if self_terms and is_general(options) and (cure := _cure_for_asymmetry(options)):
        raise ValueError(
            f"{options['caller']}: a divergence must treat x and y alike; {cure}, or use soft_dtw"
        )
    if has_ranges(options) and (self_terms or ragged):
        clash = (
            "x against y, and a divergence also compares each series with itself"
            if self_terms
            else "one pair of lengths, so they cannot go with x_lengths, y_lengths or series that "
            "differ in length"
        )
        raise ValueError(
            f"{options['caller']}: the band's ranges are for {clash}; give band a radius or a "
            "fraction"
        )
