"""A loss and its gradient through each framework, beside the NumPy call, on one thread.

The frameworks differentiate in both series, as the NumPy call does, and each gradient is checked
against NumPy's before its time counts.
"""

import argparse
import functools

from timing import best_times, machine, print_table  # isort: skip

import numpy as np

import softwarp as sw

BATCH, LENGTH, GAMMA = 16, 512, 0.1


def soft_dtw(x, y):
    return sw.soft_dtw(x, y, gamma=GAMMA, threads=1)


def squared_error(x, y):
    """A loss of the framework's own operations, to show what any call costs there."""
    return (x - y) ** 2


def through_numpy(x, y):
    return lambda: sw.soft_dtw_value_and_grad(x, y, gamma=GAMMA, threads=1)[1]


def through_torch(loss, x, y, compiled=False):
    import torch

    def total(x, y):
        return loss(x, y).sum()

    total = torch.compile(total, fullgraph=True, dynamic=False) if compiled else total
    series = [torch.tensor(array, requires_grad=True) for array in (x, y)]
    return lambda: torch.autograd.grad(total(*series), series)


def through_loss_class(loss, x, y):
    """The class sums by itself, as the other rows do afterwards."""
    import torch

    from softwarp.torch import SoftDTWLoss

    if loss is not soft_dtw:
        return through_torch(loss, x, y)
    module = SoftDTWLoss(GAMMA, reduction="sum", threads=1)
    series = [torch.tensor(array, requires_grad=True) for array in (x, y)]
    return lambda: torch.autograd.grad(module(*series), series)


def through_jax(loss, x, y, compiled=False):
    import jax

    step = jax.value_and_grad(lambda x, y: loss(x, y).sum(), (0, 1))
    step = jax.jit(step) if compiled else step
    series = jax.device_put([x, y], jax.devices("cpu")[0])
    return lambda: jax.block_until_ready(step(*series))[1]


def through_tensorflow(loss, x, y, compiled=False, xla=False):
    import tensorflow as tf

    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

    def step(x, y):
        with tf.GradientTape() as tape:
            tape.watch([x, y])
            total = tf.reduce_sum(loss(x, y))
        return total, tape.gradient(total, [x, y])

    step = tf.function(step, jit_compile=xla) if compiled else step
    series = tf.constant(x), tf.constant(y)
    return lambda: [gradient.numpy() for gradient in step(*series)[1]]


WAYS = {
    "torch": through_torch,
    "torch loss class": through_loss_class,
    "torch.compile": functools.partial(through_torch, compiled=True),
    "jax": through_jax,
    "jax.jit": functools.partial(through_jax, compiled=True),
    "tensorflow": through_tensorflow,
    "tf.function": functools.partial(through_tensorflow, compiled=True),
    "tf.function, XLA": functools.partial(through_tensorflow, compiled=True, xla=True),
}


def series(batch, length):
    return np.random.default_rng(0).standard_normal((2, batch, length, 1), np.float32)


def row(name):
    way, large, small = WAYS[name], series(BATCH, LENGTH), series(1, 2)
    step, plain = way(soft_dtw, *large), through_numpy(*large)
    for got, expected in zip(step(), plain(), strict=True):
        error = np.linalg.norm(np.asarray(got) - expected) / np.linalg.norm(expected)
        if not error <= 2e-4:
            raise SystemExit(f"{name} disagrees with NumPy: relative error {error:.2g}")
    time, plain_time = best_times(step, plain, seconds=3)
    fixed = best_times(way(soft_dtw, *small), way(squared_error, *small))
    return [
        name,
        f"{time * 1e3:.2f}",
        f"{time / plain_time:.2f}",
        *(f"{t * 1e6:.0f}" for t in fixed),
        f"{fixed[0] / fixed[1]:.1f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefixes", nargs="*", help="of the rows to run; all by default")
    prefixes = tuple(parser.parse_args().prefixes) or ""
    print(machine())
    large = f"{BATCH} x {LENGTH} x {LENGTH}, ms"
    print_table(
        ["Through".ljust(16), large, "Over NumPy", "1 x 2 x 2, us", "Squared error, us", "Ratio"],
        (row(name) for name in WAYS if name.startswith(prefixes)),
    )


if __name__ == "__main__":
    main()
