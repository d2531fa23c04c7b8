"""The commonest NumPy call skips the general checks, and must not show it."""

import pytest
from numpy.testing import assert_equal

import softwarp as sw

SHAPES = [((5,), (7,)), ((5, 2), (7, 2)), ((3, 5, 2), (3, 7, 2)), ((1, 1, 1), (1, 1, 1))]


@pytest.mark.parametrize("name", ["soft_dtw", "divergence"])
@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_it_gives_the_types_shapes_and_bits_of_the_general_route(name, shapes, dtype, rng):
    def results(**options):
        x, y = (array[::-1] for array in series)
        value, gradients = getattr(sw, f"{name}_value_and_grad")(x, y, gamma=0.3, **options)
        found = getattr(sw, name)(x, y, gamma=0.3, **options), value, *gradients
        return [(type(a), a.dtype, a.shape, a.tobytes()) for a in found]

    series = [rng.standard_normal(shape).astype(dtype) for shape in shapes]
    assert_equal(results(), results(threads=1))
