"""TensorFlow's plain sweep, which a SavedModel gets, as a back end.

Compiling each case would take seconds, and an eager loop as long. So it runs eagerly, but for its
three loops, each of which is traced once for tables of any size.
"""

import numpy as np
import tensorflow as tf

from devices import OnDevice
from softwarp._adapters import tensorflow as adapter
from softwarp._adapters.tensorflow import kernel, table

NUMBER, TABLE, MOVES = (tf.TensorSpec([None] * rank, tf.float64) for rank in (0, 3, 4))
SIGNATURES = {
    "_forward": (TABLE, NUMBER, NUMBER),
    "_accumulate": (MOVES, TABLE),
    "_backward": (MOVES, TABLE),
}
LOOPS = {
    name: tf.function(getattr(table, name), input_signature=signature, autograph=False)
    for name, signature in SIGNATURES.items()
}


def plain_sweep(monkeypatch):
    monkeypatch.setattr(adapter, "route_for", lambda _: adapter.Route.PLAIN)
    monkeypatch.setattr(kernel, "run_unchecked", None)  # no native kernel may stand in
    monkeypatch.setattr(adapter.TensorFlowAdapter, "default_float", lambda _: "float64")  # as NumPy
    for name, loop in LOOPS.items():
        monkeypatch.setattr(table, name, loop)
    return OnDevice(tf.constant, np.array)
