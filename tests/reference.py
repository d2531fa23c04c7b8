"""Two oracles that share no code and no method with the library.

`Paths` lists every path of a small matrix, in mpmath. `textbook` is the recurrence as published,
on R and with logarithms, in long double.
"""

import functools
from typing import NamedTuple

import mpmath
import numpy as np

METRICS = ["sqeuclidean", "euclidean", "manhattan", "cosine", "gak"]


def window(n, m, band):
    """The cells that a band keeps."""
    i, j = np.ogrid[:n, :m]
    if band is None:
        return np.ones((n, m), bool)
    if np.ndim(band) == 2:
        band = np.asarray(band)
        return (band[:, :1] <= j) & (j < band[:, 1:])
    reach = max(2 * band * (min(n, m) - 1), max(n, m) - 1)
    return 2 * abs(i * (m - 1) - j * (n - 1)) <= reach


MOVES = (1, 1), (1, 0), (0, 1)
NAMED_MOVES = {
    None: ((1, 1, 1), (0, 0, 0)),
    "symmetric2": ((2, 1, 1), (0, 0, 0)),
    "monotonic": ((1, 1, 1), (0, np.inf, 0)),
}


def weights_and_penalties(moves):
    return NAMED_MOVES.get(moves) or (moves.weights, moves.penalties)


def starts_and_ends(n, m, x_slack=0, y_slack=0):
    """The cells in which a path may start, and those in which it may end."""
    (x_begin, x_end), (y_begin, y_end) = (np.broadcast_to(slack, 2) for slack in (x_slack, y_slack))
    i, j = np.ogrid[:n, :m]
    starts = (i == 0) & (j <= y_begin) | (j == 0) & (i <= x_begin)
    ends = (i == 0) & (j <= y_end) | (j == 0) & (i <= x_end)
    return starts, ends[::-1, ::-1]


def costs_and_slopes(x, y, metric="sqeuclidean"):
    """The costs (n, m), and their gradients in x[i] and in y[j], each (n, m, d)."""
    x, y = (np.asarray(series, np.longdouble).reshape(len(series), -1) for series in (x, y))
    x, y = x[:, None], y[None]

    def length(vectors):
        return np.sqrt((vectors**2).sum(-1, keepdims=True))

    def over(top, bottom):
        return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), 0)

    if metric == "cosine":
        u, v = over(x, length(x)), over(y, length(y))
        cos = (u * v).sum(-1, keepdims=True)
        return 1 - cos[..., 0], over(cos * u - v, length(x)), over(cos * v - u, length(y))
    d = x - y
    half = (d**2).sum(-1) / 2
    cost, slope = {
        "gak": lambda: (half + np.log1p(-np.expm1(-half)), 2 * d / (2 - np.exp(-half))[..., None]),
        "sqeuclidean": lambda: ((d**2).sum(-1), 2 * d),
        "euclidean": lambda: (length(d)[..., 0], over(d, length(d))),
        "manhattan": lambda: (abs(d).sum(-1), np.sign(d)),
    }[metric]()
    return cost, slope, -slope


class Solution(NamedTuple):
    value: float
    alignment: np.ndarray
    gx: np.ndarray = None
    gy: np.ndarray = None


def _softmin(options, gamma):
    """Over the first axis, with each one's share. At gamma 0 the first of the least has it all."""
    least = options.min(0)
    if gamma == 0:
        return least, np.arange(len(options))[:, None] == options.argmin(0)
    shares = np.exp((np.where(least < np.inf, least, 0) - options) / gamma)
    total = np.maximum(shares.sum(0), 1)
    return least - gamma * np.log(total), shares / total


