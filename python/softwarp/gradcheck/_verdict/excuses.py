"""Why a right gradient can differ from a sharp measurement."""

import numpy as np

from softwarp.gradcheck._libraries import Array
from softwarp.gradcheck._measure.comparison import AGREE, BLAME, Claim, Comparison, Status
from softwarp.gradcheck._measure.line import ROW
from softwarp.gradcheck._measure.points import REACH, SHAKES, least_move, shake
from softwarp.gradcheck._measure.probe import Probe
from softwarp.gradcheck._measure.table import CLEAR
from softwarp.gradcheck._measure.vectors import norm, random_weights
from softwarp.gradcheck._report import FindingError

from .stairs import has_stairs, is_sawtooth, status_by_size

_SLIGHT = 1e-2
"""The largest relative mismatch that the rounding of a gradient may account for."""
_NEVER_BLAMED = 1e-5
"""A relative mismatch under this may come from an approximation, as of a special function."""
_MOST_SINGULAR_VALUES = 16
"""How many singular values of a Jacobian are estimated. Each takes a backward pass."""
_ZERO_SINGULAR_VALUE = 300
"""A singular value under this many eps of the largest is the rounding of a zero."""
_PLACES = 2 * (np.sqrt([2, 3, 5, 6, 7, 10, 11, 13, 14, 15, 17, 19]) % 1) - 1
"""Irregular places in (-1, 1), so that no ripple keeps in step with them."""
_SMOOTH_DEGREE = 4
"""A row is exact for a slope that is a polynomial of this degree."""
_RIPPLE_MARGIN = 4
"""By how much a ripple's peaks may exceed what shows at `_PLACES`."""
_ALIASED = 1 / 20
"""If the claim moves f by this share of its range in one last place, the inputs are too coarse."""
_FEW_LAST_PLACES = 2**10
"""On such inputs, a step of fewer last places can take a fast wave for a slow one."""


def excuse(probe: Probe) -> Status:
    """Return the status of a probe that does not agree, once every excuse has been tried."""
    if _is_rounding(probe):
        return "agrees"
    if not (has_stairs(probe) or is_sawtooth(probe) or _has_ripples(probe)):
        return status_by_size(probe)
    slight = probe.worst.mismatch < _SLIGHT * probe.worst.claim.size
    return "agrees" if slight or probe.is_stationary() else "excused"


def _terms_at(probe: Probe, claim: Claim, move: Array) -> Array:
    """Return the terms of the claimed slope a move away; NaN where the gradient refuses."""
    site, direction = probe.site, probe.line.direction
    try:
        return site.moved(move).terms(claim.mode, claim.cotangent, direction)
    except FindingError:
        return np.full_like(direction if claim.mode == "reverse" else site.value, np.nan)


def _is_rounding(probe: Probe) -> bool:
    """Tell whether the mismatch is the gradient's own rounding, which no error bar has."""
    site, worst = probe.site, probe.worst
    share = np.divide(worst.mismatch, worst.claim.size)
    if not share < _SLIGHT:
        return abs(worst.measured) <= AGREE * worst.error and is_noise(probe, worst)
    if share < _NEVER_BLAMED or share < 2 * site.function.eps * _amplification(probe):
        return True
    # A smooth change cancels between opposite moves, and a factor on the cotangent divides out.
    # The factor is near 1, so a fault that is not linear in the cotangent is not taken for noise.
    means = []
    for factor in 1 + _SLIGHT * random_weights(site.rng, SHAKES):
        claim = worst.claim._replace(cotangent=factor * worst.claim.cotangent)
        move = shake(site.function, site.point, site.rng)
        means.append(np.mean([_terms_at(probe, claim, m).sum() for m in (move, -move)]) / factor)
    return bool(worst.mismatch < AGREE * np.abs(np.subtract(means, worst.claim.slope)).max())


