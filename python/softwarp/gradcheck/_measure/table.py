"""The slope of every output along one direction, with an error bar, from values alone.

f is known at x + t v and x - t v for a ladder of steps t. Three neighbouring rungs make a row:

    odd part    (f(x + t v) - f(x - t v)) / 2t            = slope + a t^2 + b t^4
    even part   (f(x + t v) + f(x - t v) - 2 f(x)) / 2t   = gap   + c t   + d t^3

`gap` is half the difference of the one-sided slopes, and zero for a smooth function. `drift` is the
difference between the slopes that the row's two pairs of rungs give. A row's error is
|gap| + |drift|. Times t, that is an amount of noise in f, and a row is never trusted to have less
noise than a finer one has shown.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from softwarp.gradcheck._libraries import Array

from .line import ROW
from .site import Site
from .vectors import dot, norm

CLEAR = 10.0
"""How many times its noise a quantity must be to count as seen."""

_NARROWEST_FLAT = 1e-6
"""An output that stays constant over a smaller step may be float32 inside, and is not flat."""
_STAIR_TO_NOISE = 4.0
"""A stair is up to this many times the noise that it makes."""
_STEADY = 0.2
"""By what share the gap of a kink, or a curvature, may differ from row to row."""
_ENOUGH_ENTRIES = 4096
"""How many entries of an array show the height of its stairs."""
_LOW_QUANTILE = 0.25
"""Which of their least moves is one stair. Entries with a steep slope move by many at once."""
_CUSP_ROWS = 4
"""Over how many of the finest rows a gap must grow, as the step shrinks, to be a cusp."""


class Slopes(NamedTuple):
    """Slopes of the outputs, with the errors that add in squares and those that add up."""

    slope: Array
    scatter: Array
    bias: Array

    @property
    def error(self) -> Array:
        """The error bar of each output."""
        return np.asarray(self.scatter + self.bias)

    def along(self, cotangent: Array) -> tuple[Array, Array]:
        """Return the slope of the outputs weighted by a cotangent, and its error bar."""
        # An output that is left out may have an infinite error.
        used = slice(None) if cotangent.all() else np.flatnonzero(cotangent)
        weights = cotangent[used]
        error = norm(self.scatter[..., used] * weights) + dot(self.bias[..., used], np.abs(weights))
        return dot(self.slope[..., used], weights), np.where(np.isnan(error), np.inf, error)


class Table:
    """What a run of rungs has measured. Arrays have one column per output entry.

    Attributes
    ----------
    rows : Slopes
        Every row on its own merits, which is enough to agree with a claim.
    cautious_rows : Slopes
        The same, allowing for any rounding that a flat stretch may hide.
    best : Slopes
        The sharpest cautious row of each output, which it takes to blame a claim.
    choice : ndarray of int
        Which row that is.
    misfit : ndarray
        How far each row's values are from a smooth curve.
    rounding : ndarray
        How far the last place alone would put them.
    """

    def __init__(self, site: Site, steps: Array, moves: Array) -> None:
        """Take the moves f(x + t v) - f(x) and f(x - t v) - f(x) for each step t."""
        self._site, self._moves, self._t = site, moves, steps[: 1 - ROW, None]
        t, outputs = self._t, site.function.outputs
        slope, self._drift, self._gap = _extrapolate(steps, moves)
        self._valid = np.isfinite(slope) & np.isfinite(self._gap)
        slope[~self._valid] = 0.0
        reach = np.abs(moves[: 1 - ROW]).max(axis=1)
        self.rounding = np.abs(np.where(site.function.live, site.value, 0.0)) + reach
        for slot in outputs:
            self.rounding[:, slot.span] *= slot.format.eps / 2
            self.rounding[:, slot.span] += slot.format.underflow
        self.misfit = np.where(self._valid, (np.abs(self._drift) + np.abs(self._gap)) * t, np.inf)
        error = self._error(self.misfit)

        # Outputs that do not move all err to the same side, so their errors add up.
        stuck = (reach == 0) & site.function.live
        self.rows = self.cautious_rows = Slopes(slope, error, np.zeros_like(error))
        if stuck.any():
            hidden = np.maximum(error, self._stair_heights() / t)
            scatter, bias = np.where(stuck, 0.0, error), np.where(stuck, hidden, 0.0)
            self.cautious_rows = Slopes(slope, scatter, bias)
            self.rows = Slopes(slope, scatter, np.where(t < _NARROWEST_FLAT, bias, stuck * error))
            error = self.cautious_rows.error
        self.choice = error.argmin(axis=0) if len(error) > 1 else np.zeros(error.size, np.intp)
        self.best = Slopes(*(_pick(part, self.choice) for part in self.cautious_rows))

    def _error(self, misfit: Array) -> Array:
        noise = np.where(self._valid, misfit, 0.0)
        for row in range(1, len(noise)):
            np.maximum(noise[row], noise[row - 1], out=noise[row])
        return np.where(self._valid, np.maximum(noise, self.rounding) / self._t, np.inf)

    def _stair_heights(self) -> Array:
        """Estimate the change that each output can hide while it seems not to move.

        (1e6 + x) - 1e6 is a staircase, and its value says nothing of the height of a stair. That
        shows in the least moves within its array, or else in the lowest bit of the values.
        """
        site = self._site

        def height(span: slice) -> float:
            moving = span.start + np.flatnonzero(self.moved[span])
            if not moving.size:
                return _lowest_bit(np.concatenate([site.value[span], site.nearby[span]]))
            some = moving[:: 1 + moving.size // _ENOUGH_ENTRIES]
            sizes = np.abs(self._moves[..., some])
            least = sizes.min(axis=(0, 1), initial=np.inf, where=sizes > 0)
            # An entry that moves at every step has stairs no higher than its noise.
            noise = _STAIR_TO_NOISE * np.maximum(self.misfit[0, some], self.rounding[0, some])
            least = np.where(sizes[0].all(axis=0), np.minimum(least, noise), least)
            return float(np.quantile(least, _LOW_QUANTILE, method="lower"))

        return site.function.outputs.spread([height(slot.span) for slot in site.function.outputs])

    def count_narrow_rows(self, cotangent: Array) -> int:
        """Return how many rows are too narrow to average a ripple away.

        Wide steps smooth over rounding and ripples alike, and only a ripple is part of the slope.
        It gives each output a steady curvature at narrow steps, which wide ones lose. With a
        tolerance, a ripple is taken for a solver's error.
        """
        count = len(self._t)
        if count <= ROW or self._site.function.source.tolerance:
            return count
        curvature = np.nan_to_num(self._moves[:count].sum(axis=1)) * cotangent / self._t**2
        runs = np.array([curvature[k : count + 1 - ROW + k] for k in range(ROW)])
        sizes = norm(runs[0])
        steady = np.where(norm(np.ptp(runs, axis=0)) < _STEADY * sizes, sizes, 0.0)
        lost = CLEAR * norm(runs[-1]) < np.maximum.accumulate(steady)
        return int(np.flatnonzero(lost).min(initial=len(lost))) + ROW - 1

    @cached_property
    def moved(self) -> Array:
        """Whether any step has moved each output."""
        return np.asarray(((self._moves > 0) | (self._moves < 0)).any(axis=(0, 1)))

    @cached_property
    def excursion(self) -> Array:
        """The largest move of each output."""
        return np.asarray(np.fmax.reduce(np.abs(self._moves), axis=(0, 1), initial=0.0))

    @cached_property
    def kinked(self) -> Array:
        """Whether an output's gap stands clear of the noise, and stays as the step shrinks."""
        gap, size = self._gap, np.abs(self._gap)
        noise = self._error(np.abs(self._drift) * self._t)
        grows = np.diff(size[:_CUSP_ROWS], axis=0) < 0
        found = (size > CLEAR * noise)[:_CUSP_ROWS].all(axis=0) & grows.all(axis=0)
        for row in range(len(gap) - 1):
            steady = size[row] > CLEAR * (noise[row] + np.abs(gap[row] - gap[row + 1]))
            stays = np.abs(gap[:row] - gap[row]) <= _STEADY * size[row] + CLEAR * noise[:row]
            found |= steady & stays.all(axis=0)
        return np.asarray(found)


