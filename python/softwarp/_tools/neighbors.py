"""What the estimators on nearest neighbours have in common. No pickle refers to this module."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from softwarp._adapters import NUMPY
from softwarp._core import Array, settings
from softwarp._core.options import MetricName
from softwarp._tools.buckets import DataSet, padded
from softwarp._tools.dataset import read
from softwarp._tools.estimator import Estimator

_VALUES_AT_ONCE = 2**22
"""Bounds the matrix from queries to training series."""


class Neighbors(Estimator):
    """Keeps the training series, and searches all of them."""

    _joined: NDArray[Any] | None = None
    """The training series end to end, which stand in for a `series_` that is mostly padding."""

    def __init__(
        self,
        n_neighbors: int = 1,
        *,
        weights: Literal["uniform", "distance"] = "uniform",
        gamma: float = 1.0,
        divergence: bool = True,
        metric: MetricName = "sqeuclidean",
        band: int | float | None = None,
        warp_penalty: float = 0.0,
        channels_first: bool = False,
        threads: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.gamma = gamma
        self.divergence = divergence
        self.metric = metric
        self.band = band
        self.warp_penalty = warp_penalty
        self.channels_first = channels_first
        self.threads = threads

    def __getattr__(self, name: str) -> Any:
        # `dir` would run a property, as scikit-learn's asks each attribute whether it exists.
        if name == "series_" and self._joined is not None:
            return self._in_fitted_layout(padded(NUMPY, self._fitted().members()).series)
        return object.__getattribute__(self, name)

    def kneighbors(
        self, X: Array | None = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[NDArray[Any], NDArray[np.intp]] | NDArray[np.intp]:
        """Return the values and indices of each series' neighbours, nearest first.

        With X None, here and in `predict`, each training series is held against the others.
        """
        values, indices = self._nearest(X, self.n_neighbors if n_neighbors is None else n_neighbors)
        return (values, indices) if return_distance else indices

    def _checked_training(self, X: Array) -> DataSet:
        settings.count(self._name, "n_neighbors", self.n_neighbors)
        data, _ = self._training(X)
        self._by_distance()
        return data

    def _keep(self, data: DataSet) -> None:
        self._note(data)
        self.lengths_ = data.steps
        for name in "series_", "_joined":
            self.__dict__.pop(name, None)
        if data.is_split:
            self._joined = np.concatenate(data.members())
        else:
            self.series_ = self._in_fitted_layout(data.first).copy()

    def _fitted(self) -> DataSet:
        if self._joined is None or "series_" in vars(self):
            return self._stored(self.series_, self.lengths_)
        return read(self._name, "series_", np.split(self._joined, self.lengths_.cumsum()[:-1]))

    def _votes(self, X: Array | None) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """Return the weights of each series' neighbours, of which the first is 1, and those."""
        values, indices = self._nearest(X, self.n_neighbors)
        votes = np.ones(values.shape)
        if self._by_distance():
            np.divide(values[:, :1].clip(0), values, out=votes, where=values > 0)
        return votes, indices

    def _by_distance(self) -> bool:
        if not isinstance(self.weights, str) or self.weights not in ("uniform", "distance"):
            raise ValueError(
                f"{self._name}: weights must be 'uniform' or 'distance', got {self.weights!r}"
            )
        if self.weights == "distance" and not self.divergence and self.gamma != 0:
            raise ValueError(
                f"{self._name}: weights='distance' needs divergence=True: Soft-DTW can be below 0"
            )
        return self.weights == "distance"

    def _nearest(self, X: Array | None, wanted: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
        check_is_fitted(self)
        fitted = self._fitted()
        queries = fitted if X is None else self._read(X)
        if settings.count(self._name, "n_neighbors", wanted) > fitted.size - (X is None):
            needed = "more" if X is None else "as many"
            raise ValueError(
                f"{self._name}: n_neighbors={wanted} needs {needed} training series, and there "
                f"are n_samples={fitted.size}"
            )
        rows = max(32, _VALUES_AT_ONCE // fitted.size)
        values, indices = [], []
        for top in range(0, queries.size, rows):
            matrix = self._against(queries.take(slice(top, top + rows)), fitted)
            if X is None:
                np.fill_diagonal(matrix[:, top:], np.inf)
            indices.append(matrix.argsort(axis=1, kind="stable")[:, :wanted].copy())
            values.append(np.take_along_axis(matrix, indices[-1], axis=1))
        return np.concatenate(values), np.concatenate(indices)