def is_noise(probe: Probe, comparison: Comparison) -> bool:
    """Tell whether a claim is nothing but the rounding of terms that cancel.

    Then it changes in full when the inputs and the cotangent change by a few last places.
    """
    site, claim = probe.site, comparison.claim
    here, changes = site.terms(claim.mode, claim.cotangent, probe.line.direction), []
    for doublings in range(SHAKES):
        factors = 1 + CLEAR * site.function.eps * random_weights(site.rng, claim.cotangent.size)
        reweighed = claim._replace(cotangent=claim.cotangent * factors)
        multiple = np.clip(REACH / (CLEAR * site.function.eps), 1, 2**doublings)
        move = multiple * shake(site.function, site.point, site.rng)
        changes.append(_terms_at(probe, reweighed, move) - here)
    return bool(claim.size < AGREE * np.abs(changes).max(axis=0).sum())


def _amplification(probe: Probe) -> float:
    """Estimate by how much a solver inside f amplifies the rounding of its matrix.

    f and its gradient may each factorise the matrix, and then differ by eps times its condition
    number at every point alike. The Jacobian of such a solve is both ill-conditioned and large.
    One that is only ill-conditioned, as that of a saturated softmax is, amplifies nothing.
    """
    site, function, moving = probe.site, probe.site.function, probe.line.direction != 0
    rank = min(int(function.live.sum()), int(moving.sum()), _MOST_SINGULAR_VALUES)
    if rank < 2 or "reverse" not in site.modes:
        return 1.0
    weights = [
        random_weights(site.rng, function.live.size) * function.live for _ in range(2 * rank)
    ]
    rows = np.array([site.gradient(u)[moving] for u in weights])
    columns = norm(rows.T)
    values = np.linalg.svd(np.nan_to_num(rows / columns), compute_uv=False)[:rank]
    real = values > _ZERO_SINGULAR_VALUE * function.eps * values[0]
    condition = values[0] / values.min(initial=np.inf, where=real)
    return float(min(condition, columns.max()))


def _has_ripples(probe: Probe) -> bool:
    """Tell whether the slope varies inside the steps, which see only its mean, by the mismatch."""
    row, comparison = probe.strongest_part()
    site, claim, table = probe.site, comparison.claim, probe.table
    steps, direction = probe.ladder.steps, probe.line.direction
    moving = direction != 0
    units = site.function.inputs.spacing(site.point)[moving] / np.abs(direction[moving])
    last_place = units.max()
    if claim.mode == "reverse":
        # f may misround its inputs by a last place, which tilts a slope over a few last places.
        terms = site.terms("reverse", claim.cotangent, direction)[moving]
        slip = 2 * norm(terms * units) / steps[row + ROW - 1]
        if comparison.mismatch < min(slip, abs(comparison.measured) / 2):
            return True
    if claim.size * last_place < _ALIASED * np.abs(claim.cotangent) @ table.excursion:
        # The narrowest row that still shows the mismatch leaves the least room for a ripple.
        slopes, errors = table.rows.along(claim.cotangent)
        alike = np.abs(slopes - comparison.measured) < comparison.mismatch / AGREE
        row = int(
            np.flatnonzero(alike & (AGREE * BLAME * errors < comparison.mismatch)).min(initial=row)
        )
    elif steps[row] < _FEW_LAST_PLACES * last_place:
        return True

    nearest = np.sign(direction) * least_move(site.function, site.point)
    moves = nearest, -nearest, *(place * steps[row + ROW - 1] * direction for place in _PLACES)
    claims = np.array([_terms_at(probe, claim, move) for move in moves])
    claims = np.where(np.isfinite(claims).all(axis=0), claims - claims[0], 0.0)
    basis = np.vander([0.0, 0.0, *_PLACES], _SMOOTH_DEGREE + 1)
    roughness = np.abs(claims - basis @ np.linalg.pinv(basis) @ claims).max(axis=0)
    return bool(comparison.mismatch < _RIPPLE_MARGIN * roughness.sum())
