"""Which probes to run on one input, and what they add up to."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from softwarp.gradcheck._function.layout import Slot
from softwarp.gradcheck._libraries import Array
from softwarp.gradcheck._libraries.formats import FLOAT64
from softwarp.gradcheck._measure.comparison import AGREE
from softwarp.gradcheck._measure.draws import Draws
from softwarp.gradcheck._measure.line import Line
from softwarp.gradcheck._measure.points import Scale, scales
from softwarp.gradcheck._measure.probe import SLIGHT, Probe
from softwarp.gradcheck._measure.site import Site
from softwarp.gradcheck._measure.vectors import random_signs, rms
from softwarp.gradcheck._report import Agreement, Finding

from .excuses import has_ripples, has_stairs, is_rounding, is_sawtooth
from .resolution import agrees_at_a_glance, bound_error, screen
from .zero import is_rounded_zero, is_zero

_SUSPECT, _SUSPECTS = 4.0, 3
"""A mismatch of so many error bars is blamed once so many probes have it."""
_WEIGHTS = 0.5, 1.0
"""The range of an entry's share of its step: every entry counts, and no two errors cancel."""
_MOST_SCALES = 16
"""How many groups of entries of like size may get a probe each."""
_ZERO_PROBES = 4
"""A zero has no sign to follow, so lost entries can cancel along any one direction."""
_OVERLOOKED = 1e-5
"""A probe says nothing of an entry whose step, for its size, is this much under another's."""


class WrongClaimError(Exception):
    """Ends a survey with the probe that proves a claim wrong."""

    def __init__(self, probe: Probe) -> None:
        self.probe = probe


