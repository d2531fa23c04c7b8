"""Clustering, classification and regression under Soft-DTW, as scikit-learn estimators.

Each takes a data set in any of the forms that `softwarp.cdist` takes, and the series given to
`predict` may be of any length. Their state is their parameters, plain values and NumPy arrays, so a
pickle opens in every later release.
"""

import numbers
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from softwarp._core import Array, needs, settings
from softwarp._core.options import MetricName
from softwarp._tools import averaging
from softwarp._tools.buckets import DataSet
from softwarp._tools.clustering import KMeans
from softwarp._tools.weights import checked_weights

with needs("softwarp.estimators", "estimators"):
    from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.validation import check_is_fitted

    from softwarp._tools.estimator import Classifier, Estimator, Regressor
    from softwarp._tools.neighbors import Neighbors

__all__ = [
    "SoftDTWKMeans",
    "SoftDTWKNeighborsClassifier",
    "SoftDTWKNeighborsRegressor",
    "SoftDTWNearestCentroid",
]


class SoftDTWKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):  # type: ignore[misc]
    """k-means whose centers are Soft-DTW barycenters.

    A cluster that falls empty takes over the series that lies farthest from its center.

    Parameters
    ----------
    n_clusters : int
    gamma, metric, band, warp_penalty, threads
        As for `softwarp.soft_dtw`. A band is a radius or a fraction.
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
    channels_first : bool
        X, `init` and the centers have their channels before their steps.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, length, channels)
    labels_ : ndarray of shape (count,)
    inertia_ : float
        The weighted sum of each series' value to its center. It may be negative, as Soft-DTW may.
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
        band: int | float | None = None,
        warp_penalty: float = 0.0,
        init: Literal["k-means++", "random"] | Array = "k-means++",
        n_init: int = 3,
        length: int | None = None,
        max_iter: int = 100,
        max_iter_barycenter: int = 30,
        tol: float = averaging.TOLERANCE,
        random_state: int | np.random.RandomState | None = None,
        channels_first: bool = False,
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
        self.channels_first = channels_first
        self.threads = threads

    def fit(self, X: Array, y: object = None, sample_weight: Array | None = None) -> Self:
        """Cluster the data set X. y is ignored, and a series of weight 0 only gets a label."""
        clusters, runs, rounds = (
            settings.count(self._name, name, getattr(self, name))
            for name in ("n_clusters", "n_init", "max_iter")
        )
        whole, goal = self._goal(X, "max_iter_barycenter")
        weights = self._sample_weights(sample_weight, whole.size)
        counted = weights > 0
        data = whole if counted.all() else whole.take(counted)
        weights = weights[counted]
        if data.size < clusters:
            raise ValueError(
                f"{self._name}: n_clusters={clusters} needs as many series, and X has "
                f"n_samples={data.size}{'' if counted.all() else ' with a weight above 0'}"
            )
        means = KMeans(goal, data, weights)
        starts = self._starts(means, data, weights, clusters, runs)
        best = min((means.run(start, rounds) for start in starts), key=lambda r: r.inertia)

        self._note(whole)
        self.cluster_centers_ = self._in_fitted_layout(best.centers).astype(data.first.dtype, "C")
        self.labels_, self.inertia_, self.n_iter_ = best.labels, best.inertia, best.iterations
        if not counted.all():
            self.labels_ = self._against(whole, self._stored(self.cluster_centers_)).argmin(axis=1)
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

    def score(self, X: Array, y: object = None, sample_weight: Array | None = None) -> float:
        """Return minus the inertia of X. Scores under different gammas do not compare."""
        nearest = self._to_centers(X).min(axis=1)
        return -float((nearest * self._sample_weights(sample_weight, len(nearest))).sum())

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
        return self._against(self._read(X), self._stored(self.cluster_centers_))

    def _sample_weights(self, given: Array | None, count: int) -> averaging.Floats:
        if isinstance(given, numbers.Real):
            given = np.full(count, given)
        return checked_weights(self._name, "sample_weight", given, count)

    def _starts(
        self, means: KMeans, data: DataSet, weights: averaging.Floats, clusters: int, runs: int
    ) -> list[Array]:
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
        draw = {"k-means++": means.seeds, "random": means.random_seeds}.get(self.init)
        if draw is None:
            raise ValueError(
                f"{self._name}: init must be 'k-means++', 'random' or centers, got {self.init!r}"
            )
        seeds = [data.take(np.array(draw(clusters, random))) for _ in range(runs)]
        return [averaging.resampled(chosen, self._length(data, weights)) for chosen in seeds]


class SoftDTWKNeighborsClassifier(Classifier, Neighbors):
    """A vote among the nearest training series.

    Equally near series count in their training order, and a tied vote goes to the first class.

    Parameters
    ----------
    n_neighbors : int
    weights : {"uniform", "distance"}
        Equal votes, or votes of one over the divergence. Neighbours at 0 outvote all others.
    gamma, metric, band, warp_penalty, threads
        As for `softwarp.soft_dtw`. A band is a radius or a fraction.
    divergence : bool
        Rank by the divergence. Soft-DTW itself favours long and flat training series.
    channels_first : bool
        X and `series_` have their channels before their steps.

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

    def fit(self, X: Array, y: Array) -> Self:
        """Keep a copy of the data set X and its labels y."""
        data = self._checked_training(X)
        self.classes_, self.labels_ = self._classes(y, data.size)
        self._keep(data)
        return self

    def predict_proba(self, X: Array | None) -> NDArray[np.float64]:
        """Return each class's share of the vote, ``(count, classes)``."""
        votes, indices = self._votes(X)
        shares = np.zeros((len(votes), len(self.classes_)))
        np.add.at(shares, (np.arange(len(votes))[:, None], self.labels_[indices]), votes)
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def predict(self, X: Array | None) -> NDArray[Any]:
        """Return the class with the most votes."""
        winners = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])


