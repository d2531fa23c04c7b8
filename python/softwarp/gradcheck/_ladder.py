"""The slope of every output along one direction, with an error bar, from values alone.

f is called at x + t v and x - t v for a ladder of steps t. Three neighbouring rungs make a row:

    odd part    (f(x + t v) - f(x - t v)) / 2t            = slope + a t^2 + b t^4
    even part   (f(x + t v) + f(x - t v) - 2 f(x)) / 2t   = gap   + c t   + d t^3

`gap` is half the difference of the one-sided slopes, and zero for a smooth function. A row's error
is |gap| plus the disagreement of two extrapolations of the odd part. Times t, that is an amount of
noise in f, and a row is never trusted to have less noise than a finer one has shown.
"""

from typing import NamedTuple

import numpy as np

from ._function import Function
from ._library import Array

_WIDEST_STEP = 0.5
# A function that stays constant over less than this step is taken to be rounded, not flat.
_NARROWEST_FLAT = 1e-6


class Line(NamedTuple):
    """A direction, and steps along it that rounding does not bend."""

    direction: Array
    steps: Array
    eps: float

    @classmethod
    def through(
        cls, function: Function, point: Array, direction: Array, eps: float, fine: bool = False
    ) -> "Line":
        """Snap a direction so that its least step is a whole number of units in the last place.

        The other steps are whole multiples of that one, with no common ratio, which would repeat
        their rounding errors. A `fine` line gives up detail in its direction for smaller steps.
        """
        double = eps < 1e-10
        least = eps * (2 if fine or eps > 1e-4 else 2**16 if double else 2**6)
        move = np.abs(direction) * least
        grid = np.maximum(spacing(function, point), np.exp2(np.floor(np.log2(move)) - 20))
        snapped = np.sign(direction) * np.maximum(np.round(move / grid), 1) * grid / least
        multiples = [_WIDEST_STEP / least]
        while multiples[-1] > 1:
            ratio = 5.3 if double and not (fine and multiples[-1] < 200) else 2.17
            multiples.append(max(np.round(multiples[-1] / ratio), 1))
        steps = least * np.array(multiples[::-1])
        return cls(np.where(direction == 0, 0.0, snapped), steps, eps)

    def restricted(self, positions: Array) -> "Line":
        """Return the line that moves only some of the entries."""
        direction = np.zeros_like(self.direction)
        direction[positions] = self.direction[positions]
        return self._replace(direction=direction)


def spacing(function: Function, point: Array) -> Array:
    """Return the unit in the last place of each entry."""
    result = np.zeros_like(point)
    for slot in function.inputs:
        result[slot.span] = np.spacing(np.abs(point[slot.span]).astype(slot.dtype))
    return np.nan_to_num(result)


def norm(terms: Array) -> Array:
    """Return the Euclidean length along the last axis, free of overflow and underflow."""
    return np.asarray(np.hypot.reduce(terms, axis=-1, initial=0.0))


def extrapolate(steps: Array, values: Array) -> tuple[Array, Array]:
    """Extrapolate an even function to 0 from each three steps; also return a disagreement."""
    squares = (steps**2)[:, None]
    pairs = values[:-1] + (values[:-1] - values[1:]) * (squares[:-1] / np.diff(squares, axis=0))
    disagreement = pairs[:-1] - pairs[1:]
    return pairs[:-1] + disagreement * (squares[:-2] / (squares[2:] - squares[:-2])), disagreement


def _gaps(steps: Array, even: Array) -> Array:
    ratios = np.stack([steps[:-2], steps[1:-1], steps[2:]], axis=1) / steps[:-2, None]
    weights = np.linalg.inv(ratios[..., None] ** np.array([0, 1, 3]))[:, 0, :, None]
    return np.asarray(
        weights[:, 0] * even[:-2] + weights[:, 1] * even[1:-1] + weights[:, 2] * even[2:]
    )


