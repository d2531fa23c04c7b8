"""Operands that are spread over devices.

JAX keeps the sharding in an array's type, and differentiates by those types. Outside ``shard_map``
a kernel's operands are gathered, and its outputs are whole on every device.
"""

from typing import Any

import jax

from softwarp._core import Array, Shape


def alike(arrays: list[Array]) -> list[Array]:
    """Give a kernel's operands one sharding, which its outputs and all tangents then have too.

    Under ``shard_map`` each comes to vary over the mesh axes that any of them varies over. The
    transpose of that cast adds up the devices' gradients in an array that they share.
    """
    arrays = [gathered(array) for array in arrays]
    own = [jax.typeof(array).manual_axis_type.varying for array in arrays]
    joint = frozenset().union(*own)
    return [
        array
        if axes == joint
        else jax.lax.pcast(array, (*sorted(joint - axes, key=str),), to="varying")
        for array, axes in zip(arrays, own, strict=True)
    ]


def output_type(operand: Any, shape: Shape) -> Any:
    """Return the type of a kernel's output, from that of any operand that `alike` returned."""
    whole = operand.sharding.update(spec=jax.P())
    return operand.update(shape=shape, sharding=whole, weak_type=False)


def gathered(array: Array) -> Array:
    """Return an array whose type says that it is whole on every device."""
    sharding = jax.typeof(array).sharding
    if not any(sharding.spec.partitions):
        return array
    if jax.sharding.get_abstract_mesh().empty and not is_staging():
        return array  # JAX cannot tell its devices, and differentiates no such code
    return jax.reshard(array, sharding.update(spec=jax.P()))


def is_staging() -> bool:
    """Whether operations are being recorded into a program, as under ``jit``."""
    return isinstance(jax.lax.iota(int, 1), jax.core.Tracer)
