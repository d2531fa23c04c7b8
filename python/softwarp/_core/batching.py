"""The batch axes of a call. The library broadcasts them itself."""

from collections.abc import Mapping
from typing import Any

from softwarp._core.arrays import Shape, broadcast
from softwarp._core.call import Call, gradient_name
from softwarp._core.options import BATCHED, has_lengths


def batch_axes(call: Call) -> dict[str, Shape]:
    """Return those of each operand that can have any."""
    rank_of, options = call.operation.rank_of, call.options
    axes = {k: tuple(a.shape)[: len(a.shape) - rank_of(k)] for k, a in call.arrays.items()}
    return axes | {k: tuple(options[k].shape) for k in BATCHED if options[k] is not None}


def batch_shape(call: Call) -> Shape:
    """Return the batch axes of the outputs. The tools list their own "pairs" among the options."""
    if "pairs" in call.options:
        return (len(call.options["pairs"]),)
    if len(call.arrays) == 2 and "y" in call.arrays and not has_lengths(call.options):
        x, y = tuple(call.arrays["x"].shape)[:-2], tuple(call.arrays["y"].shape)[:-2]
        if x == y:  # the commonest call, whose kernel may be quicker than the rest of this
            return x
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
