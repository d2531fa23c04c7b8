"""The one place where TensorFlow tensors reach a kernel, by any route."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.saved_model.save_context import in_save_context

from softwarp._adapters.tensorflow import sweep
from softwarp._adapters.tensorflow.bounds import at_bounds
from softwarp._adapters.tensorflow.indices import with_nan_for_bad_indices
from softwarp._adapters.tensorflow.names import is_tensor
from softwarp._adapters.tensorflow.route import Route
from softwarp._adapters.tensorflow.saving import call_replaceable
from softwarp._adapters.tensorflow.xla import run_compiled
from softwarp._core import DIFFERENTIABLE, Adapter, Array, Call, Named, targets
from softwarp._core.batching import output_shapes
from softwarp._core.host import run_unchecked

_OPAQUE = "softwarp: this graph has lost the rule for this derivative; a SavedModel keeps the first"
_UNSAVEABLE = (
    "softwarp: this concrete function was traced to call the native kernels, which a SavedModel "
    "cannot hold; save the tf.function itself, or take the concrete function before the first call"
)


def run_untracked(plain: Adapter, call: Call, route: Route) -> Named:
    """Return the outputs, which TensorFlow cannot differentiate. ``plain`` keeps to that route."""
    if tf.executing_eagerly() and route is Route.HOST:
        results = _on_host(call.on({name: view(a) for name, a in call.operands.items()}))
        return dict(zip(call.output_names, map(tf.constant, results), strict=True))
    call = call.on({name: tf.stop_gradient(a) for name, a in call.operands.items()})
    if tf.executing_eagerly():
        return _plain(plain, call) if route is Route.PLAIN else _eager_on_gpu(call)
    outputs = _plain(plain, call) if route is Route.PLAIN else _native(plain, call, route)
    return {
        k: opaque(tf.ensure_shape(outputs[k], shape)) for k, shape in output_shapes(call).items()
    }


def _plain(plain: Adapter, call: Call) -> Named:
    if sweep.lacking(call) and targets.can_serve("TensorFlow"):
        return with_nan_for_bad_indices(partial(run_compiled, on_cpu=False, stored=True), call)
    return sweep.run_in_graph(plain, call)


def _eager_on_gpu(call: Call) -> Named:
    """Pass the numbers as tensors, as each new constant would be compiled anew."""
    numbers = [name for name in DIFFERENTIABLE if not is_tensor(call.options[name])]
    tensors = {name: tf.constant(call.options[name], tf.float64) for name in numbers}
    return run_compiled(call.on(tensors), on_cpu=False)


def _native(plain: Adapter, call: Call, route: Route) -> Named:
    """Put the native kernels in a graph."""
    names, run = call.output_names, partial(run_compiled, on_cpu=route.is_on_cpu)
    if route is not Route.HOST:
        run = partial(with_nan_for_bad_indices, partial(at_bounds, run))
    elif not _is_quicker_compiled(call):
        results = through_numpy(_on_host, call, [call.first.dtype] * len(names))
        return dict(zip(names, results, strict=True))

    template, operands = _with_threads(call).split()  # the functions must not keep the graph alive

    def in_order(function: Callable[[Call], Named], *tensors: Array) -> list[Array]:
        outputs = function(template.filled(tensors))
        return [outputs[name] for name in names]

    results = call_replaceable(partial(in_order, run), partial(in_order, plain.run), operands)
    return dict(zip(names, results, strict=True))


def _is_quicker_compiled(call: Call) -> bool:
    """Whether the custom call beats a call into Python. It is compiled for each shape it meets."""
    known = all(array.shape.is_fully_defined() for array in call.operands.values())
    return known and targets.can_serve("TensorFlow", warn=False)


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


def _with_threads(call: Call) -> Call:
    threads = call.options["threads"] or tf.config.threading.get_intra_op_parallelism_threads()
    return call.on({"threads": threads or None})


def _on_host(call: Call) -> list[Array]:
    return list(run_unchecked(_with_threads(call)).values())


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
