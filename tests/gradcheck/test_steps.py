"""How far f is moved, and functions with a solver or stairs inside."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from gradcheck.collection import relu, softmax, softmax_vjp
from softwarp.gradcheck import assert_grad, check_grad

DTYPES = pytest.mark.parametrize("dtype", ["float32", "float64"])
TAME = {
    "sine": (np.sin, lambda u, x: u * np.cos(x)),
    "squares": (lambda x: (x * x).sum(), lambda u, x: 2 * u * x),
    "relu": (relu, lambda u, x: u * (x > 0)),
    "unused": (lambda x: np.ones((), x.dtype), lambda u, x: 0 * x),
    "softmax": (softmax, softmax_vjp),
    "wrong": (np.sin, lambda u, x: 2 * u * np.cos(x)),
}


@DTYPES
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "scale"), [*((name, 1) for name in TAME), ("sine", 1e-4), ("squares", 1e4)]
)
def test_f_is_called_within_one_percent_of_the_scale(name, scale, seed, dtype):
    x = scale * np.random.default_rng(seed).standard_normal(12).astype(dtype)
    (f, vjp), points = TAME[name], []

    def watched(x):
        points.append(x)
        return f(x)

    report = check_grad(watched, x, vjp=lambda args, u: vjp(u, *args), seed=seed)
    assert report.verdict == ("fail" if name == "wrong" else "pass")
    assert (np.abs(points - x) <= 0.01 * np.maximum(np.abs(x), np.sqrt(np.mean(x * x)))).all()


def fixed_point(a):
    x = np.ones_like(a)
    for _ in range(1000):
        x, last = np.cos(a * x), x
        if np.abs(x - last).max() < 1e-4:
            return x
    pytest.fail(f"the iteration would never end at {a}")


def fixed_point_vjp(args, u):
    x = fixed_point(*args)
    sine = np.sin(args[0] * x)
    return -u * x * sine / (1 + args[0] * sine)


@DTYPES
@pytest.mark.parametrize("seed", range(5))
def test_an_iteration_is_not_driven_to_where_it_never_ends(seed, dtype):
    a = np.array([0.9, 0.5], dtype)
    assert check_grad(fixed_point, a, vjp=fixed_point_vjp, seed=seed).calls < 1000
    assert_grad(fixed_point, a, vjp=fixed_point_vjp, seed=seed, tolerance=1e-2)
    doubled = check_grad(
        fixed_point, a, vjp=lambda args, u: 2 * fixed_point_vjp(args, u), seed=seed
    )
    assert doubled.verdict == "fail"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("factor", "tolerance", "verdict"), [(1, None, "fail"), (1, 1e-2, "pass"), (1.03, 1e-2, "fail")]
)
def test_a_tolerance_allows_for_a_solver_and_no_more(factor, tolerance, verdict, seed):
    def decay(rates):
        return solve_ivp(lambda t, y: -rates * y, (0, 2), np.ones(3)).y[:, -1]

    def vjp(args, u):
        return -2 * factor * u * np.exp(-2 * args[0])

    report = check_grad(decay, np.array([0.5, 1, 1.5]), vjp=vjp, tolerance=tolerance, seed=seed)
    assert report.verdict == verdict


@pytest.mark.parametrize("seed", range(10))
def test_a_tolerance_holds_for_each_output_though_their_sum_cancels(seed):
    rates = np.array([1.0, 1.0, 1.0, 1.0])
    errors = 1 + 0.009 * np.array([1, -1, 1, -1])
    report = check_grad(
        lambda t: rates * t, 2.0, vjp=lambda args, u: u @ errors, tolerance=1e-2, seed=seed
    )
    assert report.resolution >= 0.009


@DTYPES
@pytest.mark.parametrize("size", [20, 3000])
@pytest.mark.parametrize("summed", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_fine_stairs_are_not_blamed(seed, summed, size, dtype):
    def f(x):
        return x.round(3).sum() if summed else x.round(3)

    x = np.linspace(-7, 7, size, dtype=dtype)
    assert check_grad(f, x, vjp=lambda args, u: 0 * args[0], seed=seed).verdict != "fail"


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("a", [np.array([1.2, 0.01]), np.array([1, 0.1], "float32")])
def test_the_error_of_a_solver_is_not_taken_for_rounding(a, seed):
    for tolerance in None, 5e-2:
        report = check_grad(fixed_point, a, vjp=fixed_point_vjp, seed=seed, tolerance=tolerance)
        assert report or tolerance is None


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("f", "dtype"),
    [
        (lambda x: np.sin(x.astype("float16")).astype("float64"), "float64"),
        (lambda x: np.log(1 + np.exp(x - 6)), "float32"),
        (lambda x: x + 100 - 100, "float32"),
    ],
)
def test_a_zero_gradient_does_not_pass_on_fine_stairs_of_rounding(f, dtype, seed):
    x = np.linspace(-1, 1, 20, dtype=dtype)
    assert not check_grad(f, x, vjp=lambda args, u: 0 * u, seed=seed)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("summed", [False, True])
@pytest.mark.parametrize(
    ("dtype", "frequency", "slope"),
    [("float64", 1e7, 0.5), ("float64", 1e6, 1e-3), ("float32", 1e4, 0.5)],
)
def test_a_fine_ripple_is_part_of_the_slope(dtype, frequency, slope, summed, seed):
    def f(x):
        y = x + slope * np.sin(frequency * x) / frequency
        return y.sum() if summed else y

    x = np.random.default_rng(seed).standard_normal(4).astype(dtype)
    assert_grad(f, x, vjp=lambda args, u: u * (1 + slope * np.cos(frequency * args[0])), seed=seed)
    assert not check_grad(f, x, vjp=lambda args, u: u * np.ones_like(x), seed=seed)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("slope", "verdict"), [(1.3, "pass"), (2.6, "fail")])
def test_a_small_entry_is_not_blamed_for_staying_on_one_stair(slope, verdict, seed):
    x = np.array([-0.3, 1, -0.9, 0.01, -0.5, 2], "float32")
    slopes = np.where(np.abs(x) < 0.1, slope, 1.3).astype("float32")
    report = check_grad(
        lambda x: x + 0.3 * (1000 + x - 1000), x, vjp=lambda args, u: slopes * u, seed=seed
    )
    assert report.verdict == verdict


def test_a_tolerance_takes_a_fine_ripple_for_the_error_of_a_solver():
    def f(x):
        return np.sin(x) + 1e-7 * np.sin(1e6 * x)

    x = np.array([0.6, 0.9, 1.2, 1.4])
    assert_grad(f, x, vjp=lambda args, u: u * np.cos(args[0]), tolerance=1e-2)
