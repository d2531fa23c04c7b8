"""A bound on the error that the gradient of an input can have, once it has passed.

Let the claimed Jacobian be off by E. For a random cotangent u and direction v, claim and
measurement differ by u E v and some noise, and the mean square of u E v is in proportion to the
squared length of E. So a few such differences bound that length, whichever entries are at fault.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from softwarp.gradcheck._libraries import Array
from softwarp.gradcheck._measure.probe import Probe
from softwarp.gradcheck._measure.vectors import norm, rms

SAMPLES = 8
_MARGIN = 10.0
"""The rms of 8 samples falls under a tenth of its true value less than once in 1000.

That holds in the worst case, where E has rank one and u E v is a product of two normal variables.
"""
_DRAW_RMS = 3**-0.5
"""That of entries drawn evenly between -1 and 1."""
_EXPECTED = 5.0
"""A sample that is this many times the noise that the probes saw is taken again."""


class _Choice(NamedTuple):
    error: float
    probe: Probe
    rung: int


def _sharpest(probes: Sequence[Probe], zero: bool) -> _Choice:
    """Find the scale and step at which one central difference says most about every entry."""
    choices = []
    for probe in probes:
        ladder, shortest = probe.ladder, probe.line.shortest
        truth = 0.0 if zero else probe.table.best.slope
        rounding = norm(_rounding(probe, zero))
        for rung, step in enumerate(ladder.steps, start=ladder.low):
            error = (norm(ladder.central(rung) - truth) + rounding / step) / shortest
            choices.append(_Choice(float(np.nan_to_num(error, nan=np.inf)), probe, rung))
    return min(choices, key=lambda choice: choice.error)


def _rounding(probe: Probe, zero: bool) -> Array:
    """Return the move that each output can hide in its last place.

    Beside outputs that move, one that the widest step leaves alone is a constant, such as a mask.
    """
    counted = probe.site.function.live
    if not zero and probe.ladder.high == len(probe.line.steps):
        counted = probe.table.excursion > 0
    return np.where(counted, probe.table.rounding[0], 0.0)


def _sample(choice: _Choice, cotangent: Array, rounding: Array, draw: Array) -> tuple[float, float]:
    """Return u E v with its noise, and the size of the claimed slope, for v of entries near 1.

    A step that has met a jump, a kink or the edge of the domain gives way to narrower ones.
    """
    site, line = choice.probe.site, choice.probe.line
    function, hidden, best = site.function, norm(cotangent * rounding), (np.inf, 0.0)
    for step in line.steps[choice.rung :: -2]:
        width = 2 * step * _DRAW_RMS * line.shortest
        if best[0] <= max(_EXPECTED * choice.error, 2 * hidden / width):
            break
        move = step * line.lengths * draw
        ahead, behind = (function.inputs.rounded(p) for p in (site.point + move, site.point - move))
        measured = cotangent @ np.where(function.live, function(ahead) - function(behind), 0.0)
        move = np.where(line.lengths > 0, ahead - behind, 0.0)
        terms = [site.terms(mode, cotangent, move) for mode in site.modes]
        mismatch = np.max([abs(each.sum() - measured) for each in terms])
        if (error := float(np.hypot(mismatch, hidden) / width)) < best[0]:
            best = error, float(norm(terms[0]) / width * line.shortest / line.lengths.max())
    return best


def bound_error(
    probes: Sequence[Probe],
    zero: bool,
    cotangent: Callable[[], Array],
    rng: np.random.Generator,
) -> float:
    """Bound the relative L2 error of a gradient, or the absolute error of one that is `zero`.

    The probes each move the whole input, and `cotangent` draws the cotangents.
    """
    choice = _sharpest(probes, zero)
    site, inside = choice.probe.site, choice.probe.line.lengths > 0
    rounding, rows = _rounding(choice.probe, zero), []
    for _ in range(SAMPLES):
        weights = cotangent()
        error, size = _sample(choice, weights, rounding, rng.uniform(-1, 1, inside.size))
        if "reverse" in site.modes:
            size = float(norm(np.where(inside, site.gradient(weights), 0.0)))
        rows.append((error, size, rms(weights[weights != 0])))
    error, size, weight = map(rms, np.array(rows).T)
    bound = _MARGIN * error
    if zero:
        return bound / (weight or 1.0)
    # The true gradient may be shorter than the claimed one, by the bound or at most by half.
    return float(np.divide(bound, max(size - bound, size / 2)))
