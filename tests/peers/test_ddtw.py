"""dDTW lists its start and end cells, and returns the mean over a batch."""

import itertools
from math import inf

import numpy as np
import pytest

import softwarp as sw
from reference import assert_gradient, starts_and_ends
from sampling import sample

DIAGONAL, X_ALONE, Y_ALONE = [1, 1], [1, 0], [0, 1]
ALL_STEPS = [DIAGONAL, X_ALONE, Y_ALONE]
# Our moves, with its step sizes and their weights.
MOVES = {
    "default": (None, ALL_STEPS, [1, 1, 1]),
    "symmetric2": ("symmetric2", ALL_STEPS, [2, 1, 1]),
    "uneven": (sw.Moves(weights=(1, 0.1, 1.7)), ALL_STEPS, [1, 0.1, 1.7]),
    "monotonic": ("monotonic", [DIAGONAL, Y_ALONE], [1, 1]),
    "weighted_monotonic": (sw.Moves((1.5, 1, 0.5), (0, inf, 0)), [DIAGONAL, Y_ALONE], [1.5, 0.5]),
}
SLACK = {
    "none": {},
    "open_start": {"y_slack": (inf, 0)},
    "open_end": {"y_slack": (0, inf)},
    "inside_y": {"y_slack": inf},
    "both": {"x_slack": (1, 2), "y_slack": (2, 1)},
}
N, M = [4, 3], [5, 7]
CASES = list(itertools.product(MOVES, SLACK, [0, 0.1, 1, 5]))


def mean_and_gradients(inputs, moves, slack, gamma):
    import torch
    from ddtw import dDTW

    _, steps, weights = MOVES[moves]
    loss = dDTW(
        min_function="softmin" if gamma else "hardmin",
        gamma=gamma,
        step_sizes=steps,
        global_step_weights=weights,
        normalization="none",
        backend="torch",
        dtype_float=torch.float64,
    )
    borders = [starts_and_ends(n, m, **SLACK[slack]) for n, m in zip(N, M, strict=True)]
    tensors = {name: torch.tensor(array, requires_grad=True) for name, array in inputs.items()}
    mean = loss(
        **tensors,
        list_N=N,
        list_M=M,
        B_start=[np.argwhere(starts).tolist() for starts, _ in borders],
        B_end=[np.argwhere(ends).tolist() for _, ends in borders],
    )
    return mean.item(), [g.numpy() for g in torch.autograd.grad(mean, list(tensors.values()))]


def options_of(moves, slack, gamma):
    return {"moves": MOVES[moves][0], "gamma": gamma, "x_lengths": N, "y_lengths": M} | SLACK[slack]


@pytest.mark.parametrize("case", sample(CASES, 15), ids=str)
def test_values_and_gradients_of_ragged_series_agree(rng, case):
    x, y = rng.normal(size=(2, max(N), 3)), rng.normal(size=(2, max(M), 3))
    mean, expected = mean_and_gradients({"X": x, "Y": y}, *case)
    values, gradients = sw.soft_dtw_value_and_grad(x, y, **options_of(*case))
    assert values.mean() == pytest.approx(mean, rel=1e-12)
    for got, theirs in zip(gradients, expected, strict=True):
        assert_gradient(got / len(x), theirs)


@pytest.mark.parametrize("case", sample(CASES, 5), ids=str)
def test_the_alignment_is_its_gradient_in_the_costs(rng, case):
    cost = rng.normal(size=(2, max(N), max(M)))
    mean, (expected,) = mean_and_gradients({"C": cost}, *case)
    options = options_of(*case)
    assert sw.soft_dtw_from_cost(cost, **options).mean() == pytest.approx(mean, rel=1e-12)
    assert_gradient(sw.alignment_from_cost(cost, **options) / len(cost), expected)
