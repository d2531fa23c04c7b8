"""Monotonic, open-ended and weighted alignment, beside the default options and beside the peers."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from math import inf
from multiprocessing import get_context

from timing import best_times, machine, print_table, ratio  # isort: skip

import librosa
import numpy as np
import torch
from ddtw import dDTW
from dtaidistance.subsequence.dtw import subsequence_alignment
from monotonic_alignment_search import maximum_path

import softwarp as sw
from problems import OPTIONS, SERIES, Problem
from real_work import growth

KINDS = {
    "monotonic": {"moves": "monotonic"},
    "`y_slack=inf`": {"y_slack": inf},
    "symmetric2": {"moves": "symmetric2"},
    "three weights": {"moves": sw.Moves(weights=(1, 0.5, 2))},
}
PROBLEMS = (
    SERIES._replace(m=640),
    *[Problem(16, n, 800) for n in (100, 150, 200)],
    Problem(64, 50, 400),
    Problem(256, 24, 32),
)


def beside_the_default():
    for problem in PROBLEMS:
        for work, function in ("value", sw.soft_dtw), ("gradients", sw.soft_dtw_value_and_grad):
            call = partial(function, *problem.series(), **OPTIONS)
            default, *others = best_times(call, *[partial(call, **kind) for kind in KINDS.values()])
            yield f"{problem}, {work}", *[f"{other / default:.2f}" for other in others]


def monotonic_alignment():
    cost = torch.rand(16, 150, 800, generator=torch.Generator().manual_seed(0))
    theirs = partial(maximum_path, -cost, torch.ones_like(cost))
    matrices = partial(sw.alignment_from_cost, cost, gamma=0, moves="monotonic")
    torch.testing.assert_close((matrices() * cost).sum((1, 2)), (theirs() * cost).sum((1, 2)))
    for form, ours in {
        "matrices": matrices,
        "paths": partial(sw.best_path_from_cost, cost, moves="monotonic"),
    }.items():
        work = f"hard monotonic, 16 x 150 x 800 costs, as {form}"
        yield work, "monotonic-alignment-search", ratio(theirs, ours)


def subsequence_loss():
    problem = Problem(16, 100, 800, 12)
    x, y = (torch.from_numpy(series).requires_grad_() for series in problem.series())
    borders = {
        name: [[[row, j] for j in range(problem.m)]] * problem.batch
        for name, row in (("B_start", 0), ("B_end", problem.n - 1))
    }
    peer = dDTW(gamma=1.0, normalization="none", backend="cpu_numba")

    def theirs():
        return torch.autograd.grad(peer(x, y, **borders), (x, y))

    def ours():
        return torch.autograd.grad(sw.soft_dtw(x, y, y_slack=inf).mean(), (x, y))

    torch.testing.assert_close(ours(), theirs(), rtol=1e-2, atol=1e-3)
    yield f"soft subsequence loss and gradients, {problem}", "ddtw", ratio(theirs, ours)


def query_and_series(scale=1):
    rng = np.random.default_rng(0)
    series = rng.standard_normal(1_000_000 // scale).cumsum()
    return series[len(series) // 3 :][:200] + rng.standard_normal(200) / 10, series


def search(scale=1):
    return partial(sw.search, *query_and_series(scale), threads=1)


def searches():
    query, series = query_and_series()
    peers = {
        "librosa": lambda: librosa.sequence.dtw(
            query, series, metric="sqeuclidean", subseq=True, backtrack=False
        )[-1].argmin(),
        "dtaidistance": lambda: subsequence_alignment(query, series, use_c=True).best_match().idx,
    }
    for name, theirs in peers.items():
        assert theirs() + 1 == search()().end[0]
        yield "`search`, 200 steps in a million, float64", name, ratio(theirs, search())


def long_pair(scale=1):
    """Returns the function that aligns two series, and gives the steps by which it is off."""
    steps, rng = 300_000 // scale, np.random.default_rng(0)
    place = np.linspace(0, 1, steps)
    warped = place + 0.04 * np.sin(2 * np.pi * place) + 0.004 * np.sin(18 * np.pi * place)
    knots = rng.standard_normal((12, steps // 20))
    x, y = (
        np.stack([np.interp(at, np.linspace(0, 1, len(row)), row) for row in knots], axis=1)
        for at in (place, warped)
    )

    def align():
        path = sw.best_path(x, y, band=sw.bands.multiscale(x, y, threads=1), threads=1)
        return abs(path[:, 0] - warped[path[:, 1]] * (steps - 1)).max()

    return align


def alone():
    works = {
        "`search`, as above": search,
        "`bands.multiscale` and the path, 300,000 x 12": long_pair,
    }
    with ProcessPoolExecutor(1, get_context("forkserver"), max_tasks_per_child=1) as pool:
        for work, make in works.items():
            call = make()
            (seconds,) = best_times(call)
            yield work, f"{seconds:.2f} s", f"{pool.submit(growth, make).result():.0f} MB"


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(machine())
    print_table(["Time over the default's".ljust(32), *KINDS], beside_the_default())
    print()
    rows = (row for work in (monotonic_alignment, subsequence_loss, searches) for row in work())
    print_table(
        ["Work".ljust(54), "Peer".ljust(26), "Times faster"],
        ((work, peer, f"{faster:.1f}") for work, peer, faster in rows),
    )
    print()
    print_table(["Work".ljust(54), "Time", "Extra memory"], alone())
    print(f"\nThe long path is at most {long_pair()():.1f} steps from the true warp.")
