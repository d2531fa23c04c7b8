import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

import softwarp as sw
from reference import textbook, textbook_divergence
from softwarp import estimators
from softwarp._tools import neighbors
from softwarp.estimators import (
    SoftDTWKMeans,
    SoftDTWKNeighborsClassifier,
    SoftDTWKNeighborsRegressor,
    SoftDTWNearestCentroid,
)

MODELS = [SoftDTWKMeans(3, random_state=0), SoftDTWKNeighborsClassifier(), SoftDTWNearestCentroid()]
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


@estimator_checks.parametrize_with_checks([*MODELS, SoftDTWKNeighborsRegressor()])
def test_scikit_learn_conventions(estimator, check):
    if check.func is estimator_checks.check_transformer_general:
        # Its last demand, that series of another length be refused, is not met on purpose.
        with pytest.raises(AssertionError, match="number of features in transform is different"):
            check(estimator)
    elif check.func is estimator_checks.check_sample_weight_equivalence_on_dense_data:
        # It shuffles the series, which changes the seeds that are drawn, as in scikit-learn's own.
        # These centers leave no cluster empty, which could take one copy of a repeated series.
        check(clone(estimator).set_params(init=np.random.default_rng(1).uniform(size=(3, 30))))
    else:
        check(estimator)


@every_model
@pytest.mark.parametrize(
    "check", ["check_n_features_in", "check_fit1d", "check_fit2d_1sample", "check_fit2d_1feature"]
)
def test_conventions_that_the_no_validation_tag_would_skip(model, check):
    getattr(estimator_checks, check)(type(model).__name__, model)


@every_model
@pytest.mark.parametrize(
    "options",
    [{}, {"gamma": 0}, {"divergence": True, "band": 8}, {"metric": "manhattan", "gamma": 0.1}],
    ids=str,
)
@pytest.mark.filterwarnings("error")
def test_shapes_are_told_apart_wherever_they_lie(model, bumps, options):
    X, kinds = bumps
    model = clone(model).set_params(**options).fit(X[:15], kinds[:15])
    assert adjusted_rand_score(kinds, model.predict(X)) == 1


def test_classifiers_on_trace(trace):
    X, y, queries, truth = (trace[key] for key in ("X_train", "y_train", "X_test", "y_test"))
    assert SoftDTWKNeighborsClassifier(gamma=0.1).fit(X, y).score(queries[:50], truth[:50]) >= 0.98
    unwarped = NearestCentroid().fit(X[..., 0], y).score(queries[..., 0], truth)
    assert SoftDTWNearestCentroid().fit(X, y).score(queries, truth) > unwarped + 0.2


def test_all_three_on_japanese_vowels():
    from aeon.datasets import load_japanese_vowels

    (X, y), (queries, truth) = (
        ([series.T for series in data], speakers)
        for data, speakers in map(load_japanese_vowels, ("train", "test"))
    )
    assert X[0].shape[1] == 12
    assert len({len(series) for series in X}) > 10
    assert SoftDTWKNeighborsClassifier().fit(X, y).score(queries, truth) > 0.93
    assert SoftDTWNearestCentroid().fit(X, y).score(queries, truth) > 0.93
    assert adjusted_rand_score(y, SoftDTWKMeans(9, random_state=0).fit_predict(X)) > 0.6


@pytest.mark.parametrize("divergence", [False, True])
def test_k_means_ends_at_a_fixed_point(bumps, divergence):
    X = bumps[0][:12]
    model = SoftDTWKMeans(4, divergence=divergence, random_state=1).fit(X)
    solve = textbook_divergence if divergence else textbook
    solutions = [[solve(z[:, 0], x) for z in model.cluster_centers_] for x in X]
    values = np.array([[solution.value for solution in row] for row in solutions], float)
    assert_allclose(model.transform(X), values, atol=1e-10)
    assert_array_equal(model.labels_, values.argmin(axis=1))
    assert model.inertia_ == pytest.approx(values.min(axis=1).sum())
    assert model.score(X) == pytest.approx(-model.inertia_)
    for k in range(4):
        slopes = [solutions[i][k].gx for i in np.flatnonzero(model.labels_ == k)]
        assert np.abs(np.mean(slopes, axis=0)).max() < 0.05


