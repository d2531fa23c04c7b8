"""The one place where JAX arrays reach native code."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from softwarp._adapters.jax import cuda
from softwarp._core import Array, Template, host
from softwarp._core.batching import output_shapes


def compiled(*operands: Array, template: Template) -> list[Array]:
    """Return the outputs, from a callback that works in XLA's own buffers."""
    call = template.filled(operands)
    types = [
        jax.ShapeDtypeStruct(shape, call.first.dtype) for shape in output_shapes(call).values()
    ]

    def on_host(_context: Any, outputs: Sequence[Any], *buffers: Any) -> None:
        call = template.filled(map(np.asarray, buffers))
        host.run_unchecked(
            call, dict(zip(call.output_names, map(np.asarray, outputs), strict=True))
        )

    return list(buffer_callback(on_host, types)(*operands))


PLATFORMS: dict[str, Callable[..., list[Array]]] = {"cpu": compiled, "cuda": cuda.compiled}


def _anywhere(*operands: Array, template: Template) -> Any:
    branches = {name: functools.partial(one, template=template) for name, one in PLATFORMS.items()}
    return jax.lax.platform_dependent(*operands, **branches)


_jitted = jax.jit(_anywhere, static_argnames="template")


def eager(*operands: Array, template: Template) -> list[Array]:
    """Do the same outside ``jit``. On one CPU device nothing is compiled, and errors are plain."""
    placed = [array for array in operands if isinstance(array, jax.Array)]
    device, *others = {device for array in placed for device in array.devices()} or jax.devices()
    if others or device.platform != "cpu":
        return list(_jitted(*operands, template=template))
    results = list(host.run_unchecked(template.filled(map(np.asarray, operands))).values())
    return list(jax.device_put(results, device if any(a.committed for a in placed) else None))