def textbook_from_cost(cost, gamma=1.0, band=None, warp_penalty=0.0, moves=None, **slack):
    n, m = np.shape(cost)
    cost = np.where(window(n, m, band), np.asarray(cost, np.longdouble), np.inf)
    starts, ends = starts_and_ends(n, m, **slack)
    # The ways into a cell: starting, and then the moves.
    weights, penalties = weights_and_penalties(moves)
    weights = np.longdouble([1, *weights])[:, None]
    penalties = np.add(np.longdouble([0, *penalties]), [0, 0, warp_penalty, warp_penalty])[:, None]
    r = np.full((n + 1, m + 1), np.inf, np.longdouble)
    steps = []
    for k in range(n + m - 1):
        i = np.arange(max(0, k - m + 1), min(n, k + 1))
        j = k - i
        before = np.stack([np.where(starts[i, j], 0, np.inf), r[i, j], r[i, j + 1], r[i + 1, j]])
        if (weights == 1).all():
            least, shares = _softmin(before + penalties, gamma)
            least = least + cost[i, j]
        else:
            least, shares = _softmin(before + penalties + weights * cost[i, j], gamma)
        r[i + 1, j + 1] = least
        steps.append((i, j, shares))

    (value,), shares = _softmin(r[1:, 1:][ends][:, None], gamma)
    e, alignment = np.zeros_like(r), np.zeros_like(cost)
    e[1:, 1:][ends] = shares[:, 0] * (value < np.inf)
    for i, j, shares in reversed(steps):
        flows = e[i + 1, j + 1] * shares
        alignment[i, j] = (flows * weights).sum(0)
        e[i, j] += flows[1]
        e[i, j + 1] += flows[2]
        e[i + 1, j] += flows[3]
    return Solution(value, alignment)


def _on_series(solve, x, y, metric, options):
    cost, x_slopes, y_slopes = costs_and_slopes(x, y, metric)
    value, alignment, *_ = solve(cost, **options)
    gx = (alignment[..., None] * x_slopes).sum(1).reshape(np.shape(x))
    gy = (alignment[..., None] * y_slopes).sum(0).reshape(np.shape(y))
    return Solution(value, alignment, gx, gy)


def textbook(x, y, metric="sqeuclidean", **options):
    return _on_series(textbook_from_cost, x, y, metric, options)


def textbook_divergence(x, y, **options):
    xy, xx, yy = textbook(x, y, **options), textbook(x, x, **options), textbook(y, y, **options)
    return Solution(
        xy.value - (xx.value + yy.value) / 2,
        None,
        xy.gx - (xx.gx + xx.gy) / 2,
        xy.gy - (yy.gx + yy.gy) / 2,
    )


def all_paths(allowed, starts, ends, moves):
    """Each is its cells, with the number of the move into each; that of the first is None."""

    @functools.cache
    def to(i, j):
        if i < 0 or j < 0 or not allowed[i, j]:
            return []
        found = [(((i, j), None),)] if starts[i, j] else []
        for move in moves:
            down, across = MOVES[move]
            found += [(*path, ((i, j), move)) for path in to(i - down, j - across)]
        return found

    return [path for i, j in np.argwhere(ends).tolist() for path in to(i, j)]


def _partitions(items):
    if not items:
        yield []
        return
    for rest in _partitions(items[1:]):
        yield [[items[0]], *rest]
        for k, block in enumerate(rest):
            yield [*rest[:k], [items[0], *block], *rest[k + 1 :]]


def _exact(number):
    high = float(number)
    return mpmath.mpf(high) + mpmath.mpf(float(np.longdouble(number) - high))


