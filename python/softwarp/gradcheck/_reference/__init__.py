"""A function held against a plain implementation in float64, in place of its own differences."""

from dataclasses import replace

import numpy as np

from softwarp.gradcheck._function.function import Function
from softwarp.gradcheck._libraries import Array
from softwarp.gradcheck._measure.site import Site
from softwarp.gradcheck._report import Report
from softwarp.gradcheck._verdict.singular import check_finite

from .differences import check_by_differences
from .entrywise import Entrywise


def has_autodiff(reference: Function, mode: str) -> bool:
    """Tell whether the library can differentiate a reference in a mode."""
    # Reverse mode is asked too, as JAX gives tangents of zero for what it cannot follow.
    return not (reference.obstacle("reverse") or reference.obstacle(mode))


def check_against(reference: Function, site: Site, other: Array, report: Report) -> None:
    """Check one order, at a site and at the `other` point, which gave its `nearby` value."""
    function, entrywise = site.function, Entrywise(reference, site, report)
    entrywise.check_values(site.point, site.value)
    if np.isfinite(reference(other)).all(where=function.live):
        entrywise.check_values(other, site.nearby)
    else:
        other = site.point
    report.findings += check_finite(site)
    if exact := tuple(mode for mode in site.modes if has_autodiff(reference, mode)):
        entrywise.check_derivatives(exact, other)
    if rest := tuple(mode for mode in site.modes if mode not in exact):
        modes = " or ".join(rest)
        report.notes.append(f"the reference has no {modes} mode, so its differences are used")
        check_by_differences(reference, replace(site, modes=rest), other, report)
