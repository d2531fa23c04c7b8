"""The check of one order by differences: each input at the point, then all at another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from softwarp.gradcheck._function.layout import Slot
from softwarp.gradcheck._libraries import Array
from softwarp.gradcheck._measure.draws import Draws
from softwarp.gradcheck._measure.points import least_move, neighbour
from softwarp.gradcheck._measure.site import Site
from softwarp.gradcheck._measure.vectors import norm
from softwarp.gradcheck._report import Agreement, Finding, FindingError, Report, Sample

from .diagnosis import diagnose
from .singular import check_finite, find_jump, find_kink
from .survey import Survey, WrongClaimError

_BESIDE = 1 / 4
"""At a distance of eps to this power, the usual steps of about eps^(1/3) cross no singularity."""


class Examination:
    """Probes the first derivative of a function, and writes what it finds in a report."""

    def __init__(self, site: Site, draws: Draws, report: Report) -> None:
        self._site, self._function, self._report = site, site.function, report
        self._draws, self._rng = draws, draws.rng
        self.noisy = False
        """Whether some probe saw mostly noise, as it would in a random function."""

    def run(self, elsewhere: tuple[Array, Array] | None) -> None:
        """Check each input. Another point exposes caches and lucky inputs."""
        function = self._function
        if "reverse" in self._site.modes:
            self._report.findings += check_finite(self._site, self._draws.cotangent())
        slots = function.probed
        for slot in slots:
            self._check_input(slot)
        if slots and elsewhere is not None:
            self._survey(self._site_at(elsewhere), slots, brief=True)

    def _site_at(self, place: tuple[Array, Array]) -> Site:
        return replace(self._site, point=place[0], value=place[1], nearby=self._site.value)

    def _survey(self, site: Site, slots: Sequence[Slot], brief: bool = False) -> Survey:
        survey = Survey(site, slots, self._draws)
        try:
            if brief:
                survey.run_briefly()
            else:
                survey.run()
        except WrongClaimError as wrong:
            finding, self._report._samples = diagnose(wrong.probe, self._draws, site is self._site)
            raise FindingError(finding) from None
        finally:
            self.noisy |= survey.noisy
        return survey

    def _check_input(self, slot: Slot) -> None:
        survey = self._survey(self._site, [slot])
        for probe in survey.probes:
            plain, worst = probe.plain, probe.worst
            if np.isfinite(plain.error):
                label = f"order {self._function.order}, {slot.name}"
                self._report._samples.append(
                    Sample(label, plain.claim.slope, plain.measured, plain.error)
                )
            # A gradient that is not finite has been reported, and spoils the tangents too.
            if (
                np.isnan(worst.claim.slope)
                and np.isfinite(worst.error)
                and not self._report.findings
            ):
                raise self._function.fault("the tangent is NaN", mode="forward", input=slot.name)
        result = self._allow_for_singularities(survey, slot, survey.conclude())
        if isinstance(result, Agreement):
            self._report._agreements.append(result)
        elif result.verdict == "fail":
            raise FindingError(result)
        else:
            self._report.findings.append(result)

    def _allow_for_singularities(
        self, survey: Survey, slot: Slot, result: Agreement | Finding
    ) -> Agreement | Finding:
        """At a kink, a jump or the edge of the domain, say so and check just beside it."""
        unsettled = [probe for probe in survey.probes if not probe.settled]
        kinked = [probe for probe in unsettled if probe.is_kinked()]
        zero = isinstance(result, Agreement) and result.zero
        singular = find_kink(kinked[0], self._rng) if kinked and not zero else None
        if singular is None and (zero or isinstance(result, Finding)):
            singular = next(filter(None, (find_jump(p, self._rng) for p in unsettled)), None)
        edge = any(probe.ladder.leaves_the_domain() for probe in unsettled)
        if not (singular or kinked or edge):
            return result
        place = neighbour(self._function, self._rng, distance=slot.format.eps**_BESIDE)
        beside = self._survey(self._site_at(place), [slot]).conclude() if place else None
        if place is None or not isinstance(beside, Agreement):
            return singular or result
        if singular:
            message = f"{singular.message}; the gradient is right at a point nearby"
            return replace(singular, message=message)
        if not edge or (isinstance(result, Agreement) and np.isfinite(result.bound)):
            return result
        self._report.notes.append(f"{slot.name} is at the edge of the domain, and checked inside")
        return beside._replace(bound=beside.bound + self._distance(place[0], slot, beside.zero))

    def _distance(self, inside: Array, slot: Slot, absolute: bool) -> float:
        """Return how far the gradient strays between a point inside the domain and its edge."""
        site, function = self._site, self._function
        if "reverse" not in site.modes:
            return 0.0
        cotangent = self._draws.cotangent()
        move = np.where(function.movable, inside - site.point, 0.0)
        moving = function.movable & function.inputs.mask([slot])
        least = np.sign(move) * least_move(function, site.point)
        checked, *others = (
            site.moved(m).gradient(cotangent)[moving] for m in (move, least, 0 * move)
        )
        return float(norm(others - checked).sum() / (1.0 if absolute else norm(checked)))
