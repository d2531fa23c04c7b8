"""TensorFlow under NumPy's names, for the code that every library shares.

``tf.experimental.numpy`` would need its process-wide switch for type promotion.
"""

import types
from typing import Any

import tensorflow as tf

from softwarp._core import Array


def is_tensor(value: object) -> bool:
    """Whether a converted value is a tensor. ``tf.is_tensor`` takes longer than a short pair."""
    return isinstance(value, tf.Tensor)


def _where(condition: Array, first: Any, second: Any) -> Array:
    dtype = first.dtype if is_tensor(first) else getattr(second, "dtype", None)
    first, second = tf.convert_to_tensor(first, dtype), tf.convert_to_tensor(second, dtype)
    return tf.where(condition, first, second)


def _moveaxis(array: Array, source: int, destination: int) -> Array:
    order = list(range(len(array.shape)))
    order.insert(destination % len(array.shape), order.pop(source))
    return array if order == sorted(order) else tf.transpose(array, order)


class _Names(types.SimpleNamespace):
    def __getattr__(self, name: str) -> Any:
        """Find the functions of ``tf.math`` that have NumPy's names, such as exp."""
        return getattr(tf.math, name)


NAMES = _Names(
    all=tf.reduce_all,
    amax=tf.reduce_max,
    concatenate=tf.concat,
    isfinite=tf.math.is_finite,
    isnan=tf.math.is_nan,
    moveaxis=_moveaxis,
    ones_like=tf.ones_like,
    reshape=tf.reshape,
    stack=tf.stack,
    sum=tf.reduce_sum,
    where=_where,
    zeros_like=tf.zeros_like,
)
