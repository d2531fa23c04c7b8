"""A number that graphs are handed at each call.

A variable would do the same, but a SavedModel refuses one that nothing of its own tracks.
"""

import tensorflow as tf
from tensorflow.python.saved_model.save_context import in_save_context

from softwarp._core import Array


class Live:
    """A SavedModel keeps the value that it has on saving."""

    def __init__(self, number: float) -> None:
        self.assign(number)

    def assign(self, number: float) -> None:
        """Change it in every graph that has read it."""
        with tf.init_scope():
            self._tensor = tf.constant(number, tf.float64)

    def read(self) -> Array:
        """Return it as a tensor, eagerly or in the graph that is being traced."""
        if in_save_context() or not tf.inside_function():
            return self._tensor
        graph = tf.compat.v1.get_default_graph()
        while graph.is_control_flow_graph:  # a branch of tf.cond is never handed such a value
            graph = graph.outer_graph
        with graph.as_default():
            tensor = graph.capture_call_time_value(self.read, tf.TensorSpec((), tf.float64), self)
        # So that a graph which calls this one reads it here too, and not in such a branch.
        graph.function_captures.by_ref_external[self] = self.read
        return tensor
