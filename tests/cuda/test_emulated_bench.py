"""The benchmark's baseline computes Soft-DTW, and its measurement runs."""

import importlib
from pathlib import Path

import numpy as np
import softwarp_emulated
from numpy.testing import assert_allclose

import imitation_cupy
import reference


def baseline(grid, block, arguments):
    *arrays, n, gamma = arguments
    softwarp_emulated.anti_diagonals(*grid, *block, *(a.data.ptr for a in arrays), n, gamma)


def test_the_baseline_agrees_with_the_textbook(machine, rng):
    cost = rng.random((2, 40, 40), np.float32)
    r, e = (imitation_cupy.empty((2, 42, 42), np.float32) for _ in "re")
    baseline((2,), (32,), (imitation_cupy.asarray(cost), r, e, 40, 0.5))
    expected = reference.textbook_from_cost(cost[1], 0.5)
    assert_allclose(r.get()[1, 40, 40], expected.value, rtol=1e-5)
    assert_allclose(e.get()[1, 1:-1, 1:-1], expected.alignment, atol=1e-4)


def test_a_row_of_the_benchmark_has_a_figure_for_each_column(machine, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    speed = importlib.import_module("cuda_speed")
    label, *figures = speed.measure(imitation_cupy, baseline, lambda: None, 2, 32, 3, seconds=0)
    assert label == "2 x 32 x 3"
    assert [float(figure) > 0 for figure in figures] == [True] * (len(speed.HEADER) - 1)
