"""A bound on the error that the gradient of an input can have, once it has passed.

Let the claimed Jacobian be off by E. For a random cotangent u and direction v, claim and
measurement differ by u E v and some noise, and the mean square of u E v is in proportion to the
squared length of E. So a few such differences bound that length, whichever entries are at fault.
"""

from collections.abc import Sequence

import numpy as np

from softwarp.gradcheck._function.layout import Slot
from softwarp.gradcheck._libraries import Array
from softwarp.gradcheck._measure.points import least_move
from softwarp.gradcheck._measure.probe import Probe
from softwarp.gradcheck._measure.site import Site
from softwarp.gradcheck._measure.vectors import dot, norm, rms
from softwarp.gradcheck._report import Agreement

SAMPLES, FEW_SAMPLES = 8, 3
MARGINS = {SAMPLES: 10.0, FEW_SAMPLES: 80.0}
"""The rms of so many samples is under its true value by this factor once in 5000.

That is the worst case, where E has rank one and u E v is a product of two normal variables.
"""
_DRAW_RMS = 3**-0.5
"""The rms of a number drawn evenly between -1 and 1."""
_EXPECTED = 5.0
"""A sample of this many times the noise that the probes saw is retaken with a narrower step."""


class Sampler:
    """Takes central differences along random directions, and keeps what each says of E."""

    def __init__(self, site: Site, lengths: Array, steps: Sequence[float], rounding: Array) -> None:
        """Try the steps in turn. `rounding` is the move that each output can hide."""
        self._site, self._lengths, self._steps = site, lengths, steps
        self._rounding, self._outside = rounding, lengths == 0
        self._shortest = lengths.min(initial=np.inf, where=~self._outside)
        self._rows: list[tuple[float, float, float]] = []

    def take(
        self, cotangent: Array, modes: Sequence[str], enough: float = 0.0, share: float = 0.0
    ) -> bool:
        """Take a sample, and tell whether it is under `enough`, or a `share` of the gradient.

        If not, the step may have met a jump, a kink or the edge of the domain: try the next.
        """
        site, function = self._site, self._site.function
        direction = self._lengths * site.rng.uniform(-1, 1, self._lengths.size)
        if "reverse" in site.modes:
            size = float(norm(np.where(self._outside, 0.0, site.gradient(cotangent))))
        else:  # The slope is the same, on average, along the longest entries.
            size = float(norm(site.terms("forward", cotangent, direction)) / self._lengths.max())
        hidden, best, goal = norm(cotangent * self._rounding), np.inf, max(enough, share * size)
        for step in self._steps:
            width = 2 * step * _DRAW_RMS * self._shortest
            if best <= max(goal, 2 * hidden / width) or hidden / width > share * size > 0:
                continue
            move = step * direction
            ahead, behind = map(function.inputs.rounded, (site.point + move, site.point - move))
            change = function(ahead) - function(behind)
            change[~function.live] = 0.0
            move = ahead - behind
            move[self._outside] = 0.0
            claims = np.array([site.terms(mode, cotangent, move).sum() for mode in modes])
            best = np.fmin(
                best, np.hypot(np.abs(claims - dot(cotangent, change)).max(), hidden) / width
            )
        weight = norm(cotangent) / np.sqrt(np.count_nonzero(cotangent != 0) or 1)
        self._rows.append((best, size, float(weight)))
        return bool(best <= goal)

    def bound(self, absolute: bool) -> float:
        """Return the bound on the L2 error that the samples give."""
        error, size, weight = map(rms, np.array(self._rows).T)
        margin = MARGINS[len(self._rows)]
        if absolute:
            return margin * error / (weight or 1.0)
        # The true gradient may be shorter than the claimed one, by the bound or at most by half.
        return float(np.divide(margin * error, max(size - margin * error, size / 2)))


def _rounding(probe: Probe, zero: bool) -> Array:
    """Return the move that each output can hide in its last place.

    Beside outputs that move, one that the widest step leaves alone is a constant, such as a mask.
    """
    counted = probe.site.function.live
    if not zero and probe.ladder.high == len(probe.line.steps):
        counted = probe.table.moved
    # A value of 0 may be a difference, whose last place it does not show: take that of 1.
    site = probe.site
    least = site.function.outputs.eps / 2 * (site.value == 0) if zero else 0.0
    return np.where(counted, np.maximum(probe.table.rounding[0], least), 0.0)


def bound_error(probes: Sequence[Probe], zero: bool) -> float:
    """Bound the relative L2 error of a gradient, or the absolute error of one that is `zero`.

    The samples take the scale and step at which a central difference of one of the probes says most
    about every entry.
    """
    choices = []
    whole = np.count_nonzero(probes[0].line.lengths)
    for probe in (p for p in probes if np.count_nonzero(p.line.lengths) == whole):
        ladder, truth = probe.ladder, 0.0 if zero else probe.table.best.slope
        rounding, shortest = norm(_rounding(probe, zero)), probe.line.shortest
        for rung, step in enumerate(ladder.steps, start=ladder.low):
            noise = (norm(ladder.central(rung) - truth) + rounding / step) / shortest
            choices.append((float(np.nan_to_num(noise, nan=np.inf)), probe, rung))
    noise, probe, rung = min(choices, key=lambda choice: choice[0])
    site, line = probe.site, probe.line
    steps = line.steps[rung::-2].tolist()
    sampler = Sampler(site, line.lengths, steps, _rounding(probe, zero))
    for _ in range(SAMPLES):
        sampler.take(site.cotangent(), site.modes, enough=_EXPECTED * noise)
    return sampler.bound(absolute=zero)


def error_at_the_edge(site: Site, inside: Array, moving: Array, absolute: bool) -> float:
    """Return how far the gradient strays between a point inside the domain and its edge."""
    if "reverse" not in site.modes:
        return 0.0
    function, cotangent = site.function, site.cotangent()
    move = np.where(function.movable, inside - site.point, 0.0)
    least = np.sign(move) * least_move(function, site.point)
    checked, *others = (
        site.moved(m).gradient(cotangent)[moving & function.movable]
        for m in (move, least, 0 * move)
    )
    return float(norm(others - checked).sum() / (1.0 if absolute else norm(checked)))


def agreement(site: Site, slot: Slot, bound: float, zero: bool) -> Agreement:
    """Return the record of an input that has passed."""
    function = site.function
    modes = function.name_mode(" and ".join(site.modes))
    return Agreement(function.order, modes, slot.name, bound, zero)
