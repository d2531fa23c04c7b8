"""The kernels in plain TensorFlow operations, for a SavedModel that loads without softwarp.

It also stands in on a device, or in an XLA, that cannot have the native kernels. The work is in
float64 whatever the arrays' type, but what overflows that type counts as it does natively.
"""

import math

import tensorflow as tf

from softwarp._adapters.tensorflow.names import NAMES, is_tensor
from softwarp._adapters.tensorflow.table import Table
from softwarp._core import (
    DEFAULTS,
    DIFFERENTIABLE,
    LENGTHS,
    Adapter,
    Array,
    Call,
    Named,
    gradient_name,
)
from softwarp._operations import ALIGNMENT, DERIVATIVE, DIVERGENCE, FROM_COST, SOFT_DTW
from softwarp._operations.divergence import divergence_of, minus_self_terms, paired
from softwarp._operations.metrics import costs_of, without_padding
from softwarp._operations.overflow import per_pair
from softwarp._operations.sources import OnSeries

_where = NAMES.where

_HONOURED = {"gamma", "warp_penalty", "metric", "band", "x_lengths", "y_lengths", "threads"}
"""The options that this back end has. It gains no more."""


def lacking(call: Call) -> str:
    """Return what a call uses that this back end lacks, or "" for nothing."""
    others = [(k, call.options[k]) for k in DEFAULTS if k not in _HONOURED]
    names = [name for name, value in others if is_tensor(value) or value != DEFAULTS[name]]
    return ", ".join(names) or ("" if call.operation in _OPERATIONS else call.operation.name)


def run_in_graph(adapter: Adapter, call: Call) -> Named:
    """Return the outputs."""
    if missing := lacking(call):
        raise NotImplementedError(
            f"{call.options['caller']}: this TensorFlow cannot reach the native kernels here, and "
            f"its own operations have no {missing}"
        )
    wide = {
        name: tf.cast(a, tf.float64) if is_tensor(a) else tf.constant(a, tf.float64)
        for name, a in call.inputs.items()
    }
    if isinstance(call.operation, OnSeries):  # Unknown channel counts must not broadcast.
        shape = tf.concat([tf.shape(wide["y"])[:-1], tf.shape(wide["x"])[-1:]], 0)
        wide["y"] = tf.ensure_shape(tf.reshape(wide["y"], shape), wide["y"].shape)
    outputs = _OPERATIONS[call.operation](adapter, call.on(wide), call.first)
    return {name: tf.cast(outputs[name], call.first.dtype) for name in call.output_names}


def _derivative(adapter: Adapter, call: Call, like: Array) -> Named:
    cost, *directions = call.arrays.values()
    cost = sum(map(tf.zeros_like, directions), cost)  # with the directions' batch axes too
    return {"out": Table(cost, call.options, like).derivative(directions)}


def _alignment(adapter: Adapter, call: Call, like: Array) -> Named:
    return {"out": Table(costs_of(adapter, call).matrix, call.options, like).derivative(())}


def _from_cost(adapter: Adapter, call: Call, like: Array) -> Named:
    return Table(call.arrays["cost"], call.options, like).outputs(call.wanted)


def _soft_dtw(adapter: Adapter, call: Call, like: Array) -> Named:
    costs = costs_of(adapter, call)
    outputs = Table(costs.matrix, call.options, like).outputs(call.wanted)
    if "x" in call.wanted or "y" in call.wanted:
        outputs["grad_x"], outputs["grad_y"] = costs.gradients(outputs["grad_cost"])
    return outputs


def _divergence(adapter: Adapter, call: Call, like: Array) -> Named:
    cross = _soft_dtw(adapter, call, like)
    own, steps = {}, {}
    for name, series in call.arrays.items():
        wanted = [other for other in call.wanted if other in DIFFERENTIABLE or other == name]
        own[name] = _soft_dtw(adapter, paired(call, name, name).wanting(wanted), like)
        lengths = call.options[LENGTHS[name]]
        steps[name] = tf.cast(tf.shape(series)[-2] if lengths is None else lengths, tf.float64)

    terms = cross["values"], own["x"]["values"], own["y"]["values"]
    value = divergence_of(adapter, *terms, like, call.options["gamma"], steps["x"] + steps["y"])
    # Equal series give exactly 0, though TensorFlow's last bits depend on the batch.
    equal = tf.math.is_finite(value) & tf.equal(*steps.values()) & _begin_alike(adapter, call)
    no_slope = (tf.equal(value, math.inf) | equal)[..., None, None]
    outputs = {"values": _where(equal, 0, value)}
    for name in call.wanted:
        output = gradient_name(name)
        if name in own:
            halves = own[name]["grad_x"], own[name]["grad_y"]
        else:
            halves = own["x"][output], own["y"][output]
        slope = minus_self_terms(adapter, cross[output], *halves)
        outputs[output] = _where(per_pair(no_slope, name), 0, slope)
    return outputs


def _begin_alike(adapter: Adapter, call: Call) -> Array:
    """Whether x and y agree as far as both go."""
    shorter = tf.minimum(*[tf.shape(series)[-2] for series in call.arrays.values()])
    x, y = (
        without_padding(adapter, series, call.options[LENGTHS[name]])[..., :shorter, :]
        for name, series in call.arrays.items()
    )
    return tf.reduce_all(tf.equal(x, y), (-2, -1))


_OPERATIONS = {
    SOFT_DTW: _soft_dtw,
    DIVERGENCE: _divergence,
    FROM_COST: _from_cost,
    ALIGNMENT: _alignment,
    DERIVATIVE: _derivative,
}
