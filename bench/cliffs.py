"""The hunt for cliffs: times on a grid of shapes, over what a simple model of the work expects."""

import argparse
import itertools

from timing import best_times, machine, print_table  # isort: skip

import numpy as np

from problems import SERIES, Problem

BATCHES = 1, 8, 64, 1024
SIZES = (8, 8), (24, 24), (100, 100), (500, 500), (3000, 3000), (8, 3000), (3000, 8), (100, 3000)
CHANNELS = 1, 3, 12, 80, 512
KINDS = {
    "dense": {},
    "float64": {"dtype": "float64"},
    "ragged": {"ragged": True},
    "band 5": {"band": 5},
    "band 50": {"band": 50},
    "ragged, band 5": {"ragged": True, "band": 5},
}
MOST_WORK = 1.5e8
MOST_NUMBERS = 3e7


def expected(problem):
    """In cells of the series workload. The constants are round numbers for AVX2, and not a fit."""
    numbers = problem.lengths().sum() * problem.channels
    work = problem.cells() * (1 + problem.channels / 20) + 1.5 * numbers + 200 * problem.batch
    return work * (2 if problem.dtype == "float64" else 1) + 60_000


def grid():
    for kind, batch, (n, m), channels in itertools.product(KINDS, BATCHES, SIZES, CHANNELS):
        problem = Problem(batch, n, m, channels, **KINDS[kind])
        idle_band = problem.band is not None and 2 * problem.band >= max(n, m)
        if (
            idle_band
            or (problem.ragged and batch == 1)
            or batch * (n + m) * channels > MOST_NUMBERS
        ):
            continue
        if expected(problem) <= MOST_WORK:
            yield kind, problem


def measure(seconds):
    (unit,) = best_times(SERIES.gradient())
    unit /= expected(SERIES)
    return {
        case: best_times(case[1].gradient(), seconds=seconds, rounds=2)[0]
        / unit
        / expected(case[1])
        for case in grid()
    }


def plot(ratios, path):
    import matplotlib.pyplot as plt
    from matplotlib.colors import LogNorm

    rows = list(itertools.product(BATCHES, SIZES))
    tables = {kind: np.full((len(rows), len(CHANNELS)), np.nan) for kind in KINDS}
    for (kind, problem), ratio in ratios.items():
        tables[kind][
            rows.index((problem.batch, problem[1:3])), CHANNELS.index(problem.channels)
        ] = ratio

    figure, panels = plt.subplots(1, len(KINDS), figsize=(11, 7), sharey=True, layout="constrained")
    for axes, (kind, table) in zip(panels, tables.items(), strict=True):
        axes.imshow(table, cmap="RdBu_r", norm=LogNorm(1 / 16, 16), aspect="auto")
        for (row, column), ratio in np.ndenumerate(table):
            if not np.isnan(ratio):
                axes.text(
                    column,
                    row,
                    f"{ratio:.1f}",
                    ha="center",
                    va="center",
                    size=7,
                    color="w" if ratio > 5 else "k",
                )
        axes.set(title=kind, xlabel="channels")
        axes.set_xticks(range(len(CHANNELS)), CHANNELS, size=8)
    panels[0].set_yticks(range(len(rows)), [f"{b} x {n} x {m}" for b, (n, m) in rows], size=8)
    figure.suptitle(f"Time over the model's, by batch x n x m: {machine()}")
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", metavar="PNG", help="also draw the results")
    parser.add_argument("--seconds", type=float, default=0.1, help="to spend on each shape")
    options = parser.parse_args()
    print(machine())
    ratios = measure(options.seconds)
    middle, high, top = np.quantile(list(ratios.values()), [0.5, 0.9, 1])
    print(
        f"{len(ratios)} shapes: median {middle:.1f}, nine in ten under {high:.1f}, worst {top:.1f}"
    )
    worst = sorted(ratios, key=ratios.get, reverse=True)[:20]
    print_table(
        ["Work".ljust(48), "Over the model"],
        ([str(case[1]), f"{ratios[case]:.1f}"] for case in worst),
    )
    if options.plot:
        plot(ratios, options.plot)
