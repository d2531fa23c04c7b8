"""Why a right gradient can differ from a sharp measurement, or have none to agree with."""

from collections.abc import Sequence

import numpy as np

from ._ladder import norm, spacing
from ._library import Array
from ._points import hair, least_move
from ._probe import STRICT, Comparison, Probe, random_signed
from ._report import FindingError

SLIGHT = 1e-2
"""The largest relative mismatch that the rounding of a gradient may account for."""
_NEVER_BLAMED = 1e-5
# Irregular places in (-1, 1), so that no ripple keeps in step with them.
_PLACES = 2 * (np.sqrt([2, 3, 5, 6, 7, 10, 11, 13, 14, 15, 17, 19]) % 1) - 1


def _claim_at(probe: Probe, comparison: Comparison, move: Array) -> Array:
    """Return the terms of the claimed slope a move away; NaN where the gradient refuses."""
    site, direction = probe.site, probe.line.direction
    try:
        return site.moved(move).terms(comparison.mode, comparison.cotangent, direction)
    except FindingError:
        return np.full_like(direction if comparison.mode == "reverse" else site.value, np.nan)


def _ripples_within(probe: Probe, comparison: Comparison, step: float) -> bool:
    """Tell whether the claim strays from a polynomial by enough to explain the mismatch."""
    site, direction = probe.site, probe.line.direction
    nearest = np.sign(direction) * least_move(site.function, site.point)
    moves = nearest, -nearest, *np.outer(_PLACES * step, direction)
    claims = np.array([_claim_at(probe, comparison, move) for move in moves])
    claims = np.where(np.isfinite(claims).all(axis=0), claims, 0.0)
    typical = np.median(np.abs(claims), axis=0).sum()
    claims -= claims[0]
    basis = np.vander([0.0, 0.0, *_PLACES], 5)
    roughness = np.abs(claims - basis @ np.linalg.pinv(basis) @ claims).max(axis=0)
    # In chaos the claim at the point can dwarf all its neighbours, which dwarf the measurement.
    wild = roughness.sum() > max(typical, 10 * (abs(comparison.measured) + comparison.error))
    return bool(wild or comparison.mismatch < 4 * roughness.sum())


def _is_rough(probe: Probe, comparison: Comparison) -> bool:
    """Tell whether the claim ripples or jumps inside a step, whose mean slope is all we see."""
    rung, comparison = probe.strongest_part(comparison)
    steps, direction = probe.line.steps, probe.line.direction
    moving = direction != 0
    units = spacing(probe.site.function, probe.site.point)[moving] / np.abs(direction[moving])
    grid = units.max()
    if comparison.mode == "reverse":
        # f may round as if its inputs were off by a unit, and alike over a row of few units.
        terms = probe.site.terms("reverse", comparison.cotangent, direction)[moving]
        slip = min(2 * float(norm(terms * units)) / steps[rung + 2], abs(comparison.measured) / 2)
        if comparison.mismatch < slip:
            return True
    if comparison.size * grid < np.abs(comparison.cotangent) @ probe.table.excursion / 20:
        rung = probe.finest_witness(comparison, rung)
    elif steps[rung] < 2**10 * grid:
        return True  # A ripple shorter than the spacing of the inputs looks slow on their grid.
    return _ripples_within(probe, comparison, steps[rung + 2])


def _condition(probe: Probe, rng: np.random.Generator) -> float:
    """Estimate the condition number of the claimed Jacobian, its columns scaled alike."""
    function, moving = probe.site.function, probe.line.direction != 0
    rank = min(int(function.live.sum()), int(moving.sum()), 16)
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


def _is_stationary(probe: Probe) -> bool:
    """Tell whether f moves, but only farther away, as from a minimum or a flat piece."""
    excursion = norm(probe.cotangent * probe.table.excursion)
    return bool(probe.plain.size + probe.plain.bound < np.sqrt(probe.tight) * excursion)


def _is_zero(probe: Probe, rng: np.random.Generator) -> bool:
    """Tell whether claim and slope are both zero, as far as zero can be told."""
    plain, site, cotangent = probe.plain, probe.site, probe.cotangent
    if probe.still or probe.worst.status != "agrees":
        return probe.still
    excursion = float(norm(cotangent * probe.table.excursion))
    if _is_stationary(probe):
        return True
    steps = probe.line.steps[probe.ladder.low : probe.ladder.high - 2]
    noises = probe.table.rows.along(cotangent)[1] * steps
    noise = noises.max(initial=0.0, where=np.isfinite(noises) & (steps < 1e-2))
    scale = norm(cotangent) * norm(probe.line.direction)
    if excursion > 4 * noise + 10 * probe.line.eps * scale or plain.mismatch > 2 * plain.error:
        return False
    scale += norm(cotangent * np.where(site.function.live, site.value, 0.0))
    if excursion > 10 * probe.tight * scale:
        return False  # What looks like noise is too large to be rounding.
    if plain.size == 0:
        return True
    # f is constant but for rounding. So is 1e30 + sin(x), whose gradient is no rounding error.
    moves = [k * hair(site.function, site.point, rng) for k in (1, 2, 4, 8, 16, 32, 64, 128)]
    claims = np.array([_claim_at(probe, plain, move) for move in moves])
    here = site.terms(plain.mode, cotangent, probe.line.direction)
    return bool(plain.size < 4 * np.abs(claims - here).max(axis=0).sum())


def zero_bound(probes: Sequence[Probe], rng: np.random.Generator) -> float | None:
    """Return how far from zero a gradient can be that these probes all find zero; else None."""
    if not all(_is_zero(probe, rng) for probe in probes):
        return None
    moving = [probe for probe in probes if probe.table.excursion.any()]
    bound = min((p.plain.bound / float(norm(p.line.direction)) for p in moving), default=0.0)
    return bound if bound < STRICT or any(map(_is_stationary, probes)) else None


def unseen_entries(probes: Sequence[Probe], excused: Probe) -> Array:
    """Mark the entries that an excused probe could not judge, and no sharp one has seen."""
    lengths = np.abs(excused.line.direction)
    unseen = lengths != 0
    for sharp in filter(Probe.is_sharp, probes):
        ratios = np.abs(sharp.line.direction) / np.where(lengths != 0, lengths, np.inf)
        unseen &= ratios <= 1e-5 * ratios.max()
        if sharp.plain.mode == "reverse":
            terms = sharp.site.terms("reverse", sharp.cotangent, sharp.line.direction)
            unseen &= ~(np.abs(terms) > 10 * sharp.plain.bound)
    return np.asarray(unseen)