class SoftDTWKNeighborsRegressor(Regressor, Neighbors):
    """The mean target of the nearest training series.

    Parameters
    ----------
    n_neighbors, weights, gamma, divergence, metric, band, warp_penalty, channels_first, threads
        As for `SoftDTWKNeighborsClassifier`. The weights are those of the mean.

    Attributes
    ----------
    targets_ : ndarray of shape (count,) or (count, outputs)
    series_, lengths_, n_features_in_
        As for `SoftDTWKNeighborsClassifier`.

    Examples
    --------
    >>> from softwarp.estimators import SoftDTWKNeighborsRegressor
    >>> X = [[0, 5, 0, 0], [0, 0, 3, 0], [0, -5, 0]]
    >>> SoftDTWKNeighborsRegressor(2).fit(X, [5, 3, -5]).predict([[0, 0, 0, 4, 0]])
    array([4.])
    """

    def fit(self, X: Array, y: Array) -> Self:
        """Keep a copy of the data set X and its targets y."""
        data = self._checked_training(X)
        self.targets_ = self._targets(y, data.size)
        self._keep(data)
        return self

    def predict(self, X: Array | None) -> NDArray[np.float64]:
        """Return ``(count,)`` or ``(count, outputs)``, as y was."""
        votes, indices = self._votes(X)
        shares = votes / votes.sum(axis=1, keepdims=True)
        return np.asarray(np.einsum("ik,ik...->i...", shares, self.targets_[indices]))


class SoftDTWNearestCentroid(Classifier):
    """The class whose barycenter is nearest.

    Parameters
    ----------
    gamma, metric, band, warp_penalty, threads
        As for `softwarp.soft_dtw`. A band is a radius or a fraction.
    divergence : bool
        Average and compare by the divergence, in place of Soft-DTW.
    length, max_iter, tol
        As for `softwarp.barycenter`. All centroids have one length, so that none is favoured.
    channels_first : bool
        X and the centroids have their channels before their steps.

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
        band: int | float | None = None,
        warp_penalty: float = 0.0,
        length: int | None = None,
        max_iter: int = averaging.MOST_ITERATIONS,
        tol: float = averaging.TOLERANCE,
        channels_first: bool = False,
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
        self.channels_first = channels_first
        self.threads = threads

    def fit(self, X: Array, y: Array) -> Self:
        """Average the series of each class."""
        data, goal = self._goal(X, "max_iter", least=0)
        classes, labels = self._classes(y, data.size)
        length = self._length(data)
        found = [
            averaging.search(goal, data.take(labels == k), length) for k in range(len(classes))
        ]
        self._note(data)
        centroids = self._in_fitted_layout(np.array([centroid.series for centroid in found]))
        self.classes_, self.centroids_ = classes, centroids.astype(data.first.dtype, "C")
        self.n_iter_ = max(centroid.iterations for centroid in found)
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
        return self._against(self._read(X), self._stored(self.centroids_))
