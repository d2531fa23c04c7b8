"""The Hessian of Soft-DTW in the series, from its Hessian in the costs.

With J the Jacobian of the costs, E the alignment and H its Jacobian, the product with v is
``J' H J v + E . (the costs' own Hessian) v``. The costs are built whole, one channel at a time.
"""

from typing import Any

from softwarp._adapters import Adapter
from softwarp._adapters.batching import sum_to_shape
from softwarp._options import Array, Metric, Options


def hessian_product(
    adapter: Adapter, x: Array, y: Array, vx: Array, vy: Array, options: Options
) -> tuple[Array, Array]:
    """Return the change of (gx, gy) along (vx, vy). All are ``(..., steps, channels)``."""
    xp = adapter.xp
    shapes = x.shape, y.shape
    x, vx, x_used = _without_padding(xp, x, vx, options.x_lengths)
    y, vy, y_used = _without_padding(xp, y, vy, options.y_lengths)
    with xp.errstate(all="ignore"):
        if options.metric == Metric.cosine:
            first, second = _UnitSteps(xp, x, vx), _UnitSteps(xp, y, vy)
            cells = _Cells(xp, first.steps, second.steps, first.change, second.change)
            live = first.nonzero * xp.swapaxes(second.nonzero, -1, -2)
            cost = xp.where(live > 0, cells.sum(lambda d, _: d * d) / 2, 1)
            mass, mass_change = _masses(adapter, cost, live * cells.sum(xp.multiply), options)
            gx, gy = cells.spread(lambda d, _: live * mass * d)
            hx, hy = cells.spread(lambda d, v: live * (mass_change * d + mass * v))
            hx, hy = first.pull_back(gx, hx), second.pull_back(gy, hy)
        else:
            hx, hy = _of_differences(adapter, _Cells(xp, x, y, vx, vy), options)

    # An infinity in a series would otherwise pass for a forbidden cell.
    finite = (xp.isfinite(x).all((-1, -2)) & xp.isfinite(y).all((-1, -2)))[..., None, None]
    hx = xp.where(x_used, xp.where(finite, hx, xp.nan), 0)
    hy = xp.where(y_used, xp.where(finite, hy, xp.nan), 0)
    return sum_to_shape(hx, shapes[0]), sum_to_shape(hy, shapes[1])


class _Cells:
    """The difference d of two steps, and its change v, for each cell and one channel at a time."""

    def __init__(self, xp: Any, x: Array, y: Array, vx: Array, vy: Array) -> None:
        self._xp = xp
        self._series = (x, y), (vx, vy)
        self._channels = range(x.shape[-1])

    def _at(self, channel: int) -> list[Array]:
        return [x[..., :, None, channel] - y[..., None, :, channel] for x, y in self._series]

    def sum(self, term: Any) -> Array:
        """Add ``term(d, v)`` over the channels."""
        return sum(term(*self._at(channel)) for channel in self._channels)

    def spread(self, term: Any) -> tuple[Array, Array]:
        """Take ``term(d, v)`` as a gradient in d, and return those in x and y."""
        rows, columns = [], []
        for channel in self._channels:
            cells = term(*self._at(channel))
            rows.append(cells.sum(-1))
            columns.append(-cells.sum(-2))
        return self._xp.stack(rows, -1), self._xp.stack(columns, -1)


class _UnitSteps:
    """Steps scaled to length 1, and their change. Zero steps stay zero."""

    def __init__(self, xp: Any, series: Array, change: Array) -> None:
        largest = xp.abs(series).max(-1, keepdims=True)
        self.nonzero = (largest > 0).astype(series.dtype)
        series = series / xp.where(largest > 0, largest, 1)
        length = xp.sqrt(_dot(series, series) + (1 - self.nonzero))
        self._inverse = self.nonzero / xp.where(largest > 0, largest, 1) / length
        self.steps = series / length
        self._stretch = _dot(self.steps, change) * self._inverse
        self.change = self._across(change)

    def _across(self, vector: Array) -> Array:
        return (vector - self.steps * _dot(self.steps, vector)) * self._inverse

    def pull_back(self, gradient: Array, gradient_change: Array) -> Array:
        """From a gradient in the unit steps, and its change, to the change of that in the steps."""
        turn = self.change * _dot(self.steps, gradient) + self.steps * _dot(self.change, gradient)
        return (
            self._across(gradient_change)
            - turn * self._inverse
            - self._across(gradient) * self._stretch
        )


def _dot(first: Array, second: Array) -> Array:
    return (first * second).sum(-1, keepdims=True)


def _without_padding(
    xp: Any, series: Array, change: Array, lengths: Array | None
) -> tuple[Array, Array, Array]:
    if lengths is None:
        return series, change, True
    used = xp.arange(series.shape[-2])[:, None] < lengths[..., None, None]
    return xp.where(used, series, 0), xp.where(used, change, 0), used


def _masses(adapter: Adapter, cost: Array, change: Array, options: Options) -> tuple[Array, Array]:
    return adapter.derivative(cost, (), options), adapter.derivative(cost, (change,), options)


def _of_differences(adapter: Adapter, cells: _Cells, options: Options) -> tuple[Array, Array]:
    xp = adapter.xp
    if options.metric == Metric.manhattan:
        cost = cells.sum(lambda d, _: xp.abs(d))
        change = cells.sum(lambda d, v: xp.sign(d) * v)
        mass_change = adapter.derivative(cost, (change,), options)
        return cells.spread(lambda d, _: mass_change * xp.sign(d))

    squares, half_change = cells.sum(lambda d, _: d * d), cells.sum(xp.multiply)
    if options.metric == Metric.sqeuclidean:
        mass, mass_change = _masses(adapter, squares, 2 * half_change, options)
        along, across = 2 * mass_change, 2 * mass
    else:
        cost = xp.sqrt(squares)
        inverse = xp.where(cost > 0, 1 / cost, 0)
        change = xp.where(inverse > 0, half_change * inverse, 0)
        mass, mass_change = _masses(adapter, cost, change, options)
        along, across = (mass_change - mass * change * inverse) * inverse, mass * inverse
    return cells.spread(lambda d, v: xp.where(along == 0, 0, along * d) + across * v)
