"""Every back end passes the tests of this folder.

`backend` has softwarp's functions, and takes and returns NumPy arrays.
"""

import random
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import softwarp
from devices import DEVICES, OnDevice
from reference import assert_same_numbers, relative_error
from sampling import EVERYTHING

SLOWEST = (
    "keep_their_digits[emulated-4096",
    "keep_their_digits[tensorflow-4096",
    "summed_without_drift[tensorflow-(4096",
    "same_bits_in_any_batch[tensorflow",
    "padding_changes_nothing_and_gets_no_gradient[tensorflow",
)
GENERAL_CASES = 30 if EVERYTHING else 1


def pytest_collection_modifyitems(items):
    """Sample the plain sweep, which is many times slower than all other back ends together.

    It has no moves or slack. Its cases with those compile a call of the CPU's kernels, and are
    always a small sample.
    """
    left_out, cases = set(), defaultdict(list)
    for item in items:
        if not EVERYTHING and any(slow in item.name for slow in SLOWEST):
            left_out.add(item)
        elif item.path.parent == Path(__file__).parent and "[tensorflow" in item.name:
            cases[item.originalname, item.path.name == "test_moves_and_slack.py"].append(item)
    for (name, general), own in cases.items():
        if general:
            left_out.update(random.Random(name).sample(own, max(len(own) - GENERAL_CASES, 0)))
        elif not EVERYTHING:
            left_out.update(random.Random(name).sample(own, 2 * len(own) // 3))
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture(params=[*softwarp.build_info()["available_isas"], *DEVICES, "tensorflow"])
def backend(request, monkeypatch):
    if request.param in DEVICES:
        return OnDevice.of(request.param, monkeypatch)
    if request.param == "tensorflow":
        from conformance.plain_sweep import plain_sweep

        return plain_sweep(monkeypatch)
    monkeypatch.setenv("SOFTWARP_ISA", request.param)
    assert softwarp.build_info()["isa"] == request.param
    return softwarp


@pytest.fixture
def assert_repeated(request):
    """For one pair's result in two batches. The library's own kernels promise the same bits.

    TensorFlow orders its sums by the shape, so the plain sweep promises a few roundings.
    """
    if request.node.callspec.params["backend"] != "tensorflow":
        return assert_same_numbers

    def assert_within_rounding(got, expected):
        assert relative_error(got, expected) <= max(np.finfo(got.dtype).eps, 1e-12)

    return assert_within_rounding
