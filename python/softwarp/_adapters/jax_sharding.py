"""A kernel's call on arrays that are spread over devices.

JAX keeps the spread in an array's type, and differentiates by those types. A kernel itself sees
whole pairs on one device, and all of its operands and outputs have one type.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.sharding import PartitionSpec

from softwarp._adapters.kernels import Call, Outputs, batch_shape, output_shapes
from softwarp._options import Array


def varying_alike(arrays: Sequence[Array]) -> Sequence[Array]:
    """Under ``shard_map``, make each array vary over the mesh axes that any of them varies over.

    The transpose of that cast adds up the devices' gradients in an array that they share.
    """
    own = [jax.typeof(array).manual_axis_type.varying for array in arrays]
    joint = frozenset().union(*own)
    return [
        array if axes == joint else jax.lax.pcast(array, _in_order(joint - axes), to="varying")
        for array, axes in zip(arrays, own, strict=True)
    ]


def is_explicit(arrays: Sequence[Array]) -> bool:
    """Whether the type of any array spreads one of its axes over a mesh."""
    return any(any(jax.typeof(array).sharding.spec.partitions) for array in arrays)


def gathered(array: Array) -> Array:
    """Return an array that is whole on every device, as a loop over it needs."""
    if not is_explicit([array]):
        return array
    return jax.reshard(array, jax.typeof(array).sharding.update(spec=PartitionSpec()))


def where(*operands: Any) -> Array:
    """`jax.numpy.where`, which does not insist that its operands are sharded alike."""
    if not is_explicit(operands):
        return jnp.where(*operands)
    shape = jnp.broadcast_shapes(*map(jnp.shape, operands))
    whole = [jnp.broadcast_to(operand, shape) for operand in operands]
    sharding = next(jax.typeof(array).sharding for array in whole if is_explicit([array]))
    return jnp.where(*jax.reshard(whole, sharding))


def on_each_shard(run: Callable[[Call], Outputs], call: Call, positions: Sequence[int]) -> Outputs:
    """Give each device the pairs that it holds, and gather whatever else is spread.

    ``positions`` are those of the operands that are arrays.
    """
    arrays = [call.operands[position] for position in positions]
    types = [jax.typeof(array) for array in arrays]
    mesh = next(each.sharding.mesh for each in types if any(each.sharding.spec.partitions))
    ranks = [call.batch_rank(position) for position in positions]
    batch = _batch_layout(types, ranks, len(batch_shape(call)))

    def layout(shape: Sequence[int], rank: int) -> PartitionSpec:
        names = batch[len(batch) - rank :]
        return PartitionSpec(
            *[n if size > 1 else None for n, size in zip(names, shape, strict=False)]
        )

    def local(*shards: Array) -> list[Array]:
        outputs = run(call.filled(positions, shards))
        return [outputs[slot] for slot in call.slots]

    inputs = [layout(array.shape, rank) for array, rank in zip(arrays, ranks, strict=True)]
    moved = [
        jax.reshard(array, jax.NamedSharding(mesh, spec))
        for array, spec in zip(arrays, inputs, strict=True)
    ]
    outputs = [layout(shape, len(batch)) for shape in output_shapes(call)]
    mapped = jax.shard_map(
        local,
        mesh=mesh,
        in_specs=tuple(inputs),
        out_specs=outputs,
        axis_names=set(mesh.explicit_axes),
    )
    return call.spread(mapped(*moved))


def _batch_layout(types: Sequence[Any], ranks: Sequence[int], rank: int) -> list[Any]:
    """Return the mesh axes of each batch axis. A mesh axis goes to the first that has it."""
    layout: list[tuple[str, ...]] = [()] * rank
    for each, own_rank in zip(types, ranks, strict=True):
        for axis, names in enumerate(each.sharding.spec.partitions[:own_rank], rank - own_rank):
            names = (names,) if isinstance(names, str) else names or ()
            if not layout[axis] and not any(set(names) & set(taken) for taken in layout):
                layout[axis] = names
    return [names or None for names in layout]


def _in_order(axes: frozenset[Any]) -> tuple[Any, ...]:
    return tuple(sorted(axes, key=str))
