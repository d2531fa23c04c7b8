"""The resolution of a pass bounds the error that the gradient has."""

import numpy as np
import pytest

from gradcheck.collection import relu, softmax, softmax_vjp, with_entry
from sampling import EVERYTHING
from softwarp.gradcheck import check_grad

MIX = np.random.default_rng(0).standard_normal((30, 30)) / 5

# A function, its vjp and its point.
FUNCTIONS = {
    "wide sum": (
        lambda z: ((z - 0.5) ** 2).sum(),
        lambda u, z: u * (2 * z - 1),
        np.arange(1.0, 301),
    ),
    "offset": (lambda x: 100 + np.sin(x), lambda u, x: u * np.cos(x), np.linspace(-1, 1, 9)),
    "scales": (lambda x: np.log(x).sum(), lambda u, x: u / x, np.geomspace(1e-3, 1e3, 20)),
    "layer": (lambda x: np.tanh(MIX @ x), lambda u, x: MIX.T @ (u / np.cosh(MIX @ x) ** 2), MIX[0]),
    "softmax": (softmax, softmax_vjp, 15 * MIX[:4]),
    "relu": (relu, lambda u, x: u * (x > 0), MIX),
}


def plant(kind, jacobian, rng):
    """Return an error in a Jacobian, of length 1."""
    rows, columns = (rng.standard_normal(size) for size in jacobian.shape)
    error = {
        "factor": jacobian,
        "one entry": with_entry(0 * jacobian, tuple(map(rng.integers, jacobian.shape)), 1),
        "first input": np.outer(rows, with_entry(0 * columns, 0, 1)),
        "rank one": np.outer(rows, columns),
    }[kind]
    return error / np.linalg.norm(error)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_it_bounds_planted_faults_of_every_size_on_999_seeds_in_1000(name, dtype):
    value, vjp, x = FUNCTIONS[name]
    x = x.astype(dtype)
    shape = np.shape(value(x))
    units = np.eye(np.prod(shape, dtype=int)).reshape(-1, *shape)
    jacobian = np.array([vjp(u, x.astype(float)).ravel() for u in units])
    runs, passes, misses = 2000 if EVERYTHING else 40, 0, 0
    for seed in range(runs):
        rng = np.random.default_rng([seed, 1])
        size = 10 ** rng.uniform(*((-7, -1) if dtype == "float32" else (-13, -3)))
        kind = ["factor", "one entry", "first input", "rank one"][seed % 4]
        error = size * np.linalg.norm(jacobian) * plant(kind, jacobian, rng)

        def spoiled(args, u, error=error):
            return (vjp(u, *args) + (np.ravel(u) @ error).reshape(x.shape)).astype(dtype)

        report = check_grad(lambda x: value(x).astype(dtype), x, vjp=spoiled, seed=seed)
        passes += bool(report)
        misses += bool(report) and report.resolution < size
    assert passes > runs / 4
    assert misses <= runs / 1000


@pytest.mark.parametrize("seed", range(5))
def test_a_small_entry_beside_large_ones_counts(seed):
    z = np.arange(1.0, 3001)
    report = check_grad(
        lambda z: ((z - 0.5) ** 2).sum(),
        z,
        grad=lambda z: with_entry(2 * z - 1, 0, 1 - 2 * z[0]),
        seed=seed,
    )
    assert report.verdict == "fail" or report.resolution >= 2 / np.linalg.norm(2 * z - 1)


def test_a_lost_row_fails_in_float16():
    x = np.random.default_rng(0).standard_normal((129, 128)).astype("float16")

    def vjp(args, u):
        gradient = softmax_vjp(u.astype("float32"), args[0].astype("float32"))
        return with_entry(gradient, -1, 0).astype("float16")

    report = check_grad(lambda x: softmax(x.astype("float32")).astype("float16"), x, vjp=vjp)
    assert (report.verdict, report.findings[0].index[0]) == ("fail", 128)


@pytest.mark.parametrize("slope", [1e-12, 1e-10, 1e-8, 1e-6])
def test_the_bound_on_a_zero_gradient_is_absolute(slope):
    def f(x):
        return (1 + np.float32(slope) * x).sum()

    report = check_grad(f, np.ones(4, "float32"), grad=np.zeros_like)
    assert "zero to within" in str(report)
    assert 2 * slope <= report.resolution < 1e-2


@pytest.mark.parametrize("size", [0, 1e-9, 1e-7, 1e-6, 1e-4])
@pytest.mark.parametrize("summed", [False, True])
def test_a_large_input_is_screened_in_few_calls_and_bounded_too(size, summed):
    x = np.random.default_rng(0).standard_normal(150_000)
    error = with_entry(0 * x, 12345, size * np.linalg.norm(np.cos(x)))
    f = (lambda x: np.sin(x).sum()) if summed else np.sin
    report = check_grad(f, x, vjp=lambda args, u: u * (np.cos(args[0]) + error))
    assert report.verdict == ("fail" if size > 1e-5 else "pass")
    assert not report or size <= report.resolution < max(100 * size, 1e-6)
    assert size or report.calls <= 30


def test_the_bound_at_the_edge_of_the_domain_covers_the_point_itself():
    def grad(x):
        return 1.5 * np.sqrt(x) + 0.01 * (x == 0)

    report = check_grad(lambda x: (x**1.5).sum(), np.array([0.0, 0, 0, 0, 0, 1]), grad=grad)
    assert not report or report.resolution >= 0.01 * 5**0.5 / 1.5