class Slopes(NamedTuple):
    """Slopes of the outputs, with the errors that add in squares and those that add up."""

    slope: Array
    scatter: Array
    bias: Array
    drift: Array

    def along(self, cotangent: Array) -> tuple[Array, Array]:
        """Return the slope of the outputs weighted by a cotangent, and its error bar."""
        used = np.flatnonzero(cotangent)
        slope, scatter, bias, drift = (part[..., used] * cotangent[used] for part in self)
        error = norm(scatter) + np.abs(bias).sum(-1) + np.abs(drift.sum(-1))
        return slope.sum(-1), np.where(np.isnan(error), np.inf, error)


class Table(NamedTuple):
    """What a ladder has measured, for each output entry.

    `rows` has every row on its own merits, which is enough to agree with a claim. `best` has the
    sharpest row that no finer one contradicts, allowing for any rounding that a flat stretch may
    hide, which it takes to blame one. `choice` is the first rung of that row. `excursion` is the
    largest move seen, `kinked` and `torn` mark kinks and jumps, `misfit` is how far each row is
    from a smooth curve, and `rounding` how far the last place alone would put it.
    """

    rows: Slopes
    best: Slopes
    choice: Array
    excursion: Array
    kinked: Array
    torn: Array
    misfit: Array
    rounding: Array


class Ladder:
    """The values of a function on a run of neighbouring rungs, which grows on demand."""

    def __init__(
        self, function: Function, point: Array, value: Array, line: Line, first: int | None = None
    ) -> None:
        self.function, self.point, self.value, self.line = function, point, value, line
        if first is None:
            # float64 can afford steps far under the classic eps^(1/3), which cross fewer kinks.
            step = 3e-7 if line.eps < 1e-10 else 2 * line.eps ** (1 / 3)
            first = int(np.argmin(np.abs(np.log(line.steps / step))))
        self.low = min(first, len(line.steps) - 3)
        self.high = self.low + 3
        self._moves: dict[int, Array] = {}

    def moves(self, rung: int) -> Array:
        """Return f(x + t v) - f(x) and f(x - t v) - f(x), which are NaN outside the domain."""
        if rung not in self._moves:
            move = self.line.steps[rung] * self.line.direction
            moves = self.function.on_both_sides(self.point, move) - self.value
            self._moves[rung] = np.where(np.isfinite(moves), moves, np.nan)
        return self._moves[rung]

    def grow(self, upward: bool) -> bool:
        """Add a rung, unless the ladder ends there."""
        before = self.low, self.high
        if upward:
            self.high = min(self.high + 1, len(self.line.steps))
        else:
            self.low = max(self.low - 1, 0)
        return (self.low, self.high) != before

    def complete(self) -> None:
        """Add every rung."""
        self.low, self.high = 0, len(self.line.steps)

    def is_still(self) -> bool:
        """Tell whether no output moves on these rungs, nor on the widest."""
        rungs = *range(self.low, self.high), len(self.line.steps) - 1
        return not any(self.moves(rung)[:, self.function.live].any() for rung in rungs)

    def table(self) -> Table:
        """Measure the slopes on the present rungs."""
        moves = np.array([self.moves(rung) for rung in range(self.low, self.high)])
        steps = self.line.steps[self.low : self.high]
        t = steps[:, None]
        slope, drift = extrapolate(steps, (moves[:, 0] - moves[:, 1]) / (2 * t))
        gap = _gaps(steps, (moves[:, 0] + moves[:, 1]) / (2 * t))
        t = t[:-2]
        reach = np.abs(moves).max(axis=1)
        eps = self.function.outputs.eps
        rounding = eps / 2 * (np.abs(self.value) + reach[:-2]) + self._underflow()
        valid = np.isfinite(slope) & np.isfinite(gap)

        def error_from(residual: Array) -> Array:
            noise = np.fmax.accumulate(np.where(valid, residual * t, 0.0), axis=0)
            if self.low == 0:  # The finest row has no other to show its noise.
                noise[0] = noise[min(1, len(noise) - 1)]
            return np.where(valid, np.maximum(noise, rounding) / t, np.inf)

        residual = np.abs(drift) + np.abs(gap)
        error = error_from(residual)
        misfit = np.where(valid, residual * t, np.inf)
        stuck = reach[:-2] == 0
        quantum = self._quantum(moves, 4 * np.maximum(misfit[0], rounding[0]))
        hidden = np.where(stuck, np.maximum(error, quantum / t), error)
        error = np.where(t < _NARROWEST_FLAT, hidden, error)
        slope, drift = np.where(valid, slope, 0.0), np.where(valid, drift, 0.0)

        def split(bar: Array) -> Slopes:
            return Slopes(slope, np.where(stuck, 0.0, bar), np.where(stuck, bar, 0.0), drift)

        choice = _choose(slope, hidden)
        best = Slopes(*(np.take_along_axis(part, choice[None], 0)[0] for part in split(hidden)))
        excursion = np.fmax.reduce(reach, axis=0, initial=0.0)
        kinked = _persists(gap, error_from(np.abs(drift)))
        creep = np.abs(moves[: max(np.searchsorted(steps, 1e-3), 2)] - moves[0]).max(axis=(0, 1))
        torn = reach[0] > np.maximum(1e3 * rounding[0], 10 * creep)
        return Table(
            split(error), best, choice + self.low, excursion, kinked, torn, misfit, rounding[0]
        )

    def _underflow(self) -> Array:
        """Return the least normal number of each output, under which hardware may give 0."""
        outputs = self.function.outputs
        return outputs.spread(
            [np.finfo(np.float32 if slot.eps > 1e-10 else np.float64).tiny for slot in outputs]
        )

    def _quantum(self, moves: Array, noise: Array) -> Array:
        """Estimate the change that each output can hide while it seems not to move.

        (1e6 + x) - 1e6 is a staircase, and its value says nothing of the height of a stair. That
        shows in the least move of the entry itself, of its neighbours, or of any earlier call. A
        neighbour that moves at every step has stairs no higher than its noise.
        """
        least = np.abs(moves).min(axis=(0, 1), initial=np.inf, where=np.abs(moves) > 0)
        least = np.where(moves[0].all(axis=0), np.minimum(least, noise), least)
        both_ways = (np.abs(moves) > 0).any(axis=0).all(axis=0)
        quantum = np.zeros_like(least)
        for slot, finest in zip(self.function.outputs, self.function.finest_move, strict=True):
            seen = least[slot.span][np.isfinite(least[slot.span])]
            if seen.size:
                quantum[slot.span] = np.quantile(seen, 0.25, method="lower")
            else:
                quantum[slot.span] = min(finest, _lowest_bit(self.value[slot.span]))
        return np.where(both_ways, least, quantum)


