"""The recurrence in plain TensorFlow operations.

It runs on R in float64, one anti-diagonal at a time. A table is ``(n + m - 1, pairs, n)``, with
cell (i, j) at ``[i + j, :, i]``, and a table of moves has one more axis in front: from (i-1, j-1),
from (i-1, j) and from (i, j-1).
"""

import math
from collections.abc import Callable, Sequence

import tensorflow as tf

from softwarp._adapters.tensorflow.indices import safe_lengths, safe_ranges
from softwarp._adapters.tensorflow.names import NAMES
from softwarp._core import Array, Named, Options, format_of
from softwarp._core.options import has_ranges
from softwarp._operations.paths import PENALTIES_PER_CELL

_where = NAMES.where


class Table:
    """The forward pass over costs ``(..., n, m)``, and what follows from it.

    A cost that overflows the type of ``like`` forbids its cell, and such a value is that of no
    path. XLA drops assertions, so a bad option makes all of its pair NaN.
    """

    def __init__(self, cost: Array, options: Options, like: Array) -> None:
        largest = format_of(like).largest
        self._gamma, self._penalty = options["gamma"], options["warp_penalty"]
        self._n, self._m = _steps(cost, -2), _steps(cost, -1)
        i, j = tf.range(self._n, dtype=tf.int64)[:, None], tf.range(self._m, dtype=tf.int64)
        n, m = i[-1, 0] + 1, j[-1] + 1
        valid = (self._gamma >= 0) & tf.math.is_finite(self._gamma + 0 * self._penalty)
        if options["x_lengths"] is not None:
            n, valid = _lengths(options["x_lengths"], n, valid)
        if options["y_lengths"] is not None:
            m, valid = _lengths(options["y_lengths"], m, valid)
        if not has_ranges(options):
            band = _within_radius(options["band"], i, j, n, m)
        else:
            band, valid = _within_ranges(options["band"], j, n, valid)

        used = (i < n) & (j < m)
        cost = _where(used & band, _where(cost > largest, math.inf, cost), math.inf)
        self._shape, self._static_shape = tf.shape(cost), cost.shape
        self._valid = valid & tf.reduce_all(cost > -math.inf, (-2, -1), keepdims=True)
        self._if_invalid = _where(used, tf.constant(math.nan, tf.float64), 0)
        self._steps = tf.cast(n + m, tf.float64)
        self._cost = self._skew(_where(self._valid, cost, math.inf), math.inf)
        self._totals = _forward(self._cost, self._gamma, self._penalty)
        last = self._skew(tf.cast(tf.equal(i, n - 1) & tf.equal(j, m - 1), tf.float64), 0.0)
        value = self._per_pair(_where(last > 0, self._totals, 0))
        self._value = _where(value > largest, math.inf, value)
        self._last = _where(self._totals <= largest, last, 0)

    def outputs(self, wanted: Sequence[str]) -> Named:
        """Return the value, and if any gradient is wanted, that in the costs too."""
        numbers, matrices = {"values": self._value}, {}
        if wanted:
            weights = self._weights()
            mass = _backward(weights, self._last)
            matrices["grad_cost"] = self._unskew(mass)
        if "gamma" in wanted:
            entropies = tf.reduce_sum(tf.math.xlogy(weights, weights), 0)
            numbers["grad_gamma"] = self._per_pair(mass * entropies)
        if "warp_penalty" in wanted:
            side_moves = PENALTIES_PER_CELL * self._per_pair(mass) - self._steps
            numbers["grad_warp_penalty"] = _where(self._value < math.inf, side_moves, 0)
        return {
            k: _where(self._valid, a, math.nan)[..., 0, 0] for k, a in numbers.items()
        } | matrices

    def derivative(self, directions: Sequence[Array]) -> Array:
        """Return the alignment's derivative along the directions, as native/src/kernel/jet.h does.

        A set of directions is a number with their bits. Each quantity has one term per set: its
        mixed derivative along them, with the directions added to -C / gamma.
        """
        weights = {0: self._weights()}
        masses = {0: _backward(weights[0], self._last)}
        logs: dict[int, Array] = {}
        gaps: dict[int, Array] = {}
        for members in range(1, 1 << len(directions)):
            parts = _subsets(members & (members - 1))
            source = tf.zeros_like(self._cost)
            for part in parts:
                source += tf.reduce_sum(weights[part] * logs[members ^ part], 0)
            own = tf.zeros_like(source)
            if not parts:
                own = _where(
                    masses[0] > 0, self._skew(directions[members.bit_length() - 1], 0.0), 0
                )
            log = _accumulate(weights[0], source + own)
            logs[members] = _predecessors(log, 0.0)
            gaps[members] = logs[members] - (log - own)
            weights[members] = tf.add_n([weights[p] * gaps[members ^ p] for p in (0, *parts)])
            flow = tf.add_n([weights[p] * masses[members ^ p] for p in _subsets(members)])
            masses[members] = _backward(weights[0], _successors(flow))

        result = masses[len(masses) - 1]
        for _ in directions:
            result = tf.math.divide_no_nan(-result, self._gamma)
        return self._unskew(result)

    def _weights(self) -> Array:
        _, terms = _terms(_predecessors(self._totals, math.inf), self._gamma, self._penalty)
        return terms / tf.reduce_sum(terms, 0)

    def _skew(self, cells: Array, fill: float) -> Array:
        n, m = self._n, self._m
        cells = tf.reshape(tf.broadcast_to(cells, self._shape), (-1, n, m))
        padding = tf.fill((tf.shape(cells)[0], n, n), tf.constant(fill, tf.float64))
        rows = tf.reshape(tf.concat([cells, padding], 2), (-1, n * (n + m)))[:, : n * (n + m - 1)]
        return tf.transpose(tf.reshape(rows, (-1, n, n + m - 1)), (2, 0, 1))

    def _unskew(self, table: Array) -> Array:
        n, m = self._n, self._m
        rows = tf.reshape(tf.transpose(table, (1, 2, 0)), (-1, n * (n + m - 1)))
        cells = tf.reshape(tf.pad(rows, ((0, 0), (0, n))), (-1, n, n + m))[:, :, :m]
        cells = tf.ensure_shape(tf.reshape(cells, self._shape), self._static_shape)
        return tf.where(self._valid, cells, self._if_invalid)

    def _per_pair(self, table: Array) -> Array:
        """Return each pair's sum, as ``(..., 1, 1)``."""
        sums = tf.reshape(tf.reduce_sum(table, (0, 2)), self._shape[:-2])
        return tf.ensure_shape(sums, self._static_shape[:-2])[..., None, None]


