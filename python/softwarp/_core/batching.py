"""Between batch axes that broadcast and the one batch axis, or none, that the library takes."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from softwarp._core.arrays import Array, Shape, broadcast
from softwarp._core.call import Call, Named, direction_name, gradient_name
from softwarp._core.memory import check_room
from softwarp._core.options import BATCHED, LENGTHS


def batch_axes(call: Call) -> dict[str, Shape]:
    """Return those of each operand that can have any."""
    rank_of, options = call.operation.rank_of, call.options
    axes = {k: tuple(a.shape)[: len(a.shape) - rank_of(k)] for k, a in call.arrays.items()}
    return axes | {k: tuple(options[k].shape) for k in BATCHED if options[k] is not None}


def batch_shape(call: Call) -> Shape:
    """Return the batch axes of the outputs. The tools list their own "pairs" among the options."""
    if "pairs" in call.options:
        return (len(call.options["pairs"]),)
    batch, *others = batch_axes(call).values()
    for shape in others:
        joint = batch if shape == batch else broadcast(batch, shape)
        if joint is None:
            raise ValueError(
                f"{call.options['caller']}: the batch axes {batch} and {shape} do not broadcast"
            )
        batch = joint
    return batch


def output_shapes(call: Call, batch: Shape | None = None) -> dict[str, Shape]:
    """Return the whole shape of each output."""
    batch = batch_shape(call) if batch is None else batch
    shapes = {name: batch + shape for name, shape in call.operation.shapes(call).items()}
    if call.operation.sums:
        shapes |= {gradient_name(name): tuple(call.arrays[name].shape) for name in call.wanted}
    return shapes


def vectorised(xp: Any, call: Call, mapped: Mapping[str, int]) -> Call | None:
    """Make the operands' mapped axes the first batch axis, or return None if a loop is needed."""
    ranks = {name: len(axes) - (name in mapped) for name, axes in batch_axes(call).items()}
    if call.operation.sums or not mapped.keys() <= ranks.keys():
        return None
    moved = {}
    for name, axis in mapped.items():
        new_axes = (None,) * (max(ranks.values()) - ranks[name])
        moved[name] = xp.moveaxis(call.operands[name], axis, 0)[:, *new_axes]
    return call.on(moved)


def flat_outputs(call: Call, outputs: Named, batch: Shape) -> Named:
    """Return views of contiguous outputs, with their batch axes merged."""
    if len(batch) <= 1:
        return outputs
    shapes = call.operation.shapes(call)
    counts = {k: math.prod(a.shape[: a.ndim - len(shapes[k])]) for k, a in outputs.items()}
    return {name: a.reshape(counts[name], *shapes[name]) for name, a in outputs.items()}


def flat_series(xp: Any, call: Call, batch: Shape, apart: bool = True) -> Call:
    """Flatten x and y, each with its lengths and its direction.

    If they may stay ``apart``, the pairs are listed where need be, so that neither is copied.
    """
    if "pairs" in call.options:
        return call
    operands, given, axes = call.operands, batch_axes(call), []
    flat: Named = {}
    for series, lengths in LENGTHS.items():
        names = [name for name in (series, lengths, direction_name(series)) if name in operands]
        own = {given[name] for name in names} if apart else {batch}
        axes.append(np.broadcast_shapes(*own) if len(own) > 1 else own.pop())
        flat |= {name: _spread(xp, operands[name], given[name], axes[-1]) for name in names}
        if lengths in flat:
            flat[lengths] = flat[lengths].reshape(-1)
    for name in call.arrays.keys() & call.operation.numbers:
        one_for_all = math.prod(given[name]) == 1
        flat[name] = _spread(xp, operands[name], given[name], given[name] if one_for_all else batch)

    size = math.prod(batch)
    if not set(map(math.prod, axes)) <= {1, size}:
        if xp is np:
            check_room(call.options["caller"], "a list of pairs", (size, 2), 8)
        indices = [xp.broadcast_to(xp.arange(math.prod(a)).reshape(a), batch) for a in axes]
        flat["pairs"] = xp.stack(indices, -1).reshape(size, 2)
    return call.on(flat)


def flat_together(xp: Any, call: Call, batch: Shape) -> Call:
    """Flatten operands that must each have one entry per pair."""
    operands = call.operands
    return call.on(
        {k: _spread(xp, operands[k], axes, batch) for k, axes in batch_axes(call).items()}
    )


def _spread(xp: Any, array: Array, axes: Shape, batch: Shape) -> Array:
    """Broadcast an array's batch axes to others, and merge those."""
    rest = tuple(array.shape[len(axes) :])
    array = array if axes == batch else xp.broadcast_to(array, batch + rest)
    return array if len(batch) <= 1 else array.reshape(math.prod(batch), *rest)
