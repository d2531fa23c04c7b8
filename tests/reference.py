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


def textbook_from_cost(cost, gamma=1.0, band=None, warp_penalty=0.0):
    n, m = np.shape(cost)
    cost = np.where(window(n, m, band), np.asarray(cost, np.longdouble), np.inf)
    r = np.full((n + 1, m + 1), np.inf, np.longdouble)
    r[0, 0] = 0
    steps = []
    for k in range(n + m - 1):
        i = np.arange(max(0, k - m + 1), min(n, k + 1))
        j = k - i
        before = np.stack([r[i, j], r[i, j + 1] + warp_penalty, r[i + 1, j] + warp_penalty])
        least = before.min(0)
        if gamma == 0:
            weights = np.arange(3)[:, None] == before.argmin(0)
        else:
            weights = np.exp((np.where(least < np.inf, least, 0) - before) / gamma)
            total = np.maximum(weights.sum(0), 1)
            least, weights = least - gamma * np.log(total), weights / total
        r[i + 1, j + 1] = cost[i, j] + least
        steps.append((i, j, weights))

    e = np.zeros_like(r)
    e[n, m] = r[n, m] < np.inf
    for i, j, weights in reversed(steps):
        mass = e[i + 1, j + 1]
        e[i, j] += mass * weights[0]
        e[i, j + 1] += mass * weights[1]
        e[i + 1, j] += mass * weights[2]
    return Solution(r[n, m], e[1:, 1:])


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


@functools.cache
def _paths_to(i, j):
    if i < 0 or j < 0:
        return [()] if i == j else []
    starts = _paths_to(i - 1, j - 1) + _paths_to(i - 1, j) + _paths_to(i, j - 1)
    return [(*start, (i, j)) for start in starts]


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
    def __init__(self, cost, gamma=1.0, band=None, warp_penalty=0.0):
        self.shape = n, m = np.shape(cost)
        self.gamma = gamma
        cost = np.asarray(cost)
        allowed = window(n, m, band) & (cost < np.inf)
        self.paths = [p for p in _paths_to(n - 1, m - 1) if all(allowed[cell] for cell in p)]
        self.warps = [2 * len(path) - n - m for path in self.paths]
        weights = [
            mpmath.exp(-(total + mpmath.mpf(warp_penalty) * warps) / gamma)
            for total, warps in zip(self._sums(cost), self.warps, strict=True)
        ]
        total = mpmath.fsum(weights)
        self.chances = [weight / total for weight in weights]
        self.value = float(-gamma * mpmath.log(total))
        self.gamma_slope = float(mpmath.fsum(p * mpmath.log(p) for p in self.chances))
        self.penalty_slope = float(mpmath.fdot(self.chances, self.warps))

    def _sums(self, matrix):
        entry = functools.cache(lambda cell: _exact(matrix[cell]))
        return [mpmath.fsum(map(entry, path)) for path in self.paths]

    @mpmath.workdps(50)
    def derivative(self, *directions):
        """(-1 / gamma)^k times the joint cumulant of a cell's visit and the k path sums."""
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
            return mpmath.fsum(term for term, path in terms if cell in path)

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
