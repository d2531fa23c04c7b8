"""TensorFlow tensors and variables.

A kernel's outputs are attached to its inputs afterwards, by ``tf.custom_gradient``. TensorFlow
fills in zeros for the cotangent of an unused output, so the result and its gradients are attached
apart: a first derivative then never pays for a second.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.autograph.core import config as autograph
from tensorflow.python.ops.gradients_util import PossibleTapeGradientTypes

from softwarp._adapters import rules
from softwarp._adapters.containers import PAD
from softwarp._adapters.framework import Framework, path_on_host
from softwarp._adapters.kernels import SLOTS, Call, Outputs
from softwarp._adapters.tensorflow_kernel import (
    is_saving_a_rule,
    needs_plain_operations,
    opaque,
    run_kernel,
    through_numpy,
    view,
)
from softwarp._adapters.tensorflow_names import NAMES, is_tensor
from softwarp._indices import INDICES, check_indices
from softwarp._options import Array, Options

# No code in these branches on a tensor, and rewriting it would add seconds to the first trace.
autograph.CONVERSION_RULES += tuple(
    autograph.DoNotConvert(f"softwarp.{name}")
    for name in ("_adapters", "_arguments", "_compiled_loss", "_losses")
)


def _watched(call: Call) -> list[int]:
    """Return the inputs that a tape or a forward accumulator is following."""
    inputs = enumerate(call.inputs)
    return [k for k, a in inputs if is_tensor(a) and PossibleTapeGradientTypes([a])]


def _check_constants(call: Call) -> None:
    """Refuse the bad lengths and ranges that are known now. The plain sweep can only give NaN."""
    given = {name: getattr(call.options, name) for name in INDICES}
    known = {name: tf.get_static_value(a) for name, a in given.items() if a is not None}
    arrays = {name: np.asarray(a) for name, a in known.items() if a is not None}
    n, m = call.extents
    check_indices(call.options.operation, n, m, **arrays)


class TensorFlowAdapter(Framework):
    """See `Framework`.

    The rules of a call to the plain sweep get an adapter that keeps to it, as they may be traced
    later, where nothing shows that XLA will compile them.
    """

    xp: Any = NAMES

    def __init__(self, plain: bool) -> None:
        self._plain = plain

    def tensor(self, operation: str, name: str, value: Any) -> Array | None:
        if isinstance(value, tf.RaggedTensor | tf.SparseTensor):
            raise TypeError(f"{operation}: {name} is ragged or sparse, and must be dense; {PAD}")
        if type(value) in (float, int) or not tf.is_tensor(value):
            return None
        tensor = tf.convert_to_tensor(value)
        if tensor.shape.rank is None:
            raise ValueError(
                f"{operation}: the number of axes of {name} is unknown; state it with "
                "tf.ensure_shape, which takes None for each unknown extent"
            )
        return tensor

    def dtype_name(self, tensor: Array) -> str:
        return str(tensor.dtype.name)

    def default_float(self) -> str:
        return "float32"

    def convert(self, array: Array, dtype: str, beside: Array | None = None) -> Array:
        if not is_tensor(array):
            return tf.constant(array.astype(dtype))
        return array if array.dtype.name == dtype else tf.cast(array, dtype)

    def run(self, call: Call) -> Outputs:
        wider = call.wanting(_watched(call))
        if not tf.executing_eagerly():
            # The graph of a gradient reaches only the tensors of the graph that it differentiates.
            wider = wider.on(tf.identity(a) if is_tensor(a) else a for a in wider.operands)
        adapter = _PLAIN if needs_plain_operations(wider.arrays[0]) else self
        if adapter._plain:
            _check_constants(call)
        raw = wider.spread(run_kernel(self, wider, adapter._plain))

        def gradients(slots: Sequence[int] = wider.slots[1:]) -> Outputs:
            return adapter._attach(wider, raw, slots, list)

        if tf.executing_eagerly():
            # On demand, as forward mode differentiates at once whatever is attached.
            return [adapter._attach(wider, raw, (0,), gradients)[0], *gradients(call.slots[1:])[1:]]
        # Nested tapes differentiate all that a gradient's graph takes from this one, so that must
        # be attached here.
        attached = gradients()
        return [adapter._attach(wider, raw, (0,), lambda: attached)[0], *attached[1:]]

    def _attach(
        self, call: Call, raw: Outputs, slots: Sequence[int], slopes: Callable[[], Outputs]
    ) -> Outputs:
        """Return these slots of a kernel's outputs, with `rules.pull` as their gradient."""
        # A graph may be differentiated later in any input, and drops what nobody uses.
        tensors = [k for k, a in enumerate(call.inputs) if is_tensor(a)]
        needed = _watched(call) if tf.executing_eagerly() else tensors

        def pull(*cotangents: Array) -> list[Array | None]:
            given: Outputs = [None] * SLOTS
            for slot, cotangent in zip(slots, cotangents, strict=True):
                given[slot] = cotangent if cotangent is None else tf.convert_to_tensor(cotangent)
            found = rules.pull(self, call, slopes(), given, needed)
            if is_saving_a_rule():
                found = {position: opaque(gradient) for position, gradient in found.items()}
            return [found.get(position) for position in needed]

        results = [raw[slot] for slot in slots]
        if results and needed:
            attached = tf.custom_gradient(lambda *_: (results, pull))
            results = attached(*[call.inputs[position] for position in needed])
        placed = dict(zip(slots, results, strict=True))
        return [placed.get(slot) for slot in range(SLOTS)]

    def steps(self, like: Array, axis: int) -> Array:
        return tf.range(tf.shape(like, tf.int64)[axis])

    def cast(self, value: Array, like: Array) -> Array:
        if not is_tensor(value):
            return tf.constant(value, like.dtype)
        return value if value.dtype is like.dtype else tf.cast(value, like.dtype)

    def constant(self, array: Array) -> Array:
        return tf.stop_gradient(array)

    def sum_to(self, array: Array, like: Array) -> Array:
        if array.shape.is_fully_defined() and array.shape == like.shape:
            return array
        _, axes = tf.raw_ops.BroadcastGradientArgs(s0=tf.shape(array), s1=tf.shape(like))
        return tf.ensure_shape(tf.reshape(tf.reduce_sum(array, axes), tf.shape(like)), like.shape)

    def is_differentiated(self, array: Array) -> bool:
        return bool(PossibleTapeGradientTypes([array]))

    def in_host_memory(self, array: Array) -> bool:
        return "CPU:" in getattr(array, "backing_device", "")

    def on_host(self, array: Array) -> Array | None:
        return view(array) if hasattr(array, "backing_device") else None

    def best_path(self, x: Array, y: Array, options: Options) -> Array:
        if tf.executing_eagerly():
            return super().best_path(x, y, options)
        (path,) = through_numpy(path_on_host, Call("soft_dtw", (x, y), options), [tf.int64])
        return tf.ensure_shape(tf.stop_gradient(path), (None, 2))


TENSORFLOW = TensorFlowAdapter(plain=False)
_PLAIN = TensorFlowAdapter(plain=True)
