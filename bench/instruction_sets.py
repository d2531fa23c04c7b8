"""Nanoseconds per cell of each instruction set that this processor has, on one thread."""

import os
from functools import partial

from timing import best_times, machine, print_table  # isort: skip

import softwarp as sw
from problems import AWKWARD, Problem
from speed import WORKLOADS

ISAS = sw.build_info()["available_isas"]
IDLE_LANES = [
    Problem(4, 48, 48, ragged=True),
    Problem(1, 4000, 4000, band=5),
    Problem(8, 4000, 4000, band=5),
    Problem(1, 2, 100_000),
    Problem(1, 16, 16),
    Problem(1, 8, 8, 80),
    Problem(64, 8, 8, 512),
]


def run(isa, call):
    os.environ["SOFTWARP_ISA"] = isa
    call()


def row(problem):
    times = best_times(*(partial(run, isa, problem.gradient()) for isa in ISAS), seconds=0.5)
    *narrower, chosen = times
    per_cell = (f"{time * 1e9 / problem.cells():.2f}" for time in times)
    return [str(problem), *per_cell, f"{chosen / min(narrower, default=chosen):.2f}"]


if __name__ == "__main__":
    usual = [Problem(*work[1:5], dtype=work.dtype) for work in WORKLOADS if work.gradients]
    print(machine())
    header = ["Work".ljust(36), *ISAS, "The last over the best other"]
    print_table(header, map(row, [*usual, *AWKWARD, *IDLE_LANES]))
