"""Value and gradients in float32 on a GPU, beside a plain anti-diagonal kernel. It needs CuPy.

softwarp starts from the series and ends with their gradients. The baseline starts from prebuilt
costs and ends with the alignment, which is less work. Times include Python and the launches, but
for that of a CUDA graph, which replays the kernels alone.
"""

import importlib.util
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

import softwarp as sw
from timing import best_times, print_table


class Case(NamedTuple):
    pairs: int
    n: int
    m: int
    channels: int | None
    """None if the costs are given."""

    def __str__(self):
        sizes = " x ".join(str(size) for size in self if size)
        return sizes if self.channels else f"costs, {sizes}"

    def arrays(self):
        rng = np.random.default_rng(0)
        if self.channels is None:
            return [rng.random((self.pairs, self.n, self.m), np.float32)]
        shapes = [(self.pairs, steps, self.channels) for steps in (self.n, self.m)]
        return [rng.standard_normal(shape, np.float32) for shape in shapes]


CASES = [
    Case(256, 1024, 1024, 1),
    Case(1, 4096, 4096, 1),
    Case(256, 128, 128, 1),
    Case(32, 24, 24, 1),
    Case(4096, 24, 24, 1),
    Case(16, 400, 350, 80),
    Case(32, 800, 800, 80),
    Case(8, 512, 512, 768),
    Case(256, 128, 128, None),
    Case(64, 512, 512, None),
]


def value_of(*arrays):
    return sw.soft_dtw(*arrays) if len(arrays) == 2 else sw.soft_dtw_from_cost(*arrays)


def through_cupy(cupy, arrays):
    arrays = [cupy.asarray(array) for array in arrays]
    function = sw.soft_dtw_value_and_grad if len(arrays) == 2 else sw.alignment_from_cost
    return lambda: function(*arrays)


def through_a_graph(cupy, arrays):
    call, pool = through_cupy(cupy, arrays), cupy.cuda.MemoryPool()
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream() as stream, cupy.cuda.using_allocator(pool.malloc):
        call()
        stream.begin_capture()
        call()
        graph = stream.end_capture()
    return lambda: (graph.launch(), call, pool)  # which keeps the graph's memory alive


def through_torch(_, arrays):
    import torch

    tensors = [torch.tensor(array, device="cuda", requires_grad=True) for array in arrays]
    return lambda: torch.autograd.grad(value_of(*tensors).sum(), tensors)


def through_jax(_, arrays):
    import jax

    arrays = jax.device_put(arrays)
    step = jax.jit(jax.value_and_grad(lambda arrays: value_of(*arrays).sum()))
    return lambda: jax.block_until_ready(step(arrays))


def through_baseline(cupy, kernel, arrays):
    """``kernel`` is launched as a ``cupy.RawKernel`` is. Its values are checked against ours."""
    arrays = [cupy.asarray(array) for array in arrays]
    cost = arrays[0]
    if len(arrays) == 2:
        x, y = arrays
        cost = sum((x[:, :, None, c] - y[:, None, :, c]) ** 2 for c in range(x.shape[2]))
    pairs, n, m = cost.shape
    r, e = (cupy.empty((pairs, n + 2, m + 2), np.float32) for _ in "re")

    def call():
        kernel((pairs,), (min(n, 1024),), (cost, r, e, np.int32(n), np.int32(m), np.float32(1)))

    call()
    np.testing.assert_allclose(value_of(*arrays).get(), r[:, n, m].get(), 1e-3, 1e-6 * n * m)
    return call


def measure(cupy, kernel, wait, routes, case, seconds=0.2):
    """One row of the table: the milliseconds of each route, and then of the baseline."""
    arrays = case.arrays()
    calls = [*(route(cupy, arrays) for route in routes), through_baseline(cupy, kernel, arrays)]
    times = best_times(*(lambda call=call: (call(), wait()) for call in calls), seconds=seconds)
    return [str(case), *(f"{1e3 * time:.3g}" for time in times), f"{times[-1] / times[0]:.3g}"]


def main():
    if reason := sw.build_info()["cuda_unavailable_reason"]:
        sys.exit(f"cuda_speed: {reason}")
    import cupy

    routes = {"CuPy": through_cupy, "CUDA graph": through_a_graph}
    for title, module, route in ("PyTorch", "torch", through_torch), ("JAX", "jax", through_jax):
        if importlib.util.find_spec(module):
            routes[title] = route
    source = Path(__file__).with_name("cuda_baseline.cuh").read_text()
    kernel = cupy.RawKernel(source, "anti_diagonals")
    device = cupy.cuda.Device()
    print(cupy.cuda.runtime.getDeviceProperties(device.id)["name"].decode(), "in ms")
    print_table(
        ["pairs x n x m x channels", *routes, "baseline", "baseline / CuPy"],
        (measure(cupy, kernel, device.synchronize, routes.values(), case) for case in CASES),
    )


if __name__ == "__main__":
    main()
