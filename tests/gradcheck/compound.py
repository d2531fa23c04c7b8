"""Compound functions, right and wrong, and subtler faults."""

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from gradcheck.collection import (
    expect,
    hidden,
    relu,
    right,
    softmax,
    softmax_vjp,
    with_entry,
    wrong,
)

wrong_in_double = expect("fail", dtypes=("float64",))


def pair(build, register=right, spoiled=wrong):
    """Register a right function, and the same with every gradient 0.1% too large."""

    def one_per_mille(d):
        f, vjp, *args = build(d)

        def scaled(u, *args):
            gradients = vjp(u, *args)
            gradients = gradients if isinstance(gradients, tuple) else (gradients,)
            return tuple(1.001 * gradient for gradient in gradients)

        return f, scaled, *args

    register(build)
    spoiled(one_per_mille, f"{build.__name__}_one_per_mille")


@pair
def relu_network(d):
    def vjp(u, x, w, v):
        inner = (u @ v.T) * (x @ w > 0)
        return inner @ w.T, x.T @ inner, relu(x @ w).T @ u

    return lambda x, w, v: relu(x @ w) @ v, vjp, d(8, 10), d(10, 30), d(30, 3)


@pair
def layer_norm(d):
    def f(x):
        return (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)

    def vjp(u, x):
        y = f(x)
        centred = u - u.mean(-1, keepdims=True) - y * (u * y).mean(-1, keepdims=True)
        return centred / x.std(-1, keepdims=True)

    return f, vjp, d(4, 9)


@pair
def cross_entropy(d):
    def vjp(u, x):
        return u * (softmax(x) - np.eye(5, dtype=x.dtype)) / 5

    return lambda x: -np.log(np.diag(softmax(x))).mean(), vjp, d(5, 5)


@pair
def sorting(d):
    return np.sort, lambda u, x: with_entry(0 * x, np.argsort(x), u), d(200)


@pair
def max_pooling(d):
    return lambda x: x.max(1), lambda u, x: u[:, None] * (x == x.max(1, keepdims=True)), d(50, 4)


def iterated(rate, steps):
    """Return an orbit of the logistic map as a function of its start, and the vjp."""

    def orbit(x):
        slope = 1
        for _ in range(steps):
            x, slope = rate * x * (1 - x), slope * rate * (1 - 2 * x)
        return x, slope

    return lambda x: orbit(x)[0], lambda u, x: u * orbit(x)[1]


@pair
def logistic_map(d):
    return *iterated(3.9, 6), d.between(0.1, 0.9, 8)


@pair
def log_determinant(d):
    def vjp(u, a):
        return u * np.linalg.inv(a).T

    return lambda a: np.linalg.slogdet(a)[1], vjp, d(4, 4)


@pair
def long_product(d):
    return np.prod, lambda u, x: u * x.prod() / x, d.between(0.5, 1.6, 100)


@pair
def spectrum(d):
    def vjp(u, x):
        return d.of(2 * np.fft.fft(u * np.fft.fft(x).conj()).real)

    return lambda x: d.of(np.abs(np.fft.fft(x)) ** 2), vjp, d(64)


@pair
def mean_square_of_many(d):
    target = d(20_000)
    return lambda x: np.square(x - target).mean(), lambda u, x: u * (x - target) / 1e4, d(20_000)


@pair
def single_number(d):
    return np.exp, lambda u, x: u * np.exp(x), d()


@pair
def sharp_soft_minimum(d):
    def f(x):
        return x.min() - 0.01 * np.log(np.exp((x.min() - x) / 0.01).sum())

    return f, lambda u, x: u * softmax(-x / 0.01), d(30)


@pair
def entropy_of_rare_events(d):
    def vjp(u, p):
        return -u * (np.log(p) + 1)

    return lambda p: -(p * np.log(p)).sum(), vjp, softmax(6 * d(12))


