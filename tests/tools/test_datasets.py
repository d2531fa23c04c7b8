"""The forms of a data set, through every function that takes one."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import softwarp as sw
from reference import assert_same_numbers
from softwarp.estimators import SoftDTWKMeans, SoftDTWKNeighborsClassifier, SoftDTWNearestCentroid


def labels(X):
    return np.arange(len(X)) % 2


USES = {
    "cdist": sw.cdist,
    "barycenter": lambda X: sw.barycenter(X).ravel(),
    "SoftDTWKMeans": lambda X: SoftDTWKMeans(2, random_state=0).fit_transform(X),
    "SoftDTWKNeighborsClassifier": lambda X: (
        SoftDTWKNeighborsClassifier(2).fit(X, labels(X)).kneighbors(X)[0]
    ),
    "SoftDTWNearestCentroid": lambda X: SoftDTWNearestCentroid().fit(X, labels(X)).centroids_,
}
every_use = pytest.mark.parametrize("name", USES)


@every_use
def test_ragged_forms_give_the_same_bits(name, ragged, nan_padded):
    boxed = np.empty(len(ragged), object)
    boxed[:] = ragged
    padded = nan_padded(ragged, extra=3)
    masked = np.ma.array(np.nan_to_num(padded, nan=7), mask=np.isnan(padded))
    lists = [series.tolist() for series in ragged]
    expected = USES[name](ragged)
    for form in padded, list(padded), masked, tuple(ragged), lists, boxed, pd.Series(ragged):
        assert_same_numbers(USES[name](form), expected)


@every_use
def test_two_axes_are_univariate_series(name, rng):
    X = rng.normal(size=(5, 8))
    expected = USES[name](X[..., None])
    for form in X, list(X), X.tolist(), pd.DataFrame(X), np.asfortranarray(X):
        assert_same_numbers(USES[name](form), expected)


@every_use
def test_the_data_are_not_written(name, ragged, nan_padded):
    X = nan_padded(ragged)
    X.flags.writeable = False
    USES[name](X)
    assert_array_equal(X, nan_padded(ragged))


nan = np.nan
BAD = {
    "inner NaN": ([[1, 2, 3], [1, nan, 3]], "series 1 of X has NaN at step 1"),
    "leading NaN": (np.array([[1, 2], [3, 4], [nan, 5]]), "series 2 of X has NaN at step 0"),
    "half a step": ([[[1, 2]], [[1, 2], [3, nan]]], "series 1 of X has NaN at step 1"),
    "all NaN": (np.array([[1, 2], [nan, nan]]), "series 1 of X is empty"),
    "no steps": ([[1, 2], [3], []], "series 2 of X is empty"),
    "no steps at all": (np.empty((3, 0)), "series 0 of X is empty"),
    "channels": ([np.ones((3, 2)), np.ones((3, 4))], "series 1 of X has 4 channels.* 0 has 2"),
    "one series": (np.ones(4), r"X has shape \(4,\).*pass \[X\]"),
    "one listed series": ([1.0, 2.0], r"series 0 of X has shape \(\).*pass \[X\]"),
    "four axes": (np.ones((2, 2, 2, 2)), r"X has shape \(2, 2, 2, 2\)"),
    "complex": ([[1, 2], [1j, 2]], "series 1 of X must hold real numbers"),
    "text": ("abc", "X is of type str, and must be .* a list of series"),
    "a mapping": ({"a": [1, 2], "b": [3]}, "X is of type dict"),
}


@every_use
@pytest.mark.parametrize("fault", BAD)
def test_bad_data_are_refused_by_series(name, fault):
    X, message = BAD[fault]
    with pytest.raises((ValueError, TypeError), match=f"^{name}: {message}"):
        USES[name](X)


@pytest.mark.parametrize("name", list(USES)[1:])
def test_a_fit_refuses_an_infinity_and_no_series(name):
    with pytest.raises(ValueError, match=f"^{name}: series 1 of X is infinite at step 2"):
        USES[name]([[1, 2], [1, 2, np.inf]])
    with pytest.raises(ValueError, match=f"^{name}: X holds no series"):
        USES[name]([])


@pytest.mark.parametrize("name", list(USES)[1:])
def test_a_fit_refuses_costs_that_overflow(name):
    with pytest.raises(ValueError, match=f"^{name}: the costs overflow"):
        USES[name]([[1e200, 0], [0, 1], [-1e200, 5], [3, 1e200]])


def test_a_missing_package_names_its_extra():
    script = """
import sys
sys.modules.update(dict.fromkeys(["scipy", "sklearn", "matplotlib", "tqdm"]))
import softwarp as sw
assert sw.cdist([[1.0], [3.0]])[0, 1] == 4
for use in (
    "sw.cdist([[1]], progress=True)",
    "sw.barycenter([[1]])",
    "import softwarp.estimators",
    "import softwarp.plot",
):
    try:
        exec(use)
    except ImportError as error:
        print(str(error).split()[-1])
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert printed == [f"'softwarp[{x}]'" for x in ("progress", "barycenter", "estimators", "plot")]
