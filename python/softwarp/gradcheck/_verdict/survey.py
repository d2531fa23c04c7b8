"""Which probes to run on one input."""

import numpy as np

from softwarp.gradcheck._libraries import Array
from softwarp.gradcheck._libraries.formats import FLOAT64
from softwarp.gradcheck._measure.points import Scale
from softwarp.gradcheck._measure.probe import Probe
from softwarp.gradcheck._measure.site import Site
from softwarp.gradcheck._measure.widening import is_wide

from .blame import run_probe
from .diagnosis import diagnose
from .lost import check_lost_entries
from .zero import is_zero

_SUSPECT, _SUSPECTS = 4.0, 3
"""A mismatch of so many error bars is blamed once so many probes have it."""
_MOST_SCALES = 16
"""How many groups of entries of like size may get a probe each."""
_OVERLOOKED = 1e-5
"""A probe says nothing of an entry whose step, for its size, is this much under another's."""


def survey(site: Site, moving: Array) -> list[Probe]:
    """Probe along two directions, and along more while the answer is not sharp."""
    own = run_probe(site, moving, "own")
    even = run_probe(site, moving, "even", site.mirrored(own.cotangent), aligned=False)
    probes = [own, even]
    widest: Scale = "unit" if all(map(is_wide, probes)) else "even"
    if widest == "unit":
        probes.append(run_probe(site, moving, "unit"))
    sharp = min(map(Probe.uncertainty, probes)) <= np.sqrt(own.negligible)
    if own.status == "excused" or not (sharp or is_zero(probes)):
        probes.append(run_probe(site, moving, "own", fine=True))
    _settle_doubts(probes, moving, widest)
    check_lost_entries(even)
    # Where entries differ too much in size for even steps, those left out get their own.
    for _ in range(_MOST_SCALES):
        if not (left := unseen(probes)).any() or not own.is_sharp():
            break
        probes.append(run_probe(site, left, "own"))
        if not probes[-1].is_sharp():
            break
    return probes


def spot_check(site: Site, moving: Array) -> None:
    """Probe a little, to find a wrong claim and not to confirm a right one."""
    # The point is near, so the mismatch is small, and may cancel to below a coarse dtype.
    count = 1 if site.function.eps == FLOAT64.eps else 2
    probes = [run_probe(site, moving, "even", aligned=False) for _ in range(count)]
    if probes[0].status != "excused":
        _settle_doubts(probes, moving, "even")


def _settle_doubts(probes: list[Probe], moving: Array, widest: Scale) -> None:
    """After a mismatch too small to blame, add probes, and blame one that keeps coming."""
    if any(probe.status != "agrees" for probe in probes):
        probes += [run_probe(probes[0].site, moving, scale) for scale in ("own", "even", widest)]
    doubts = [probe for probe in probes if probe.status == "doubtful" and not probe.is_kinked()]
    suspects = [probe for probe in doubts if probe.worst.bars > _SUSPECT]
    if len(suspects) >= _SUSPECTS:
        raise diagnose(max(suspects, key=lambda p: p.worst.bars))


def unseen(probes: list[Probe]) -> Array:
    """Mark the entries that an excused probe could not judge, and no sharp one has seen."""
    marks = np.zeros(probes[0].site.point.size, dtype=bool)
    for lengths in (probe.line.lengths for probe in probes if probe.status == "excused"):
        left = lengths > 0
        for sharp in filter(Probe.is_sharp, probes):
            ratios = sharp.line.lengths / np.where(lengths > 0, lengths, np.inf)
            left &= ratios <= _OVERLOOKED * ratios.max()
        marks |= left
    return marks