@pair
def distances_far_from_the_origin(d):
    def f(x, y):
        return np.sqrt(np.square(x[:, None] - y).sum(-1))

    def vjp(u, x, y):
        pulls = (u / f(x, y))[..., None] * (x[:, None] - y)
        return pulls.sum(1), -pulls.sum(0)

    offset = d.pick(1e3, 1e9)
    return f, vjp, offset + d(4, 3), offset + d(5, 3)


@right
def hilbert_solve(d):
    size = d.pick(4, 9)
    matrix = d.of(1 / (np.arange(size)[:, None] + 1.3 * np.arange(size) + 1))
    inverse = np.linalg.inv(matrix)
    return lambda b: np.linalg.solve(matrix, b), lambda u, b: inverse.T @ u, d(size)


@right
def two_factorisations_of_one_matrix(d):
    left, right = np.linalg.qr(d(8, 8))[0], np.linalg.qr(d(8, 8))[0]
    matrix = d.of(left * np.geomspace(1, d.pick(3e-5, 1e-12), 8) @ right)
    forward, backward = lu_factor(matrix), lu_factor(matrix.T)
    return lambda b: lu_solve(forward, b), lambda u, b: lu_solve(backward, u), d(8)


@right
def gradient_from_a_rounded_result(d):
    def vjp(u, x):
        return u * np.exp(x - np.logaddexp.reduce(x))

    offset = d.pick(2e4, 1e12)
    return lambda x: np.logaddexp.reduce(x - offset), vjp, offset + d(5)


@wrong_in_double
def saturated_softmax_one_per_mille(d):
    return softmax, lambda u, x: 1.001 * softmax_vjp(u, x), d.of([0, -9])


@right
def close_eigenvalues(d):
    def vjp(u, a):
        vectors = np.linalg.eigh(a + a.T)[1]
        return 2 * (vectors * u) @ vectors.T

    matrix = np.eye(4, dtype=d.dtype) + d.pick(1e-2, 1e-7) * d(4, 4)
    return lambda a: np.linalg.eigvalsh(a + a.T), vjp, matrix


@right
def expanded_polynomial(d):
    coefficients = d.of(np.poly(np.ones(d.pick(4, 9))))

    def vjp(u, x):
        return u * np.polyval(d.of(np.polyder(coefficients)), x)

    return lambda x: np.polyval(coefficients, x), vjp, d.between(1.2, 1.4, 5)


@right
def root_by_bisection(d):
    def f(x):
        low, high = 0 * x, 0 * x + 4
        for _ in range(d.pick(18, 30)):
            middle = (low + high) / 2
            low, high = np.where(middle**2 < x, middle, low), np.where(middle**2 < x, high, middle)
        return low

    return f, lambda u, x: u / (2 * f(x)), d.between(1, 9, 4)


@right
def length_of_a_unit_vector(d):
    def vjp(u, x):
        length = np.linalg.norm(x)
        y = x / length
        return 2 * u * (y - y * (y @ y)) / length

    return lambda x: np.square(x / np.linalg.norm(x)).sum(), vjp, d(6)


@right
def least_squares_at_its_minimum(d):
    a, b = d(12, 3), d(12)
    best = np.linalg.lstsq(a, b, rcond=None)[0]
    return lambda x: np.square(a @ x - b).sum(), lambda u, x: 2 * u * a.T @ (a @ x - b), best


@right
def product_with_zeros(d):
    return np.multiply, lambda u, x, y: (u * y, u * x), d.of([0, 0, 1]), d.of([0, 0, 0])


@right
def residual_around_a_rounded_branch(d):
    offset = d.pick(1e3, 1e11)
    return lambda x: x + 0.3 * ((offset + x) - offset), lambda u, x: 1.3 * u, d(6)


@right
def large_constant_among_the_outputs(d):
    return lambda x: (np.sin(x), d.of(1e30)), lambda u, x: u[0] * np.cos(x), d(4)


@right
def indices_among_the_outputs(d):
    return lambda x: (x.max(), x.argmax()), lambda u, x: with_entry(0 * x, x.argmax(), u[0]), d(5)


