"""Pickles of fitted estimators."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone

from release.record import FILES, assert_as_released, wave
from softwarp import estimators

# scikit-learn warns of any pickle from another version of its own.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

SERIES = [wave(k, n, 2) + k % 3 for k, n in enumerate([5, 8, 6, 7, 4, 8, 6, 5, 7])]
LABELS = ["low", "middle", "high"] * 3
QUERIES = [wave(20 + k, n, 2) + 0.7 * k for k, n in enumerate([4, 11, 6, 7])]

_SHARED = {"gamma": 0.4, "band": 3, "warp_penalty": 0.1, "threads": 1}
PARAMETERS = {
    "SoftDTWKMeans": {
        **_SHARED,
        "n_clusters": 3,
        "divergence": True,
        "metric": "euclidean",
        "init": "random",
        "n_init": 2,
        "length": 5,
        "max_iter": 40,
        "max_iter_barycenter": 50,
        "tol": 1e-3,
        "random_state": 1,
    },
    "SoftDTWKNeighborsClassifier": {
        **_SHARED,
        "n_neighbors": 4,
        "weights": "distance",
        "divergence": True,
        "metric": "manhattan",
    },
    "SoftDTWNearestCentroid": {
        **_SHARED,
        "divergence": False,
        "metric": "euclidean",
        "length": 4,
        "max_iter": 200,
        "tol": 1e-3,
    },
}
ATTRIBUTES = {
    "SoftDTWKMeans": ["cluster_centers_", "labels_", "inertia_", "n_iter_"],
    "SoftDTWKNeighborsClassifier": ["classes_", "series_", "lengths_", "labels_"],
    "SoftDTWNearestCentroid": ["classes_", "centroids_", "n_iter_"],
}


def load(name):
    return pickle.loads((FILES / f"{name}.pickle").read_bytes())


def results(name):
    model = load(name)
    found = {key: getattr(model, key) for key in [*ATTRIBUTES[name], "n_features_in_"]}
    found["predict"] = model.predict(QUERIES)
    found["score"] = model.score(QUERIES, LABELS[:4])
    if name == "SoftDTWKMeans":
        found["transform"] = model.transform(QUERIES)
        found["feature names"] = model.get_feature_names_out().astype(str)
    elif name == "SoftDTWKNeighborsClassifier":
        found["predict_proba"] = model.predict_proba(QUERIES)
        found["distances"], found["neighbors"] = model.kneighbors(QUERIES)
        found["own distances"], found["own neighbors"] = model.kneighbors()
    else:
        found["decision_function"] = model.decision_function(QUERIES)
    return found


@pytest.mark.parametrize("name", PARAMETERS)
def test_a_pickle_gives_the_same_numbers(name):
    assert_as_released(name, results(name))


@pytest.mark.parametrize("name", PARAMETERS)
def test_a_pickle_keeps_its_parameters_and_has_the_defaults_of_newer_ones(name):
    model, made = load(name), getattr(estimators, name)(**PARAMETERS[name])
    assert type(model) is type(made)
    assert model.get_params() == made.get_params()
    assert repr(model) == repr(made)


@pytest.mark.parametrize("name", PARAMETERS)
def test_a_pickle_is_fitted_again_as_a_new_estimator_is(name):
    model = load(name)
    refitted, new = (each.fit(SERIES[3:], LABELS[3:]) for each in (model, clone(model)))
    for key in ATTRIBUTES[name]:
        np.testing.assert_array_equal(getattr(refitted, key), getattr(new, key))
