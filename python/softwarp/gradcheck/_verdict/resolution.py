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


class _Choice(NamedTuple):
    error: float
    probe: Probe
    rung: int
    shortest: float


def _sharpest(probes: Sequence[Probe], zero: bool) -> _Choice:
    """Find the scale and step at which one central difference says most about every entry."""
    choices = []
    for probe in probes:
        ladder, lengths = probe.ladder, probe.line.lengths
        shortest = float(lengths.min(initial=np.inf, where=lengths > 0))
        truth = 0.0 if zero else probe.table.best.slope
        rounding = norm(_rounding(probe, zero))
        for rung, step in enumerate(ladder.steps, start=ladder.low):
            error = (norm(ladder.central(rung) - truth) + rounding / step) / shortest
            choices.append(_Choice(float(np.nan_to_num(error, nan=np.inf)), probe, rung, shortest))
    return min(choices, key=lambda choice: choice.error)


def _rounding(probe: Probe, zero: bool) -> Array:
    """Return the move that each output can hide in its last place.

    Beside outputs that move, one that the widest step leaves alone is a constant, such as a mask.
    """
    counted = probe.site.function.live
    if not zero and probe.ladder.high == len(probe.line.steps):
        counted = probe.table.excursion > 0
    return np.where(counted, probe.table.rounding[0], 0.0)


def bound_error(
    probes: Sequence[Probe],
    zero: bool,
    cotangent: Callable[[], Array],
    rng: np.random.Generator,
) -> float:
    """Bound the relative L2 error of a gradient, or the absolute error of one that is `zero`.

    The probes each move the whole input, and `cotangent` draws the cotangents.
    """
    _, probe, rung, shortest = _sharpest(probes, zero)
    site, function, lengths = probe.site, probe.site.function, probe.line.lengths
    rounding, inside = _rounding(probe, zero), lengths > 0
    errors, sizes, weights = [], [], []
    for _ in range(SAMPLES):
        u, draw = cotangent(), lengths * rng.uniform(-1, 1, lengths.size)
        for step in probe.line.steps[rung::-1]:  # Narrower ones serve if this leaves the domain.
            ahead, behind = (function.inputs.rounded(site.point + s * draw) for s in (step, -step))
            change = np.where(function.live, function(ahead) - function(behind), 0.0)
            if np.isfinite(change).all():
                break
        move = np.where(inside, ahead - behind, 0.0)
        terms = [site.terms(mode, u, move) for mode in site.modes]
        mismatch = np.max([abs(each.sum() - u @ change) for each in terms])
        # Entries of the draw have an rms of 1 / sqrt(3).
        width = 2 * step * shortest / np.sqrt(3)
        errors.append(np.hypot(mismatch, norm(u * rounding)) / width)
        if "reverse" in site.modes:
            sizes.append(norm(np.where(inside, site.gradient(u), 0.0)))
        else:
            sizes.append(norm(terms[0]) / (2 * step * lengths.max() / np.sqrt(3)))
        weights.append(rms(u[u != 0]))
    bound = _MARGIN * rms(np.nan_to_num(errors, nan=np.inf, posinf=np.inf))
    if zero:
        return bound / rms(np.array(weights))
    # The true gradient may be shorter than the claimed one, by the bound or at most by half.
    size = rms(np.array(sizes))
    return float(np.divide(bound, max(size - bound, size / 2)))