def _steps(cost: Array, axis: int) -> Array:
    """Return an extent. XLA refuses this if it depends on the data, and would misread that."""
    steps = tf.shape(cost)[axis]
    return tf.size(tf.one_hot(0, steps, name="softwarp_steps_must_not_be_a_dynamic_dimension"))


def _lengths(lengths: Array, most: Array, valid: Array) -> tuple[Array, Array]:
    lengths, possible = safe_lengths(lengths[..., None, None], most)
    return lengths, valid & possible


def _within_ranges(ranges: Array, j: Array, n: Array, valid: Array) -> tuple[Array, Array]:
    rows, possible = safe_ranges(ranges, n, j[-1] + 1)
    return (rows[:, :1] <= j) & (j < rows[:, 1:]), valid & possible


def _within_radius(radius: float | None, i: Array, j: Array, n: Array, m: Array) -> Array:
    if radius is None:
        return True
    if type(radius) is float:
        radius = tf.cast(tf.cast(tf.maximum(n, m), tf.float64) * radius + 0.5, tf.int64)
    reach = tf.maximum(2 * radius * (tf.minimum(n, m) - 1), tf.maximum(n, m) - 1)
    return 2 * tf.abs(i * (m - 1) - j * (n - 1)) <= reach


def _subsets(members: int) -> list[int]:
    return [part for part in range(1, members + 1) if part & members == part]


