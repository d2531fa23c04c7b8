from math import inf

import numpy as np
import pytest
from aeon.datasets import load_gunpoint, load_italy_power_demand

import softwarp as sw

X, Y = [1, 3, 2], [0, 1.5, 2.5, 3, 1.5, 4]


@pytest.mark.parametrize(
    ("load", "right", "total"), [(load_gunpoint, 136, 150), (load_italy_power_demand, 978, 1029)]
)
def test_nearest_neighbour_accuracy_is_that_of_the_ucr_archive(load, right, total):
    (train, train_labels), (test, test_labels) = load(split="train"), load(split="test")
    distances = sw.soft_dtw(test[:, None, 0, :, None], train[:, 0, :, None], gamma=0)
    correct = train_labels[distances.argmin(1)] == test_labels
    assert (correct.sum(), correct.size) == (right, total)


@pytest.mark.parametrize(
    ("options", "value"),
    [
        ({}, 4.496754061225333),
        ({"moves": "symmetric2"}, 5.065926095380565),
        ({"moves": sw.Moves(weights=(1, 0.1, 0.1))}, -1.5769062064669228),
        ({"moves": "monotonic"}, 5.10267365821101),
        ({"y_slack": (inf, 0)}, 2.9492727479479073),
        ({"y_slack": (0, inf)}, -0.26880764125479706),
        ({"y_slack": inf}, -1.570545903584517),
    ],
    ids=str,
)
def test_soft_values_are_those_of_ddtw(options, value):
    assert sw.soft_dtw(X, Y, gamma=1, **options) == pytest.approx(value, rel=1e-12)


@pytest.mark.parametrize(
    ("options", "value"),
    [
        pytest.param({}, 5.75, id="default"),
        pytest.param({"moves": "symmetric2"}, 6.25, id="dtw-python"),
        pytest.param({"moves": sw.Moves(penalties=(0, 0.5, 0.5))}, 7.25, id="librosa-weights_add"),
        pytest.param({"moves": "monotonic"}, 5.75, id="monotonic-alignment-search"),
        pytest.param({"y_slack": inf}, 0.75, id="librosa-subseq"),
        pytest.param({"x_slack": 1, "y_slack": 1}, 0.75, id="dtaidistance-psi"),
    ],
)
def test_hard_values_are_those_of_the_peers(options, value):
    assert sw.soft_dtw(X, Y, gamma=0, **options) == value


def test_durations_are_those_of_monotonic_alignment_search():
    assert np.bincount(sw.best_path(X, Y, moves="monotonic")[:, 0]).tolist() == [2, 2, 2]


def test_the_profile_is_that_of_librosa():
    assert sw.search(X, Y).profile.tolist() == [14, 2.75, 0.75, 1.5, 0.75, 4.75]


def test_the_global_alignment_kernel_is_that_of_tslearn():
    kernel = np.exp(-sw.divergence(X, Y, metric="gak"))
    assert kernel == pytest.approx(0.01496899260860847, rel=1e-12)
