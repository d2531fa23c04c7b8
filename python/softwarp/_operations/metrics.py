"""The costs of two series as whole ``(..., n, m)`` arrays, in any array library.

They follow native/src/kernel/metrics.h. A framework may differentiate any expression here again. So
no mask depends on a direction, and a mask guards a function's input as well as its result. A
vector of length 0 is masked by a product and not by ``where``, which would hide NaN.
"""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from softwarp._core import Adapter, Array, Call, Named

Pair: TypeAlias = tuple[Array, Array]


def costs_of(adapter: Adapter, call: Call) -> "Costs":
    """Return the differentiable costs of a call's series, with their first two derivatives.

    Padding counts as steps of zeros, and gets gradient 0. NaN or an infinity among the steps in
    use makes all of that pair's costs NaN.
    """
    return METRICS[call.options["metric"]].costs(adapter, call)


def series_direction(adapter: Adapter, call: Call, tangents: Named) -> Pair:
    """Return the tangents of x and y, with zeros for one that has none."""
    vx, vy = (
        tangents[name] if name in tangents else adapter.xp.zeros_like(call.arrays[name])
        for name in ("x", "y")
    )
    return vx, vy


def without_padding(adapter: Adapter, series: Array, lengths: Array | None) -> Array:
    """Put zeros in the padding of ``(..., steps, channels)``."""
    if lengths is None:
        return series
    steps = adapter.steps(series, -2)
    in_use = steps < adapter.cast(lengths, steps)[..., None]
    return adapter.xp.where(in_use[..., None], series, 0)


class Costs:
    """Squared Euclidean costs, and the base of the other metrics.

    With d the difference of two steps, a cost's gradient in d is ``gain * slope``, and its Hessian
    times v is ``gain * curvature``. Both are taken from d / 2, which cannot overflow, and for a few
    channels at a time, so that no ``(..., n, m, channels)`` array need be whole.
    """

    def __init__(self, adapter: Adapter, call: Call) -> None:
        x, y, options = call.arrays["x"], call.arrays["y"], call.options
        self._adapter = adapter
        self._xp = adapter.xp
        self._lengths = options["x_lengths"], options["y_lengths"]
        self._blocks = channel_blocks(x)
        self._gain: Any = 4
        x, y = self._unpadded(x, y)
        self.matrix = self._build(self._nan_unless_finite(x), self._nan_unless_finite(y))

    def change(self, vx: Array, vy: Array) -> Array:
        """Return the change of the costs along (vx, vy)."""
        return self._change(self._unpadded(vx, vy))

    def gradients(self, mass: Array) -> Pair:
        """Return the gradients of ``sum(mass * costs)``, per pair."""
        return self._unpadded(*self._gradients(mass))

    def gradient_changes(
        self, mass: Array, mass_change: Array, direction: Pair, change: Array
    ) -> Pair:
        """Return the change of `gradients`, given that of the mass, the series and the costs."""
        direction = self._unpadded(*direction)
        return self._unpadded(*self._gradient_changes(mass, mass_change, direction, change))

    def _build(self, x: Array, y: Array) -> Array:
        self._halves = x / 2, y / 2
        return 4 * self._sum(_square(self._half(block)) for block in self._blocks)

    def _slope(self, block: slice) -> Array:
        return self._half(block)

    def _curvature(self, block: slice, v: Array, change: Array) -> Array:
        return v / 2

    def _change(self, direction: Pair) -> Array:
        terms = (self._slope(block) * _differences(direction, block) for block in self._blocks)
        return self._gain * self._sum(terms)

    def _gradients(self, mass: Array) -> Pair:
        weight = (self._gain * mass)[..., None]
        return self._to_series(lambda block: weight * self._slope(block))

    def _gradient_changes(
        self, mass: Array, mass_change: Array, direction: Pair, change: Array
    ) -> Pair:
        along, across = (self._gain * mass_change)[..., None], (self._gain * mass)[..., None]
        return self._to_series(
            lambda block: (
                along * self._slope(block)
                + across * self._curvature(block, _differences(direction, block), change)
            )
        )

    def _half(self, block: slice) -> Array:
        return _differences(self._halves, block)

    def _sum(self, blocks: Iterable[Array]) -> Array:
        total = None
        for block in blocks:
            part = self._xp.sum(block, axis=-1)
            total = part if total is None else total + part
        return total

    def _to_series(self, term: Callable[[slice], Array]) -> Pair:
        """Take ``term(block)`` as a gradient in d, and return those in x and y."""
        xp, rows, columns = self._xp, [], []
        for block in self._blocks:
            cells = term(block)
            rows.append(xp.sum(cells, axis=-2))
            columns.append(-xp.sum(cells, axis=-3))
        return side_by_side(xp, rows), side_by_side(xp, columns)

    def _unpadded(self, x: Array, y: Array) -> Pair:
        return (
            without_padding(self._adapter, x, self._lengths[0]),
            without_padding(self._adapter, y, self._lengths[1]),
        )

    def _nan_unless_finite(self, series: Array) -> Array:
        """Make a series all NaN if it has an infinity, which would pass for a forbidden cell."""
        finite = self._xp.all(self._xp.isfinite(series), axis=(-2, -1), keepdims=True)
        return series + self._xp.where(finite, self._xp.zeros_like(series), np.nan)


