"""What the benchmarks share. Import it first: it limits every library to one thread."""

import os
import platform
import time
from pathlib import Path

for variable in "OMP", "OPENBLAS", "MKL", "NUMBA":
    os.environ[f"{variable}_NUM_THREADS"] = "1"


def time_of(function, clock=time.perf_counter):
    start = clock()
    function()
    return clock() - start


def best_times(*functions, seconds=1.0, rounds=3, clock=time.perf_counter):
    """The least time of each function, over at least so many rounds and about so long for each.

    They take turns, so that a machine whose speed drifts favours none. A turn is short, but holds
    enough quick calls to warm the caches.
    """
    times = [[] for _ in functions]
    for function in functions:
        function()
    while rounds > 0 or sum(map(sum, times)) < seconds * len(functions):
        rounds -= 1
        for function, taken in zip(functions, times, strict=True):
            end = time.perf_counter() + seconds / 20
            taken.append(time_of(function, clock))
            while time.perf_counter() < end:
                taken.append(time_of(function, clock))
    return [min(taken) for taken in times]


def ratio(first, second, **limits):
    """The time of the first function over that of the second."""
    over, under = best_times(first, second, **limits)
    return over / under


def machine():
    """One line on the processor and the instruction set in use."""
    import softwarp

    name = platform.processor() or platform.machine()
    if (info := Path("/proc/cpuinfo")).exists():
        lines = (line.partition(":") for line in info.read_text().splitlines())
        name = next((value.strip() for key, _, value in lines if "model name" in key), name)
    return f"{name}, {softwarp.build_info()['isa']}"


def print_table(header, rows):
    """A Markdown table, whose rows are printed as they come."""
    widths = [max(len(title), 9) for title in header]

    def show(cells):
        padded = (f"{cell:<{width}}" for cell, width in zip(cells, widths, strict=True))
        print("|", " | ".join(padded), "|", flush=True)

    show(header)
    show(["-" * width for width in widths])
    for row in rows:
        show(row)
