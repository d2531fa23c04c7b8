"""What the plots show: checked series and their alignment, as NumPy arrays without padding."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softwarp._adapters import adapter_for
from softwarp._core import LENGTHS, Adapter, Array, Call, SeriesOptions, frames, result_of, settings
from softwarp._core.channels import warn_if_one_step
from softwarp._core.moves import weights_of
from softwarp._core.options import has_slack, is_general
from softwarp._functions.arguments import check_one_pair, series_call
from softwarp._operations import ALIGNMENT
from softwarp._tools.host import check_finite, to_host

_FAINTEST = 0.01
"""The part of a step's strongest match under which a line would not be seen."""
_RIDGE = 75
"""The percentile of the steps' strongest matches that stands for all. The corners are always 1."""


class Matches(NamedTuple):
    """An alignment."""

    mass: NDArray[Any]
    most: float
    """What a move can give a cell. A start gives 1, on whose scale small weights would fade."""
    meaning: str

    @property
    def brightest(self) -> float:
        """The mass for the end of a colour scale, on which a diffuse alignment must show too."""
        peaks = self.mass.max(axis=1)[_matched_rows(self.mass)]
        ridge = float(np.percentile(peaks, _RIDGE))
        return ridge if ridge < self.most / 2 else self.most


class Pair(NamedTuple):
    """Two series as ``(steps, channels)``, and their alignment."""

    x: NDArray[np.float64]
    y: NDArray[np.float64]
    matches: Matches
    open_ended: bool


def aligned(caller: str, x: Array, y: Array, given: SeriesOptions, channels_first: bool) -> Pair:
    """Check two series, and align them."""
    if settings.switch(caller, "channels_first", channels_first):
        frames.columns_of(caller, ("x", "y"), (x, y), transposed=True)
        adapter = adapter_for(x, y, caller=caller)
        x, y = (
            adapter.xp.moveaxis(series, 0, 1) if len(series.shape) == 2 else series
            for series in adapter.reals(caller, ("x", "y"), (x, y))
        )
    adapter, call = series_call(ALIGNMENT, caller, x, y, given, channels_first=channels_first)
    check_one_pair(call)
    (n, channels), (m, _) = (series.shape for series in call.arrays.values())
    warn_if_one_step(adapter, f"{caller}: each of x and y", max(n, m), channels, channels_first)
    used = {}
    for name, series in call.arrays.items():
        used[name] = to_host(caller, name, series)[_in_use(call, name)].astype(np.float64)
        check_finite(caller, name, used[name], f"; if that is padding, pass {name}_lengths")
    return Pair(used["x"], used["y"], matches_of(adapter, call), has_slack(call.options))


def matches_of(adapter: Adapter, call: Call) -> Matches:
    """Run a call that gives one alignment, and refuse one with nothing to draw."""
    caller, weights = call.options["caller"], weights_of(call.options["moves"])
    mass = to_host(caller, "the alignment", result_of(adapter, call))
    if "cost" in call.arrays and np.isnan(mass).any():
        raise ValueError(f"{caller}: cost holds NaN or -inf; if that is padding, pass its lengths")
    if not mass.any() and ("cost" in call.arrays or is_general(call.options)):
        raise ValueError(
            f"{caller}: the moves, slack and band leave no path that has a finite cost"
        )
    if not mass.any():
        raise ValueError(f"{caller}: the cost of every path overflows; scale the series down")
    meaning = "probability" if weights == weights_of(None) else "mean weight"
    in_use = mass[_in_use(call, "x"), _in_use(call, "y")]
    return Matches(in_use, max(weights), f"{meaning} of a match")


def shifts(mass: NDArray[Any], rates: tuple[float, float]) -> tuple[float, float]:
    """Return the times by which to move x and y, so that the centres of their matches meet."""
    i, j = (np.average(range(len(sums)), weights=sums) for sums in (mass.sum(1), mass.sum(0)))
    ahead = j / rates[1] - i / rates[0]
    return round(max(ahead, 0) * rates[0]) / rates[0], round(max(-ahead, 0) * rates[1]) / rates[1]


def visible(mass: NDArray[Any], most_rows: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the cells worth a line, in evenly spaced rows among those that are matched."""
    matched = _matched_rows(mass)
    rows = matched[:: -(-len(matched) // most_rows)]
    kept = mass[rows]
    row, column = np.nonzero(kept > _FAINTEST * kept.max(axis=1, keepdims=True))
    return rows[row], column


def _matched_rows(mass: NDArray[Any]) -> NDArray[np.intp]:
    totals = mass.sum(axis=1)
    return np.flatnonzero(totals > _FAINTEST * min(totals.max(), 1))


def _in_use(call: Call, series: str) -> slice:
    length = call.options[LENGTHS[series]]
    return slice(None if length is None else int(length))
