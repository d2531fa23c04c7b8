"""k-means under Soft-DTW, on checked NumPy arrays."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softwarp._adapters import NUMPY
from softwarp._operations.divergence import divergence_of
from softwarp._tools import averaging, blocks
from softwarp._tools.averaging import Floats
from softwarp._tools.buckets import DataSet
from softwarp._tools.weights import shares_of

Labels = NDArray[np.intp]


class Clustering(NamedTuple):
    """The end of one run."""

    centers: Floats
    labels: Labels
    inertia: float
    iterations: int
    converged: bool


class KMeans:
    """One data set with positive weights, and one objective, for any number of runs."""

    def __init__(self, goal: averaging.Goal, data: DataSet, weights: Floats) -> None:
        self._goal, self._data, self._weights = goal, data, weights
        self._self_terms = self._own(data)
        # NumPy draws otherwise when it is given chances, and ones must be the same as no weights.
        self._chances = shares_of(weights) if np.ptp(weights) else None

    def random_seeds(self, clusters: int, random: np.random.RandomState) -> list[int]:
        """Choose series by their weights alone."""
        return list(random.choice(self._data.size, clusters, replace=False, p=self._chances))

    def seeds(self, clusters: int, random: np.random.RandomState) -> list[int]:
        """Choose series by greedy k-means++. The divergence plays the squared distance."""
        size, weights = self._data.size, self._weights / self._weights.max()
        chosen = [random.choice(size, p=self._chances)]
        nearest = self._from_members(np.array(chosen))[0]
        while len(chosen) < clusters:
            nearest[chosen] = 0
            chances = nearest if nearest.any() else 1.0 - np.isin(np.arange(size), chosen)
            chances = chances * weights
            trials = random.choice(size, 2 + int(math.log(clusters)), p=chances / chances.sum())
            outcomes = np.minimum(nearest, self._from_members(trials))
            best = (outcomes * weights).sum(axis=1).argmin()
            chosen.append(int(trials[best]))
            nearest = outcomes[best]
        return chosen

    def run(self, centers: Floats, max_iter: int) -> Clustering:
        """Alternate between moving the centers and assigning the series."""
        data, centers = self._data, centers.copy()
        values = self._values(DataSet.of(centers), self._goal.divergence)
        labels, inertia = values.argmin(axis=0), self._inertia(values)
        moved_for = np.full(data.size, -1)
        settled = np.zeros(len(centers), bool)
        for iteration in range(1, max_iter + 1):
            labels = self._fill_empty(centers, labels)
            for k in range(len(centers)):
                members = labels == k
                if settled[k] and np.array_equal(members, moved_for == k):
                    continue
                shares = shares_of(self._weights[members])
                found = averaging.search(self._goal, data.take(members), centers[k], shares)
                centers[k], settled[k] = found.series, found.trouble is None
                values[k] = self._values(DataSet.of(centers[k : k + 1]), self._goal.divergence)[0]
            moved_for, labels = labels, values.argmin(axis=0)
            before, inertia = inertia, self._inertia(values)
            # Equal series can trade an empty cluster for ever, and a kink never settles.
            stalled = iteration > 1 and inertia >= before
            if stalled or (settled.all() and np.array_equal(labels, moved_for)):
                return Clustering(centers, labels, inertia, iteration, True)
        return Clustering(centers, labels, inertia, max_iter, False)

    def _inertia(self, values: Floats) -> float:
        return float((values.min(axis=0) * self._weights).sum())

    def _fill_empty(self, centers: Floats, labels: Labels) -> Labels:
        """Give each empty cluster the series farthest from its center, of those not alone."""
        empty = np.setdiff1d(np.arange(len(centers)), labels)
        if len(empty) == 0:
            return labels
        labels = labels.copy()
        misfit = self._values(DataSet.of(centers), True)[labels, np.arange(len(labels))]
        for k in empty:
            spare = np.bincount(labels)[labels] > 1
            worst = np.where(spare, misfit, -np.inf).argmax(axis=0, keepdims=True)
            labels[worst] = k
            centers[k] = averaging.resampled(self._data.take(worst), centers.shape[1])[0]
            misfit = np.minimum(misfit, self._from_members(worst)[0])
        return labels

    def _from_members(self, members: NDArray[np.intp]) -> Floats:
        return self._values(self._data.take(members), True).clip(0)  # a band can make it negative

    def _values(self, centers: DataSet, divergence: bool) -> Floats:
        """Return ``(centers, series)`` values, in float64."""
        data, options = self._data, self._goal.options
        centers = centers.astype(data.first.dtype)
        rows = [
            data.in_order([blocks.block_values(x, y, options) for y in data.buckets], axis=1)
            for x in centers.buckets
        ]
        values: Floats = centers.in_order(rows)
        if divergence:
            gamma, steps = options["gamma"], centers.steps[:, None] + data.steps
            terms = values, self._own(centers)[:, None], self._self_terms
            values = divergence_of(NUMPY, *terms, centers.first, gamma, steps)
        if not np.isfinite(values).all():
            raise ValueError(f"{options['caller']}: the costs overflow; scale the series down")
        return values

    def _own(self, data: DataSet) -> Floats:
        """Return the self terms."""
        return data.in_order([blocks.self_values(b, self._goal.options) for b in data.buckets])
