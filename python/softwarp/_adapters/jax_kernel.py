"""The one place where JAX arrays reach native code.

A primitive's parameters must be hashable, so a call travels as its arrays, and a template that has
None in their places. A gamma or a warp penalty that is a Python float stays in the template.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from softwarp._adapters import jax_cuda
from softwarp._adapters.kernels import Call, output_shapes, run_on_host
from softwarp._adapters.numpy import allocate
from softwarp._options import Array


def compiled(*arrays: Array, template: Call, positions: tuple[int, ...]) -> list[Array]:
    """Return one array per slot, from a callback that works in XLA's own buffers."""
    call = template.filled(positions, arrays)
    results = [jax.ShapeDtypeStruct(shape, call.arrays[0].dtype) for shape in output_shapes(call)]

    def on_host(_context: Any, outputs: Sequence[Any], *buffers: Any) -> None:
        operands = [np.asarray(buffer) for buffer in buffers]
        run_on_host(template.filled(positions, operands), [np.asarray(a) for a in outputs])

    return list(buffer_callback(on_host, results)(*arrays))


PLATFORMS: dict[str, Callable[..., list[Array]]] = {"cpu": compiled, "cuda": jax_cuda.compiled}


def _anywhere(*arrays: Array, template: Call, positions: tuple[int, ...]) -> Any:
    branches = {
        platform: functools.partial(lowering, template=template, positions=positions)
        for platform, lowering in PLATFORMS.items()
    }
    return jax.lax.platform_dependent(*arrays, **branches)


_jitted = jax.jit(_anywhere, static_argnames=("template", "positions"))


def eager(*arrays: Array, template: Call, positions: tuple[int, ...]) -> list[Array]:
    """Do the same outside ``jit``. On one CPU device nothing is compiled, and errors are plain."""
    placed = [array for array in arrays if isinstance(array, jax.Array)]
    device, *others = {device for array in placed for device in array.devices()} or jax.devices()
    if others or device.platform != "cpu":
        return list(_jitted(*arrays, template=template, positions=positions))
    call = template.filled(positions, [np.asarray(array) for array in arrays])
    results = [allocate(shape, call.arrays[0].dtype) for shape in output_shapes(call)]
    run_on_host(call, results)
    return list(jax.device_put(results, device if any(a.committed for a in placed) else None))
