"""The values of a function on a run of neighbouring rungs, which grows on demand."""

from functools import cached_property

import numpy as np

from softwarp.gradcheck._libraries import Array

from .line import ROW, Line
from .site import Site
from .table import Table


class Ladder:
    """Holds the rungs from `low` up to `high`, and calls f twice for each."""

    def __init__(self, site: Site, line: Line) -> None:
        self.site, self.line = site, line
        self.low, self.high = line.start, line.start + ROW
        self._moves: dict[int, Array] = {}

    def moves(self, rung: int) -> Array:
        """Return f(x + t v) - f(x) and f(x - t v) - f(x), which are NaN outside the domain.

        They are 0 for the outputs that get no cotangent.
        """
        if rung not in self._moves:
            site = self.site
            moves = site.function.on_both_sides(
                site.point, self.line.steps[rung] * self.line.direction
            )
            moves -= site.value
            np.copyto(moves, np.nan, where=np.isinf(moves))
            np.copyto(moves, 0.0, where=~site.function.live)
            self._moves[rung] = moves
        return self._moves[rung]

    def central(self, rung: int) -> Array:
        """Return the central differences of one rung."""
        ahead, behind = self.moves(rung)
        return np.asarray((ahead - behind) / (2 * self.line.steps[rung]))

    @property
    def steps(self) -> Array:
        """The steps of the present rungs."""
        return self.line.steps[self.low : self.high]

    @cached_property
    def table(self) -> Table:
        """What the present rungs measure. Its first row starts at rung `low`."""
        moves = np.array([self.moves(rung) for rung in range(self.low, self.high)])
        return Table(self.site, self.steps, moves)

    def extend(self, low: int, high: int) -> bool:
        """Take in the rungs of another range, as far as they exist; tell whether any are new."""
        low, high = max(min(low, self.low), 0), min(max(high, self.high), len(self.line.steps))
        if (low, high) == (self.low, self.high):
            return False
        self.low, self.high = low, high
        self.__dict__.pop("table", None)
        return True

    def leaves_the_domain(self) -> bool:
        """Tell whether even the least step does."""
        return bool(np.isnan(self.moves(0)).any())
