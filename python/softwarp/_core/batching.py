"""Between batch axes that broadcast and the one batch axis, or none, that the library takes."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from softwarp._core.arrays import Array, Shape, broadcast
from softwarp._core.call import Call, Named
from softwarp._core.memory import check_room
from softwarp._core.options import BATCHED, LENGTHS


def batch_axes(call: Call) -> dict[str, Shape]:
    """Return those of each operand that can have any."""
    rank, options = call.operation.array_rank, call.options
    axes = {name: tuple(array.shape)[:-rank] for name, array in call.arrays.items()}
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


def output_shapes(call: Call) -> dict[str, Shape]:
    """Return the whole shape of each output."""
    batch = batch_shape(call)
    return {name: batch + shape for name, shape in call.operation.shapes(call).items()}


def vectorised(xp: Any, call: Call, mapped: Mapping[str, int]) -> Call | None:
    """Make the operands' mapped axes the first batch axis, or return None if a loop is needed."""
    ranks = {name: len(axes) - (name in mapped) for name, axes in batch_axes(call).items()}
    if not mapped.keys() <= ranks.keys():
        return None
    moved = {}
    for name, axis in mapped.items():
        new_axes = (None,) * (max(ranks.values()) - ranks[name])
        moved[name] = xp.moveaxis(call.operands[name], axis, 0)[:, *new_axes]
    return call.on(moved)


def flat_outputs(outputs: Named, batch: Shape) -> Named:
    """Return views of contiguous outputs, with their batch axes merged."""
    if len(batch) <= 1:
        return outputs
    size, rank = math.prod(batch), len(batch)
    return {name: a.reshape(size, *a.shape[rank:]) for name, a in outputs.items()}


def flat_series(xp: Any, call: Call, batch: Shape) -> Call:
    """Flatten x and y, each by itself. The pairs are listed if need be, so neither is copied."""
    if "pairs" in call.options:
        return call
    flat, axes = {}, []
    for name, lengths_name in LENGTHS.items():
        series, lengths = call.arrays[name], call.options[lengths_name]
        if lengths is not None:
            if lengths.shape != series.shape[:-2]:
                own = np.broadcast_shapes(series.shape[:-2], lengths.shape)
                series = xp.broadcast_to(series, own + series.shape[-2:])
                lengths = xp.broadcast_to(lengths, own)
            flat[lengths_name] = lengths.reshape(-1)
        flat[name] = _merged(series, 2)
        axes.append(series.shape[:-2])

    size = math.prod(batch)
    if not {math.prod(own) for own in axes} <= {1, size}:
        if xp is np:
            check_room(call.options["caller"], "a list of pairs", (size, 2), 8)
        indices = [xp.broadcast_to(xp.arange(math.prod(own)).reshape(own), batch) for own in axes]
        flat["pairs"] = xp.stack(indices, -1).reshape(size, 2)
    return call.on(flat)


def flat_together(xp: Any, call: Call, batch: Shape) -> Call:
    """Flatten operands that must each have one entry per pair."""
    operands, flat = call.operands, {}
    for name, axes in batch_axes(call).items():
        array, rest = operands[name], tuple(operands[name].shape[len(axes) :])
        array = array if axes == batch else xp.broadcast_to(array, batch + rest)
        flat[name] = _merged(array, len(rest))
    return call.on(flat)


def _merged(array: Array, rank: int) -> Array:
    """Merge all axes but the last ``rank``."""
    batch_rank = array.ndim - rank
    return array if batch_rank <= 1 else array.reshape(-1, *array.shape[batch_rank:])
