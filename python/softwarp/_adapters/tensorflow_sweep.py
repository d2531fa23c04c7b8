"""The kernels in plain TensorFlow operations, for XLA, SavedModels and GPUs.

Those cannot call back into Python. The work is in float64 whatever the arrays' type, but what
overflows that type counts as it does in the native kernels.
"""

import math

import tensorflow as tf

from softwarp._adapters.divergence import divergence_of, less_selves
from softwarp._adapters.floats import format_of
from softwarp._adapters.interface import Adapter
from softwarp._adapters.kernels import COST, GAMMA, PENALTY, Call, Outputs, X, Y
from softwarp._adapters.metrics import costs_of, without_padding
from softwarp._adapters.overflow import per_pair
from softwarp._adapters.tensorflow_names import NAMES, is_tensor
from softwarp._adapters.tensorflow_table import Table
from softwarp._options import Array

_where = NAMES.where


def run_in_graph(adapter: Adapter, call: Call) -> list[Array]:
    """Return one tensor per entry of ``call.slots``."""
    like = call.arrays[0]
    largest = format_of(like).largest
    gamma, penalty, *arrays = (
        tf.cast(a, tf.float64) if is_tensor(a) else tf.constant(a, tf.float64) for a in call.inputs
    )
    options = call.options._replace(gamma=gamma, warp_penalty=penalty)
    if call.takes_series:
        # Unknown channel counts that differ must fail here, and not broadcast.
        channels = tf.shape(arrays[0])[-1:]
        arrays[1] = tf.ensure_shape(
            tf.reshape(arrays[1], tf.concat([tf.shape(arrays[1])[:-1], channels], 0)),
            arrays[1].shape,
        )
    wide = call._replace(arrays=tuple(arrays), options=options)

    if call.kernel == "derivative":
        cost = sum(map(tf.zeros_like, arrays[1:]), arrays[0])  # with the directions' batch axes too
        outputs = [Table(cost, options, largest).derivative(arrays[1:])]
    elif call.kernel == "alignment":
        cost = costs_of(adapter, arrays[0], arrays[1], options).matrix
        outputs = [Table(cost, options, largest).derivative(())]
    elif call.kernel == "from_cost":
        outputs = Table(arrays[0], options, largest).outputs(call.wanted)
    elif call.kernel == "soft_dtw":
        outputs = _of_series(adapter, wide, largest)
    else:
        outputs = _divergence(adapter, wide, like)
    return [tf.cast(outputs[slot], like.dtype) for slot in call.slots]


def _of_series(adapter: Adapter, call: Call, largest: float) -> Outputs:
    costs = costs_of(adapter, call.arrays[0], call.arrays[1], call.options)
    table = Table(costs.matrix, call.options, largest)
    outputs = table.outputs([min(position, COST) for position in call.wanted])
    if X in call.wanted or Y in call.wanted:
        outputs[1 + X :] = costs.gradients(outputs[1 + COST])
    return outputs


def _divergence(adapter: Adapter, call: Call, like: Array) -> Outputs:
    largest, options = format_of(like).largest, call.options
    lengths = {X: options.x_lengths, Y: options.y_lengths}
    cross = _of_series(adapter, call, largest)
    selves, steps = {}, {}
    for side, own in lengths.items():
        series = call.inputs[side]
        wanted = tuple(position for position in call.wanted if position in (GAMMA, PENALTY, side))
        itself = Call(
            call.kernel, (series, series), options._replace(x_lengths=own, y_lengths=own), wanted
        )
        selves[side] = _of_series(adapter, itself, largest)
        steps[side] = tf.cast(tf.shape(series)[-2] if own is None else own, tf.float64)

    value = divergence_of(
        adapter, cross[0], selves[X][0], selves[Y][0], like, options.gamma, steps[X] + steps[Y]
    )
    # Equal series give exactly 0, though TensorFlow's last bits depend on the batch.
    equal = tf.math.is_finite(value) & tf.equal(steps[X], steps[Y]) & _begin_alike(adapter, call)
    results, flat = [_where(equal, 0, value)], tf.equal(value, math.inf) | equal
    for position in call.wanted:
        slot = 1 + position
        if position in lengths:
            terms = selves[position][1 + X], selves[position][1 + Y]
        else:
            terms = selves[X][slot], selves[Y][slot]
        results.append(
            _where(
                per_pair(flat[..., None, None], position),
                0,
                less_selves(adapter, cross[slot], *terms),
            )
        )
    return call.spread(results)


def _begin_alike(adapter: Adapter, call: Call) -> Array:
    """Whether x and y agree as far as both go."""
    x, y = call.arrays
    shorter = tf.minimum(tf.shape(x)[-2], tf.shape(y)[-2])
    x = without_padding(adapter, x, call.options.x_lengths)[..., :shorter, :]
    y = without_padding(adapter, y, call.options.y_lengths)[..., :shorter, :]
    return tf.reduce_all(tf.equal(x, y), (-2, -1))
