"""The steps of a check, and the climb from one order to the next."""

import numpy as np

from ._function.cotangents import read_cotangents
from ._function.function import Function
from ._function.options import Options
from ._function.subject import Subject
from ._libraries import Array
from ._measure.points import neighbour
from ._measure.probe import LOOSEST
from ._measure.site import Site
from ._measure.vectors import random_weights
from ._reference import check_against, has_autodiff
from ._report import Finding, FindingError, Report
from ._verdict.contract import check_gradients, check_repeats, check_stopped_tangents, check_values
from ._verdict.singular import SINGULAR
from ._verdict.slopes import check_slopes
from ._verdict.variants import Variants


class Check:
    """One run of `check_grad`, which writes what it finds in a report."""

    def __init__(self, subject: Subject, options: Options, report: Report) -> None:
        self._subject, self._options, self._report = subject, options, report
        self._rng = np.random.default_rng(options.seed)

    def run(self) -> None:
        """Check every order, up to the first failure."""
        subject, options, report = self._subject, self._options, self._report
        names = []
        try:
            function, given = subject.function(), None
            names = [slot.name for slot in function.inputs if slot.active]
            if options.cotangents is not None:
                given = read_cotangents(subject.call, function, options.cotangents)
            elif not options.explicit and options.unconnected == "zero":
                self._leave_out_unconnected_outputs(function)
            g = options.reference
            reference = None if g is None else subject.reference(g, function)
            modes = options.modes or function.library.default_modes
            self._climb(function, reference, ("reverse",) if options.explicit else modes, given)
        except FindingError as error:
            report.findings.append(error.finding)
            report._samples = error.samples or report._samples
        if (report.resolution or 0) > LOOSEST and options.reference is None:
            report.notes.append("the resolution is coarse; float64 or a reference would show more")
        judged = {each.input for each in report._agreements} | {f.input for f in report.findings}
        if missed := [name for name in names if name not in judged]:
            why = "the check ended first" if report.findings else "they are empty or not finite"
            report.notes.append(f"not checked, as {why}: {', '.join(missed)}")

    def _leave_out_unconnected_outputs(self, function: Function) -> None:
        """Take outputs that autodiff does not follow as meant to be so, unless that is all."""
        outputs = function.outputs
        if not function.inputs or sum(slot.active for slot in outputs) < 2:
            return
        connected = function.connected()
        pairs = list(zip(outputs, connected, strict=True))
        left = [slot.name for slot, on in pairs if slot.active and not on]
        if left and any(slot.size for slot, on in pairs if on):
            function.select_outputs(connected)
            self._report.notes.append(
                "not checked, as autodiff takes them for non-differentiable (unconnected='error' "
                f"checks them): {', '.join(left)}"
            )

    def _climb(
        self,
        function: Function,
        reference: Function | None,
        modes: tuple[str, ...],
        given: Array | None,
    ) -> None:
        """Check a function, and then its derivatives as functions."""
        if reference:
            reference.select_outputs([slot.active for slot in function.outputs])
        modes = self._check_order(function, reference, modes, given)
        if function.order == self._options.order or not modes:
            return
        # Each mode is nested in itself, and checked in both at every level.
        for mode in function.history[:1] or self._options.modes or ("reverse",):
            layout = function.outputs if mode == "reverse" else function.inputs
            free = function.live if mode == "reverse" else function.movable
            weights = layout.rounded(random_weights(self._rng, free.size) * free)
            if mode == "reverse" and given is not None:
                weights = given
            derived = function.derivative(mode, weights)
            self._climb(derived, self._derive(reference, mode, weights), modes, None)

    def _derive(self, reference: Function | None, mode: str, weights: Array) -> Function | None:
        if reference and has_autodiff(reference, mode):
            return reference.derivative(mode, weights)
        if reference:
            self._report.notes.append(
                f"the reference has no {mode} mode, so order {reference.order + 1} is checked by "
                "differences of f"
            )
        return None

    def _check_order(
        self,
        function: Function,
        reference: Function | None,
        modes: tuple[str, ...],
        given: Array | None,
    ) -> tuple[str, ...]:
        """Check one order. Return the modes in which to go on, if there is a point in that."""
        report, options = self._report, self._options
        first, before = not function.history, len(report.findings)
        elsewhere = neighbour(function, self._rng)
        other, nearby = elsewhere or (function.point, function.value)
        obstacles = check_values(function)
        check_repeats(function, nearby, patient=not function.movable.any())
        if not function.inputs or not any(slot.active for slot in function.outputs):
            missing = "output" if function.inputs else "input"
            obstacles.append(Finding("inconclusive", f"f has no floating-point {missing} to check"))
        report.findings += obstacles
        modes = () if obstacles else self._supported(function, modes)
        site = Site(function, function.point, function.value, nearby, modes, self._rng, given)
        backward = None
        if "reverse" in modes:
            strict = options.unconnected == "error"
            backward = check_gradients(function, site.cotangent(), other, strict)
            self._subject.call.check_constants()
        elif modes and first:
            check_stopped_tangents(function)

        if reference:
            check_against(reference, site, other, report)
        elif modes:
            check_slopes(site, elsewhere if first else None, report)

        variants = Variants(function, backward, self._rng)
        variants.check_cotangent_layouts()
        if first:
            variants.check_overlapping_inputs()
            variants.check_absent_cotangents()
        if first and options.compiled:
            compiler = options.compiled if callable(options.compiled) else None
            variants.check_compiled(self._subject.call.compiled(compiler), other)
        singular = any(SINGULAR in finding.message for finding in report.findings[before:])
        return () if singular or not function.movable.any() else modes

    def _supported(self, function: Function, modes: tuple[str, ...]) -> tuple[str, ...]:
        """Drop forward mode if nobody asked for it and the function does not offer it."""
        if self._options.modes or "forward" not in modes:
            return modes
        if reason := function.obstacle("forward"):
            self._report.notes.append(
                f"forward mode is not checked from order {function.order}: {reason}"
            )
            return ("reverse",)
        return modes
