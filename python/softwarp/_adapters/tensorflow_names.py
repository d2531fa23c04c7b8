"""TensorFlow under NumPy's names: the functions that code above the adapters may use.

``tf.experimental.numpy`` would need its process-wide switch for type promotion.
"""

import types
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from softwarp._options import Array


def is_tensor(value: object) -> bool:
    """Whether a converted value is a tensor. ``tf.is_tensor`` takes longer than a short pair."""
    return isinstance(value, tf.Tensor)


def _where(condition: Array, first: Any, second: Any) -> Array:
    dtype = first.dtype if is_tensor(first) else getattr(second, "dtype", None)
    first, second = tf.convert_to_tensor(first, dtype), tf.convert_to_tensor(second, dtype)
    return tf.where(condition, first, second)


def _permuted(array: Array, order: Sequence[int]) -> Array:
    return array if list(order) == sorted(order) else tf.transpose(array, order)


def _moveaxis(array: Array, source: int, destination: int) -> Array:
    order = list(range(len(array.shape)))
    order.insert(destination % len(array.shape), order.pop(source))
    return _permuted(array, order)


def _swapaxes(array: Array, first: int, second: int) -> Array:
    order = list(range(len(array.shape)))
    order[first], order[second] = order[second], order[first]
    return _permuted(array, order)


NAMES = types.SimpleNamespace(
    abs=tf.abs,
    all=tf.reduce_all,
    amax=tf.reduce_max,
    argmin=tf.argmin,
    concatenate=tf.concat,
    exp=tf.exp,
    isfinite=tf.math.is_finite,
    isnan=tf.math.is_nan,
    log1p=tf.math.log1p,
    maximum=tf.maximum,
    moveaxis=_moveaxis,
    ones_like=tf.ones_like,
    reshape=tf.reshape,
    sign=tf.sign,
    sqrt=tf.sqrt,
    stack=tf.stack,
    sum=tf.reduce_sum,
    swapaxes=_swapaxes,
    where=_where,
    zeros_like=tf.zeros_like,
)