def _lowest_bit(values: Array) -> float:
    """Return the largest power of two that divides all the values."""
    mantissa, exponent = np.frexp(values[np.isfinite(values) & (values != 0)])
    whole = np.ldexp(mantissa, 53).astype(np.int64)
    return float(np.ldexp((whole & -whole).astype(float), exponent - 53).min(initial=np.inf))


def _choose(slope: Array, error: Array) -> Array:
    """Climb to sharper rows while they agree. Wide steps can be sharp and miss a ripple."""
    choice = np.zeros(slope.shape[1], dtype=np.intp)
    best, bar = slope[0], error[0]
    for row in range(1, len(slope)):
        better = (error[row] < bar) & (np.abs(slope[row] - best) <= 4 * (bar + error[row]))
        choice[better] = row
        best, bar = np.where(better, slope[row], best), np.where(better, error[row], bar)
    return choice


def _persists(gap: Array, noise: Array) -> Array:
    """Find the outputs whose gap stands clear of the noise, and stays as the step shrinks."""
    size = np.abs(gap)
    clear = size > 10 * noise
    # At a cusp the gap even grows, down to the finest step.
    found = clear[:4].all(axis=0) & (np.diff(size[:4], axis=0) < 0).all(axis=0)
    for row in range(len(gap) - 1):
        steady = size[row] > 10 * (noise[row] + np.abs(gap[row] - gap[row + 1]))
        stays = np.abs(gap[:row] - gap[row]) <= 0.2 * size[row] + 10 * noise[:row]
        found |= steady & stays.all(axis=0)
    return np.asarray(found)
