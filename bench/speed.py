"""Nanoseconds per cell beside pysdtw, tslearn and aeon, on one thread, through the public API.

Each peer's results are checked against ours before its time counts.
"""

import argparse
import subprocess
import sys
from functools import partial
from typing import NamedTuple

from timing import best_times, machine, print_table  # isort: skip

import numpy as np

import softwarp as sw

GAMMA = 0.1


class Workload(NamedTuple):
    name: str
    batch: int
    n: int
    m: int
    channels: int = 1
    dtype: str = "float32"
    gradients: bool = True

    def series(self):
        rng = np.random.default_rng(0)
        return [
            rng.standard_normal((self.batch, steps, self.channels)).astype(self.dtype)
            for steps in (self.n, self.m)
        ]

    def per_cell(self, seconds):
        return seconds * 1e9 / (self.batch * self.n * self.m)


WORKLOADS = [
    Workload("tiny", 1024, 24, 24),
    Workload("forecast", 256, 64, 64),
    Workload("series", 16, 512, 512),
    Workload("long", 1, 2048, 2048),
    Workload("sensors", 32, 256, 256, 8),
    Workload("speech", 16, 400, 350, 80),
    Workload("series, float64", 16, 512, 512, dtype="float64"),
    Workload("values, float64", 400, 275, 275, dtype="float64", gradients=False),
]


def ours(x, y, gradients):
    if not gradients:
        return [sw.soft_dtw(x, y, gamma=GAMMA, threads=1)]
    value, (gx, gy) = sw.soft_dtw_value_and_grad(x, y, gamma=GAMMA, threads=1)
    return [value, gx, gy]


def through_torch(loss):
    import torch

    def run(x, y, gradients):
        x, y = (torch.from_numpy(series).requires_grad_(gradients) for series in (x, y))
        value = loss(x, y)
        slopes = torch.autograd.grad(value.sum(), (x, y)) if gradients else ()
        return [result.detach().numpy() for result in (value, *slopes)]

    return run


def peers():
    import pysdtw
    from aeon.distances import soft_dtw_distance
    from tslearn.metrics import SoftDTWLossPyTorch

    def aeon(x, y, _):
        return [
            np.array([soft_dtw_distance(a.T, b.T, gamma=GAMMA) for a, b in zip(x, y, strict=True)])
        ]

    return {
        "pysdtw": through_torch(pysdtw.SoftDTW(gamma=GAMMA, use_cuda=False)),
        "tslearn": through_torch(SoftDTWLossPyTorch(gamma=GAMMA)),
        "aeon": aeon,
    }


def check_agreement(name, peer, x, y, gradients):
    """In float64, as the peers' own float32 gradients are off by as much as 12% here."""
    arguments = x[:2].astype(np.float64), y[:2].astype(np.float64), gradients
    # pysdtw rounds its table to float32 all the same.
    tolerances = [1e-6, 0.05, 0.05] if name == "pysdtw" else [1e-8] * 3
    for got, wanted, tolerance in zip(peer(*arguments), ours(*arguments), tolerances, strict=False):
        error = np.linalg.norm(got - wanted) / np.linalg.norm(wanted)
        if not error <= tolerance:
            raise SystemExit(f"{name} disagrees with softwarp: relative error {error:.2g}")


def measure(workload, others):
    arguments = (*workload.series(), workload.gradients)
    others = {name: f for name, f in others.items() if name != "aeon" or not workload.gradients}
    for name, peer in others.items():
        check_agreement(name, peer, *arguments)
    calls = [partial(function, *arguments) for function in (ours, *others.values())]
    time, *times = map(workload.per_cell, best_times(*calls, seconds=2, rounds=5))
    return time, dict(zip(others, times, strict=True))


def beside(python, rounds=5):
    """Take turns with the softwarp that another interpreter has, such as an earlier release."""
    works = [work for work in WORKLOADS if work.dtype == "float32"]

    def times(interpreter):
        command = [interpreter, __file__, "--time-only", *(work.name for work in works)]
        return np.array(subprocess.check_output(command, text=True).split(), float)

    own, other = np.min([[times(sys.executable), times(python)] for _ in range(rounds)], axis=0)
    rows = [
        [w.name, f"{a:.2f}", f"{b:.2f}", f"{a / b:.2f}"]
        for w, a, b in zip(works, own, other, strict=True)
    ]
    mean = ["geometric mean", "", "", f"{np.exp(np.log(own / other).mean()):.2f}"]
    print_table(["Workload".ljust(15), "softwarp", "The other", "Ratio"], [*rows, mean])


def plot(results, path):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(7.5, 3.6), layout="constrained")
    rows = np.arange(len(results))
    times = np.array([[time, min(others.values())] for time, others in results.values()])
    axes.barh(rows + 0.2, times[:, 1], 0.4, color="0.7", label="fastest peer")
    bars = axes.barh(rows - 0.2, times[:, 0], 0.4, label="softwarp")
    axes.bar_label(bars, [f" {peer / time:.0f}x" for time, peer in times])
    axes.set(xscale="log", xlim=(0.1, None), xlabel="ns per cell, one thread", title=machine())
    axes.set_yticks(rows, results)
    axes.invert_yaxis()
    figure.legend(loc="outside lower right", ncols=2, frameon=False)
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the workloads to run; all by default")
    parser.add_argument("--no-peers", action="store_true", help="time softwarp alone")
    parser.add_argument("--plot", metavar="PNG", help="also draw the results")
    parser.add_argument("--beside", metavar="PYTHON", help="compare with its softwarp instead")
    parser.add_argument("--time-only", action="store_true", help="print bare times, for --beside")
    options = parser.parse_args()
    chosen = [work for work in WORKLOADS if not options.names or work.name in options.names]
    if options.time_only:
        calls = [partial(ours, *work.series(), work.gradients) for work in chosen]
        print(*map(Workload.per_cell, chosen, best_times(*calls, seconds=0.5)))
        return
    print(machine())
    if options.beside:
        beside(options.beside)
        return
    others = {} if options.no_peers else peers()
    results = {}

    def row(workload):
        time, times = results[workload.name] = measure(workload, others)
        return [
            f"{workload.name:<15}",
            " x ".join(map(str, workload[1:5])),
            f"{time:.2f}",
            *(f"{times[name]:.0f}" if name in times else "" for name in others),
            f"{min(times.values()) / time:.0f}x" if times else "",
        ]

    print_table(
        ["Workload".ljust(15), "batch x n x m x channels", "softwarp", *others, "Ratio"],
        map(row, chosen),
    )
    if options.plot and others:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