def test_k_means_plus_plus_finds_rare_far_groups(rng):
    X = 0.1 * rng.normal(size=(60, 8))
    X[0] += 50
    X[1] -= 50
    for seed in range(10):
        model = SoftDTWKMeans(3, n_init=1, random_state=seed).fit(X)
        assert sorted(np.bincount(model.labels_)) == [1, 1, 58]


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_restarts_keep_the_best_run(rng, init):
    X, shared = rng.normal(size=(30, 6)), np.random.RandomState(0)
    runs = [
        SoftDTWKMeans(5, init=init, n_init=1, random_state=shared).fit(X).inertia_ for _ in range(5)
    ]
    assert len(set(runs)) > 1
    assert SoftDTWKMeans(5, init=init, n_init=5, random_state=0).fit(X).inertia_ == min(runs)


@pytest.mark.filterwarnings("error")
def test_empty_clusters_are_refilled(bumps):
    X, kinds = bumps
    init = np.array([0.0, 100, 200])[:, None].repeat(16, axis=1)
    model = SoftDTWKMeans(3, init=init).fit(X)
    assert adjusted_rand_score(kinds, model.labels_) == 1
    assert model.cluster_centers_.shape == (3, 16, 1)
    assert init[2, 0] == 200


def test_too_few_distinct_series_warn():
    with pytest.warns(ConvergenceWarning, match="found 2 distinct clusters of n_clusters=4"):
        model = SoftDTWKMeans(4, random_state=0).fit([[0, 1, 0], [5, 5, 9]] * 3)
    assert np.isfinite(model.cluster_centers_).all()
    assert adjusted_rand_score([0, 1] * 3, model.labels_) == 1


@pytest.mark.parametrize(
    "model",
    [SoftDTWKMeans(3, max_iter=1, max_iter_barycenter=1), SoftDTWNearestCentroid(max_iter=1)],
)
def test_running_out_of_iterations_warns(bumps, model):
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        model.fit(*bumps)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_votes_are_those_of_scikit_learn(ragged, rng, monkeypatch, weights):
    monkeypatch.setattr(neighbors, "_VALUES_AT_ONCE", 1)
    y = list("abcabca")
    queries = [rng.normal(size=(3, 2)) for _ in range(40)] + ragged[:2]
    values = np.array([[textbook_divergence(q, x).value for x in ragged] for q in queries], float)
    peer = KNeighborsClassifier(3, weights=weights, metric="precomputed").fit(np.eye(7), y)
    model = SoftDTWKNeighborsClassifier(3, weights=weights).fit(ragged, y)
    assert_allclose(model.predict_proba(queries), peer.predict_proba(values), atol=1e-9)
    assert_array_equal(model.predict(queries), peer.predict(values))
    assert_allclose(model.kneighbors(queries, 5), peer.kneighbors(values, 5), atol=1e-9)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("outputs", [(), (1,), (3,)])
def test_regression_is_that_of_scikit_learn(ragged, rng, weights, outputs):
    y, counts = rng.normal(size=(7, *outputs)), rng.uniform(size=12)
    queries = [rng.normal(size=(3, 2)) for _ in range(10)] + ragged[:2]
    values = np.array([[textbook_divergence(q, x).value for x in ragged] for q in queries], float)
    peer = KNeighborsRegressor(3, weights=weights, metric="precomputed").fit(np.eye(7), y)
    model = SoftDTWKNeighborsRegressor(3, weights=weights).fit(ragged, y)
    model = pickle.loads(pickle.dumps(model))
    assert_allclose(model.predict(queries), peer.predict(values), atol=1e-9, strict=True)
    assert_allclose(model.kneighbors(queries, 5), peer.kneighbors(values, 5), atol=1e-9)
    truth = rng.normal(size=(12, *outputs))
    assert model.score(queries, truth, counts) == pytest.approx(peer.score(values, truth, counts))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 2], r"X has 3 series, so y must have shape \(3,\) or"),
        (np.ones((3, 1, 1)), "X has 3 series"),
        ([1, np.nan, 3], r"y\[1\] holds NaN"),
        (["a", "b", "c"], "y must hold real numbers"),
    ],
)
def test_bad_targets_are_named(y, message):
    with pytest.raises((ValueError, TypeError), match=f"^SoftDTWKNeighborsRegressor: {message}"):
        SoftDTWKNeighborsRegressor().fit(np.eye(3), y)


