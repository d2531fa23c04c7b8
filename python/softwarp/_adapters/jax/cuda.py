"""The kernel for JAX arrays on a GPU: a callback that queues it on XLA's stream.

A callback cannot allocate, so the workspace is one more of its results, sized while tracing.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from softwarp._core import Array, Named, Template, streams
from softwarp._core.batching import batch_shape, output_shapes
from softwarp._core.options import is_array

_UNREAD_ADDRESS = 256


def _widened(array: Array) -> Array:
    """Without ``jax_enable_x64`` there is no int64, so lay one out as two words, low one first."""
    return jnp.stack([array, array >> 31], -1) if array.dtype == np.int32 else array


def _lying_at(address: int, array: Any) -> streams.DeviceArray:
    dtype, shape = np.dtype(array.dtype), tuple(array.shape)
    if dtype == np.int32:
        dtype, shape = np.dtype(np.int64), shape[:-1]
    strides = tuple([dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))])
    return streams.DeviceArray(address, dtype, shape, strides)


def _describe(buffer: Any) -> streams.DeviceArray:
    address, _ = buffer.__cuda_array_interface__["data"]
    return _lying_at(address, buffer)


def compiled(*operands: Array, template: Template) -> list[Array]:
    """Return the outputs."""
    call = template.filled(map(jnp.asarray, operands))
    batch, shapes, dtype = batch_shape(call), output_shapes(call), call.first.dtype
    if 0 in batch:  # some versions of XLA refuse a callback that adds nothing to their CUDA graph
        return [jnp.zeros(shape, dtype) for shape in shapes.values()]
    types = {
        name: jax.ShapeDtypeStruct((math.prod(batch), *shape), dtype)
        for name, shape in call.operation.shapes(call).items()
    }
    flat = call.operation.flattened(jnp, call, batch)
    inputs = {name: _widened(a) for name, a in (flat.arrays | flat.options).items() if is_array(a)}
    flat = flat.on(dict.fromkeys(inputs))  # the callback must keep no tracer alive
    unread = streams.described(flat.on(inputs), types, lambda a: _lying_at(_UNREAD_ADDRESS, a))
    size = streams.workspace_bytes(template.operation, unread)

    def queue(context: Any, written: Any, buffers: Named) -> None:
        outputs, workspace = written
        arguments = streams.described(flat.on(buffers), outputs, _describe)
        address = _describe(workspace).address
        streams.native.run(template.operation.name, arguments, context.stream, address, size)

    results = types, jax.ShapeDtypeStruct((size,), np.uint8)
    outputs, _ = buffer_callback(queue, results, command_buffer_compatible=True)(inputs)
    return [outputs[name].reshape(shape) for name, shape in shapes.items()]
