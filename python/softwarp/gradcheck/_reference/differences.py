"""A reference that has no autodiff: its differences in float64, against the claims of f."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice

import numpy as np

from softwarp.gradcheck._function.function import Function
from softwarp.gradcheck._libraries import Array
from softwarp.gradcheck._measure.probe import LOOSEST
from softwarp.gradcheck._measure.site import Site
from softwarp.gradcheck._measure.vectors import norm
from softwarp.gradcheck._report import Finding, Report
from softwarp.gradcheck._verdict.slopes import check_slopes

from .bars import WHOLE_BARS, points_near, unit_error

_POINTS = 4
"""At how many points the scatter of a gradient is sampled."""


class _WithClaimsOf(Function):
    """The values of a reference, with the derivatives that f claims."""

    def __init__(self, reference: Function, claimant: Function, tolerance: float) -> None:
        vars(self).update(vars(reference))
        self.source = replace(reference.source, tolerance=tolerance)
        self.point, self.grid = claimant.point, claimant.inputs
        self.title, self._claimant = "the reference", claimant

    def gradient_map(self, point: Array) -> Callable[[Array], Array]:
        return self._claimant.gradient_map(point)

    def tangent(self, point: Array, direction: Array) -> Array:
        return self._claimant.tangent(point, direction)


def check_by_differences(reference: Function, site: Site, other: Array, report: Report) -> None:
    """Check each input, with the tolerance that f's dtype explains for it."""
    function, point = site.function, site.point
    changes, gradient = np.zeros((1, point.size)), np.ones(point.size)
    if "reverse" in site.modes:
        cotangent = site.cotangent()
        near = islice(points_near(function, point, site.rng), _POINTS)
        gradient, *shaken = (
            np.nan_to_num(function.gradient_map(p)(cotangent), posinf=0, neginf=0)
            for p in (point, *near)
        )
        changes = np.array(shaken) - gradient
    nearby = reference(other)
    for slot in function.probed:
        scatter = np.nan_to_num(norm(changes[:, slot.span]).max() / norm(gradient[slot.span]))
        if scatter > LOOSEST:
            message = "the gradient changes too much within a last place of the inputs to compare"
            report.findings.append(
                Finding("inconclusive", message, function.order, input=slot.name)
            )
            continue
        tolerance = function.source.tolerance + WHOLE_BARS * (2 * unit_error(function) + scatter)
        paired = _WithClaimsOf(reference, function, float(tolerance))
        paired.movable = function.movable & function.inputs.mask([slot])
        there = replace(site, function=paired, value=reference.value, nearby=nearby)
        check_slopes(there, (other, nearby), report)
