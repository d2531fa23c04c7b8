"""Why a right gradient can differ from a sharp measurement, or have none to agree with."""

import numpy as np

from ._ladder import norm, spacing
from ._library import Array
from ._points import hair
from ._probe import Comparison, Probe, random_signed
from ._report import FindingError

SLIGHT = 1e-2
"""The largest relative mismatch that the rounding of a gradient may account for."""
_NEVER_BLAMED = 1e-5
# Irregular places in (-1, 1), so that no ripple keeps in step with them.
_PLACES = 2 * (np.sqrt([2, 3, 5, 6, 7, 10, 11, 13, 14, 15, 17, 19]) % 1) - 1


def _claim_at(probe: Probe, comparison: Comparison, move: Array) -> Array:
    """Return the terms of the claimed slope a move away; NaN where the gradient refuses."""
    site, direction = probe.site, probe.line.direction
    moved = site.moved(site.function.rounded(site.point + move))
    try:
        return moved.terms(comparison.mode, comparison.cotangent, direction)
    except FindingError:
        return np.full_like(direction if comparison.mode == "reverse" else site.value, np.nan)


def _is_rough(probe: Probe, comparison: Comparison) -> bool:
    """Tell whether the claim ripples or jumps inside a step, whose mean slope is all we see."""
    rung, comparison = probe.strongest_part(comparison)
    steps, direction = probe.line.steps, probe.line.direction
    row = steps[rung : rung + 3]
    places = np.array([steps[0] / row[2], -steps[0] / row[2], *_PLACES])
    claims = np.array([_claim_at(probe, comparison, t * row[2] * direction) for t in places])
    claims = np.where(np.isfinite(claims).all(axis=0), claims - claims[0], 0.0)
    basis = np.vander(places, 5)
    roughness = np.abs(claims - basis @ np.linalg.pinv(basis) @ claims).max(axis=0)
    if comparison.mismatch < 4 * roughness.sum():
        return True
    # A ripple shorter than the spacing of the inputs looks like a slow one on their grid.
    moving = direction != 0
    grid = np.max(spacing(probe.site.function, probe.site.point)[moving] / abs(direction[moving]))
    reach = np.abs(comparison.cotangent) @ probe.table.excursion
    return bool(row[0] < 2**10 * grid and comparison.size * grid > reach / 20)


def _condition(probe: Probe, rng: np.random.Generator) -> float:
    """Estimate the condition number of the claimed Jacobian, its columns scaled alike."""
    function, moving = probe.site.function, probe.line.direction != 0
    rank = min(np.count_nonzero(function.live), np.count_nonzero(moving), 16)
    if rank < 2 or "reverse" not in probe.site.modes:
        return 1.0
    weights = [random_signed(rng, function.live.size) * function.live for _ in range(rank + 4)]
    rows = np.array([probe.site.gradient(u)[moving] for u in weights])
    values = np.linalg.svd(np.nan_to_num(rows / norm(rows.T)), compute_uv=False)[:rank]
    # Smaller ones are the zeros of a Jacobian of low rank.
    return float(
        values[0] / values.min(initial=np.inf, where=values > 300 * probe.line.eps * values[0])
    )


def is_excused(probe: Probe, comparison: Comparison, rng: np.random.Generator) -> bool:
    """Tell whether a mismatch of many error bars could come from a right gradient.

    A function and its gradient round differently. Where that error is the same at every step, as
    in two factorisations of one matrix, it is not in the error bar.
    """
    site, mismatch, size = probe.site, comparison.mismatch, comparison.size
    if mismatch < SLIGHT * size:
        if mismatch < max(_NEVER_BLAMED, 2 * probe.line.eps * _condition(probe, rng)) * size:
            return True
        moves = (hair(site.function, site.point, rng) for _ in range(3))
        shaken = [_claim_at(probe, comparison, move).sum() for move in moves]
        if mismatch < 2 * np.ptp(shaken):
            return True
    return _is_rough(probe, comparison)


def is_zero(probe: Probe) -> bool:
    """Tell whether claim and slope are both zero, as far as zero can be told."""
    plain, site, cotangent = probe.plain, probe.site, probe.cotangent
    if probe.still or probe.worst.status != "agrees":
        return probe.still
    excursion = float(norm(cotangent * probe.table.excursion))
    if plain.size + plain.bound < np.sqrt(probe.tight) * excursion:
        return True  # A stationary point, or a flat piece: f moves, but only farther away.
    scale = norm(cotangent * np.where(site.function.live, site.value, 0.0))
    scale += norm(cotangent) * norm(probe.line.direction)
    if excursion > 10 * probe.tight * scale or plain.mismatch > 2 * plain.error:
        return False
    if plain.size == 0:
        return True
    # f is constant but for rounding. So is 1e30 + sin(x), whose gradient is no rounding error.
    moves = np.outer(probe.line.steps[:4], probe.line.direction)
    claims = np.array([_claim_at(probe, plain, move) for move in (*moves, *-moves)])
    here = site.terms(plain.mode, cotangent, probe.line.direction)
    return bool(plain.size < 4 * np.abs(claims - here).max(axis=0).sum())
