"""Batch axes whose extent depends on the data under XLA, as after ``tf.boolean_mask``.

XLA holds such an axis at its upper bound, and lets no custom call have one. So the call runs on the
padding too, and its outputs are cut afterwards. Nothing tells these axes from other unknown ones
while tracing. For those, XLA folds all of this away.
"""

import functools
from collections.abc import Callable

import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

from softwarp._core import Array, Call, Named, gradient_name
from softwarp._core.batching import batch_axes, batch_shape


def at_bounds(run: Callable[[Call], Named], call: Call) -> Named:
    """Return ``run(call)``, which sees every batch axis at its bound."""
    if None not in batch_shape(call):
        return run(call)
    sums, shapes = call.operation.sums, _batch_shapes(call)
    batch = functools.reduce(_joint, shapes.values())
    padded = call.on({k: _padded(call.operands[k], a.shape[0], sums) for k, a in shapes.items()})
    if sums:  # to which a pair of the padding must add 0
        bounds, weights = (
            functools.reduce(_joint, _batch_shapes(padded).values()),
            padded.arrays["weights"],
        )
        for axis in range(-batch.shape[0], 0):
            weights = _filled(weights, axis, batch[axis], bounds[axis], 0)
        padded = padded.on({"weights": weights})

    own = {gradient_name(name): shapes[name] for name in call.wanted if sums}
    return {name: _cut(array, own.get(name, batch)) for name, array in run(padded).items()}


def _batch_shapes(call: Call) -> Named:
    return {k: tf.shape(call.operands[k])[: len(axes)] for k, axes in batch_axes(call).items()}


def _joint(first: Array, second: Array) -> Array:
    """Broadcast two shapes. TensorFlow's own operation for that would take the bounds."""
    rank = max(first.shape[0], second.shape[0])
    first, second = (
        tf.pad(a, [[rank - a.shape[0], 0]], constant_values=1) for a in (first, second)
    )
    return tf.where(tf.equal(first, 1), second, first)


def _padded(array: Array, rank: int, summed: bool) -> Array:
    """Make the padding harmless where it is not just dropped: in lengths, and under a sum."""
    shape, is_length = array.shape, array.dtype.is_integer
    for axis in [k - len(shape) for k in range(rank) if shape[k] is None]:
        extent = tf.shape(array)[axis]
        array = xla.remove_dynamic_dimension_size(array, axis + len(shape))
        array = tf.ensure_shape(array, shape)
        if summed or is_length:
            array = _filled(array, axis, extent, tf.shape(array)[axis], int(is_length))
    return array


def _filled(array: Array, axis: int, extent: Array, bound: Array, fill: int) -> Array:
    """Fill an axis, which counts from the end, past its extent."""
    real = (tf.range(bound) < extent)[:, *[None] * (-axis - 1)]
    return tf.where(real, array, tf.constant(fill, array.dtype))


def _cut(array: Array, batch: Array) -> Array:
    parts = [slice(batch[k] if array.shape[k] is None else None) for k in range(batch.shape[0])]
    return array[tuple(parts)] if parts else array
