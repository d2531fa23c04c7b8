"""Clustering and classification under Soft-DTW, as scikit-learn estimators.

Each takes a data set in any of the forms that `softwarp.cdist` takes, and the series given to
`predict` may be of any length. Their state is their parameters and NumPy arrays, so a pickle opens
in every later release.
"""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from softwarp._adapters import NUMPY
from softwarp._core import Array, needs, settings
from softwarp._core.options import MetricName
from softwarp._tools import averaging
from softwarp._tools.buckets import DataSet, padded
from softwarp._tools.clustering import KMeans

with needs("softwarp.estimators", "estimators"):
    from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.validation import check_is_fitted

    from softwarp._tools.estimator import Classifier, Estimator

__all__ = ["SoftDTWKMeans", "SoftDTWKNeighborsClassifier", "SoftDTWNearestCentroid"]

_VALUES_AT_ONCE = 2**22
"""Bounds the matrix from queries to training series."""


class SoftDTWKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):  # type: ignore[misc]
    """k-means whose centers are Soft-DTW barycenters.

    A cluster that falls empty is given the series that its own center serves worst.

    Parameters
    ----------
    n_clusters : int
    gamma, metric, band, warp_penalty, threads
        As for `softwarp.soft_dtw`. A band is a radius.
    divergence : bool
        Minimise the divergence, in place of Soft-DTW.
    init : {"k-means++", "random"} or data set
        Series chosen by greedy k-means++ on the divergence, or uniformly; or the first centers.
    n_init : int
        The runs, of which the one with the least inertia is kept. Given centers get one.
    length : int, optional
        The steps of each center. By default, the median length in X, or in `init` if given.
    max_iter, max_iter_barycenter : int
        The most rounds of a run, and the most L-BFGS iterations for one center in a round.
    tol : float
        That of `softwarp.barycenter`. A run ends when every center meets it and no label changes.
    random_state : int or numpy.random.RandomState, optional

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, length, channels)
    labels_ : ndarray of shape (count,)
    inertia_ : float
        The sum of each series' value to its center. It may be negative, as Soft-DTW may.
    n_iter_ : int
    n_features_in_ : int
        The steps of the longest training series.

    Examples
    --------
    >>> from softwarp.estimators import SoftDTWKMeans
    >>> X = [[0, 5, 0, 0], [0, 0, 5, 0, 0], [0, -5, 0], [0, 0, -5, 0]]
    >>> SoftDTWKMeans(2, random_state=0).fit_predict(X).tolist()
    [0, 0, 1, 1]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        gamma: float = 1.0,
        divergence: bool = False,
        metric: MetricName = "sqeuclidean",
        band: int | None = None,
        warp_penalty: float = 0.0,
        init: Literal["k-means++", "random"] | Array = "k-means++",
        n_init: int = 3,
        length: int | None = None,
        max_iter: int = 100,
        max_iter_barycenter: int = 30,
        tol: float = averaging.TOLERANCE,
        random_state: int | np.random.RandomState | None = None,
        threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.gamma = gamma
        self.divergence = divergence
        self.metric = metric
        self.band = band
        self.warp_penalty = warp_penalty
        self.init = init
        self.n_init = n_init
        self.length = length
        self.max_iter = max_iter
        self.max_iter_barycenter = max_iter_barycenter
        self.tol = tol
        self.random_state = random_state
        self.threads = threads

    def fit(self, X: Array, y: object = None) -> Self:
        """Cluster the data set X. y is ignored."""
        clusters, runs, rounds = (
            settings.count(self._name, name, getattr(self, name))
            for name in ("n_clusters", "n_init", "max_iter")
        )
        data, goal = self._goal(X, "max_iter_barycenter")
        if data.size < clusters:
            raise ValueError(
                f"{self._name}: n_clusters={clusters} needs as many series, and X has "
                f"n_samples={data.size}"
            )
        means = KMeans(goal, data)
        starts = self._starts(means, data, clusters, runs)
        best = min((means.run(start, rounds) for start in starts), key=lambda r: r.inertia)

        self.cluster_centers_ = best.centers.astype(data.first.dtype)
        self.labels_, self.inertia_, self.n_iter_ = best.labels, best.inertia, best.iterations
        self.n_features_in_ = data.longest
        if not best.converged:
            self._warn(f"did not converge within max_iter={rounds}; raise that, or tol")
        if (found := len(np.unique(best.labels))) < clusters:
            self._warn(
                f"found {found} distinct clusters of n_clusters={clusters}; are series equal?"
            )
        return self

    def transform(self, X: Array) -> NDArray[Any]:
        """Return the value from each series to each center, ``(count, n_clusters)``."""
        return self._to_centers(X)

    def predict(self, X: Array) -> NDArray[np.intp]:
        """Return the nearest center of each series."""
        labels: NDArray[np.intp] = self._to_centers(X).argmin(axis=1)
        return labels

    def score(self, X: Array, y: object = None) -> float:
        """Return minus the inertia of X. Scores under different gammas do not compare."""
        return -float(self._to_centers(X).min(axis=1).sum(dtype=np.float64))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _to_centers(self, X: Array) -> NDArray[Any]:
        """`transform`, which `set_output` wraps."""
        check_is_fitted(self)
        return self._against(self._read(X), DataSet.of(self.cluster_centers_))

    def _starts(self, means: KMeans, data: DataSet, clusters: int, runs: int) -> list[Array]:
        if not isinstance(self.init, str):
            given = self._read(self.init, "init")
            self._pair_up(given, data, ("init", "X"))
            if given.size != clusters:
                raise ValueError(
                    f"{self._name}: init has {given.size} series for {clusters} clusters"
                )
            return [averaging.resampled(given, self._length(given))]
        try:
            random = check_random_state(self.random_state)
        except ValueError as error:
            raise ValueError(f"{self._name}: random_state is not usable: {error}") from None
        if self.init == "k-means++":
            seeds = [np.array(means.seeds(clusters, random)) for _ in range(runs)]
        elif self.init == "random":
            seeds = [random.choice(data.size, clusters, replace=False) for _ in range(runs)]
        else:
            raise ValueError(
                f"{self._name}: init must be 'k-means++', 'random' or centers, got {self.init!r}"
            )
        return [averaging.resampled(data.take(chosen), self._length(data)) for chosen in seeds]


class SoftDTWKNeighborsClassifier(Classifier):
    """A vote among the nearest training series.

    Equally near series count in their training order, and a tied vote goes to the first class.

    Parameters
    ----------
    n_neighbors : int
    weights : {"uniform", "distance"}
        Equal votes, or votes of one over the divergence. Neighbours at 0 outvote all others.
    gamma, metric, band, warp_penalty, threads
        As for `softwarp.soft_dtw`. A band is a radius.
    divergence : bool
        Rank by the divergence. Soft-DTW itself favours long and flat training series.

    Attributes
    ----------
    classes_ : ndarray
    series_, lengths_ : ndarray
        The training set, ``(count, steps, channels)``, and the steps in use of each series. Where
        padding would multiply its size, it is kept without, and `series_` is built when read.
    labels_ : ndarray of shape (count,)
        Each training series' index in `classes_`.
    n_features_in_ : int
        The steps of the longest training series.

    Examples
    --------
    >>> from softwarp.estimators import SoftDTWKNeighborsClassifier
    >>> model = SoftDTWKNeighborsClassifier().fit([[0, 5, 0, 0], [0, -5, 0]], ["peak", "dip"])
    >>> model.predict([[0, 0, 0, 4, 0]]).tolist()
    ['peak']
    """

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
        band: int | None = None,
        warp_penalty: float = 0.0,
        threads: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.gamma = gamma
        self.divergence = divergence
        self.metric = metric
        self.band = band
        self.warp_penalty = warp_penalty
        self.threads = threads

    def fit(self, X: Array, y: Array) -> Self:
        """Keep a copy of the data set X and its labels y."""
        settings.count(self._name, "n_neighbors", self.n_neighbors)
        data, _ = self._training(X)
        self._by_distance()
        self.classes_, self.labels_ = self._classes(y, data.size)
        self.lengths_, self.n_features_in_ = data.steps, data.longest
        for name in "series_", "_joined":
            self.__dict__.pop(name, None)
        if data.is_split:
            self._joined = np.concatenate(data.members())
        else:
            self.series_ = data.first.copy()
        return self

    def __getattr__(self, name: str) -> Any:
        # `dir` would run a property, as scikit-learn's asks each attribute whether it exists.
        if name == "series_" and self._joined is not None:
            return padded(NUMPY, self._fitted().members()).series
        return object.__getattribute__(self, name)

    def kneighbors(
        self, X: Array | None = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[NDArray[Any], NDArray[np.intp]] | NDArray[np.intp]:
        """Return the values and indices of each series' neighbours, nearest first.

        With X None, here and in `predict`, each training series is held against the others.
        """
        values, indices = self._nearest(X, self.n_neighbors if n_neighbors is None else n_neighbors)
        return (values, indices) if return_distance else indices

    def predict_proba(self, X: Array | None) -> NDArray[np.float64]:
        """Return each class's share of the vote, ``(count, classes)``."""
        values, indices = self._nearest(X, self.n_neighbors)
        votes = np.ones(values.shape)
        if self._by_distance():
            np.divide(values[:, :1].clip(0), values, out=votes, where=values > 0)
        shares = np.zeros((len(values), len(self.classes_)))
        np.add.at(shares, (np.arange(len(values))[:, None], self.labels_[indices]), votes)
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def predict(self, X: Array | None) -> NDArray[Any]:
        """Return the class with the most votes."""
        winners = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])

    def _fitted(self) -> DataSet:
        if self._joined is None or "series_" in vars(self):
            return DataSet.of(self.series_, self.lengths_)
        return self._read(np.split(self._joined, self.lengths_.cumsum()[:-1]))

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


