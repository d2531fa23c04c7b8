"""The default options, beside another build: ``python bench/regression.py OTHER/bin/python``.

Each build gets a process, and they take turns.
"""

import subprocess
import sys
from functools import partial

from timing import best_times, machine, print_table  # isort: skip

import softwarp as sw
from problems import OPTIONS, SERIES, Problem

ROUNDS = 15


def of_series(function, problem, **options):
    return partial(function, *problem.series(), **OPTIONS | options)


def of_costs(function, problem, **options):
    x, y = problem.series()
    return partial(function, (x - y.swapaxes(1, 2)) ** 2, **OPTIONS | options)


WORK = {
    f"{SERIES}, value": of_series(sw.soft_dtw, SERIES),
    f"{SERIES}, gamma 0": of_series(sw.soft_dtw, SERIES, gamma=0.0),
    f"{SERIES}, from costs": of_costs(sw.alignment_from_cost, SERIES),
    "256 x 100 x 100 x 1, `dilate`": of_series(sw.dilate, Problem(256, 100, 100)),
} | {
    f"{problem}, gradients": problem.gradient()
    for problem in [
        SERIES,
        SERIES._replace(dtype="float64"),
        Problem(1, 24, 24),
        Problem(256, 24, 24),
        Problem(1024, 48, 48, ragged=True),
        Problem(32, 4000, 4000, band=5),
        Problem(16, 400, 350, 80),
    ]
}


def serve():
    for line in sys.stdin:
        print(*best_times(WORK[line.strip()], seconds=0.1), flush=True)


def ratios(servers):
    def time_in(server, work):
        print(work, file=server.stdin, flush=True)
        return float(server.stdout.readline())

    for work in WORK:
        rounds = [[time_in(server, work) for server in servers] for _ in range(ROUNDS)]
        ours, theirs = map(min, zip(*rounds, strict=True))
        yield work, f"{ours / theirs:.2f}"


def start(python):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([python, __file__, "--serve"], text=True, **pipes)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    if sys.argv[1] == "--serve":
        serve()
    else:
        print(machine())
        with start(sys.executable) as own, start(sys.argv[1]) as other:
            print_table(["Work".ljust(44), "Time over the other's"], ratios([own, other]))
