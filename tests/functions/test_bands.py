import itertools

import numpy as np
import pytest

import softwarp as sw
from reference import window

SHAPES = list(itertools.product([1, 2, 3, 6, 7, 13, 40, 101], repeat=2))


@pytest.mark.parametrize("radius", [0, 1, 5, 1000])
def test_sakoe_chiba_has_the_cells_of_tslearn(radius):
    from tslearn.metrics import sakoe_chiba_mask

    for n, m in SHAPES:
        ranges = sw.bands.sakoe_chiba(n, m, radius)
        np.testing.assert_array_equal(window(n, m, ranges), sakoe_chiba_mask(n, m, radius))
        assert sw.soft_dtw(np.zeros(n), np.zeros(m), band=ranges, gamma=0) == 0


@pytest.mark.parametrize("slope", [1.0, 1.3, 2.0, 3.0])
def test_itakura_has_the_cells_of_tslearn_or_refuses_where_it_does(slope):
    from tslearn.metrics import itakura_mask

    for n, m in SHAPES:
        try:
            mask = itakura_mask(n, m, slope)
        except RuntimeWarning:
            with pytest.raises(ValueError, match="leaves no path"):
                sw.bands.itakura(n, m, slope)
        else:
            np.testing.assert_array_equal(window(n, m, sw.bands.itakura(n, m, slope)), mask)


@pytest.mark.parametrize("radius", [0, 1, 2, 7])
def test_a_radius_keeps_the_cells_of_its_definition(radius):
    for n, m in SHAPES:
        visited = sw.alignment_from_cost(np.zeros((n, m)), band=radius) > 0
        np.testing.assert_array_equal(visited, window(n, m, radius))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: sw.bands.sakoe_chiba(0, 3), ValueError, "n must be at least 1, got 0"),
        (lambda: sw.bands.sakoe_chiba(3, 3, -1), ValueError, "radius must be at least 0"),
        (lambda: sw.bands.itakura(3, 2.5), TypeError, "m must be an integer, got 2.5"),
        (lambda: sw.bands.itakura(3, 3, 0.5), ValueError, "max_slope.*at least 1, got 0.5"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
