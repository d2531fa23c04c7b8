"""The check of one order: which probes to run on each input, and what they add up to."""

from dataclasses import replace

import numpy as np

from ._excuses import SLIGHT, is_excused, unseen_entries, zero_bound
from ._function import Function, Slot
from ._ladder import Line
from ._library import Array
from ._locate import locate
from ._patterns import cotangent_pattern, value_pattern
from ._points import neighbour, scales
from ._probe import BLAME, Probe, Site, random_signed
from ._report import Agreement, Finding, FindingError, Report, Sample
from ._singular import check_finite, find_jump, find_kink

_CERTAIN = 100.0
"""A mismatch of this many error bars needs no second opinion."""
_MOST_SCALES = 16
"""How many groups of entries of like size may get a probe each."""


class Examination:
    """Probes the first derivative of a function, and writes what it finds in a report."""

    def __init__(
        self,
        function: Function,
        modes: tuple[str, ...],
        cotangent: Array | None,
        rng: np.random.Generator,
        report: Report,
    ) -> None:
        self._function, self._modes, self._given = function, modes, cotangent
        self._rng, self._report = rng, report
        self._site = Site(function, function.point, function.value, modes)
        self.erratic = False
        self._starts: dict[int, int] = {}  # The rung that last served, for each kind of ladder.
        self._over = "".join(f" over {mode}" for mode in reversed(function.history))

    def cotangent(self) -> Array:
        """Return the user's cotangent, or a new random one."""
        function = self._function
        if self._given is not None:
            return self._given
        weights = random_signed(self._rng, function.outputs.size) * function.live
        return function.rounded(weights, function.outputs)

    def run(self, elsewhere: tuple[Array, Array] | None) -> None:
        """Check each input at the point of interest, then all at once at another point."""
        function = self._function
        if "reverse" in self._modes:
            self._report.findings += check_finite(self._site, self.cotangent())
        slots = [slot for slot in function.inputs if function.movable[slot.span].any()]
        for slot in slots:
            self._check_input(slot)
        if slots and elsewhere is not None:
            try:
                self._probe_all(elsewhere, slots)
            except FindingError:
                # The user did not choose that point, which may lie on a jump: ask a third.
                self._probe_all(neighbour(function, self._rng) or elsewhere, slots)

    def _probe_all(self, place: tuple[Array, Array], slots: list[Slot]) -> None:
        site = Site(self._function, *place, self._modes)
        self._probe(site, slots, "even", self.cotangent(), aligned=False)

    def _line(
        self, site: Site, slots: list[Slot], kind: str, signs: Array, fine: bool = False
    ) -> Line:
        function = self._function
        inside = function.inputs.spread([any(s is slot for s in slots) for slot in function.inputs])
        lengths = scales(function, site.point, kind) * self._rng.uniform(0.5, 1.0, signs.size)
        eps = max(slot.eps for slot in slots)
        if fine:
            lengths[site.point == 0] *= np.sqrt(eps)
        return Line.through(function, site.point, inside * lengths * signs, eps, fine)

    def _probe(
        self,
        site: Site,
        slots: list[Slot],
        kind: str,
        cotangent: Array,
        aligned: bool,
        fine: bool = False,
        only: Array | bool = True,
    ) -> Probe:
        """Run one probe, and end the check if it proves a claim wrong.

        An aligned direction has the gradient's signs, so that a wrong factor cannot cancel.
        """
        signs = self._rng.choice([-1.0, 1.0], site.point.size)
        if aligned and "reverse" in self._modes:
            gradient = site.gradient(cotangent)
            signs = np.where(np.abs(gradient) > 0, np.sign(gradient), signs)
        signs, reweigh = signs * only, self._given is None
        line = self._line(site, slots, kind, signs, fine)
        probe = Probe(site, line, cotangent, reweigh, self._starts.get(len(line.steps)))
        if probe.settled and not probe.still:
            self._starts[len(line.steps)] = probe.sharpest_rung()
        worst = probe.worst
        self.erratic |= probe.noisy
        if worst.mode == "forward" and np.isnan(worst.claimed) and site is self._site:
            self._check_tangent(probe, slots[0])
        if worst.status != "agrees" and probe.noisy and not (fine or probe.is_kinked()):
            # A jump just beside the point spoils all steps but the very finest.
            closer = Probe(site, self._line(site, slots, kind, signs, True), cotangent, reweigh, 0)
            if closer.settled and closer.worst.resolution * worst.size < worst.mismatch / 4:
                return closer
        if worst.status != "wrong":
            return probe
        if is_excused(probe, worst, self._rng):
            probe.excused = worst.mismatch >= SLIGHT * worst.size
            worst.status = "doubtful" if probe.excused else "agrees"
            return probe
        if worst.mismatch < _CERTAIN * worst.error:
            second = Probe(site, self._line(site, slots, kind, signs, fine), cotangent, reweigh)
            if second.worst.status == "agrees":
                worst.status = "doubtful"
                return probe
        raise FindingError(self._diagnose(probe))

    def _check_tangent(self, probe: Probe, slot: Slot) -> None:
        """Fail a tangent that is NaN where the slope is measurable and the gradient is finite."""
        if np.isfinite(probe.worst.error) and not self._report.findings:
            raise self._function.fault("the tangent is NaN", mode="forward", input=slot.name)

    def _diagnose(self, probe: Probe) -> Finding:
        site, comparison, function = probe.site, probe.worst, self._function
        rung, part = probe.strongest_part(comparison)
        if probe.table.rows.along(comparison.cotangent)[1][rung] > comparison.mismatch / BLAME:
            comparison = part  # No one step suits all the outputs.
        entries = locate(probe, comparison, rung, self._rng)
        pattern = cotangent_pattern(site, comparison, entries)
        message = "the derivative is wrong"
        if site is not self._site:
            message += " at a point near the given one"
        mode, slot = comparison.mode + self._over, entries.slot
        label = f"order {function.order}, {slot.name}"
        if abs(entries.claimed[0] - entries.measured[0]) < 2 * entries.error[0]:
            numbers = comparison.claimed, comparison.measured, comparison.error
            self._report._samples = [Sample(label, *numbers)]
            message += " along a random direction, by too little to show in any one entry"
            pattern = pattern or f"{np.divide(*numbers[:2]):.5g} times the measured value"
            return Finding(
                "fail", message, function.order, mode, slot.name, None, *numbers, pattern
            )
        # One random weight on a scalar says nothing, and would disguise the user's own numbers.
        weights = comparison.cotangent[comparison.cotangent != 0]
        unit = weights[0] if weights.size == 1 and not pattern and self._given is None else 1.0
        if unit == 1.0 and self._given is None:
            message += " (for a random cotangent)"
        samples = [
            Sample(label, float(claimed / unit), float(measured / unit), float(error / abs(unit)))
            for claimed, measured, error in zip(*entries[2:5], strict=True)
        ]
        self._report._samples = samples
        pattern = pattern or value_pattern(site, comparison, entries)
        index = slot.index(entries.positions[0])
        return Finding(
            "fail", message, function.order, mode, slot.name, index, *samples[0][1:], pattern
        )

    def _survey(self, site: Site, slot: Slot) -> list[Probe]:
        """Probe an input along two directions, and along more while the answer is not sharp."""
        function, cotangent = self._function, self.cotangent()
        mirrored = cotangent if self._given is not None else -cotangent
        probes = [
            self._probe(site, [slot], "own", cotangent, aligned=True),
            self._probe(site, [slot], "even", mirrored, aligned=False),
        ]

        def add(kind: str, fine: bool = False, only: Array | bool = True) -> None:
            probes.append(self._probe(site, [slot], kind, self.cotangent(), True, fine, only))

        def resolution() -> float:
            return 0.0 if all(p.still for p in probes) else min(p.resolution() for p in probes)

        small = scales(function, site.point, "even")[slot.span].max() < 0.3
        if small or resolution() > 3 * probes[0].tight:
            add("unit")
        blurred = resolution() > np.sqrt(probes[0].tight) and zero_bound(probes, self._rng) is None
        if blurred or probes[0].excused:
            add("own", fine=True)
        if probes[1].excused:
            add("even", fine=True)
        if any(probe.worst.status == "doubtful" for probe in probes):
            add("own")
            add("even")
            add("unit")
        # Where entries differ too much in size for even steps, those left out get their own.
        for _ in range(_MOST_SCALES if probes[0].is_sharp() else 0):
            unseen = np.any([unseen_entries(probes, p) for p in probes if p.excused], axis=0)
            if not unseen.any():
                break
            add("own", only=unseen)
            if not probes[-1].is_sharp():
                break
        suspects = [p for p in probes if p.worst.is_suspect() and not (p.excused or p.is_kinked())]
        if len(suspects) >= 3:
            probe = max(suspects, key=lambda p: np.divide(p.worst.mismatch, p.worst.error))
            if not is_excused(probe, probe.worst, self._rng):
                raise FindingError(self._diagnose(probe))
        return probes

    def _conclude(self, probes: list[Probe], slot: Slot) -> Agreement | Finding:
        order, modes = self._function.order, " and ".join(self._modes) + self._over
        doubts = [p for p in probes if p.worst.status != "agrees" and not p.excused]
        sharp = [probe for probe in probes if probe.is_sharp()]
        unseen = [p for p in probes if p.excused and unseen_entries(probes, p).any()]
        if len(doubts) < 2 and not unseen:
            if sharp:
                resolution = min(probe.resolution() for probe in sharp)
                return Agreement(order, modes, slot.name, resolution, zero=False)
            if (bound := zero_bound([p for p in probes if p not in doubts], self._rng)) is not None:
                return Agreement(order, modes, slot.name, bound, zero=True)
        title = self._function.title
        shown = min(unseen or doubts or probes, key=lambda probe: probe.worst.resolution).worst
        if len(doubts) > 1:
            message = "claim and measurement differ, but by too few error bars to be sure"
        elif unseen:
            message = f"the gradient changes faster than the rounding of {title} lets steps follow"
        elif all(np.isnan(probe.ladder.moves(0)[:, self._function.live]).any() for probe in probes):
            message = f"every step leaves the domain of {title}"
        else:
            message = f"the rounding of {title} hides its slope"
        if slot.dtype != "float64":
            message += "; try float64"
        finding = Finding("inconclusive", message, order, input=slot.name)
        if not np.isfinite(shown.error):
            return finding
        return replace(
            finding,
            message=f"{message} (along a random direction)",
            claimed=shown.claimed,
            measured=shown.measured,
            error=shown.error,
        )

    def _check_input(self, slot: Slot) -> None:
        function, report = self._function, self._report
        self._starts.clear()
        probes = self._survey(self._site, slot)
        for probe in probes:
            if np.isfinite(probe.plain.error):
                label = f"order {function.order}, {slot.name}"
                plain = probe.plain
                report._samples.append(Sample(label, plain.claimed, plain.measured, plain.error))
        result = self._conclude(probes, slot)
        unsettled = [probe for probe in probes if not probe.settled]
        kinked = [probe for probe in unsettled if probe.is_kinked()]
        zero = isinstance(result, Agreement) and result.zero
        singular = find_kink(kinked[0], self._rng) if kinked and not zero else None
        if singular is None and (zero or isinstance(result, Finding)):
            jumps = (find_jump(probe, self._rng) for probe in unsettled)
            singular = next(filter(None, jumps), None)
        edge = any(np.isnan(p.ladder.moves(0)[:, function.live]).any() for p in unsettled)
        if singular or kinked or edge:
            beside = self._check_beside(slot)
            if singular and isinstance(beside, Agreement):
                message = f"{singular.message}; the gradient is right at a point nearby"
                singular = replace(singular, message=message)
            elif edge and isinstance(result, Finding) and isinstance(beside, Agreement):
                report.notes.append(f"{slot.name} is at the edge of the domain, and checked inside")
                result = beside
        result = singular or result
        if isinstance(result, Agreement):
            report._agreements.append(result)
        elif result.verdict == "fail":
            raise FindingError(result)
        else:
            report.findings.append(result)

    def _check_beside(self, slot: Slot) -> Agreement | Finding | None:
        """Check an input just off a kink, or just inside the domain."""
        nearby = neighbour(self._function, self._rng, slot.eps**0.25)
        if nearby is None:
            return None
        return self._conclude(self._survey(Site(self._function, *nearby, self._modes), slot), slot)
