"""Functions of one entry at a time, at the edges of their domain or of their dtype."""

import numpy as np

from gradcheck.collection import (
    both_ways,
    hidden,
    kinked,
    relu,
    right,
    sigmoid,
    unseen,
    with_entry,
    wrong,
)

both_ways(hidden, "one_minus_cosine", lambda x: 1 - np.cos(x), np.sin, lambda d: 1e-4 * d(4))
both_ways(
    hidden, "naive_log1p", lambda x: np.log(1 + x), lambda x: 1 / (1 + x), lambda d: 1e-9 * d(4)
)
both_ways(hidden, "underflow", np.exp, np.exp, lambda d: d.pick(-95, -730) + d(4))
both_ways(hidden, "sine_of_huge", np.sin, np.cos, lambda d: d.pick(1e10, 1e19) * d(2))
both_ways(
    hidden,
    "saturated_sigmoid",
    sigmoid,
    lambda x: sigmoid(x) * (1 - sigmoid(x)),
    lambda d: 15 + 3 * d(4),
)
both_ways(
    hidden, "chirp", lambda x: np.sin(1 / x), lambda x: -np.cos(1 / x) / x**2, lambda d: 1e-4 * d(3)
)
both_ways(
    right,
    "steep_step",
    lambda x: np.tanh(1e6 * x),
    lambda x: 1e6 / np.cosh(1e6 * x) ** 2,
    lambda d: d.of([0, 0]),
)
both_ways(
    right,
    "narrow_well",
    lambda x: np.sqrt(x**2 + 1e-12),
    lambda x: x / np.sqrt(x**2 + 1e-12),
    lambda d: d.of([1e-6, 0, 1]),
)
both_ways(
    right,
    "logit",
    lambda x: np.log(x / (1 - x)),
    lambda x: 1 / (x * (1 - x)),
    lambda d: d.of([1e-7, 0.5, 1 - 1e-4]),
)
both_ways(
    right,
    "upper_edge",
    lambda x: (1 - x) ** 2.5,
    lambda x: -2.5 * (1 - x) ** 1.5,
    lambda d: d.of([1, 0.2]),
)
both_ways(right, "sawtooth", lambda x: x % 0.01, np.ones_like, lambda d: d(20).round(2) + 0.005)
both_ways(
    right,
    "near_overflow",
    lambda x: 2 * x,
    lambda x: 2 + 0 * x,
    lambda d: d.pick(1e37, 1e307) * d.between(1, 2, 2),
)
both_ways(
    kinked,
    "leaky_relu_at_zero",
    lambda x: np.maximum(x, 0.9 * x),
    lambda x: np.where(x > 0, 1, 0.9),
    lambda d: with_entry(d(50), 7, 0),
)
both_ways(
    kinked,
    "hinge_with_an_offset",
    lambda x: 10 + relu(x - 3),
    lambda x: x > 3,
    lambda d: d.of([3, 4]),
)
both_ways(
    kinked,
    "cusp",
    lambda x: np.sqrt(np.abs(x)),
    lambda x: np.sign(x) / np.sqrt(4 * abs(x) + (x == 0)),
    lambda d: d.of([0, 4]),
)

both_ways(
    wrong,
    "clipped_slope",
    np.exp,
    lambda x: np.exp(x).clip(0, 5),
    lambda d: with_entry(d(30), 3, 2),
)
both_ways(wrong, "guarded_slope", np.log, lambda x: 1 / (x + 1e-8), lambda d: d.of([1e-7, 1, 2]))
both_ways(
    wrong,
    "wrong_branch",
    lambda x: np.where(x > 0, x, np.expm1(x)),
    lambda x: np.where(x > 0, 1, np.expm1(x)),
    lambda d: with_entry(d(9), 0, -1),
)
both_ways(
    wrong,
    "last_entry_missed",
    np.square,
    lambda x: with_entry(2 * x, -1, 0),
    lambda d: with_entry(d(257), -1, 1),
)
both_ways(wrong, "reversed", np.sin, lambda x: np.cos(x)[::-1], lambda d: d(6))
both_ways(wrong, "garbage", np.sin, lambda x: 1e30 + 0 * x, lambda d: d(3))
both_ways(
    wrong,
    "small_gradient_on_a_constant",
    lambda x: 1e-5 + 1e-8 * np.sin(x),
    lambda x: -1e-8 * np.cos(x),
    lambda d: d(6),
)
both_ways(
    wrong, "slope_at_a_stationary_point", np.square, lambda x: 2 * x + 0.01, lambda d: d.of([0, 0])
)
both_ways(wrong, "wrong_on_the_edge", lambda x: x**1.5, lambda x: x**0.5, lambda d: d.of([0, 1, 2]))
both_ways(
    wrong,
    "clip_passes_through",
    lambda x: x.clip(-1, 1),
    np.ones_like,
    lambda d: d.of([0.3, 1.2, -0.5]),
)
both_ways(wrong, "dead_relu_passes_through", relu, np.ones_like, lambda d: d.of([-1, -2, 0.1]))
both_ways(
    unseen,
    "wrong_within_1e-6_of_zero",
    np.square,
    lambda x: 2 * x + (abs(x) < 1e-6),
    lambda d: d.of([1e-9, 1, 2]),
)
both_ways(
    wrong,
    "wrong_within_1e-2_of_zero",
    np.square,
    lambda x: 2 * x + (abs(x) < 1e-2),
    lambda d: d.of([1e-9, 1, 2]),
)
both_ways(wrong, "faint_term_cut", lambda x: x + 0.01 * np.sin(x), np.ones_like, lambda d: d(20))
both_ways(unseen, "cut_under_stairs", lambda x: 1e5 + np.sin(x), np.zeros_like, lambda d: d(6))
both_ways(
    unseen,
    "flipped_wave",
    lambda x: np.sin(1e8 * x),
    lambda x: -1e8 * np.cos(1e8 * x),
    lambda d: d(4),
)
both_ways(
    unseen, "flipped_far_under", lambda x: 1e30 + np.sin(x), lambda x: -np.cos(x), lambda d: d(4)
)
both_ways(unseen, "straight_through", np.round, np.ones_like, lambda d: d(6).round() + 0.2)
