"""A band that is a part of the length, which each pair and each term takes of its own."""

import numpy as np
import pytest

from reference import assert_gradient, assert_value, textbook

# The lengths of x and y, and a tenth of the longer, rounded with halves going up.
TENTHS = [(4, 3, 0), (5, 5, 1), (14, 9, 1), (9, 15, 2), (25, 25, 3), (44, 30, 4), (70, 145, 15)]


def bumps(n, m):
    """Series that a wider band would align better."""
    return np.exp(-(np.linspace(-1, 5, n) ** 2))[:, None], np.exp(-(np.linspace(-5, 1, m) ** 2))[
        :, None
    ]


@pytest.mark.parametrize("gamma", [0, 0.1])
def test_each_pair_of_a_ragged_batch_has_its_own_radius(backend, dtype, gamma, nan_padded):
    pairs = [[series.astype(dtype) for series in bumps(n, m)] for n, m, _ in TENTHS]
    x, y = (nan_padded(side).astype(dtype) for side in zip(*pairs, strict=True))
    n, m, radii = np.array(TENTHS).T
    values = backend.soft_dtw(x, y, gamma=gamma, band=0.1, x_lengths=n, y_lengths=m)
    for value, (a, b), radius in zip(values, pairs, radii, strict=True):
        assert_value(value, textbook(a, b, gamma=gamma, band=radius).value, gamma, len(a) + len(b))


@pytest.mark.parametrize(("n", "m", "radius"), TENTHS[-3:])
def test_the_alignment_is_that_of_the_radius(backend, n, m, radius):
    x, y = bumps(n, m)
    assert_gradient(backend.alignment(x, y, band=0.1), textbook(x, y, band=radius).alignment)


def test_each_term_of_a_divergence_has_its_own_radius(backend):
    x, y = bumps(12, 40)
    xy, xx, yy = textbook(x, y, band=4), textbook(x, x, band=1), textbook(y, y, band=4)
    value, (gx, gy) = backend.divergence_value_and_grad(x, y, band=0.1)
    assert_value(value, xy.value - xx.value / 2 - yy.value / 2, 1, 52)
    assert_gradient(gx, xy.gx - (xx.gx + xx.gy) / 2)
    assert_gradient(gy, xy.gy - (yy.gx + yy.gy) / 2)
