"""The one place where TensorFlow tensors reach a kernel: the native one, or the plain sweep."""

import inspect
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.saved_model.save_context import in_save_context

from softwarp._adapters.tensorflow.sweep import run_in_graph
from softwarp._core import Adapter, Array, Call, Named
from softwarp._core.batching import output_shapes
from softwarp._core.host import run_unchecked

_OPAQUE = "softwarp: this graph has lost the rule for this derivative; a SavedModel keeps the first"
_UNSAVEABLE = (
    "softwarp: this concrete function was traced to call the native kernels, which a SavedModel "
    "cannot hold; save the tf.function itself, or take the concrete function before the first call"
)


def run_untracked(adapter: Adapter, call: Call, plain: bool) -> Named:
    """Return the outputs, which TensorFlow cannot differentiate."""
    if tf.executing_eagerly() and not plain:
        results = _on_host(call.on({name: view(a) for name, a in call.operands.items()}))
        return dict(zip(call.output_names, map(tf.constant, results), strict=True))
    call = call.on({name: tf.stop_gradient(a) for name, a in call.operands.items()})
    if plain:
        outputs = run_in_graph(adapter, call)
    else:
        results = through_numpy(_on_host, call, [call.first.dtype] * len(call.output_names))
        outputs = dict(zip(call.output_names, results, strict=True))
    if tf.executing_eagerly():
        return outputs
    return {
        k: opaque(tf.ensure_shape(outputs[k], shape)) for k, shape in output_shapes(call).items()
    }


def opaque(tensor: Array) -> Array:
    """Make differentiating a tensor an error, where ``stop_gradient`` would give zeros."""
    return tf.raw_ops.PreventGradient(input=tensor, message=_OPAQUE)


def is_saving_a_rule() -> bool:
    """Whether a SavedModel is tracing a custom gradient. It keeps none that is nested in that."""
    graph = tf.compat.v1.get_default_graph()
    return bool(in_save_context()) and getattr(graph, "name", None) == "internal_grad_fn"


def view(operand: Array) -> Array:
    """Return an eager tensor as a NumPy array, which on the CPU is not a copy."""
    return np.asarray(memoryview(operand)) if "CPU:" in operand.backing_device else operand.numpy()


def _on_host(call: Call) -> list[Array]:
    threads = call.options["threads"] or tf.config.threading.get_intra_op_parallelism_threads()
    return list(run_unchecked(call.on({"threads": threads or None})).values())


def through_numpy(function: Any, call: Call, dtypes: list[Any]) -> list[Array]:
    """Put ``function(call of NumPy operands)`` in the graph."""
    template, tensors = call.split()  # the callback must not keep the graph alive
    graph = tf.compat.v1.get_default_graph()
    if hasattr(graph, "mark_as_unsaveable"):
        graph.mark_as_unsaveable(_UNSAVEABLE)
    results = tf.numpy_function(
        lambda *arrays: function(template.filled(map(np.asarray, arrays))),
        tensors,
        dtypes,
        stateful=False,
    )
    return list(tf.nest.flatten(results))


def needs_plain_operations(tensor: Array) -> bool:
    """Whether the native kernels are out of reach, for a call that is made here and now."""
    if tf.executing_eagerly():
        return "CPU:" not in tensor.backing_device
    if tf.__internal__.get_enclosing_xla_context() is not None or is_exporting():
        return True
    # A graph is placed later. Unless it was pinned to the CPU, it will take a GPU if there is one.
    return "CPU:" not in tensor.device.upper() and bool(tf.config.get_visible_devices("GPU"))


def is_exporting() -> bool:
    """Whether the graph may leave this process.

    Signatures are traced by get_concrete_function before saving begins, and TensorFlow marks that
    tracing in no way, so only the stack can tell. A false alarm costs speed alone.
    """
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_name != "get_concrete_function":
        frame = frame.f_back
    return frame is not None or bool(in_save_context())