class _Manhattan(Costs):
    def _build(self, x: Array, y: Array) -> Array:
        self._halves, self._gain = (x / 2, y / 2), 1
        # Not abs, whose slope at 0 is 1 in JAX.
        return 2 * self._sum(self._slope(block) * self._half(block) for block in self._blocks)

    def _slope(self, block: slice) -> Array:
        return self._xp.sign(self._adapter.constant(self._half(block)))

    def _gradient_changes(
        self, mass: Array, mass_change: Array, direction: Pair, change: Array
    ) -> Pair:
        return self._gradients(mass_change)


class _Euclidean(Costs):
    def _build(self, x: Array, y: Array) -> Array:
        self._halves, self._gain = (x / 2, y / 2), 1
        self._norm = _Norm(self._adapter, self._half, self._blocks)
        return 2 * self._norm.length[..., 0]

    def _slope(self, block: slice) -> Array:
        return self._norm.divide(self._half(block))

    def _curvature(self, block: slice, v: Array, change: Array) -> Array:
        return self._norm.divide(v - self._slope(block) * change[..., None]) / 2


class _Cosine(Costs):
    """Half the squared distance of unit steps, which does not cancel as 1 - cos does."""

    def _build(self, x: Array, y: Array) -> Array:
        first, second = self._units = UnitSteps(self._adapter, x), UnitSteps(self._adapter, y)
        live = first.norm.nonzero * self._xp.moveaxis(second.norm.nonzero, -1, -2)
        self._gain = 2 * live
        return live * super()._build(first.steps, second.steps) / 2 + (1 - live)

    def _turns(self, direction: Pair) -> Pair:
        return self._units[0].across(direction[0]), self._units[1].across(direction[1])

    def _change(self, direction: Pair) -> Array:
        return super()._change(self._turns(direction))

    def _gradients(self, mass: Array) -> Pair:
        return self._turns(super()._gradients(mass))

    def _gradient_changes(
        self, mass: Array, mass_change: Array, direction: Pair, change: Array
    ) -> Pair:
        gx, gy = super()._gradients(mass)
        hx, hy = super()._gradient_changes(mass, mass_change, self._turns(direction), change)
        return (
            self._units[0].pull_back(gx, hx, direction[0]),
            self._units[1].pull_back(gy, hy, direction[1]),
        )


class _GlobalAlignment(Costs):
    """``s + log(1 + u)``, where s is half the squared distance and ``u = 1 - exp(-s)``."""

    _SATURATED = 40.0
    """From here on u is 1, and has no slope that could meet a change that has overflowed."""

    def _build(self, x: Array, y: Array) -> Array:
        xp, s = self._xp, super()._build(x, y) / 2
        self._far = s > self._SATURATED
        self._u = -xp.expm1(-xp.where(self._far, self._SATURATED, s))
        self._gain = 4 / (1 + self._u)
        return s + xp.log1p(self._u)

    def _curvature(self, block: slice, v: Array, change: Array) -> Array:
        fall = (1 - self._u) * self._xp.where(self._far, 0, change)
        return (v - self._half(block) * fall[..., None]) / 2


