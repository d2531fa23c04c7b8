"""Value and gradient in float32 on a GPU, beside a plain anti-diagonal kernel. It needs CuPy.

softwarp starts from the series and ends with their gradients. The baseline starts from prebuilt
costs and ends with the alignment, which is less work. Times include the launches.
"""

import sys
from pathlib import Path

import numpy as np

import softwarp as sw
from timing import best_times, print_table

CASES = [(256, 1024, 1), (1, 4096, 1), (256, 128, 1), (4096, 32, 1), (32, 512, 64)]
HEADER = "pairs x length x channels", "softwarp, ms", "Gcell/s", "baseline, ms", "ratio"


def measure(cupy, baseline, wait, size, n, channels, seconds=0.5):
    """One row of the table. ``baseline`` is launched as a ``cupy.RawKernel`` is."""
    series = np.random.default_rng(0).standard_normal((2, size, n, channels), np.float32)
    x, y = cupy.asarray(series[0]), cupy.asarray(series[1])
    cost = sum((x[:, :, None, c] - y[:, None, :, c]) ** 2 for c in range(channels))
    r, e = (cupy.empty((size, n + 2, n + 2), np.float32) for _ in "re")

    def ours():
        sw.soft_dtw_value_and_grad(x, y)
        wait()

    def theirs():
        baseline((size,), (min(n, 1024),), (cost, r, e, np.int32(n), np.float32(1)))
        wait()

    time, baseline_time = best_times(ours, theirs, seconds=seconds)
    np.testing.assert_allclose(
        sw.soft_dtw(x, y).get(), r[:, n, n].get(), rtol=1e-3, atol=1e-6 * n * n
    )
    figures = 1e3 * time, size * n * n / time / 1e9, 1e3 * baseline_time, baseline_time / time
    return [f"{size} x {n} x {channels}", *(f"{figure:.3g}" for figure in figures)]


def main():
    if reason := sw.build_info()["cuda_unavailable_reason"]:
        sys.exit(f"cuda_speed: {reason}")
    import cupy

    source = Path(__file__).with_name("cuda_baseline.cuh").read_text()
    baseline = cupy.RawKernel(source, "anti_diagonals")
    device = cupy.cuda.Device()
    print(cupy.cuda.runtime.getDeviceProperties(device.id)["name"].decode())
    print_table(HEADER, (measure(cupy, baseline, device.synchronize, *case) for case in CASES))


if __name__ == "__main__":
    main()
