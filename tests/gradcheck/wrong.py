"""Functions with a planted fault."""

import numpy as np

from gradcheck.collection import (
    both_ways,
    elementwise,
    expect,
    relu,
    softmax,
    softmax_vjp,
    summed,
    unseen,
    with_entry,
    wrong,
)

numpy_only = expect("fail", portable=False)
in_double = expect("fail", dtypes=("float64",))

both_ways(wrong, "sign", np.cos, np.sin, lambda d: d(6))
both_ways(wrong, "factor", np.square, lambda x: x, lambda d: d(3, 4))
both_ways(wrong, "one_per_mille", np.sin, lambda x: 1.001 * np.cos(x), lambda d: d(10))
both_ways(wrong, "one_per_mille_large", np.exp, lambda x: 0.999 * np.exp(x), lambda d: d(3000))
both_ways(wrong, "tiny_gradient", lambda x: 1e-8 * x**3, lambda x: 2e-8 * x**2, lambda d: d(5))
both_ways(wrong, "tiny_gradient_cut", lambda x: 1e-8 * np.sin(x), np.zeros_like, lambda d: d(5))
both_ways(wrong, "tiny_inputs", np.log, lambda x: 1.01 / x, lambda d: d.between(1e-12, 2e-12, 4))
both_ways(wrong, "tiny_inputs_flat", np.exp, lambda x: 1.1 * np.exp(x), lambda d: 1e-20 * d(4))
both_ways(wrong, "huge_inputs", np.sqrt, lambda x: x**-0.5, lambda d: d.between(1e14, 1e15, 4))
both_ways(wrong, "fast", lambda x: np.sin(300 * x), lambda x: 290 * np.cos(300 * x), lambda d: d(5))
both_ways(wrong, "relu_without_mask", relu, np.ones_like, lambda d: with_entry(d(9), 0, -1))
both_ways(wrong, "nan", np.sin, lambda x: with_entry(np.cos(x), 2, np.nan), lambda d: d(4))
both_ways(wrong, "infinite", np.sin, lambda x: with_entry(np.cos(x), 2, np.inf), lambda d: d(4))
both_ways(wrong, "offset", lambda x: 1e3 + np.sin(x), lambda x: -np.cos(x), lambda d: d(8))
elementwise(
    wrong, "right_at_the_given_point", np.square, lambda x: 2 * x**2, lambda d: d.of([1, 1])
)
elementwise(wrong, "wrong_at_zero_alone", lambda x: x, lambda x: x != 0, lambda d: d.of([1, 0, 2]))
summed(wrong, "wrong_beside_a_kink", np.abs, lambda x: 2 * np.sign(x), lambda d: d.of([1, 0, -2]))
summed(wrong, "wrong_on_a_kink", relu, lambda x: (x > 0) + 5 * (x == 0), lambda d: d.of([1, 0, -2]))
both_ways(
    unseen,
    "flipped_under_an_offset",
    lambda x: (1e8 if x.dtype == np.float32 else 1e17) + np.sin(x),
    lambda x: -np.cos(x),
    lambda d: d(5),
)


@wrong
def cut_but_for_the_last_step(d):
    return lambda x: np.square(x).sum(), lambda u, x: with_entry(0 * x, -1, 2 * u * x[-1]), d(12)


@wrong
def transpose(d):
    matrix = d(5, 5)
    return lambda x: matrix @ x, lambda u, x: matrix @ u, d(5)


@wrong
def transposed_gradient(d):
    return lambda a, x: a @ x, lambda u, a, x: (np.outer(x, u), a.T @ u), d(4, 4), d(4)


@wrong
def ignored_cotangent(d):
    return lambda x: np.square(x).sum(), lambda u, x: 2 * x, d(5)


@wrong
def summed_cotangent(d):
    return lambda x: np.square(x).sum(1), lambda u, x: 2 * x * u.sum(), d(3, 4)


@wrong
def averaged_cotangent(d):
    return np.sin, lambda u, x: np.cos(x) * u.mean(), d(6)


@wrong
def absolute_cotangent(d):
    return lambda x: np.sin(x).sum(), lambda u, x: np.cos(x) * abs(u), d(3)


@numpy_only
def broadcast_not_reduced(d):
    return np.add, lambda u, x, b: (u, u), d(3, 4), d(4)


@wrong
def broadcast_takes_one_row(d):
    return np.add, lambda u, x, b: (u, u[0]), d(3, 4), d(4)