class SoftDTWNearestCentroid(Classifier):
    """The class whose barycenter is nearest.

    Parameters
    ----------
    gamma, metric, band, warp_penalty, threads
        As for `softwarp.soft_dtw`. A band is a radius.
    divergence : bool
        Average and compare by the divergence, in place of Soft-DTW.
    length, max_iter, tol
        As for `softwarp.barycenter`. All centroids have one length, so that none is favoured.

    Attributes
    ----------
    classes_ : ndarray
    centroids_ : ndarray of shape (classes, length, channels)
    n_iter_ : int
        The most iterations that a centroid took.
    n_features_in_ : int
        The steps of the longest training series.

    Examples
    --------
    >>> from softwarp.estimators import SoftDTWNearestCentroid
    >>> X = [[0, 5, 0, 0], [0, 0, 5, 0, 0], [0, -5, 0], [0, 0, -5, 0]]
    >>> SoftDTWNearestCentroid().fit(X, [7, 7, 9, 9]).predict([[0, 0, 0, -4, 0]]).tolist()
    [9]
    """

    def __init__(
        self,
        *,
        gamma: float = 1.0,
        divergence: bool = True,
        metric: MetricName = "sqeuclidean",
        band: int | None = None,
        warp_penalty: float = 0.0,
        length: int | None = None,
        max_iter: int = averaging.MOST_ITERATIONS,
        tol: float = averaging.TOLERANCE,
        threads: int | None = None,
    ) -> None:
        self.gamma = gamma
        self.divergence = divergence
        self.metric = metric
        self.band = band
        self.warp_penalty = warp_penalty
        self.length = length
        self.max_iter = max_iter
        self.tol = tol
        self.threads = threads

    def fit(self, X: Array, y: Array) -> Self:
        """Average the series of each class."""
        data, goal = self._goal(X, "max_iter")
        classes, labels = self._classes(y, data.size)
        length = self._length(data)
        found = [
            averaging.search(goal, data.take(labels == k), length) for k in range(len(classes))
        ]
        self.classes_ = classes
        self.centroids_ = np.array([centroid.series for centroid in found], data.first.dtype)
        self.n_iter_ = max(centroid.iterations for centroid in found)
        self.n_features_in_ = data.longest
        for label, centroid in zip(classes, found, strict=True):
            if centroid.trouble is not None:
                self._warn(f"the centroid of class {label} did not converge: {centroid.trouble}")
        return self

    def predict(self, X: Array) -> NDArray[Any]:
        """Return the class of the nearest centroid."""
        nearest = self._to_centroids(X).argmin(axis=1)
        return np.asarray(self.classes_[nearest])

    def decision_function(self, X: Array) -> NDArray[Any]:
        """Return minus the value to each centroid; for two classes, the second's lead alone."""
        values = self._to_centroids(X)
        return values[:, 0] - values[:, 1] if len(self.classes_) == 2 else -values

    def _to_centroids(self, X: Array) -> NDArray[Any]:
        check_is_fitted(self)
        return self._against(self._read(X), DataSet.of(self.centroids_))
