"""Functions whose gradient is right, and hard to confirm."""

import numpy as np

from gradcheck.collection import (
    both_ways,
    elementwise,
    expect,
    hidden,
    kinked,
    relu,
    right,
    softmax,
    softmax_vjp,
    summed,
    with_entry,
)

in_double = expect("pass", dtypes=("float64",))


def wave(register, name, rate):
    def slope(x):
        return rate * np.cos(rate * x)

    both_ways(register, name, lambda x: np.sin(rate * x), slope, lambda d: d(6))


both_ways(right, "sine", np.sin, np.cos, lambda d: d(3, 4))
both_ways(right, "offset_output", lambda x: 3e3 + np.sin(x), np.cos, lambda d: d(8))
both_ways(right, "offset_input", np.sin, np.cos, lambda d: d.pick(1e5, 1e12) + d(8))
both_ways(right, "cancelled_offset", lambda x: (1e3 + np.sin(x)) - 1e3, np.cos, lambda d: d(8))
both_ways(right, "tiny_log", np.log, np.reciprocal, lambda d: d.between(1e-20, 1e-19, 5))
both_ways(right, "tiny_exp", np.exp, np.exp, lambda d: 1e-20 * d(5))
both_ways(right, "tiny_abs", np.abs, np.sign, lambda d: 1e-20 * d(5))
both_ways(right, "huge_square", np.square, lambda x: 2 * x, lambda d: d.pick(1e15, 1e140) * d(5))
both_ways(right, "mixed_scales", np.log, np.reciprocal, lambda d: d.of([1e-12, 1, 1e12]))
elementwise(
    right, "every_scale", np.reciprocal, lambda x: -(x**-2), lambda d: d.of(np.logspace(-8, 8, 17))
)
both_ways(
    right,
    "beside_a_jump",
    lambda x: x % 1,
    np.ones_like,
    lambda d: d.of([*(50.5 + d(9) / 9), 71.0002]),
)
both_ways(right, "large_exp", np.exp, np.exp, lambda d: d.between(70, 80, 4))
both_ways(right, "near_zero", np.sqrt, lambda x: 0.5 / np.sqrt(x), lambda d: d.of([1e-9, 1, 4]))
both_ways(
    right,
    "near_one",
    np.arccos,
    lambda x: -1 / np.sqrt((1 - x) * (1 + x)),
    lambda d: d.of([1 - d.pick(1e-5, 1e-12), 0.3]),
)
both_ways(right, "on_the_edge", lambda x: x**1.5, lambda x: 1.5 * x**0.5, lambda d: d.of([0, 1, 2]))
both_ways(right, "near_a_pole", np.tan, lambda x: np.cos(x) ** -2, lambda d: d.of([1.57, -1.5707]))
both_ways(right, "stationary", np.square, lambda x: 2 * x, lambda d: d.of([0, 0]))
both_ways(right, "inflection", lambda x: x**3, lambda x: 3 * x**2, lambda d: d.of([0, 0]))
both_ways(right, "crest", np.cos, lambda x: -np.sin(x), lambda d: d.of([np.pi]))
both_ways(right, "floor", np.floor, np.zeros_like, lambda d: d.between(0.1, 0.9, 5) + 3)
both_ways(right, "constant", np.ones_like, np.zeros_like, lambda d: d(3))
both_ways(right, "relu", relu, lambda x: x > 0, lambda d: d(2000))
both_ways(right, "beside_a_kink", np.abs, np.sign, lambda d: d.of([1e-6, -1e-4, 1]))
both_ways(
    right, "smooth_joint", lambda x: x * np.abs(x), lambda x: 2 * abs(x), lambda d: d.of([0, 1])
)
both_ways(
    right, "tiny_gradient", lambda x: 1e-12 * np.sin(x), lambda x: 1e-12 * np.cos(x), lambda d: d(4)
)
both_ways(right, "empty", np.sin, np.cos, lambda d: d(0, 3))
elementwise(right, "zero_dimensional", np.sin, np.cos, lambda d: d())
summed(right, "long", np.square, lambda x: 2 * x, lambda d: d(50_000))
wave(right, "fast_wave", 1e3)
wave(in_double, "faster_wave", 1e9)
wave(hidden, "wave_under_the_grid", 1e8)
wave(hidden, "aliased_wave", 2.0**33)
both_ways(in_double, "six_digit_slope", np.sin, lambda x: 1.000005 * np.cos(x), lambda d: d(4))
elementwise(
    expect("pass", "inconclusive", dtypes=("float32",)),
    "many_drowned",
    lambda x: 1e7 + x,
    np.ones_like,
    lambda d: d.between(0.1, 0.2, 20_000),
)
both_ways(hidden, "drowned", lambda x: 1e8 + np.sin(x), np.cos, lambda d: d(6))
for offset in (1e5, 1e6, 1e7, 1e8, 1e16):
    both_ways(
        hidden,
        f"stairs_{offset:.0e}",
        lambda x, c=offset: (c + np.sin(x)) - c,
        np.cos,
        lambda d: d(6),
    )
