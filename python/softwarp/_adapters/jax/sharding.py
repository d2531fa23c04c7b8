"""Operands that are spread over devices.

JAX keeps an explicit sharding in an array's type, and differentiates by those types. A kernel's
outputs are sharded along their batch axes as its operands are, and no other axis is sharded.
"""

from typing import Any

import jax
import jax.numpy as jnp

from softwarp._core import Array, Call, Shape
from softwarp._core.batching import batch_axes, batch_shape, output_shapes


def alike(call: Call) -> Call:
    """Give a kernel's operands one sharding, which its outputs and all tangents then have too.

    Under ``shard_map`` each comes to vary over the mesh axes that any of them varies over. The
    transpose of that cast adds up the devices' gradients in an array that they share.
    """
    arrays = call.operands
    types = {name: jax.typeof(array) for name, array in arrays.items()}
    if all(kind.sharding.mesh.empty for kind in types.values()):
        return call
    joint, own_batch = _Joint(call.on(types)), batch_axes(call)
    varying = frozenset().union(*[kind.manual_axis_type.varying for kind in types.values()])
    for name, kind in types.items():
        sharding = joint.sharding(own_batch.get(name, ()), kind.ndim)
        arrays[name] = _resharded(arrays[name], sharding)
        if missing := varying - kind.manual_axis_type.varying:
            arrays[name] = jax.lax.pcast(arrays[name], (*sorted(missing, key=str),), to="varying")
    return call.on(arrays)


def output_types(call: Call) -> list[Any]:
    """Return the types of a kernel's outputs, from those of operands that `alike` returned."""
    joint, cores, types = _Joint(call), call.operation.shapes(call), []
    for name, shape in output_shapes(call).items():
        sharding = joint.sharding(shape[: len(shape) - len(cores[name])], len(shape))
        types.append(call.first.update(shape=shape, sharding=sharding, weak_type=False))
    return types


class _Joint:
    """The mesh axes of each batch axis of a call on types. The first operand to use one decides."""

    def __init__(self, call: Call) -> None:
        self._batch, self._like = batch_shape(call), call.first.sharding
        self._parts: list[Any] = [None] * len(self._batch)
        used: set[Any] = set()
        for name, own in batch_axes(call).items():
            sharding = call.operands[name].sharding
            self._like = sharding if self._like.mesh.empty else self._like
            for axis, part in zip(range(-len(own), 0), sharding.spec.partitions, strict=False):
                names = set(part) if isinstance(part, tuple) else {part} - {None}
                if names and self._parts[axis] is None and not names & used:
                    self._parts[axis] = part
                    used |= names

    def sharding(self, own: Shape, rank: int) -> Any:
        """Return that of an array of some rank, whose batch axes are ``own``."""
        axes = range(-len(own), 0)
        parts = [self._parts[k] if own[k] == self._batch[k] else None for k in axes]
        return self._like.update(spec=jax.P(*parts, *[None] * (rank - len(own))))


def where(*arrays: Any) -> Array:
    """``jnp.where``, which by itself refuses arrays of one shape that are sharded differently."""
    if all(isinstance(a, jax.Array) and a.shape == arrays[0].shape for a in arrays):
        shardings = [jax.typeof(array).sharding for array in arrays]
        if sharded := [one for one in shardings if any(one.spec.partitions)]:
            arrays = tuple([_resharded(array, sharded[0]) for array in arrays])
    return jnp.where(*arrays)


def gathered(array: Array) -> Array:
    """Return an array whose type says that it is whole on every device."""
    return _resharded(array, jax.typeof(array).sharding.update(spec=jax.P(*[None] * array.ndim)))


def whole_if_known(array: Array) -> Array:
    """Gather an explicitly sharded array, unless it is being traced."""
    if isinstance(array, jax.core.Tracer) or not any(jax.typeof(array).sharding.spec.partitions):
        return array
    return jax.device_put(array, array.sharding.update(spec=jax.P()))


def _resharded(array: Array, sharding: Any) -> Array:
    """Also state a sharding that the type has already: under ``shard_map`` XLA is not told."""
    if not any(jax.typeof(array).sharding.spec.partitions + sharding.spec.partitions):
        return array
    if jax.sharding.get_abstract_mesh().empty and not is_staging():
        return array  # JAX cannot tell its devices, and differentiates no such code
    return jax.reshard(array, sharding)


def is_staging() -> bool:
    """Whether operations are being recorded into a program, as under ``jit``."""
    return isinstance(jax.lax.iota(int, 1), jax.core.Tracer)