class Survey:
    """The probes of some inputs at one point."""

    def __init__(self, site: Site, slots: Sequence[Slot], draws: Draws) -> None:
        self._site, self._slots, self._draws, self._rng = site, slots, draws, draws.rng
        self.probes: list[Probe] = []
        self.noisy = False
        self._whole: list[Probe] = []  # Those that move every entry.
        self._bound: float | None = None  # That of a large input which has passed its screening.

    def add(
        self,
        kind: Scale,
        cotangent: Array | None = None,
        aligned: bool = True,
        fine: bool = False,
        only: Array | None = None,
        least_spread: float = 0.0,
    ) -> Probe:
        """Run one probe, and raise `WrongClaimError` if it proves a claim wrong.

        An aligned direction has the gradient's signs, so that a wrong factor cannot cancel.
        """
        site, function, rng = self._site, self._site.function, self._rng
        cotangent = self._draws.cotangent() if cotangent is None else cotangent
        inside = function.inputs.mask(self._slots) if only is None else only
        lengths = scales(function, site.point, kind) * inside
        # A tolerance is relative to the whole gradient, so small outputs must stay small.
        reweigh = self._draws.given is None and not function.source.tolerance

        def run(fine: bool, first: int | None = None) -> Probe:
            signs = random_signs(rng, inside.size)
            if aligned and "reverse" in site.modes:
                gradient = site.gradient(cotangent)
                signs = np.where(np.abs(gradient) > 0, np.sign(gradient), signs)
            weights = signs * rng.uniform(*_WEIGHTS, signs.size)
            line = Line.through(function, site.point, lengths, weights, fine)
            return Probe(site, line, cotangent, reweigh, first, least_spread)

        probe = run(fine)
        worst = probe.worst
        self.noisy |= probe.noisy
        if worst.status != "agrees" and probe.noisy and not (fine or probe.is_kinked()):
            # A jump just beside the point spoils all steps but the very finest.
            closer = run(fine=True, first=0)
            if closer.worst.status == "agrees" and closer.worst.bound * AGREE < worst.mismatch:
                probe, worst = closer, closer.worst
        if worst.status != "agrees":
            self._excuse(probe)
        if worst.status == "wrong":
            if run(fine).worst.status != "agrees":  # A second opinion.
                raise WrongClaimError(probe)
            worst.status = "doubtful"
        self.probes.append(probe)
        if only is None:
            self._whole.append(probe)
        return probe

    def _excuse(self, probe: Probe) -> None:
        worst = probe.worst
        if is_rounding(probe, self._rng):
            worst.status = "agrees"
        elif has_stairs(probe, self._rng) or is_sawtooth(probe) or has_ripples(probe):
            slight = worst.mismatch < SLIGHT * worst.claim.size or probe.is_stationary()
            probe.excused = not slight
            worst.status = "doubtful" if probe.excused else "agrees"

    def run(self) -> None:
        """Probe along two directions, and along more while the answer is not sharp."""
        cotangent = self._draws.cotangent()
        own = self.add("own", cotangent)
        # Two signs show a gradient that takes the magnitude of its cotangent.
        mirrored = -cotangent if self._draws.given is None else cotangent
        if own.settled and not own.is_still():
            self._bound = screen(self._site, self._slots, self._draws, mirrored)
        if self._bound is not None:
            return
        even = self.add("even", mirrored, aligned=False)
        broad: Scale = "unit" if own.is_wide() and even.is_wide() else "even"
        if broad == "unit":
            self.add("unit")
        sharp = min(probe.uncertainty() for probe in self.probes) <= np.sqrt(own.tight)
        if own.excused or not (sharp or is_zero(self.probes, self._rng)):
            self.add("own", fine=True)
        self._settle_doubts(broad)
        self._probe_zeros(even)
        # Where entries differ too much in size for even steps, those left out get their own.
        for _ in range(_MOST_SCALES if own.is_sharp() else 0):
            if not (unseen := self._unseen()).any() or not self.add("own", only=unseen).is_sharp():
                break

    def run_briefly(self) -> None:
        """Probe a little, to find a wrong claim and not to confirm a right one."""
        if agrees_at_a_glance(self._site, self._slots, self._draws):
            return
        # The point is near, so the mismatch is small, and may cancel to below a coarse dtype.
        for _ in range(1 if self._site.function.eps == FLOAT64.eps else 2):
            self.add("even", aligned=False)
        if not self.probes[0].excused:
            self._settle_doubts("even")

    def _probe_zeros(self, even: Probe) -> None:
        """Move only the entries that get no gradient, unless a lost one would have shown."""
        site, lengths = self._site, even.line.lengths
        precise = even.plain.is_sharper_than(even.tight) and not site.function.source.tolerance
        if "reverse" not in site.modes or precise:
            return
        terms = site.gradient(even.cotangent) * lengths
        zeros, others = (terms == 0) & (lengths > 0), terms[(terms != 0) & (lengths > 0)]
        # A tolerance allows each of them a share of what a typical entry has.
        spread = AGREE * rms(others) * np.sqrt(zeros.sum())
        for _ in range(_ZERO_PROBES if zeros.any() and others.size else 0):
            self.add("even", even.cotangent, only=zeros, least_spread=spread)
            if self.probes.pop().is_still():  # It can blame the input, but not pass it.
                break

    def _settle_doubts(self, broad: Scale) -> None:
        """After a mismatch too small to blame, probe again, and blame one that keeps coming."""
        if all(probe.worst.status == "agrees" for probe in self.probes):
            return
        for kind in ("own", "even", broad):
            self.add(kind)
        doubts = [p for p in self.probes if p.worst.status != "agrees" and not p.excused]
        suspects = [p for p in doubts if p.worst.is_beyond(_SUSPECT) and not p.is_kinked()]
        if len(suspects) >= _SUSPECTS:
            raise WrongClaimError(max(suspects, key=lambda p: p.worst.mismatch / p.worst.error))

    def _unseen(self) -> Array:
        """Mark the entries that an excused probe could not judge, and no sharp one has seen."""
        unseen = np.zeros(self._site.point.size, dtype=bool)
        for excused in (probe for probe in self.probes if probe.excused):
            lengths = excused.line.lengths
            left = lengths > 0
            for sharp in filter(Probe.is_sharp, self.probes):
                ratios = sharp.line.lengths / np.where(lengths > 0, lengths, np.inf)
                left &= ratios <= _OVERLOOKED * ratios.max()
            unseen |= left
        return unseen

    def conclude(self) -> Agreement | Finding:
        """Return how well the input agrees, or why that cannot be told."""
        function, (slot,) = self._site.function, self._slots
        doubts = [p for p in self.probes if p.worst.status != "agrees" and not p.excused]
        others = [probe for probe in self.probes if probe not in doubts]
        sharp, unseen = any(map(Probe.is_sharp, others)), self._unseen().any()
        if len(doubts) < 2 and not unseen and (sharp or is_zero(others, self._rng)):
            # A claim too small to measure, and yet no mere rounding, has a relative error.
            zero = not sharp and is_rounded_zero(self.probes[0], self._rng)
            bound = self._bound or bound_error(self._whole, zero, self._draws)
            modes = function.name_mode(" and ".join(self._site.modes))
            return Agreement(function.order, modes, slot.name, bound, zero)
        if len(doubts) > 1:
            message = "claim and measurement differ, but by too few error bars to be sure"
        elif unseen:
            message = f"{function.title} has stairs or ripples too fine for steps to follow"
        elif all(probe.ladder.leaves_the_domain() for probe in self.probes):
            message = f"every step leaves the domain of {function.title}"
        else:
            message = f"the rounding of {function.title} hides its slope"
        if slot.format is not FLOAT64:
            message += "; try float64, or give a reference"
        finding = Finding("inconclusive", message, function.order, input=slot.name)
        shown = min((p.worst for p in doubts or self.probes), key=lambda each: each.error)
        if not np.isfinite(shown.error):
            return finding
        return replace(
            finding,
            message=f"{message} (along a random direction)",
            claimed=shown.claim.slope,
            measured=shown.measured,
            error=shown.error,
        )