both_ways(hidden, "saturated", np.tanh, lambda x: np.cosh(x) ** -2, lambda d: d.between(9, 25, 4))
both_ways(
    hidden,
    "ripple",
    lambda x: x + 1e-7 * np.sin(1e7 * x),
    lambda x: 1 + np.cos(1e7 * x),
    lambda d: d(5),
)
both_ways(kinked, "abs_at_zero", np.abs, np.sign, lambda d: with_entry(d(6), 2, 0))
both_ways(kinked, "relu_at_zero", relu, lambda x: x > 0, lambda d: d.of([0, 0, 0]))
both_ways(
    kinked,
    "clip_at_its_bound",
    lambda x: x.clip(-1, 1),
    lambda x: abs(x) <= 1,
    lambda d: d.of([0.3, 1]),
)
both_ways(kinked, "root_of_zero", np.sqrt, lambda x: 0.5 / np.sqrt(x), lambda d: d.of([0, 1]))
both_ways(kinked, "floor_at_a_step", np.floor, np.zeros_like, lambda d: d.of([0.5, 2]))


@kinked
def tied_maximum(d):
    return np.max, lambda u, x: u * with_entry(0 * x, x.argmax(), 1), d.of([3, 1, 3, 3])


@kinked
def ranked_among_many_ties(d):
    def vjp(u, x):
        return with_entry(0 * x, np.argsort(x, kind="stable"), u * ranks)

    ranks = d.of(np.arange(30))
    return lambda x: np.sort(x) @ ranks, vjp, d.of(np.ones(30))


@kinked
def norm_of_zero(d):
    return np.linalg.norm, lambda u, x: u * x / (np.linalg.norm(x) or 1), d.of([0, 0, 0])


@right
def running_sum(d):
    return lambda x: np.cumsum(x)[-1], lambda u, x: u + 0 * x, d.between(0, 1, 50_000)


@right
def variance_under_an_offset(d):
    return np.var, lambda u, x: u * 2 * (x - x.mean()) / x.size, d.pick(1e4, 1e10) + d(20)


@right
def ill_conditioned_solve(d):
    left, right = np.linalg.qr(d(6, 6))[0], np.linalg.qr(d(6, 6))[0]
    matrix = d.of(left * np.geomspace(1, d.pick(1e-4, 1e-10), 6) @ right)

    def vjp(u, a, b):
        weights = np.linalg.solve(a.T, u)
        return -np.outer(weights, np.linalg.solve(a, b)), weights

    return np.linalg.solve, vjp, matrix, d(6)


@right
def sharp_softmax(d):
    return softmax, softmax_vjp, 10 * d(4, 6)


@right
def sum_of_a_softmax(d):
    return lambda x: softmax(x).sum(), lambda u, x: softmax_vjp(u + 0 * x, x), d(7)


@right
def sum_of_deviations(d):
    return lambda x: (x - x.mean()).sum(), lambda u, x: 0 * x, d(7)


@right
def relative_to_the_first(d):
    return lambda x: x - x[0], lambda u, x: with_entry(u, 0, u[0] - u.sum()), d(7)


@right
def unused_input(d):
    return lambda x, y: np.sin(x), lambda u, x, y: (u * np.cos(x), None), d(4), d(3)


@right
def outputs_of_two_scales(d):
    def vjp(u, x):
        return 1e6 * u[0] * np.cos(x) + 1e-6 * u[1] * np.exp(x)

    return lambda x: (1e6 * np.sin(x), 1e-6 * np.exp(x)), vjp, d(4)


@right
def outputs_that_depend_on_each_other(d):
    def vjp(u, x):
        return (u[0] + u[1]) * np.exp(x)

    return lambda x: (np.exp(x), np.exp(x).sum()), vjp, d(4)


@right
def shuffled_sum(d):
    return (
        lambda x: np.cumsum(d.rng.permutation(np.sin(x)))[-1],
        lambda u, x: u * np.cos(x),
        d(2000),
    )


@right
def last_bit_jitter(d):
    def jitter(y):
        return y * d.of(1 + d.eps * d.rng.integers(-1, 2, y.shape))

    return lambda x: jitter(np.exp(x)), lambda u, x: jitter(u * np.exp(x)), d(6)


@in_double
def single_precision_inside(d):
    def f(x):
        return np.sin(x.astype("float32")).astype("float64")

    return f, lambda u, x: u * np.cos(x.astype("float32")), d(6)


@right
def nan_padding(d):
    def vjp(u, x):
        return with_entry(2 * u * x, slice(3, None), 0)

    return lambda x: np.square(x[:3]).sum(), vjp, with_entry(d(5), slice(3, None), np.nan)


@right
def forbidden_entries(d):
    def f(x):
        return -np.log(np.exp(-x).sum(1))

    def vjp(u, x):
        total = np.exp(-x).sum(1, keepdims=True)
        return u[:, None] * np.exp(-x) / np.where(total > 0, total, 1)

    return f, vjp, with_entry(with_entry(d(3, 4), 1, np.inf), (0, 2), np.inf)


@right
def raises_outside_its_domain(d):
    def f(x):
        return 2 * np.log(np.diag(np.linalg.cholesky(np.diag(x) - 0.5))).sum()

    return f, lambda u, x: u * d.of(np.diag(np.linalg.inv(np.diag(x) - 0.5))), d.of([1.001, 1.001])
