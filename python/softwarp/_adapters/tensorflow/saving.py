"""A piece of a graph that is replaced by another when the graph goes into a SavedModel.

A compiled function that has been called is traced already, with the custom call, and may become a
signature afterwards. A SavedModel holds each function that it calls by name, and asks that
function's object for its definition. So the custom call is a function of its own, whose object
gives the plain sweep's definition while a model is being saved.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.eager.polymorphic_function.atomic_function import AtomicFunction
from tensorflow.python.framework.c_api_util import ScopedTFFunction
from tensorflow.python.saved_model.save_context import in_save_context

from softwarp._core import Array

Function = Callable[..., list[Array]]


def call_replaceable(function: Function, if_saved: Function, tensors: list[Array]) -> list[Array]:
    """Put ``function(*tensors)`` in the graph. Neither function may capture a tensor."""
    specs = [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in tensors]
    replaceable = _Replaceable(_traced(function, specs, True), lambda: _traced(if_saved, specs))
    return list(replaceable.call_flat(*tensors))


def _traced(function: Function, specs: Sequence[Any], compiled: bool | None = None) -> Any:
    def softwarp(*tensors: Array) -> list[Array]:
        return function(*tensors)

    return tf.function(softwarp, autograph=False, jit_compile=compiled).get_concrete_function(
        *specs
    )


class _Replaceable(AtomicFunction):  # type: ignore[misc]
    def __init__(self, concrete: Any, trace_replacement: Callable[[], Any]) -> None:
        own = concrete.inference_fn
        # TensorFlow takes every XLA module to have effects, and would run one that nothing reads.
        options = dataclasses.replace(own.call_options, is_stateful=False)
        super().__init__(own.name, own._bound_context, own.function_type, [], options, own.graph)
        self._concrete = concrete  # which takes its graph apart when it goes
        self._replacement = functools.cache(trace_replacement)

    @property
    def graph(self) -> Any:
        return (self._replacement() if in_save_context() else self._concrete).graph

    @property
    def _c_func(self) -> Any:
        """The definition, as the default graph is about to copy it."""
        if not in_save_context():
            return super()._c_func
        replacement = self._replacement().inference_fn
        for loop in replacement.children:
            tf.compat.v1.get_default_graph()._add_function_recursive(loop)
        definition = replacement.definition
        definition.signature.name = self.name
        for node in definition.node_def:  # its gradient is attached outside
            node.attr.pop("_gradient_op_type", None)
        imported = pywrap_tf_session.TF_FunctionImportFunctionDef(definition.SerializeToString())
        return ScopedTFFunction(imported, self.name)
