"""A loss and its gradient through each framework, beside the NumPy call, on one core.

The frameworks differentiate in both series, as the NumPy call does, and each gradient is checked
against NumPy's before its time counts. Two more tables compare a Keras step with and
without XLA, and a JAX batch on four devices and on one.
"""

import argparse
import functools
import os
import tempfile
import time

from timing import best_times, machine, print_table  # isort: skip

import numpy as np

import softwarp as sw

BATCH, LENGTH, GAMMA = 16, 512, 0.1
DEVICES, STEPS_PER_FIT = 4, 50

os.environ["JAX_NUM_CPU_DEVICES"] = str(DEVICES)
os.environ["KERAS_BACKEND"] = "tensorflow"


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


@functools.cache
def tensorflow():
    import tensorflow as tf

    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    return tf


def through_tensorflow(loss, x, y, compiled=False, xla=False, saved=False):
    tf = tensorflow()

    def step(x, y):
        with tf.GradientTape() as tape:
            tape.watch([x, y])
            total = tf.reduce_sum(loss(x, y))
        return total, tape.gradient(total, [x, y])

    step = tf.function(step, jit_compile=xla) if compiled else step
    series = tf.constant(x), tf.constant(y)
    if saved:
        model = tf.Module()
        model.step = tf.function(step, input_signature=[tf.TensorSpec(x.shape)] * 2)
        with tempfile.TemporaryDirectory() as folder:
            tf.saved_model.save(model, folder)
            step = tf.saved_model.load(folder).step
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
    "tf SavedModel": functools.partial(through_tensorflow, saved=True),
}


def series(batch, length):
    return np.random.default_rng(0).standard_normal((2, batch, length, 1), np.float32)


def check(name, gradients, x, y):
    for got, expected in zip(gradients, through_numpy(x, y)(), strict=True):
        error = np.linalg.norm(np.asarray(got) - expected) / np.linalg.norm(expected)
        if not error <= 2e-4:
            raise SystemExit(f"{name} disagrees with NumPy: relative error {error:.2g}")


def row(name):
    way, large, small = WAYS[name], series(BATCH, LENGTH), series(1, 2)
    step = way(soft_dtw, *large)
    check(name, step(), *large)
    taken, plain = best_times(step, through_numpy(*large), seconds=5)
    fixed = best_times(way(soft_dtw, *small), way(squared_error, *small))
    return [
        name,
        f"{taken * 1e3:.2f}",
        f"{taken / plain:.2f}",
        *(f"{t * 1e6:.0f}" for t in fixed),
        f"{fixed[0] / fixed[1]:.1f}",
    ]


def keras_row(batch, length):
    """A step of ``fit``, for a small model whose loss is the divergence."""
    tf = tensorflow()
    import keras

    from softwarp.keras import SoftDTWLoss

    data = tf.data.Dataset.from_tensors(tuple(series(batch, length))).repeat(STEPS_PER_FIT)

    def fit(xla):
        keras.utils.set_random_seed(0)
        layers = keras.layers.Dense(16, "tanh"), keras.layers.Dense(1)
        model = keras.Sequential([keras.Input((length, 1)), *layers])
        model.compile("adam", SoftDTWLoss(GAMMA, divergence=True), jit_compile=xla)
        return lambda: model.fit(data, shuffle=False, verbose=0).history["loss"][0]

    fits = fit(xla=True), fit(xla=False)
    if not np.isclose(*[one() for one in fits], rtol=1e-3):
        raise SystemExit("Keras trains to another loss under XLA")
    times = [taken / STEPS_PER_FIT for taken in best_times(*fits, seconds=5, rounds=10)]
    return comparison(batch, length, *times)


def sharded_row(batch, length):
    """The CPU time of all threads together, which does not depend on the number of cores."""
    import jax

    arrays, devices = series(batch, length), jax.devices("cpu")
    step = jax.jit(jax.grad(lambda x, y: soft_dtw(x, y).sum(), (0, 1)))

    def on(place):
        placed = jax.device_put([*arrays], place)
        check("the sharded step", step(*placed), *arrays)
        return lambda: jax.block_until_ready(step(*placed))

    spread = jax.NamedSharding(jax.sharding.Mesh(devices, ("pairs",)), jax.P("pairs"))
    times = best_times(on(spread), on(devices[0]), seconds=3, clock=time.process_time)
    return comparison(batch, length, *times)


def comparison(batch, length, first, second):
    shape = f"{batch} x {length} x {length}"
    return [shape, f"{first * 1e3:.2f}", f"{second * 1e3:.2f}", f"{first / second:.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    help_text = "of the rows to run, or keras, or sharded; all by default"
    parser.add_argument("prefixes", nargs="*", help=help_text)
    prefixes = tuple(parser.parse_args().prefixes) or ""
    # A framework may run the kernel on a thread of its own, and cores differ in speed.
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    print(machine())
    if names := [name for name in WAYS if name.startswith(prefixes)]:
        large = f"{BATCH} x {LENGTH} x {LENGTH}, ms"
        fixed = "1 x 2 x 2, us", "Squared error, us", "Ratio"
        print_table(["Through".ljust(16), large, "Over NumPy", *fixed], map(row, names))
    if "keras".startswith(prefixes):
        rows = (keras_row(*shape) for shape in [(BATCH, LENGTH), (32, 128), (32, 24)])
        print_table(["Keras step".ljust(16), "XLA, ms", "No XLA, ms", "Ratio"], rows)
    if "sharded".startswith(prefixes):
        rows = (sharded_row(*shape) for shape in [(BATCH, LENGTH), (4 * BATCH, LENGTH)])
        titles = f"{DEVICES} devices, CPU ms", "1 device, CPU ms", "Ratio"
        print_table(["Sharded JAX".ljust(16), *titles], rows)


if __name__ == "__main__":
    main()