class Paths:
    """The Gibbs distribution over all paths, for gamma > 0."""

    @mpmath.workdps(50)
    def __init__(self, cost, gamma=1.0, band=None, warp_penalty=0.0, moves=None, **slack):
        self.shape = n, m = np.shape(cost)
        self.gamma = gamma
        cost = np.asarray(cost)
        weights, penalties = weights_and_penalties(moves)
        found = all_paths(
            window(n, m, band) & (cost < np.inf),
            *starts_and_ends(n, m, **slack),
            [move for move in range(3) if penalties[move] < np.inf],
        )
        # The weight with which a path counts each of its cells.
        self.paths = [
            {cell: 1 if move is None else mpmath.mpf(weights[move]) for cell, move in path}
            for path in found
        ]
        self.warps = [sum(move in (1, 2) for _, move in path) for path in found]
        self.totals = [
            total
            + mpmath.mpf(warp_penalty) * warps
            + mpmath.fsum(penalties[k] for _, k in path[1:])
            for total, warps, path in zip(self._sums(cost), self.warps, found, strict=True)
        ]
        terms = [mpmath.exp(-total / gamma) for total in self.totals]
        total = mpmath.fsum(terms)
        self.chances = [term / total for term in terms]
        self.value = float(-gamma * mpmath.log(total))  # +inf if there is no path
        self.gamma_slope = float(mpmath.fsum(p * mpmath.log(p) for p in self.chances))
        self.penalty_slope = float(mpmath.fdot(self.chances, self.warps))

    def _sums(self, matrix):
        entry = functools.cache(lambda cell: _exact(matrix[cell]))
        return [mpmath.fdot(map(entry, path), path.values()) for path in self.paths]

    @mpmath.workdps(50)
    def derivative(self, *directions):
        """(-1 / gamma)^k times the joint cumulant of a cell's weight and the k path sums."""
        sums = [self._sums(np.asarray(direction)) for direction in directions]
        visit = len(sums)

        @functools.cache
        def weighted(block):
            return [
                p * mpmath.fprod(sums[k][path] for k in block)
                for path, p in enumerate(self.chances)
            ]

        @functools.cache
        def moment(block, cell):
            if cell is None:
                return mpmath.fsum(weighted(block))
            terms = zip(weighted(block), self.paths, strict=True)
            return mpmath.fsum(term * path[cell] for term, path in terms if cell in path)

        out = np.zeros(self.shape)
        for cell in np.ndindex(self.shape):
            cumulant = mpmath.fsum(
                (-1) ** (len(blocks) - 1)
                * mpmath.factorial(len(blocks) - 1)
                * mpmath.fprod(
                    moment(tuple(k for k in block if k != visit), cell if visit in block else None)
                    for block in blocks
                )
                for blocks in _partitions(list(range(visit + 1)))
            )
            out[cell] = cumulant * (-1 / mpmath.mpf(self.gamma)) ** visit
        return out


def enumerated(x, y, metric="sqeuclidean", **options):
    def solve(cost, **options):
        paths = Paths(cost, **options)
        return paths.value, paths.derivative()

    return _on_series(solve, x, y, metric, options)


def relative_error(got, expected):
    """In the L2 norm. Where nothing is expected, the size of what came."""
    got, expected = np.asarray(got, np.longdouble), np.asarray(expected, np.longdouble)
    assert got.shape == expected.shape
    return float(np.sqrt(((got - expected) ** 2).sum() / ((expected**2).sum() or 1)))


VALUE_TOLERANCE = {"float64": 1e-12, "float32": 1e-6}
GRADIENT_TOLERANCE = {"float64": 1e-10, "float32": 2e-4}


def assert_value(got, expected, gamma, steps):
    """Within the documented bound; `steps` is n + m."""
    bound = VALUE_TOLERANCE[got.dtype.name] * max(abs(expected), gamma * steps)
    assert np.isfinite(bound), f"any number is within the bound of {expected!r}"
    assert abs(got - expected) <= bound, f"{got!r} is not within {bound:.2g} of {expected!r}"


def assert_same_numbers(got, expected, strict=False):
    """For two results of the library, which NumPy would also call equal if NaN or empty."""
    assert np.size(expected) > 0
    assert not np.isnan(expected).any()
    np.testing.assert_array_equal(got, expected, strict=strict)


def assert_gradient(got, expected):
    error = relative_error(got, expected)
    assert error <= GRADIENT_TOLERANCE[got.dtype.name], f"relative error {error:.2g}"