def test_weighted_k_means_of_single_steps_is_that_of_scikit_learn(rng):
    X, weights = rng.normal(size=(40, 1)), rng.integers(0, 4, 40) / 2
    peer = KMeans(3, init=X[:3], tol=0).fit(X, sample_weight=weights)
    model = SoftDTWKMeans(3, init=X[:3], tol=1e-12)
    assert_array_equal(model.fit_predict(X, sample_weight=weights), peer.labels_)
    assert_allclose(model.cluster_centers_[:, 0], peer.cluster_centers_, atol=1e-6)
    assert model.inertia_ == pytest.approx(peer.inertia_)
    assert model.score(X, None, weights) == pytest.approx(peer.score(X, None, weights))
    squares = clone(model).fit_transform(X, sample_weight=weights)
    assert_allclose(squares, peer.transform(X) ** 2, atol=1e-5)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_seeds_follow_the_weights_and_ones_change_nothing(bumps, init):
    X = [[0], [1], [1000], [-1000]]
    for seed in range(5):
        model = SoftDTWKMeans(2, init=init, n_init=1, random_state=seed)
        centers = model.fit(X, sample_weight=[1, 1, 1e-12, 0]).cluster_centers_
        assert_allclose(np.sort(centers, axis=None), [0, 1], atol=1e-3)
    plain, ones = (clone(model).fit(bumps[0], None, weights) for weights in (None, 1))
    assert_array_equal(plain.cluster_centers_, ones.cluster_centers_)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1], r"sample_weight has shape \(2,\)"),
        ([1, -1, 1], r"sample_weight\[1\] is -1"),
        ([0, 0, 1], "n_clusters=2 needs as many series, .* n_samples=1 with a weight above 0"),
    ],
)
def test_bad_sample_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=f"^SoftDTWKMeans: {message}"):
        SoftDTWKMeans(2).fit(np.eye(3), sample_weight=weights)


def test_with_no_queries_a_series_is_held_against_the_others(rng, monkeypatch):
    monkeypatch.setattr(neighbors, "_VALUES_AT_ONCE", 1)
    X, y = rng.normal(size=(40, 1)), np.arange(40) % 3  # one step: the squared distance
    peer, model = KNeighborsClassifier(3).fit(X, y), SoftDTWKNeighborsClassifier(3).fit(X, y)
    distances, indices = peer.kneighbors()
    assert_allclose(model.kneighbors(), (distances**2, indices), atol=1e-12)
    assert_array_equal(model.predict(None), peer.predict(None))
    with pytest.raises(ValueError, match="n_neighbors=40 needs more training series"):
        model.kneighbors(n_neighbors=40)


def test_decisions_are_minus_the_values_to_the_centroids():
    X = [[0], [2], [5], [9]]
    three, two = (SoftDTWNearestCentroid().fit(X, y) for y in ([0, 0, 1, 2], [0, 0, 1, 1]))
    assert_allclose(three.decision_function([[2]]), [[-1, -9, -49]])
    assert_allclose(two.decision_function([[2], [7]]), [1 - 25, 36])


def test_with_no_iteration_the_centroids_are_the_means():
    model = SoftDTWNearestCentroid(max_iter=0).fit([[0, 4, 0], [2, 0, 6], [9, 9, 9]], [0, 0, 1])
    assert_allclose(model.centroids_[..., 0], [[1, 2, 3], [9, 9, 9]])


def test_neighbours_are_kept_as_a_copy():
    X = np.array([[0.0, 0], [9, 9]])
    model = SoftDTWKNeighborsClassifier().fit(X, [0, 1])
    X[:] = X[::-1]
    assert model.predict([[8, 8, 8]]) == [1]


def test_centroids_are_the_barycenters_of_the_classes(bumps):
    X, kinds = bumps
    model = SoftDTWNearestCentroid(gamma=0.5, length=12).fit(X, kinds)
    for kind, centroid in enumerate(model.centroids_):
        expected = sw.barycenter(X[kind::3], gamma=0.5, length=12, divergence=True)
        assert_allclose(centroid[:, 0], expected, atol=1e-6, equal_nan=False)


