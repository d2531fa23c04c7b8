"""Derivatives of orders 1 to 3.

The rules are shared, so the checker sees their widest range in PyTorch, where it is quickest. The
other two frameworks meet the checker on fewer cases, and are held to PyTorch on the rest.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import reference
import softwarp as sw
from adapters.libraries import Torch, climb
from adapters.problems import CASES, COVER, directions_for, problem, share_of, weighted
from reference import METRICS
from sampling import EVERYTHING


def test_the_slow_checks_share_no_case_and_reach_every_function_metric_and_layout():
    def axes(cases):
        return [set(axis) for axis in zip(*(case.split("-") for case in cases), strict=True)]

    assert len(set(COVER)) == len(COVER)
    assert axes(COVER) == axes(CASES)


@pytest.mark.parametrize("case", share_of("our checker"))
def test_the_rules_pass_the_checker_in_both_modes(case):
    f, args = problem(case, Torch())
    sw.assert_grad(f, *args, order=2, modes=("reverse", "forward"), unconnected="error")


@pytest.mark.parametrize("case", CASES)
def test_each_order_is_the_slope_of_the_one_below(case):
    torch = Torch()
    f, args = problem(case, torch)
    f, directions = weighted(f, args, torch), directions_for(args, torch)

    def moved(order, step):
        shifted = [a + step * v for a, v in zip(args, directions, strict=True)]
        return climb(torch, f, directions, order)(*shifted)

    for order in 2, 3:
        slopes = [
            (a - b) / 2e-6
            for a, b in zip(moved(order - 1, 1e-6), moved(order - 1, -1e-6), strict=True)
        ]
        for got, expected in zip(moved(order, 0), slopes, strict=True):
            assert_allclose(
                torch.numpy(got), torch.numpy(expected), rtol=1e-5, atol=1e-6, equal_nan=False
            )


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
@pytest.mark.parametrize("given", ["costs", "series"][: 1 + EVERYTHING])
def test_the_checker_passes_orders_one_to_three(library, compiled, given):
    if given == "costs":
        f, args = sw.soft_dtw_from_cost, [library.tensor([[0.3, 1.1], [-0.4, 0.7], [0.9, 0.2]])]
    else:
        f, args = problem("soft_dtw-sqeuclidean-plain", library)
    options = {"order": 3, "unconnected": "error"}
    if compiled and isinstance(library, Torch):
        # A compiled function has no second backward pass, so the derivatives are compiled with it.
        f = library.module.func.grad(lambda *a, f=f: f(*a).sum(), tuple(range(len(args))))
        options["compiled"] = library.compile
    elif compiled:
        f = library.compile(f)
    sw.assert_grad(f, *args, **options)


@pytest.mark.parametrize("case", share_of("compiled third order"))
def test_the_compiled_third_order_is_that_of_eager_pytorch(library, case):
    def third(library, compile):
        # torch.compile fails on any NumPy array that it first meets inside torch.func.grad.
        f, args = problem(case, library, ranges_in_numpy=False)
        gradients = climb(library, weighted(f, args, library), directions_for(args, library), 3)
        return [library.numpy(gradient) for gradient in compile(gradients)(*args)]

    if isinstance(library, Torch):
        func = library.module.func
        library.grad = lambda f: lambda *args: func.grad(lambda args: f(*args).sum())(args)
    expected = third(Torch(), lambda f: f)
    for got, wanted in zip(third(library, library.compile), expected, strict=True):
        assert_allclose(got, wanted, rtol=1e-9, atol=1e-11, equal_nan=False)


@pytest.mark.parametrize("order", [1, 2, 3, 4, 5])
def test_every_order_in_the_costs_is_a_cumulant_of_the_paths(library, rng, order):
    cost, direction = rng.standard_normal((2, 4, 3))
    cost[1, 2] = np.inf
    gradients = climb(library, sw.soft_dtw_from_cost, [library.tensor(direction)], order)
    expected = reference.Paths(cost).derivative(*[direction] * (order - 1))
    reference.assert_gradient(library.numpy(gradients(library.tensor(cost))[0]), expected)


def test_the_sixth_order_is_refused(library, rng):
    cost, *directions = (library.tensor(a) for a in rng.standard_normal((5, 4, 3)))
    with pytest.raises(NotImplementedError, match="derivative 6 of Soft-DTW, and the limit is 5"):
        library.grad(lambda cost: sw.derivative_from_cost(cost, *directions))(cost)


def every_order(library, f, arrays, directions):
    args, directions = ([library.tensor(a) for a in group] for group in (arrays, directions))
    return [
        [library.numpy(gradient) for gradient in climb(library, f, directions, order)(*args)]
        for order in (1, 2, 3)
    ]


@pytest.mark.parametrize("function", [sw.soft_dtw, sw.divergence, sw.alignment])
@pytest.mark.parametrize("metric", METRICS)
def test_padding_equal_points_and_zero_steps_spoil_no_order(rng, function, metric):
    x, y = rng.standard_normal((2, 5, 2))
    x[1], x[2], y[2] = y[1], 0, 0
    directions = [*rng.standard_normal((2, 5, 2)), 0.3, -0.7]

    def f(x, y, gamma, penalty, **lengths):
        return function(x, y, gamma=gamma, warp_penalty=penalty, metric=metric, **lengths) ** 2

    cut = [directions[0][:3], directions[1][:4], *directions[2:]]
    alone = every_order(Torch(), f, [x[:3], y[:4], 0.8, 0.1], cut)
    x[3:], y[4:] = np.nan, np.inf
    padded = every_order(
        Torch(), lambda *args: f(*args, x_lengths=3, y_lengths=4), [x, y, 0.8, 0.1], directions
    )
    for (gx, gy, *scalars), expected in zip(padded, alone, strict=True):
        assert not gx[3:].any()
        assert not gy[4:].any()
        for got, wanted in zip([gx[:3], gy[:4], *scalars], expected, strict=True):
            assert np.isfinite(wanted).all()
            assert_allclose(got, wanted, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("metric", METRICS)
def test_each_framework_treats_kinks_and_padding_alike(library, rng, metric):
    x, y = rng.standard_normal((2, 5, 2))
    x[1], x[2], y[2], x[4] = y[1], 0, 0, np.nan
    directions = rng.standard_normal((2, 5, 2))

    def third(library, f, compile):
        gradients = climb(library, f, [library.tensor(v) for v in directions], 3)
        return [library.numpy(g) for g in compile(gradients)(library.tensor(x), library.tensor(y))]

    padded = lambda x, y: sw.soft_dtw(x, y, metric=metric, x_lengths=4)  # noqa: E731
    got = third(library, padded, (lambda f: f) if isinstance(library, Torch) else library.compile)
    expected = third(Torch(), lambda x, y: sw.soft_dtw(x[:4], y, metric=metric), lambda f: f)
    assert np.isfinite(got).all()
    assert_allclose(got, expected, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("function", [sw.soft_dtw_from_cost, sw.alignment_from_cost, sw.softmin])
def test_a_forbidden_cell_acts_as_a_very_costly_one_at_every_order(rng, function):
    cost, direction = rng.standard_normal((2, 4, 3))

    def orders(forbidden):
        cost[1, 2] = cost[3, 0] = forbidden
        f = lambda cost, gamma: function(cost, gamma=gamma) ** 2  # noqa: E731
        return every_order(Torch(), f, [cost, 0.7], [direction, 0.4])

    for got, expected in zip(orders(np.inf), orders(200.0), strict=True):
        assert_allclose(got[0], expected[0], atol=1e-12, equal_nan=False)
        assert_allclose(got[1], expected[1], atol=1e-12, equal_nan=False)


def test_at_gamma_zero_only_the_costs_along_the_path_are_curved():
    a, b = [1.0, 2, 2, 3], [1.0, 2, 3, 4]
    f = lambda x, gamma: sw.soft_dtw(x, b, gamma=gamma)  # noqa: E731
    first, second, third = every_order(Torch(), f, [a, 0.0], [np.ones(4), 1.0])
    assert_array_equal(first[0], [0, 0, 0, -2])
    assert_array_equal(second[0], [2, 2, 2, 4])
    assert not third[0].any()


@pytest.mark.parametrize("metric", METRICS)
def test_bad_data_spoils_every_order_of_its_own_pair_alone(rng, metric):
    x, y, vx, vy = rng.standard_normal((4, 2, 4, 2))
    x[1, 2, 0] = np.inf
    f = lambda x, y: sw.soft_dtw(x, y, metric=metric)  # noqa: E731
    for gradients in every_order(Torch(), f, [x, y], [vx, vy]):
        assert np.isfinite(np.array(gradients)[:, 0]).all()
        assert np.isnan(np.array(gradients)[:, 1]).all()


@pytest.mark.parametrize("metric", METRICS)
def test_many_channels_have_the_curvature_of_the_textbook(rng, metric):
    x, vx, y = rng.standard_normal((3, 4, 19))
    f = lambda x: sw.soft_dtw(x, y, metric=metric, gamma=5.0)  # noqa: E731
    ahead, behind = (
        reference.textbook(x + np.longdouble(t) * vx, y, metric, gamma=5.0).gx
        for t in (1e-6, -1e-6)
    )
    reference.assert_gradient(every_order(Torch(), f, [x], [vx])[1][0], (ahead - behind) / 2e-6)
