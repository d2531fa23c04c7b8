"""Ragged, banded, lopsided, wide, all-pairs and second-order work, each beside its yardstick."""

import resource
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from timing import machine, print_table, ratio  # isort: skip

import numpy as np
import torch

import softwarp as sw
from problems import AWKWARD, OPTIONS, SERIES, Problem

SPEECH = Problem(16, 400, 350, 80)
BANDED = Problem(1, 4000, 4000, 8, band=10)
COSINE = {"metric": "cosine"}


def step(loss, problem, **options):
    """A function that takes a loss and both gradients in PyTorch."""
    x, y = (torch.from_numpy(series).requires_grad_() for series in problem.series())
    options = problem.options() | options
    return lambda: torch.autograd.grad(loss(x, y, **options).sum(), (x, y))


def by_matmul(equation, x, y, **options):
    units = (torch.nn.functional.normalize(series, dim=-1) for series in (x, y))
    return sw.soft_dtw_from_cost(1 - torch.einsum(equation, *units), **options)


def beside_matmul(loss, equation, problem, **options):
    ours = step(loss, problem, **COSINE, **options)
    theirs = step(partial(by_matmul, equation), problem, **options)
    torch.testing.assert_close(ours(), theirs(), rtol=1e-2, atol=1e-4)
    return ratio(ours, theirs, seconds=2)


def times():
    for problem in AWKWARD:
        per_cell = ratio(problem.gradient(), SERIES.gradient()) * SERIES.cells() / problem.cells()
        yield str(problem), "series, per cell", per_cell
    yield (
        f"cosine, {SPEECH}",
        "squared Euclidean",
        ratio(SPEECH.gradient(**COSINE), SPEECH.gradient(), seconds=2),
    )

    clips = Problem(64, 32, 32, 512)
    yield f"cosine, {clips}", "the matmul route", beside_matmul(sw.soft_dtw, "bnd,bmd->bnm", clips)
    long = Problem(8, 512, 512, 768)
    for gamma in 0.1, 10.0:
        slower = beside_matmul(sw.soft_dtw, "bnd,bmd->bnm", long, gamma=gamma)
        yield f"cosine, {long}, gamma {gamma:g}", "the matmul route", slower
    for frames in 8, 32:
        slower = beside_matmul(sw.cdist, "and,bmd->abnm", Problem(25, frames, frames, 512))
        yield f"cosine `cdist`, 25 x 25 clips of {frames} x 512", "the matmul route", slower
    clips = Problem(25, 32, 32, 512)
    itself = step(lambda x, y, **options: sw.cdist(x, **options) + 0 * y[0, 0, 0], clips, **COSINE)
    yield "... of X with itself", "X with Y", ratio(itself, step(sw.cdist, clips, **COSINE))

    for loss, plain, problem in (
        (sw.dilate, sw.soft_dtw, Problem(256, 100, 100)),
        (sw.dilate, sw.soft_dtw, BANDED),
        (sw.sharp_divergence, sw.divergence, Problem(8, 300, 300, 8)),
        (sw.mean_cost_divergence, sw.divergence, Problem(8, 300, 300, 8)),
    ):
        yield (
            f"`{loss.__name__}`, {problem}",
            f"`{plain.__name__}`",
            ratio(step(loss, problem), step(plain, problem)),
        )
    x, y = SPEECH.series()
    product = partial(sw.soft_dtw_hvp, x, y, (np.cos(x), np.cos(y)), **OPTIONS)
    yield f"`soft_dtw_hvp`, {SPEECH}", "the gradient", ratio(product, SPEECH.gradient())


def all_clips(scale):
    return step(sw.cdist, Problem(64 // scale, 32, 32, 2048 // scale), **COSINE)


def banded_dilate(scale):
    return step(sw.dilate, BANDED._replace(n=BANDED.n // scale, m=BANDED.m // scale))


def one_template(scale):
    rng = np.random.default_rng(0)
    x, y = (
        rng.standard_normal(shape, np.float32)
        for shape in [(2000 // scale, 20, 8), (20_000 // scale, 8)]
    )
    return partial(sw.soft_dtw_value_and_grad, x, y, **OPTIONS)


def growth(make):
    """The megabytes by which a call raises the peak, with its results, after a small one."""
    make(16)()
    call = make(1)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    call()
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / 1e6


MEMORY = {
    "cosine `cdist`, 64 x 64 clips of 32 x 2048": all_clips,
    f"`dilate`, {BANDED}": banded_dilate,
    "2000 series of 20 x 8 against one of 20,000 x 8": one_template,
}

if __name__ == "__main__":
    print(machine())
    with ProcessPoolExecutor(1, get_context("forkserver"), max_tasks_per_child=1) as pool:
        megabytes = (f"{size:.0f} MB" for size in pool.map(growth, MEMORY.values()))
        print_table(["Work".ljust(48), "Extra memory"], zip(MEMORY, megabytes, strict=True))
    print()
    rows = ((work, yardstick, f"{slower:.2f}") for work, yardstick, slower in times())
    print_table(["Work".ljust(48), "Beside".ljust(17), "Time"], rows)