@wrong
def swapped_inputs(d):
    return np.multiply, lambda u, x, y: (u * x, u * y), d(4), d(4)


@wrong
def dropped_input(d):
    return np.multiply, lambda u, x, y: (u * y, None), d(4), d(4)


@wrong
def gradient_for_an_unused_input(d):
    return lambda x, y: np.sin(x), lambda u, x, y: (u * np.cos(x), u), d(4), d(4)


@wrong
def repeated_indices(d):
    index = np.array([0, 2, 2, 4, 0])
    return lambda x: x[index], lambda u, x: with_entry(0 * x, index, u), d(6)


@wrong
def zeroed_through_an_alias(d):
    def vjp(u, x, y):
        gx = u.copy()
        gy = gx[1:3]
        gx[1:3] = 0
        return gx, gy

    return lambda x, y: with_entry(x, slice(1, 3), y), vjp, d(5), d(2)


@numpy_only
def value_overwritten(d):
    buffer = d(4)
    return lambda x: np.sin(x, out=buffer), lambda u, x: u * np.cos(x), d(4)


@numpy_only
def gradient_overwritten(d):
    buffer = d(4)
    return np.sin, lambda u, x: np.multiply(u, np.cos(x), out=buffer), d(4)


@wrong
def gradient_accumulates(d):
    total = 0 * d(4)
    return np.sin, lambda u, x: np.add(total, u * np.cos(x), out=total).copy(), d(4)


@wrong
def slope_cached_by_shape(d):
    cache = {}
    return np.sin, lambda u, x: u * cache.setdefault(x.shape, np.cos(x)), d(4)


@wrong
def value_cached_by_shape(d):
    cache = {}
    return lambda x: cache.setdefault(x.shape, np.sin(x)).copy(), lambda u, x: u * np.cos(x), d(4)


@numpy_only
def f_mutates_its_input(d):
    return lambda x: np.multiply(x, 2, out=x).sum(), lambda u, x: 2 * u + 0 * x, d(4)


@numpy_only
def vjp_mutates_its_input(d):
    return np.sin, lambda u, x: u * np.cos(x, out=x), d(4)


@numpy_only
def vjp_mutates_its_cotangent(d):
    return np.sin, lambda u, x: np.multiply(u, np.cos(x), out=u), d(4)


@numpy_only
def flattened_gradient(d):
    return np.sin, lambda u, x: (u * np.cos(x)).ravel(), d(2, 3)


@numpy_only
def gradient_of_another_dtype(d):
    return np.sin, lambda u, x: (u * np.cos(x)).astype(d.pick("float64", "float32")), d(4)


@wrong
def dropout(d):
    return lambda x: x * (d.rng.random(x.shape) < 0.5), lambda u, x: u / 2, d(16)


@wrong
def faint_noise(d):
    return lambda x: x + 1e-2 * d(5), lambda u, x: u, d(5)


@wrong
def softmax_without_its_coupling(d):
    return softmax, lambda u, x: u * softmax(x) * (1 - softmax(x)), d(3, 5)


@wrong
def softmax_one_per_mille(d):
    return softmax, lambda u, x: 1.001 * softmax_vjp(u, x), d(3, 5)


@wrong
def small_output_beside_a_huge_one(d):
    def vjp(u, x):
        return 1e6 * u[0] * np.cos(x) - 1e-6 * u[1] * np.exp(x)

    return lambda x: (1e6 * np.sin(x), 1e-6 * np.exp(x)), vjp, d(4)


@wrong
def variance_with_the_other_denominator(d):
    return np.var, lambda u, x: u * 2 * (x - x.mean()) / (x.size - 1), d(500)


@in_double
def one_entry_in_ten_thousand(d):
    error = with_entry(np.zeros(10_000), d.rng.integers(10_000), 0.07)
    return lambda x: np.sin(x).sum(), lambda u, x: u * (np.cos(x) + error), d(10_000)


@in_double
def ripple_left_out(d):
    return lambda x: x + 1e-5 * np.sin(1e5 * x), lambda u, x: u, d(4)


@in_double
def cut_under_an_offset(d):
    return lambda x: 1e12 + np.sin(x), lambda u, x: 0 * x, d(4)


@in_double
def cut_around_single_precision(d):
    return lambda x: np.sin(x.astype("float32")).astype("float64"), lambda u, x: 0 * x, d(4)


@wrong
def gradient_in_the_padding(d):
    return lambda x: np.square(x[:3]).sum(), lambda u, x: 2 * u * x, with_entry(d(5), 4, np.nan)
