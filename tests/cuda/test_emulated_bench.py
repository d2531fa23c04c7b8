"""The benchmark's baseline computes Soft-DTW, and its measurement runs."""

import importlib
from pathlib import Path

import numpy as np
import pytest
import softwarp_emulated
from numpy.testing import assert_allclose

import imitation_cupy
import reference


def baseline(grid, block, arguments):
    *arrays, n, m, gamma = arguments
    softwarp_emulated.anti_diagonals(*grid, *block, *(a.data.ptr for a in arrays), n, m, gamma)


def test_the_baseline_agrees_with_the_textbook(machine, rng):
    cost = rng.random((2, 40, 35), np.float32)
    r, e = (imitation_cupy.empty((2, 42, 37), np.float32) for _ in "re")
    baseline((2,), (32,), (imitation_cupy.asarray(cost), r, e, 40, 35, 0.5))
    expected = reference.textbook_from_cost(cost[1], 0.5)
    assert_allclose(r.get()[1, 40, 35], expected.value, rtol=1e-5)
    assert_allclose(e.get()[1, 1:-1, 1:-1], expected.alignment, atol=1e-4)


@pytest.mark.parametrize(("channels", "name"), [(3, "2 x 32 x 9 x 3"), (None, "costs, 2 x 32 x 9")])
def test_a_row_of_the_benchmark_has_its_times_and_a_ratio(machine, monkeypatch, channels, name):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    speed = importlib.import_module("cuda_speed")
    routes, case = [speed.through_cupy], speed.Case(2, 32, 9, channels)
    label, *figures = speed.measure(imitation_cupy, baseline, lambda: None, routes, case, seconds=0)
    assert label == name
    assert [float(figure) > 0 for figure in figures] == [True] * 3
