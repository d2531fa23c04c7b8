"""The one place where TensorFlow tensors reach a kernel: the native one, or the plain sweep."""

import inspect
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.saved_model.save_context import in_save_context

from softwarp._adapters.interface import Adapter
from softwarp._adapters.kernels import Call, output_shapes, run_on_host
from softwarp._adapters.numpy import allocate
from softwarp._adapters.tensorflow_names import is_tensor
from softwarp._adapters.tensorflow_sweep import run_in_graph
from softwarp._options import Array

_OPAQUE = "softwarp: this graph has lost the rule for this derivative; a SavedModel keeps the first"
_UNSAVEABLE = (
    "softwarp: this concrete function was traced to call the native kernels, which a SavedModel "
    "cannot hold; save the tf.function itself, or take the concrete function before the first call"
)


def run_kernel(adapter: Adapter, call: Call, plain: bool) -> list[Array]:
    """Return one tensor per entry of ``call.slots``. TensorFlow cannot differentiate them."""
    if tf.executing_eagerly() and not plain:
        return [tf.constant(a) for a in _on_host(call.on(map(view, call.operands)))]
    call = call.on(tf.stop_gradient(a) if is_tensor(a) else a for a in call.operands)
    results = run_in_graph(adapter, call) if plain else _through_callback(call)
    if tf.executing_eagerly():
        return results
    shaped = map(tf.ensure_shape, results, output_shapes(call))
    return [opaque(result) for result in shaped]


def opaque(tensor: Array) -> Array:
    """Make differentiating a tensor an error, where ``stop_gradient`` would give zeros."""
    return tf.raw_ops.PreventGradient(input=tensor, message=_OPAQUE)


def is_saving_a_rule() -> bool:
    """Whether a SavedModel is tracing a custom gradient. It keeps none that is nested in that."""
    graph = tf.compat.v1.get_default_graph()
    return bool(in_save_context()) and getattr(graph, "name", None) == "internal_grad_fn"


def view(operand: Any) -> Any:
    """Return an eager tensor as a NumPy array, which on the CPU is not a copy."""
    if not is_tensor(operand):
        return operand
    return np.asarray(memoryview(operand)) if "CPU:" in operand.backing_device else operand.numpy()


def _on_host(call: Call) -> list[Array]:
    if call.options.threads == 0:
        threads = tf.config.threading.get_intra_op_parallelism_threads()
        call = call._replace(options=call.options._replace(threads=threads))
    results = [allocate(shape, call.arrays[0].dtype) for shape in output_shapes(call)]
    run_on_host(call, results)
    return results


def through_numpy(function: Any, call: Call, dtypes: list[Any]) -> list[Array]:
    """Put ``function(call of NumPy operands)`` in the graph."""
    tensors = {k: a for k, a in enumerate(call.operands) if is_tensor(a)}
    # The callback outlives the tracing, and must not keep the graph alive.
    template = call.on(None if k in tensors else a for k, a in enumerate(call.operands))
    positions = list(tensors)
    graph = tf.compat.v1.get_default_graph()
    if hasattr(graph, "mark_as_unsaveable"):
        graph.mark_as_unsaveable(_UNSAVEABLE)
    results = tf.numpy_function(
        lambda *arrays: function(template.filled(positions, arrays)),
        list(tensors.values()),
        dtypes,
        stateful=False,
    )
    return list(tf.nest.flatten(results))


def _through_callback(call: Call) -> list[Array]:
    return through_numpy(_on_host, call, [call.arrays[0].dtype] * len(call.slots))


def needs_plain_operations(tensor: Array) -> bool:
    """Whether the native kernels are out of reach, for a call that is made here and now."""
    if tf.executing_eagerly():
        return "CPU:" not in tensor.backing_device
    if tf.__internal__.get_enclosing_xla_context() is not None or _is_exporting():
        return True
    # A graph is placed later. Unless it was pinned to the CPU, it will take a GPU if there is one.
    return "CPU:" not in tensor.device.upper() and bool(tf.config.get_visible_devices("GPU"))


def may_read_own_variables() -> bool:
    """Whether this graph may read variables of ours, which a SavedModel would refuse."""
    return not _is_exporting()


def _is_exporting() -> bool:
    """Whether the graph may leave this process.

    Signatures are traced by get_concrete_function before saving begins, and TensorFlow marks that
    tracing in no way, so the stack is the only witness. A false alarm costs speed alone.
    """
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_name != "get_concrete_function":
        frame = frame.f_back
    return frame is not None or bool(in_save_context())
