"""The files that release 0.1.0 wrote, the inputs that it was given, and the numbers that it gave.

A test in this folder fails when a change would break a user of that release. The change is then
at fault: nothing under 0.1.0/ is ever written again. These tests use the public API alone.
"""

import json
import math
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

VERSION = "0.1.0"
FILES = Path(__file__).parent / VERSION

# Relative to an array's largest entry. Instruction sets round in different places.
TOLERANCE = {"float64": 1e-13, "float32": 2e-6}


def wave(phase, *shape):
    """Irregular numbers that are the same everywhere, which NumPy's generators do not promise."""
    steps = np.arange(math.prod(shape)).reshape(shape)
    return np.sin(phase + 0.7 * steps + 0.13 * steps**2).round(4)


def ranges(n, m):
    """A window that no radius gives."""
    centers = np.arange(n) * (m - 1) // (n - 1)
    return np.stack([centers - 1, centers + 3], axis=1).clip(0, m)


def assert_as_released(subject, results):
    released = json.loads((FILES / "numbers" / f"{subject}.json").read_text())
    assert results.keys() == released.keys()
    for name, (dtype, entries) in released.items():
        got, expected = np.asarray(results[name]), np.array(entries, dtype)
        if dtype in TOLERANCE:
            bound = TOLERANCE[dtype] * np.nanmax(np.abs(expected), initial=0)
            assert_allclose(got, expected, 0, bound, err_msg=name, strict=True)
        else:
            assert_array_equal(got, expected, err_msg=name, strict=dtype != "str")
