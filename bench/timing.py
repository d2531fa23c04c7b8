"""What the benchmarks share. Import it first: it limits every library to one thread."""

import os
import platform
import time
from pathlib import Path

for variable in "OMP", "OPENBLAS", "MKL", "NUMBA":
    os.environ[f"{variable}_NUM_THREADS"] = "1"


def best_time(function, seconds=0.5, repeats=3):
    """The least time of a call, after one to warm up, over at least so long and so many."""
    function()
    times = []
    while len(times) < repeats or sum(times) < seconds:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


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
