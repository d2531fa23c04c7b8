"""The memory of the work that builds whole ``(n, m)`` matrices, which is refused before it starts.

Each count is a little under the peak that NumPy and eager PyTorch were measured to reach.
"""

import math
from typing import NamedTuple

from softwarp._core import Adapter, Call, format_of
from softwarp._core.batching import batch_shape
from softwarp._core.memory import check_room
from softwarp._operations.metrics import channel_blocks


class Footprint(NamedTuple):
    """How many matrices exist at one time."""

    per_pair: int
    per_channel: int = 0
    """Per pair, for each channel of the block that is being worked on."""
    recorded: int = 0
    """Per pair, for each channel of series that are being differentiated."""
    shared: int = 0


DILATE_MATRICES = Footprint(2, shared=1)
PATH_COSTS = Footprint(1, per_channel=2, recorded=3)
ALIGNMENT_RULE = Footprint(4, per_channel=2)
WARP_MATRICES = Footprint(2)
HESSIAN_IN_SERIES = Footprint(5, per_channel=3)
HESSIAN_IN_COSTS = Footprint(4)


def check_footprint(adapter: Adapter, call: Call, footprint: Footprint) -> None:
    """Raise MemoryError if the matrices of a call's pairs cannot all fit."""
    first = call.first
    if not all(map(adapter.in_host_memory, call.arrays.values())):
        return
    batch, channels = batch_shape(call), first.shape[-1]
    count: float = footprint.per_pair + footprint.shared / max(math.prod(batch), 1)
    if footprint.per_channel:
        count += footprint.per_channel * min(channels, channel_blocks(first)[0].stop)
    if footprint.recorded and any(map(adapter.is_differentiated, call.arrays.values())):
        count += footprint.recorded * channels
    what, shape = f"a set of about {count:.0f} matrices", (*batch, *call.operation.extents(call))
    check_room(call.options["caller"], what, shape, count * format_of(first).size)
