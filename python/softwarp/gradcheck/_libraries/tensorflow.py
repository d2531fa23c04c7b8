"""TensorFlow tensors, variables and tapes."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .library import Array, Flat, Library


class TensorFlow(Library):
    """TensorFlow. A variable cannot be swapped for a tensor, so it is assigned for each call."""

    name = "TensorFlow"
    # Its forward mode differentiates the reverse rule, so it asks more than a first derivative.
    default_modes = ("reverse",)

    def __init__(self) -> None:
        self._tf: Any = sys.modules["tensorflow"]

    def owns(self, value: Any) -> bool:
        return isinstance(value, self._tf.Tensor | self._tf.Variable)

    def is_variable(self, value: Any) -> bool:
        return isinstance(value, self._tf.Variable)

    def dtype(self, value: Any) -> str:
        return str(value.dtype.name) if self.owns(value) else super().dtype(value)

    def dense(self, value: Any, like: Any) -> Any:
        tf = self._tf
        if isinstance(value, tf.IndexedSlices):
            rows = tf.shape(like)[0] if value.dense_shape is None else value.dense_shape[0]
            return tf.math.unsorted_segment_sum(value.values, value.indices, rows)
        if isinstance(value, tf.SparseTensor):
            return tf.scatter_nd(value.indices, value.values, value.dense_shape)
        if isinstance(value, tf.RaggedTensor):
            return value.flat_values
        return tf.convert_to_tensor(value) if isinstance(value, tf.Variable) else value

    def to_host(self, value: Any) -> Array:
        return super().to_host(value.numpy() if self.owns(value) else value)

    def _fresh(self, values: Array, like: Any) -> Any:
        with self._tf.device(like.device):
            return self._tf.constant(values.astype(like.dtype.as_numpy_dtype))

    def adopt(self, value: Any, beside: Any) -> Any:
        if isinstance(value, float) and beside is not None:
            return self._tf.constant(value, beside.dtype.real_dtype)
        return self._tf.constant(np.array(value))

    def widen(self, value: Any) -> Any:
        return self._tf.cast(value, "complex128" if value.dtype.is_complex else "float64")

    def load(self, values: Array | None, like: Any) -> Any:
        tensor = super().load(values, like)
        if not self.is_variable(like):
            return tensor
        like.assign(tensor)
        return like

    def _record(self, f: Flat, inputs: Sequence[Any], persistent: bool) -> tuple[Any, list[Any]]:
        with self._tf.GradientTape(persistent=persistent) as tape:
            tape.watch(list(inputs))
            # The tape keeps one cotangent per tensor, and f may return a tensor twice.
            return tape, [self._tf.identity(y) if self.is_inexact(y) else None for y in f(inputs)]

    def pullback(self, f: Flat, inputs: Sequence[Any], used: Sequence[bool], nested: bool) -> Flat:
        assigned = [(x, self._tf.identity(x)) for x in inputs if self.is_variable(x)]
        tape, outputs = self._record(f, inputs, persistent=not nested)
        ends = [k for k, output in enumerate(outputs) if used[k] and output is not None]

        def pull(cotangents: Sequence[Any]) -> list[Any]:
            for variable, value in assigned:
                variable.assign(value)
            if not ends:
                return [None] * len(inputs)
            weights = [cotangents[k] for k in ends]
            return list(tape.gradient([outputs[k] for k in ends], list(inputs), weights))

        return pull

    def connected(self, f: Flat, inputs: Sequence[Any]) -> list[bool]:
        tape, outputs = self._record(f, inputs, persistent=True)
        return [
            y is not None and any(g is not None for g in tape.gradient(y, list(inputs)))
            for y in outputs
        ]

    def push(
        self, f: Flat, inputs: Sequence[Any], tangents: Sequence[Any], nested: bool
    ) -> list[Any]:
        with self._tf.autodiff.ForwardAccumulator(list(inputs), list(tangents)) as accumulator:
            outputs = f(inputs)
        return [accumulator.jvp(y) if self.is_inexact(y) else None for y in outputs]

    def compile(self, f: Flat, compiler: Callable[[Flat], Flat] | None) -> Flat:
        compiled: Flat = (compiler or self._tf.function)(f)
        return compiled

    def seed(self, seed: int) -> None:
        super().seed(seed)
        self._tf.random.set_seed(seed)
        self._tf.random.get_global_generator().reset_from_seed(seed)
