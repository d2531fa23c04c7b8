"""How time and memory follow the size, the data, the options and the threads."""

import os
import resource
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from timing import best_times, machine, print_table, ratio  # isort: skip

import numpy as np

import softwarp as sw

DEFAULTS = {"gamma": 0.1, "threads": 1}


def series(batch, length, dtype="float32"):
    return np.random.default_rng(0).standard_normal((2, batch, length, 1)).astype(dtype)


def call(function, *arrays, **options):
    return partial(function, *arrays, **DEFAULTS | options)


def gradient(x, y, **options):
    return call(sw.soft_dtw_value_and_grad, x, y, **options)


def once(length, band):
    """Seconds and peak megabytes of one gradient, in a process of its own."""
    x, y = series(1, length)
    start = time.perf_counter()
    sw.soft_dtw_value_and_grad(x, y, band=band, **DEFAULTS)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def interruption():
    x, y = series(1, 300_000)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    start = time.perf_counter()
    try:
        sw.soft_dtw(x, y)
    except KeyboardInterrupt:
        return time.perf_counter() - start - 0.3
    raise SystemExit("the call ended before it was interrupted")


def variations():
    x, y = series(16, 512)
    yield "gamma 0", gradient(x, y, gamma=0)
    yield "gamma 1e-4", gradient(x, y, gamma=1e-4)
    yield "series scaled by 1000", gradient(1000 * x, 1000 * y)
    yield "gamma 1", gradient(x, y, gamma=1)
    yield "gamma 100", gradient(x, y, gamma=100)
    yield "warp penalty 0.1", gradient(x, y, warp_penalty=0.1)
    yield "the value alone", call(sw.soft_dtw, x, y)
    cost = (x - y.swapaxes(1, 2)) ** 2
    yield "alignment_from_cost", call(sw.alignment_from_cost, cost)
    yield "10 times the batch", gradient(*series(160, 512))
    yield "10 times the cells", gradient(*series(16, 1619))
    padded = [np.pad(steps, ((0, 0), (0, 1536), (0, 0))) for steps in (x, y)]
    yield "padded to 2048 steps", gradient(*padded, x_lengths=512, y_lengths=512)


def figures():
    from dtaidistance import dtw

    with ProcessPoolExecutor(1, get_context("forkserver"), max_tasks_per_child=1) as pool:
        huge, banded = pool.map(once, [100_000, 1_000_000], [None, 100])
    yield "100,000 x 100,000, value and gradients", "{:.1f} s, {:.0f} MB".format(*huge)
    x, y = series(16, 512)
    (usual,) = best_times(gradient(x, y))
    yield "... time per cell over series", f"{huge[0] / 1e10 / (usual / 16 / 512**2):.2f}"
    yield "1,000,000 steps, band 100", "{:.2f} s, {:.0f} MB".format(*banded)

    for name, arrays in ("series", (x, y)), ("one pair of 8192", series(1, 8192)):
        gain = ratio(gradient(*arrays), gradient(*arrays, threads=2), seconds=10, rounds=60)
        yield f"two threads, {name}", f"{gain:.2f}x"

    x, y = series(16, 512, "float64")
    cost = (x - y.swapaxes(1, 2)) ** 2
    second = call(sw.derivative_from_cost, cost, np.sin(cost))
    first = call(sw.alignment_from_cost, cost)
    yield "float64 Hessian product over gradient", f"{ratio(second, first):.2f}"

    def theirs():
        pairs = zip(x[..., 0], y[..., 0], strict=True)
        return [dtw.distance_fast(a, b, use_pruning=False) ** 2 for a, b in pairs]

    np.testing.assert_allclose(sw.soft_dtw(x, y, gamma=0), theirs(), rtol=1e-12)
    hard = call(sw.soft_dtw, x, y, gamma=0)
    yield "float64 hard DTW beside dtaidistance", f"{ratio(theirs, hard):.1f}x"

    x, y = series(1, 16)[:, 0, :, 0]
    for function in sw.soft_dtw, sw.soft_dtw_value_and_grad:
        (calls,) = best_times(lambda f=function: [f(x, y, gamma=0.1) for _ in range(1000)])
        yield f"16 x 16, {function.__name__}", f"{calls * 1e3:.1f} us"
    yield "from Ctrl-C to KeyboardInterrupt", f"{interruption() * 1e3:.0f} ms"


if __name__ == "__main__":
    print(machine())
    usual = gradient(*series(16, 512))
    print_table(
        ["The series workload, but".ljust(40), "Time over its own"],
        ((name, f"{ratio(varied, usual):.2f}") for name, varied in variations()),
    )
    print()
    print_table(["Measure".ljust(40), "Result".ljust(17)], figures())
