"""Nanoseconds per cell of each SIMD instruction set that this processor has, on one thread."""

import os
from functools import partial

from timing import best_times, machine, print_table  # isort: skip

import softwarp as sw
from speed import WORKLOADS, Workload, ours

ISAS = [isa for isa in sw.build_info()["available_isas"] if isa != "scalar"]
VALUES = Workload("series, values", 16, 512, 512, gradients=False)


def run(isa, *arguments):
    os.environ["SOFTWARP_ISA"] = isa
    ours(*arguments)


def row(workload):
    arguments = (*workload.series(), workload.gradients)
    times = best_times(*(partial(run, isa, *arguments) for isa in ISAS), seconds=4, rounds=5)
    return [
        workload.name,
        *(f"{workload.per_cell(time):.2f}" for time in times),
        f"{max(times) / min(times):.1f}x",
    ]


if __name__ == "__main__":
    print(machine())
    print_table(["Workload".ljust(15), *ISAS, "Ratio"], map(row, [*WORKLOADS, VALUES]))
