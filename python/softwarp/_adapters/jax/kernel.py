"""The one place where JAX arrays reach native code."""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.backend import backends
from jax.interpreters import mlir

from softwarp._adapters.jax import shards
from softwarp._core import Array, Template, custom_call, host, targets
from softwarp._core.batching import output_shapes


def lowered(platform: str, context: Any, *values: Any, template: Template) -> Sequence[Any]:
    """Emit the custom call, and return its outputs."""
    for backend in backends().values():
        targets.register_with_jax(jax, backend)
    if not targets.can_serve("JAX"):
        raises = platform == "cpu" and shards.devices_of(context) == 1
        callback = mlir.lower_fun(_through_python)
        return list(callback(context, *values, template=template, raises=raises))
    call = template.filled(context.avals_in)
    attributes = custom_call.attributes_of(call, for_cuda=platform == "cuda")
    named = dict(zip(template.operands, values, strict=True))
    operands = {name: named[name] for name in custom_call.operand_names(call)}
    if (cut := shards.Cut.of(call, context)) is not None:
        return cut.lowered(operands, attributes, on_cpu=platform == "cpu")

    target, types = targets.WHOLE, list(context.avals_out)
    stored = context.module_context.lowering_parameters.for_export
    if platform == "cuda" and not stored and (size := custom_call.workspace_bytes(call)):
        target = targets.WITH_WORKSPACE
        attributes["results"] = custom_call.words([*call.output_names, custom_call.WORKSPACE])
        types.append(jax.core.ShapedArray((size,), np.uint8))
    context = context.replace(avals_in=[call.operands[k] for k in operands], avals_out=types)
    emit = jax.ffi.ffi_lowering(target, backend_config=shards.in_mlir(attributes))
    return list(emit(context, *operands.values()))[: len(call.output_names)]


def _through_python(*operands: Array, template: Template, raises: bool) -> list[Array]:
    """Call back to the CPU's kernels, where XLA does not take the handler.

    The arrays pass as bytes, since the callback's thread may not have float64 enabled. Unless it
    ``raises``, bad indices give NaN: other devices would wait for one that has raised.
    """
    call, types = template.filled(operands), [(a.dtype, a.shape) for a in operands]
    real, shapes = call.first.dtype, output_shapes(call).values()

    def on_host(*blocks: Array) -> list[Array]:
        typed = zip(map(np.ravel, map(np.asarray, blocks)), types, strict=True)
        call = template.filled([a.view(dtype).reshape(shape) for a, (dtype, shape) in typed])
        outputs = [np.full(shape, np.nan, real) for shape in shapes]
        with contextlib.suppress(*[] if raises else [ValueError]):
            host.run_unchecked(call, dict(zip(call.output_names, outputs, strict=True)))
        return [output[..., None].view(np.uint8) for output in outputs]

    blocks = jax.pure_callback(
        on_host,
        [jax.ShapeDtypeStruct((*shape, real.itemsize), np.uint8) for shape in shapes],
        *[jax.lax.bitcast_convert_type(array, np.uint8) for array in operands],
    )
    return [jax.lax.bitcast_convert_type(block, real) for block in blocks]


def eager(primitive: Any, *operands: Array, template: Template) -> list[Array]:
    """Run outside ``jit``. On one CPU device nothing is compiled, and errors are plain."""
    placed = [array for array in operands if isinstance(array, jax.Array)]
    device, *others = {device for array in placed for device in array.devices()} or jax.devices()
    if others or device.platform != "cpu":
        with jax.disable_jit(False):
            return list(_compiled(primitive, template, *operands))
    results = list(host.run_unchecked(template.filled(map(np.asarray, operands))).values())
    return list(jax.device_put(results, device if any(a.committed for a in placed) else None))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _compiled(primitive: Any, template: Template, *operands: Array) -> Any:
    return primitive.bind(*operands, template=template)
