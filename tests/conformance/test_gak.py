"""What is particular to metric="gak". The other files of this folder run it with the rest."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def test_it_gives_the_normalised_kernel_that_tslearn_gave(backend):
    x, y = np.array([1.0, 3, 2]), np.array([0, 1.5, 2.5, 3, 1.5, 4])
    kernel = np.exp(-backend.divergence(x, y, metric="gak"))
    assert kernel == pytest.approx(0.01496899260860847, rel=1e-13)


def test_one_cost_and_its_slope_keep_their_digits_at_every_distance(backend, dtype):
    gaps = np.geomspace(1e-12, 1e6, 120).astype(dtype)
    x = gaps[:, None, None]
    costs, (slopes, _) = backend.soft_dtw_value_and_grad(x, np.zeros_like(x), metric="gak")
    with mpmath.workdps(60):

        def cost(gap):
            return gap**2 / 2 + mpmath.log(2 - mpmath.exp(-(gap**2) / 2))

        exact = [(cost(gap), mpmath.diff(cost, gap)) for gap in map(mpmath.mpf, gaps.tolist())]
    found = np.stack([costs, slopes.ravel()], 1)
    assert_allclose(found, np.array(exact, float), rtol=4 * np.finfo(dtype).eps, atol=0)


def test_a_cost_that_overflows_forbids_its_cell_at_the_second_order_too(backend, dtype):
    huge = np.finfo(dtype).max / 2
    x, v = np.array([0, huge, 1], dtype), np.array([1, 4, 0], dtype)
    assert backend.soft_dtw(x, x, metric="gak") == 0
    hx, hy = backend.soft_dtw_hvp(x, x, (v, 0 * v), metric="gak")
    assert_array_equal([hx, hy], [2 * v, -2 * v])
