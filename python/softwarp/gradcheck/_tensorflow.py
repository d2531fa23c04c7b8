"""TensorFlow tensors, variables and tapes."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._library import Array, Flat, Library


class TensorFlow(Library):
    """TensorFlow. A variable cannot be swapped for a tensor, so it is assigned for each call."""

    name = "TensorFlow"
    # Its forward mode differentiates the reverse rule, so it asks more than a first derivative.
    default_modes = ("reverse",)

    def __init__(self) -> None:
        self._tf: Any = sys.modules["tensorflow"]

    def owns(self, value: Any) -> bool:
        return isinstance(value, self._tf.Tensor | self._tf.Variable)

    def is_float(self, value: Any) -> bool:
        return self.owns(value) and bool(value.dtype.is_floating)

    def dtype(self, value: Any) -> str:
        return str(value.dtype.name) if self.owns(value) else super().dtype(value)

    def dense(self, value: Any, like: Any) -> Any:
        tf = self._tf
        if isinstance(value, tf.IndexedSlices):
            rows = tf.shape(like)[0] if value.dense_shape is None else value.dense_shape[0]
            return tf.math.unsorted_segment_sum(value.values, value.indices, rows)
        if isinstance(value, tf.SparseTensor):
            return tf.scatter_nd(value.indices, value.values, value.dense_shape)
        return tf.convert_to_tensor(value) if isinstance(value, tf.Variable) else value

    def to_host(self, value: Any) -> Array:
        dtype = np.float32 if self.dtype(value) == "bfloat16" else None
        return np.array(value.numpy() if self.owns(value) else value, dtype)

    def _fresh(self, values: Array, like: Any) -> Any:
        with self._tf.device(like.device):
            return self._tf.constant(values.astype(like.dtype.as_numpy_dtype))

    def load(self, values: Array, like: Any) -> Any:
        tensor = self.from_host(values, like)
        if not isinstance(like, self._tf.Variable):
            return tensor
        like.assign(tensor)
        return like

    def adopt(self, value: Any, beside: Any) -> Any:
        if isinstance(value, float) and beside is not None:
            return self._tf.constant(value, beside.dtype)
        return self._tf.constant(np.array(value))

    def pullback(self, f: Flat, inputs: Sequence[Any], nested: bool) -> Flat:
        tf = self._tf
        assigned = [(x, tf.identity(x)) for x in inputs if isinstance(x, tf.Variable)]
        with tf.GradientTape(persistent=not nested) as tape:
            tape.watch(list(inputs))
            # The tape keeps one cotangent per tensor, and f may return a tensor twice.
            outputs = [tf.identity(y) if self.is_float(y) else y for y in f(inputs)]

        def pull(cotangents: Sequence[Any]) -> list[Any]:
            for variable, value in assigned:
                variable.assign(value)
            used = [
                k for k, u in enumerate(cotangents) if u is not None and self.is_float(outputs[k])
            ]
            if not used:
                return [None] * len(inputs)
            ends, weights = [outputs[k] for k in used], [cotangents[k] for k in used]
            return list(tape.gradient(ends, list(inputs), weights))

        return pull

    def push(
        self, f: Flat, inputs: Sequence[Any], tangents: Sequence[Any], nested: bool
    ) -> list[Any]:
        with self._tf.autodiff.ForwardAccumulator(list(inputs), list(tangents)) as accumulator:
            outputs = f(inputs)
        return [accumulator.jvp(y) if self.is_float(y) else None for y in outputs]

    def compile(self, f: Flat) -> Flat:
        compiled: Flat = self._tf.function(f)
        return compiled