def _shift(table: Array, axis: int, by: int, fill: float) -> Array:
    """Move the entries up an axis, or down it for a negative ``by``."""
    rank = len(table.shape)
    pads, kept = [(0, 0)] * rank, [slice(None)] * rank
    pads[axis] = (by, 0) if by > 0 else (0, -by)
    kept[axis] = slice(None, -by) if by > 0 else slice(-by, None)
    shifted = tf.pad(table, pads, constant_values=tf.constant(fill, table.dtype))[tuple(kept)]
    return tf.ensure_shape(shifted, table.shape)


def _predecessors(table: Array, fill: float) -> Array:
    left = _shift(table, 0, 1, fill)
    up = _shift(left, -1, 1, fill)
    return tf.stack([_shift(up, 0, 1, fill), up, left])


def _successors(moves: Array) -> Array:
    """Add what each move carries into the cell that it came from: the transpose of the above."""
    up = _shift(moves[0], 0, -1, 0.0) + moves[1]
    return _shift(_shift(up, -1, -1, 0.0) + moves[2], 0, -1, 0.0)


def _forward(costs: Array, gamma: Array, penalty: Array) -> Array:
    def step(before: tuple[Array, Array], cost: Array) -> tuple[Array, Array]:
        diagonal, left = before
        up = _shift(left, -1, 1, math.inf)
        least, terms = _terms(tf.stack([diagonal, up, left]), gamma, penalty)
        total = tf.maximum(tf.reduce_sum(terms, 0), 1)
        # Negative costs can overflow to -inf, and a forbidden cell stays forbidden then.
        return up, tf.where(cost < math.inf, cost + (least - gamma * tf.math.log(total)), cost)

    nothing = tf.zeros_like(costs[0]) + math.inf
    return _scan(step, (_shift(nothing, -1, 1, 0.0), nothing), costs)


def _terms(moves: Array, gamma: Array, penalty: Array) -> tuple[Array, Array]:
    """Return the least total of the three moves, and their weights before normalising."""
    diagonal, up, left = moves[0], moves[1] + penalty, moves[2] + penalty
    least = tf.minimum(diagonal, tf.minimum(up, left))
    sideways, leftwards = least < diagonal, least < tf.minimum(diagonal, up)
    hard = tf.cast(tf.stack([~sideways, sideways & ~leftwards, leftwards]), tf.float64)
    soft = tf.exp((least - tf.stack([diagonal, up, left])) / gamma)
    return least, tf.where((gamma > 0) & tf.math.is_finite(least), soft, hard)


def _accumulate(weights: Array, source: Array) -> Array:
    """Solve ``table = source + sum(weights * _predecessors(table))``."""

    def step(before: tuple[Array, Array], row: Sequence[Array]) -> tuple[Array, Array]:
        diagonal, left = before
        up = _shift(left, -1, 1, 0.0)
        return up, row[0] + row[1] * diagonal + row[2] * up + row[3] * left

    zeros = tf.zeros_like(source[0])
    return _scan(step, (zeros, zeros), (source, weights[0], weights[1], weights[2]))


def _backward(weights: Array, source: Array) -> Array:
    """Solve ``table = source + _successors(weights * table)``."""

    def step(after: tuple[Array, ...], row: Sequence[Array]) -> tuple[Array, ...]:
        later, next_, _ = after
        mass = row[0] + next_
        return row[1] * mass, _shift(later + row[2] * mass, -1, -1, 0.0) + row[3] * mass, mass

    zeros = tf.zeros_like(source[0])
    rows = source, weights[0], weights[1], weights[2]
    return _scan(step, (zeros, zeros, zeros), rows, reverse=True)


def _scan(
    step: Callable[..., tuple[Array, ...]],
    state: tuple[Array, ...],
    rows: Array | tuple[Array, ...],
    reverse: bool = False,
) -> Array:
    """Return the last part of each state, stacked."""
    shape = tf.nest.flatten(rows)[0].shape
    state = tuple(tf.ensure_shape(part, shape[1:]) for part in state)
    return tf.ensure_shape(tf.scan(step, rows, state, reverse=reverse)[-1], shape)