@right
def boolean_selection(d):
    return lambda x: x[x > 0.5], lambda u, x: with_entry(0 * x, x > 0.5, u), d.of([0.51, 2, 0.4])


@right
def rounded_to_cents(d):
    return lambda x: x.round(2), lambda u, x: 0 * x, d(5).round(2) + 0.001


@hidden
def variance_by_raw_moments(d):
    def f(x):
        return np.square(x).mean() - x.mean() ** 2

    return f, lambda u, x: 2 * u * (x - x.mean()) / x.size, d.pick(1e3, 1e7) + d(10)


@hidden
def chaos(d):
    return *iterated(4, 60), d.between(0.1, 0.9, 3)


@hidden
def one_hot_softmax(d):
    return softmax, softmax_vjp, 200 * d(3, 4)


@hidden
def running_sum_of_ones(d):
    return lambda x: np.cumsum(x)[-1], lambda u, x: u + 0 * x, d.of(np.full(100_000, 0.1))


@hidden
def absorbed_input(d):
    return lambda x, y: 1e-9 * x + y, lambda u, x, y: (1e-9 * u, u), d(4), d(4)


@hidden
def scaled_stairs(d):
    offset = d.pick(1e7, 1e15)
    return lambda x: 0.3 * ((offset + x) - offset), lambda u, x: 0.3 * u, d(300)


@wrong
def errors_that_cancel_in_the_sum(d):
    return np.sum, lambda u, x: u * d.of([1.01, 0.99, 1, 1]), d.of([1, 1, 1, 1])


@wrong
def two_entries_exchanged(d):
    return np.sin, lambda u, x: (u * np.cos(x))[[0, 2, 1, 3]], d.of([1, 1, 1, 1])


@wrong
def cumulative_sum_not_reversed(d):
    return np.cumsum, lambda u, x: np.cumsum(u), d(7)


@wrong
def clipped_cotangent(d):
    return np.sin, lambda u, x: u.clip(-1, 1) * np.cos(x), d(20)


@wrong
def first_row_of_the_cotangent(d):
    return np.sin, lambda u, x: u[0] * np.cos(x), d(2, 3)


@wrong
def second_output_ignored(d):
    return lambda x: (np.sin(x), 1e-4 * x.sum()), lambda u, x: u[0] * np.cos(x), d(50)


@wrong
def mean_taken_as_a_constant(d):
    return lambda x: x - x.mean(), lambda u, x: u, d(100)


@wrong
def slope_of_the_previous_call(d):
    seen = []

    def vjp(u, x):
        seen.append(np.cos(x))
        return u * seen[max(len(seen) - 2, 0)]

    return np.sin, vjp, d(4)


@wrong
def workspace_shared_with_f(d):
    workspace = {}

    def f(x):
        workspace["exp"] = np.exp(x)
        return np.exp(x)

    return f, lambda u, x: u * workspace["exp"], d(4)


@wrong
def counts_its_calls(d):
    seen = []
    return lambda x: seen.append(1) or x * (1 + 0.01 * len(seen)), lambda u, x: u, d(4)


@wrong
def rare_dropout(d):
    return lambda x: x * (d.rng.random(x.shape) < 0.9), lambda u, x: u, d(3)


@wrong
def noisy_gradient(d):
    return np.sin, lambda u, x: u * np.cos(x) * (1 + 0.01 * d(8)), d(8)


@wrong_in_double
def one_entry_of_a_wide_product(d):
    matrix, spot = d(30, 100), tuple(d.rng.integers(100, size=2))

    def vjp(u, x):
        gradient = matrix.T @ (u / np.cosh(matrix @ x / 10) ** 2) / 10
        gradient[spot] += 0.1 * np.sqrt(np.square(gradient).mean())
        return gradient

    return lambda x: np.tanh(matrix @ x / 10), vjp, d(100, 100)


@wrong_in_double
def small_entry_of_a_wide_range(d):
    def vjp(u, x):
        return u * with_entry(np.exp(x), 0, 0)

    return np.exp, vjp, d.of([-10, 0, 10])