def _extrapolate(steps: Array, moves: Array) -> tuple[Array, Array, Array]:
    """Return the slope, drift and gap of each row, which are linear in the moves."""
    odd, even = moves[:, 0] - moves[:, 1], moves[:, 0] + moves[:, 1]
    slope, drift, gap = np.empty((3, len(steps) + 1 - ROW, moves.shape[-1]))
    for row in range(len(slope)):
        rungs = slice(row, row + ROW)
        ratios, widths = steps[rungs] / steps[row], 2 * steps[rungs]
        # Each set of weights takes a polynomial in t with the given powers to its constant term.
        finer, wider = (_weights(ratios[k : k + 2], [0, 2]) for k in (0, 1))
        slope[row] = dot(odd[rungs].T, _weights(ratios, [0, 2, 4]) / widths)
        drift[row] = dot(odd[rungs].T, (np.append(finer, 0) - np.append(0, wider)) / widths)
        gap[row] = dot(even[rungs].T, _weights(ratios, [0, 1, 3]) / widths)
    return slope, drift, gap


def _weights(ratios: Array, powers: list[int]) -> Array:
    return np.asarray(np.linalg.inv(ratios[:, None] ** np.array(powers))[0])


def _lowest_bit(values: Array) -> float:
    """Return the largest power of two that divides all the values."""
    digits = np.finfo(float).nmant + 1
    mantissa, exponent = np.frexp(values[np.isfinite(values) & (values != 0)])
    whole = np.ldexp(mantissa, digits).astype(np.int64)
    return float(np.ldexp((whole & -whole).astype(float), exponent - digits).min(initial=np.inf))


def _pick(rows: Array, choice: Array) -> Array:
    return np.asarray(rows[0] if len(rows) == 1 else np.take_along_axis(rows, choice[None], 0)[0])
