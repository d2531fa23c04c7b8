"""What each operation says of itself is what the library does."""

import numpy as np
import pytest

import reference
from softwarp._core import DEFAULTS, Call, host
from softwarp._core.batching import output_shapes
from softwarp._core.options import METRIC_NAMES
from softwarp._operations import KERNELS
from softwarp._operations.metrics import METRICS

SERIES = {"x": (2, 1, 5, 3), "y": (4, 6, 3)}
PER_PAIR = {"grad_gamma": (), "grad_warp_penalty": (), "values": ()}
MEASURE = PER_PAIR | {"grad_x": (5, 3), "grad_y": (6, 3)}
CASES = {
    "soft_dtw": (SERIES, MEASURE),
    "divergence": (SERIES, MEASURE),
    "alignment": (SERIES, {"out": (5, 6)}),
    "from_cost": ({"cost": (2, 4, 5, 6)}, PER_PAIR | {"grad_cost": (5, 6)}),
    "derivative": ({"cost": (2, 1, 5, 6), "directions[0]": (4, 5, 6)}, {"out": (5, 6)}),
    "move_counts": ({"cost": (2, 1, 5, 6), "penalty_directions[0]": (4, 3)}, {"out": (3,)}),
    "warp": (SERIES | {"signal": (2, 1, 6, 7)}, {"out": (5, 7)}),
    "dilate": (SERIES | {"alpha": (4,)}, MEASURE | {"grad_alpha": ()}),
    "sharp_divergence": (SERIES, MEASURE),
    "mean_cost_divergence": (SERIES, MEASURE),
    "soft_dtw_slope": (SERIES | {"vx": (2, 1, 5, 3), "vgamma": ()}, MEASURE),
    "divergence_slope": (SERIES | {"vy": (4, 6, 3), "vwarp_penalty": (1,)}, MEASURE),
}
SUMS = {"values": (2, 4), "grad_x": SERIES["x"], "grad_y": SERIES["y"]}


def arrays_of(name):
    return CASES[name][0] if name in CASES else CASES[name[:-4]][0] | {"weights": (2, 4)}


def call_of(name, rng):
    arrays = {key: rng.random(shape) for key, shape in arrays_of(name).items()}
    options = DEFAULTS | {
        "caller": name,
        "gamma": np.array(0.5),
        "y_lengths": np.array([6, 2, 3, 1]),
    }
    call = Call(KERNELS[name], arrays, options)
    if name not in CASES:
        return call._replace(wanted=("x", "y"))
    return call.wanting([key for key in call.inputs if not key.startswith("v")])


@pytest.mark.parametrize("name", KERNELS)
def test_the_library_fills_each_output_that_is_declared(name, rng):
    call = call_of(name, rng)
    shapes = output_shapes(call)
    assert shapes == ({k: (2, 4, *s) for k, s in CASES[name][1].items()} if name in CASES else SUMS)
    assert list(shapes) == call.output_names
    outputs = host.run_unchecked(
        call, {key: np.full(shape, np.nan) for key, shape in shapes.items()}
    )
    assert all(np.isfinite(output).all() for output in outputs.values())


@pytest.mark.parametrize("name", KERNELS)
def test_a_template_holds_no_array_and_gives_the_call_back(name, rng):
    call = call_of(name, rng)
    template, operands = call.split()
    assert template in {template}
    assert set(template.operands) == {"gamma", "y_lengths", *arrays_of(name)}
    assert template.filled(operands) == call


@pytest.mark.parametrize("metric", METRIC_NAMES)
def test_each_metric_declares_how_its_cost_grows_with_the_scale(metric, rng):
    x, y = 1e-4 * rng.standard_normal((2, 1, 3))
    (small,), (large,) = (reference.costs_and_slopes(k * x, k * y, metric)[0] for k in (1, 2))
    assert float(large[0] / small[0]) == pytest.approx(2 ** METRICS[metric].degree, rel=1e-4)
