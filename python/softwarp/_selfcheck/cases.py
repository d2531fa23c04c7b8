"""A check for each differentiable function that the package exports."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import softwarp as sw
from softwarp._core import Array

_GAMMA = 0.8

GENERAL: dict[str, dict[str, Any]] = {
    "monotonic": {"moves": "monotonic", "x_slack": math.inf},
    "weighted": {"moves": sw.Moves((2, 1, 0.5), (0, 0.2, 0.1)), "y_slack": (3, math.inf)},
}
"""Moves and slack that between them take each soft cell."""


class Case(NamedTuple):
    """A function and a point, as NumPy arrays of float64."""

    function: Callable[..., Any]
    arrays: tuple[Array, ...]
    vjp: Callable[..., Any] | None = None
    """For libraries with no autodiff. None where only a framework can differentiate it."""


def cases(metric: str = "sqeuclidean", **others: Any) -> dict[str, Case]:
    """Return the cases by the name of the function. Not all of them take any other options."""
    rng = np.random.default_rng(0)
    # x has more rows than one strip. All steps stay clear of each other, where metrics have kinks.
    levels = rng.permutation(np.linspace(-2, 2, 2 * 88 * 2)).reshape(2, 88, 2)
    x, y = np.split(levels, [67], axis=1)
    cost, first, second = rng.standard_normal((3, 2, 67, 21))
    shared = {"gamma": _GAMMA, "band": 25, "warp_penalty": 0.1} | others
    for_costs: dict[str, Any] = shared | {"x_lengths": [67, 30], "y_lengths": [21, 17]}
    options: dict[str, Any] = for_costs | {"metric": metric}

    def of_series(function: Callable[..., Any], vjp: Callable[..., Any] | None = None) -> Case:
        return Case(partial(function, **options), (x, y), vjp and partial(vjp, options))

    def of_costs(function: Callable[..., Any], vjp: Callable[..., Any], *rest: Array) -> Case:
        return Case(partial(function, **for_costs), (cost, *rest), partial(vjp, for_costs))

    def hessian_product(x: Array, y: Array, vx: Array, vy: Array) -> Any:
        return sw.soft_dtw_hvp(x, y, (vx, vy), **options)

    return {
        "softmin": Case(partial(sw.softmin, gamma=_GAMMA), (cost[0],), _softmin),
        "softmin_weights": Case(partial(sw.softmin_weights, gamma=_GAMMA), (cost[0],), _weights),
        "soft_dtw": of_series(sw.soft_dtw, partial(_value, sw.soft_dtw_value_and_grad)),
        "divergence": of_series(sw.divergence, partial(_value, sw.divergence_value_and_grad)),
        "soft_dtw_value_and_grad": of_series(sw.soft_dtw_value_and_grad, _soft_dtw_gradients),
        "divergence_value_and_grad": of_series(sw.divergence_value_and_grad, _divergence_gradients),
        "soft_dtw_hvp": Case(hessian_product, (x, y, first[..., :2], second[:, :21, :2])),
        "alignment": of_series(sw.alignment),
        "warp": Case(partial(sw.warp, **options), (x, y, second[:, :21, :3])),
        "soft_dtw_from_cost": of_costs(sw.soft_dtw_from_cost, _value_from_cost),
        "alignment_from_cost": of_costs(sw.alignment_from_cost, _derivative),
        "derivative_from_cost": of_costs(sw.derivative_from_cost, _derivative, first, second),
        "cdist": Case(lambda x, y: sw.cdist(x, y, gamma=_GAMMA, metric=options["metric"]), (x, y)),
        "dilate": of_series(sw.dilate),
        "sharp_divergence": of_series(sw.sharp_divergence),
        "mean_cost_divergence": of_series(sw.mean_cost_divergence),
    }


def sharded_cases(spread: Callable[..., Any], shards: int) -> dict[str, Case]:
    """Return cases whose x is spread over devices, which share y and gamma."""
    rng = np.random.default_rng(0)
    arrays = rng.standard_normal((2 * shards, 9, 2)), rng.standard_normal((7, 2)), np.array(_GAMMA)

    def case(function: Callable[..., Any]) -> Case:
        return Case(spread(lambda x, y, gamma: function(x, y, gamma=gamma)), arrays)

    return {"soft_dtw": case(sw.soft_dtw), "divergence": case(sw.divergence)}


def _softmin(arrays: tuple[Array], cotangent: Array) -> list[Array]:
    return [cotangent[..., None] * sw.softmin_weights(arrays[0], gamma=_GAMMA)]


def _weights(arrays: tuple[Array], cotangent: Array) -> list[Array]:
    weights = sw.softmin_weights(arrays[0], gamma=_GAMMA)
    return [weights * ((weights * cotangent).sum(-1, keepdims=True) - cotangent) / _GAMMA]


def _value(
    value_and_grad: Callable[..., Any], options: Any, series: tuple[Array, Array], cotangent: Array
) -> list[Array]:
    return [cotangent[:, None, None] * slope for slope in value_and_grad(*series, **options)[1]]


def _soft_dtw_gradients(options: Any, series: tuple[Array, Array], cotangents: Any) -> list[Array]:
    slopes = _value(sw.soft_dtw_value_and_grad, options, series, cotangents[0])
    curvatures = sw.soft_dtw_hvp(*series, cotangents[1], **options)
    return [slope + curvature for slope, curvature in zip(slopes, curvatures, strict=True)]


def _divergence_gradients(
    options: Any, series: tuple[Array, Array], cotangents: Any
) -> list[Array]:
    totals = _soft_dtw_gradients(options, series, cotangents)
    for side, lengths in enumerate([options["x_lengths"], options["y_lengths"]]):
        first, second = _soft_dtw_gradients(
            options | {"x_lengths": lengths, "y_lengths": lengths},
            (series[side], series[side]),
            (cotangents[0], (cotangents[1][side], cotangents[1][side])),
        )
        totals[side] -= (first + second) / 2
    return totals


def _value_from_cost(options: Any, arrays: tuple[Array], cotangent: Array) -> list[Array]:
    return [cotangent[:, None, None] * sw.alignment_from_cost(arrays[0], **options)]


def _derivative(options: Any, arrays: tuple[Array, ...], cotangent: Array) -> list[Array]:
    cost, *directions = arrays
    others = [directions[:k] + directions[k + 1 :] for k in range(len(directions))]
    return [
        sw.derivative_from_cost(cost, cotangent, *rest, **options) for rest in [directions, *others]
    ]
