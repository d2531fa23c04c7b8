"""The library's broadcasting of batch axes, against a loop over the pairs."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sampling import sample
from softwarp._core import DEFAULTS, host

AXES = [(), (1,), (3,), (2, 1), (2, 3), (1, 3), (4, 1, 1), (4, 2, 3)]
LAYOUTS = {"C": np.ascontiguousarray, "F": np.asfortranarray, "reversed": np.flip}


def values_and_gradients(x, y, lengths, gaps=False, **options):
    batch = np.broadcast_shapes(x.shape[:-2], y.shape[:-2], lengths.shape)
    room = tuple(extent + gaps for extent in batch)
    outputs = {
        name: np.full(room + core, np.nan)[*map(slice, batch), ...]
        for name, core in [("values", ()), ("grad_x", x.shape[-2:])]
    }
    options = {"caller": "mine", **DEFAULTS, "x_lengths": lengths, **options}
    host.launch("soft_dtw", {"x": x, "y": y}, options, outputs)
    return outputs.values()


@pytest.mark.parametrize(
    ("x_axes", "y_axes", "length_axes", "layout", "integers", "gaps", "triangle"),
    sample(itertools.product(AXES, AXES, AXES, LAYOUTS, ["i4", "i8"], *[[False, True]] * 2), 200),
)
def test_any_batch_axes_give_each_pair_its_own_results(
    rng, x_axes, y_axes, length_axes, layout, integers, gaps, triangle
):
    x, y = (LAYOUTS[layout](rng.normal(size=(*axes, 4, 2))) for axes in (x_axes, y_axes))
    lengths = np.array(rng.integers(1, 5, length_axes), integers, order="F")
    values, gx = values_and_gradients(x, y, lengths, gaps, triangle=() if triangle else None)
    for pair in np.ndindex(values.shape):
        a, b = (np.broadcast_to(series, (*values.shape, 4, 2))[pair] for series in (x, y))
        n = np.array(np.broadcast_to(lengths, values.shape)[pair], np.int64)
        value, gradient = values_and_gradients(a, b, n)
        kept = not triangle or len(pair) < 2 or pair[-1] >= pair[-2]
        assert values[pair] == value * kept
        assert_array_equal(gx[pair], gradient * kept)


def test_axes_that_do_not_broadcast_and_a_short_output_are_refused():
    x, options = np.ones((2, 4, 1)), {"caller": "mine"}
    with pytest.raises(ValueError, match="mine: the batch axes do not broadcast: y has an extent"):
        host.launch("soft_dtw", {"x": x, "y": np.ones((3, 4, 1))}, options, {"values": np.ones(3)})
    with pytest.raises(ValueError, match="mine: values must have an entry for each of 2 pairs"):
        host.launch("soft_dtw", {"x": x, "y": x}, options, {"values": np.ones(1)})
