"""What a back end without an operation composes is what the CPU's library gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from reference import METRICS
from sampling import sample
from softwarp._adapters import NUMPY
from softwarp._core import DEFAULTS, Call
from softwarp._operations import KERNELS

NAMES = [name for name, operation in KERNELS.items() if "cuda" not in operation.devices]
CELLS = [(0.0, 0.3), (0.6, 0.0), (0.6, -0.2)]
CASES = [(metric, *cell) for metric in METRICS for cell in CELLS]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("metric", "gamma", "penalty"), sample(CASES, 5))
def test_each_output_agrees(rng, name, metric, gamma, penalty):
    shapes = {"x": (2, 1, 5, 3), "y": (4, 6, 3)}
    if "slope" in name:
        shapes |= {"vx": shapes["x"], "vy": shapes["y"], "vgamma": (), "vwarp_penalty": ()}
    shapes |= {"alpha": ()} if "dilate" in name else {}
    shapes |= {"weights": (2, 4)} if KERNELS[name].sums else {}
    arrays = {key: np.array(rng.random(shape)) for key, shape in shapes.items()}
    options = {"caller": name, "metric": metric, "gamma": gamma, "warp_penalty": penalty}
    options |= {"band": 2, "y_lengths": np.array([6, 2, 3, 1])}
    call = Call(KERNELS[name], arrays, DEFAULTS | options, ("x", "y"))
    call = call.wanting(["gamma", "warp_penalty", "alpha"])

    native, composed = NUMPY.run(call), call.operation.composed(NUMPY, call)
    assert native.keys() == composed.keys()
    for key, output in native.items():
        assert_allclose(composed[key], output, atol=1e-11, equal_nan=False, err_msg=key)
