import pytest
from aeon.datasets import load_gunpoint, load_italy_power_demand

import softwarp as sw


@pytest.mark.parametrize(
    ("load", "right", "total"), [(load_gunpoint, 136, 150), (load_italy_power_demand, 978, 1029)]
)
def test_nearest_neighbour_accuracy_is_that_of_the_ucr_archive(load, right, total):
    (train, train_labels), (test, test_labels) = load(split="train"), load(split="test")
    distances = sw.soft_dtw(test[:, None, 0, :, None], train[:, 0, :, None], gamma=0)
    correct = train_labels[distances.argmin(1)] == test_labels
    assert (correct.sum(), correct.size) == (right, total)