class Metric(NamedTuple):
    """A row of `METRICS`."""

    costs: type[Costs]
    degree: Literal[0, 1, 2]
    """The power of the series' scale with which the cost of near steps grows."""


METRICS = {
    "sqeuclidean": Metric(Costs, 2),
    "euclidean": Metric(_Euclidean, 1),
    "manhattan": Metric(_Manhattan, 1),
    "cosine": Metric(_Cosine, 0),
    "gak": Metric(_GlobalAlignment, 2),
}


class _Norm:
    """The length of vectors along the last axis, as two factors so that no square overflows."""

    def __init__(
        self, adapter: Adapter, vectors: Callable[[slice], Array], blocks: list[slice]
    ) -> None:
        xp = adapter.xp
        largest: Array = None
        for block in blocks:
            size = xp.amax(xp.abs(adapter.constant(vectors(block))), axis=-1, keepdims=True)
            largest = size if largest is None else xp.maximum(largest, size)
        self.nonzero = adapter.cast(largest > 0, largest)
        self._scale = largest + (1 - self.nonzero)
        squares = 1 - self.nonzero
        for block in blocks:
            squares = squares + xp.sum(_square(vectors(block) / self._scale), axis=-1)[..., None]
        self._relative = xp.sqrt(squares)
        self.length = largest * self._relative

    def divide(self, vectors: Array) -> Array:
        """Return vectors over the length, and 0 where that is 0."""
        return vectors / self._scale * (self.nonzero / self._relative)


class UnitSteps:
    """Steps scaled to length 1. Zero steps stay zero."""

    def __init__(self, adapter: Adapter, series: Array) -> None:
        self._xp = adapter.xp
        self.norm = _Norm(adapter, lambda _: series, [slice(None)])
        self.steps = self.norm.divide(series)

    def across(self, vector: Array) -> Array:
        """Multiply by the Jacobian of the unit steps, which is symmetric."""
        return self.norm.divide(self._rejection(vector))

    def pull_back(self, gradient: Array, gradient_change: Array, direction: Array) -> Array:
        """From a gradient in the unit steps, and its change, to the change of that in the steps."""
        turn = self.across(direction)
        curl = (
            turn * self._dot(self.steps, gradient)
            + self.steps * self._dot(turn, gradient)
            + self._rejection(gradient) * self.norm.divide(self._dot(self.steps, direction))
        )
        # Divided last: for a tiny step both terms may overflow, and their difference need not.
        return self.norm.divide(self._rejection(gradient_change) - curl)

    def _rejection(self, vector: Array) -> Array:
        """Return the part of a vector that is at right angles to its step."""
        return vector - self.steps * self._dot(self.steps, vector)

    def _dot(self, first: Array, second: Array) -> Array:
        return self._xp.sum(first * second, axis=-1, keepdims=True)


def _square(array: Array) -> Array:
    """Not a power, whose higher derivatives at 0 are NaN in TensorFlow."""
    return array * array


def _differences(series: Pair, block: slice) -> Array:
    return series[0][..., :, None, block] - series[1][..., None, :, block]


def side_by_side(xp: Any, blocks: list[Array]) -> Array:
    """Join blocks of channels."""
    join = getattr(xp, "cat", xp.concatenate)  # PyTorch's batched gradients know no alias
    return join(blocks, -1)


def channel_blocks(series: Array) -> list[slice]:
    """Return single channels for NumPy, and few blocks for a framework, which records each."""
    channels = series.shape[-1]
    if type(series) is np.ndarray:
        width = 1
    elif isinstance(channels, int):
        width = max(8, (channels + 7) // 8)
    else:
        return [slice(None)]
    return [slice(start, start + width) for start in range(0, channels, width)]
