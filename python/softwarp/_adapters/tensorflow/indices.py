"""Lengths and ranges that nothing can refuse, as XLA drops assertions. Bad ones must give NaN."""

import math
from collections.abc import Callable

import tensorflow as tf

from softwarp._adapters.tensorflow.names import NAMES, is_tensor
from softwarp._core import LENGTHS, Array, Call, Named, gradient_name
from softwarp._core.options import has_slack

# The array and the axis that hold the steps of x, and those of y.
_IN_SERIES = {"x": ("x", -2), "y": ("y", -2)}
_IN_COSTS = {"x": ("cost", -2), "y": ("cost", -1)}


def with_nan_for_bad_indices(run: Callable[[Call], Named], call: Call) -> Named:
    """Return ``run(call)``, which gets good indices, and NaN in the arrays of any bad ones."""
    arrays, options = dict(call.arrays), dict(call.options)
    places = _IN_SERIES if "x" in arrays else _IN_COSTS
    steps = {k: tf.shape(arrays[name], tf.int64)[axis] for k, (name, axis) in places.items()}

    def spoil(series: str, valid: Array) -> None:
        name, _ = places[series]
        arrays[name] = NAMES.where(valid[..., None, None], arrays[name], math.nan)

    for series, name in LENGTHS.items():
        if options[name] is not None:
            options[name], valid = safe_lengths(options[name], steps[series])
            spoil(series, valid)
    if is_tensor(options["band"]):
        options["band"], valid = safe_ranges(
            options["band"], steps["x"], steps["y"], has_slack(options)
        )
        spoil("x", valid)
    outputs = run(call._replace(arrays=arrays, options=options))
    for name in call.wanted if call.operation.sums else ():  # lengths may have added axes of 1
        output = gradient_name(name)
        if len(arrays[name].shape) != len(call.arrays[name].shape):
            outputs[output] = tf.reshape(outputs[output], tf.shape(call.arrays[name]))
    return outputs


def safe_lengths(lengths: Array, most: Array) -> tuple[Array, Array]:
    """Return them with ``most`` for each bad one, and which were good."""
    valid = (lengths >= 1) & (lengths <= most)
    return tf.where(valid, lengths, most), valid


def safe_ranges(ranges: Array, n: Array, m: Array, slack: bool = False) -> tuple[Array, Array]:
    """Return them or else whole rows, and whether native/src/kernel/band.h finds no fault."""
    # Their shape may be known only now, and one row would broadcast.
    fits = tf.reduce_all(tf.equal(tf.shape(ranges, tf.int64), [n, 2]))
    rows = tf.reshape(tf.pad(tf.reshape(ranges, [-1]), [[0, 2 * n]])[: 2 * n], [-1, 2])
    (begin, end), (last_begin, last_end) = (
        tf.unstack(a, 2, axis=1) for a in (rows, tf.pad(rows, [[1, 0], [0, 0]])[:-1])
    )
    ordered = (last_begin <= begin) & (begin <= end) & (last_end <= end) & (end <= m)
    linked, filled = begin <= last_end, begin < end
    if slack:
        valid = tf.reduce_all(ordered & (linked | ~filled | tf.equal(last_begin, last_end)))
    else:
        valid = tf.reduce_all(ordered & linked & filled) & tf.equal(end[-1], m)
    valid = valid & fits
    return tf.where(valid, rows, tf.stack([tf.zeros_like(m), m])), valid