@every_model
@pytest.mark.parametrize("padded", [False, True])
def test_a_grid_search_over_a_pipeline(model, bumps, nan_padded, padded):
    X, kinds = bumps
    last = [LogisticRegression()] if isinstance(model, SoftDTWKMeans) else []
    pipeline = make_pipeline(FunctionTransformer(), model, *last)
    grid = {f"{type(model).__name__.lower()}__gamma": [0, 1.0]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise")
    assert search.fit(nan_padded(X) if padded else X, kinds).best_score_ == 1


def test_pandas_output_leaves_predict_alone(bumps):
    model = SoftDTWKMeans(2, random_state=0).set_output(transform="pandas").fit(bumps[0])
    assert list(model.transform(bumps[0]).columns) == ["softdtwkmeans0", "softdtwkmeans1"]
    assert_array_equal(model.predict(bumps[0]), model.labels_)


@every_model
def test_a_pickle_names_only_the_public_class_and_numpy(model, bumps):
    model, named = clone(model).fit(*bumps), set()

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    copy = Reader(io.BytesIO(pickle.dumps(model))).load()
    assert_array_equal(copy.predict(bumps[0]), model.predict(bumps[0]))
    state = model.__getstate__()
    assert all(name in model.get_params() or name.endswith("_") for name in state)
    assert all(
        type(value) in (int, float, bool, str, type(None), np.ndarray) for value in state.values()
    )
    others = {entry for entry in named if entry[0].split(".")[0] != "numpy"}
    assert others == {("softwarp.estimators", type(model).__name__)}


# What the first release pickles. Never edit these: a new attribute needs a default for them.
SHARED = {"gamma": 1.0, "divergence": True, "metric": "sqeuclidean", "band": None}
SHARED |= {"warp_penalty": 0.0, "threads": None, "n_features_in_": 2}
SERIES, BOTH = np.array([[[0.0], [0]], [[5], [5]]]), np.arange(2)
AVERAGED = {"length": None, "max_iter": 100, "tol": 1e-5, "n_iter_": 1}
FIRST_RELEASE = {
    "SoftDTWKMeans": AVERAGED
    | {"n_clusters": 2, "init": "k-means++", "n_init": 1, "max_iter_barycenter": 30}
    | {"random_state": 0, "cluster_centers_": SERIES, "labels_": BOTH, "inertia_": 0.0},
    "SoftDTWKNeighborsClassifier": {"n_neighbors": 1, "weights": "uniform", "classes_": BOTH}
    | {"series_": SERIES, "lengths_": np.array([2, 2]), "labels_": BOTH},
    "SoftDTWNearestCentroid": AVERAGED | {"classes_": BOTH, "centroids_": SERIES},
}


@pytest.mark.parametrize("name", FIRST_RELEASE)
def test_the_state_of_the_first_release_still_works(name):
    model = object.__new__(getattr(estimators, name))
    model.__setstate__(SHARED | FIRST_RELEASE[name])
    assert model.predict([[4, 5, 6], [1]]).tolist() == [1, 0]
    assert vars(clone(model).fit(SERIES, BOTH)).keys() == {*vars(model), "channels_first"}
    assert model.channels_first is False


@every_model
def test_predict_needs_a_fit_with_the_same_channels(model, bumps):
    with pytest.raises(NotFittedError):
        clone(model).predict(bumps[0])
    with pytest.raises(ValueError, match="training set have 1 channels, and those of X have 2"):
        clone(model).fit(*bumps).predict(np.ones((1, 4, 2)))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SoftDTWKMeans(0), "n_clusters must be at least 1"),
        (SoftDTWKMeans(4), "n_clusters=4 needs as many series"),
        (SoftDTWKMeans(2, init="first"), "init must be"),
        (SoftDTWKMeans(2, init=np.ones((3, 2))), "init has 3 series for 2 clusters"),
        (SoftDTWKMeans(2, init=np.ones((2, 2, 2))), "the series of init have 2 channels"),
        (SoftDTWKMeans(2, gamma=-1), "gamma must not be negative"),
        (SoftDTWKMeans(2, random_state="seven"), "random_state is not usable"),
        (SoftDTWKNeighborsClassifier(weights=np.ones(3)), "weights must be"),
        (SoftDTWKNeighborsClassifier(4), "n_neighbors=4 needs as many training series"),
        (SoftDTWKNeighborsClassifier(weights="near"), "weights must be"),
        (SoftDTWKNeighborsClassifier(weights="distance", divergence=False), ".* needs divergence"),
        (SoftDTWNearestCentroid(band=[[0, 2], [0]]), "band must be a radius"),
        (SoftDTWNearestCentroid(length=0), "length must be at least 1"),
    ],
)
def test_bad_parameters_are_named(model, message):
    X = [[1, 2], [3, 4], [5, 7]]
    with pytest.raises(ValueError, match=f"^{type(model).__name__}: {message}"):
        model.fit(X, [0, 1, 1]).predict(X)


def test_the_inertia_of_near_copies_is_not_negative_by_rounding(rng):
    X = (rng.normal(size=(1, 20)) + 1e-5 * rng.normal(size=(12, 20))).astype(np.float32)
    assert 0 <= SoftDTWKMeans(1, divergence=True, random_state=0).fit(X).inertia_ < 1e-4


def test_a_subclass_keeps_its_own_fit_and_transform(bumps):
    class Similarities(SoftDTWKMeans):
        def fit(self, X, y=None):
            return super().fit(X, y)

        def transform(self, X):
            return np.exp(-super().transform(X) / 10)

    model = Similarities(2, random_state=0)
    assert_array_equal(model.fit_transform(bumps[0]), model.transform(bumps[0]))
    assert_array_equal(model.fit_predict(bumps[0]), model.predict(bumps[0]))
