"""The kernel for JAX arrays on a GPU: a callback that queues it on XLA's stream.

A callback cannot allocate, so the workspace is one more of its results, sized while tracing.
"""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from softwarp import _cuda
from softwarp._adapters.kernels import Call, batch_shape, flattened, launch, output_shapes
from softwarp._options import Array

_UNREAD_ADDRESS = 256


def _widened(array: Array) -> Array:
    """Without ``jax_enable_x64`` there is no int64, so lay one out as two words, low one first."""
    return jnp.stack([array, array >> 31], -1) if array.dtype == np.int32 else array


def _span(address: int, array: Any) -> _cuda.Span:
    dtype, shape = np.dtype(array.dtype).name, tuple(array.shape)
    if dtype == "int32":
        dtype, shape = "int64", shape[:-1]
    strides = tuple([math.prod(shape[axis + 1 :]) for axis in range(len(shape))])
    return _cuda.Span(address, dtype, shape, strides)


def _describe(buffer: Any) -> _cuda.Span:
    return _span(buffer.__cuda_array_interface__["data"][0], buffer)


def compiled(*arrays: Array, template: Call, positions: tuple[int, ...]) -> list[Array]:
    """Return one array per slot."""
    call = template.filled(positions, [jnp.asarray(array) for array in arrays])
    batch, shapes = batch_shape(call), output_shapes(call)
    if 0 in batch:  # some versions of XLA refuse a callback that adds nothing to their CUDA graph
        return [jnp.zeros(shape, call.arrays[0].dtype) for shape in shapes]
    results = [
        jax.ShapeDtypeStruct((math.prod(batch), *shape[len(batch) :]), call.arrays[0].dtype)
        for shape in shapes
    ]
    call, listed = flattened(jnp, call)
    pairs = None if listed is None else _widened(listed)
    inputs = [_widened(call.operands[position]) for position in positions]

    def run(inputs: Sequence[Any], pairs: Any, outputs: Sequence[Any], site: _cuda.Site) -> Any:
        flat = template.filled(positions, inputs)
        return launch(_cuda.native, flat, pairs, flat.spread(outputs), site)

    limit = _cuda.workspace_limit()
    nowhere = _cuda.Site(lambda array: _span(_UNREAD_ADDRESS, array), 0, None, limit)
    workspace = jax.ShapeDtypeStruct((run(inputs, pairs, results, nowhere),), np.uint8)

    def queue(context: Any, outputs: Any, inputs: Sequence[Any], pairs: Any) -> None:
        results, workspace = outputs
        run(
            inputs,
            pairs,
            results,
            _cuda.Site(_describe, context.stream, lambda _: workspace, limit),
        )

    callback = buffer_callback(queue, (results, workspace), command_buffer_compatible=True)
    outputs, _ = callback(inputs, pairs)
    return [output.reshape(shape) for output, shape in zip(outputs, shapes, strict=True)]
