"""A direction, and a ladder of steps along it that rounding does not bend."""

from typing import NamedTuple

import numpy as np

from softwarp.gradcheck._function.function import Function
from softwarp.gradcheck._libraries import Array

from .points import REACH

ROW = 3
"""How many neighbouring rungs give one slope with its error bar."""

_RATIO = 2.17
"""Of neighbouring steps. A whole ratio would repeat their rounding errors."""
_WIDER = np.geomspace(REACH, 0.95, 8)[1:]
"""The steps beyond `REACH`. The last is just under the scale, so no entry changes sign."""


class _Plan(NamedTuple):
    least: int  # In units of eps. More units leave more digits for the direction.
    ratio: float
    start: float


# float64 starts far under the classic eps^(1/3), where steps cross fewer kinks, and covers its
# many decades with a ratio that is large, and not whole either.
# The other formats need the widest steps that they can get.
_PLANS = {"float64": _Plan(2**16, 5.3, 1e-6), "float32": _Plan(2**6, _RATIO, REACH)}
_COARSE_PLAN = _Plan(2, _RATIO, REACH)


class Line(NamedTuple):
    """The moves ``steps[rung] * direction``.

    `lengths` has the scale of each entry, which its part of the direction is a little under. The
    first `near` rungs are within `REACH`, and the row at rung `start` suits a tame function.
    """

    direction: Array
    lengths: Array
    steps: Array
    near: int
    start: int

    @classmethod
    def through(
        cls, function: Function, point: Array, lengths: Array, weights: Array, fine: bool
    ) -> "Line":
        """Snap ``lengths * weights`` so that every step is a whole number of last places.

        A `fine` line gives up detail in its direction for smaller steps, and starts at the least.
        """
        moving = [slot.format for slot in function.inputs if lengths[slot.span].any()]
        coarsest = max(moving, key=lambda each: each.eps)
        plan = _PLANS.get(coarsest.name, _COARSE_PLAN)
        least = coarsest.eps * (_COARSE_PLAN if fine else plan).least
        if fine:  # A zero has no last place to limit its steps.
            lengths = np.where(point == 0, lengths * np.sqrt(coarsest.eps), lengths)
        grid = function.inputs.spacing(np.fmax(np.abs(point), lengths)) / least
        units = np.maximum(np.floor(lengths * np.abs(weights) / grid), 1)
        direction = np.where(lengths > 0, np.copysign(units * grid, weights), 0.0)

        finer = plan.ratio ** -np.arange(np.log(REACH / least) / np.log(plan.ratio) + 1)
        wanted = np.concatenate([REACH * finer, _WIDER])
        steps = least * np.unique(np.maximum(np.floor(wanted / least), 1))
        near = max(int(np.count_nonzero(steps <= REACH)), ROW)
        start = min(int(np.argmin(np.abs(np.log(steps / plan.start)))), near - ROW)
        return cls(direction, lengths, steps, near, 0 if fine else start)

    @property
    def shortest(self) -> float:
        """The least scale of an entry that moves."""
        return float(self.lengths.min(initial=np.inf, where=self.lengths > 0))

    def restricted(self, positions: Array, start: int) -> "Line":
        """Return the line that moves only some of the entries, and starts at another rung."""
        direction = np.zeros_like(self.direction)
        direction[positions] = self.direction[positions]
        return self._replace(direction=direction, start=start)
