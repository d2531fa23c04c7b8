"""NumPy arrays, and whatever converts to one."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from softwarp import _native
from softwarp._adapters import coercion, memory
from softwarp._adapters.batching import (
    flatten,
    flatten_cost_options,
    flatten_series,
    series_batch,
    sum_to_shape,
)
from softwarp._options import Array, Options, Shape


def allocate(shape: Shape, dtype: np.dtype[Any]) -> Array:
    """Return an uninitialised result, or refuse one that cannot fit."""
    memory.check_room("a result", shape, dtype.itemsize)
    return np.empty(shape, dtype)


def _is_one_pair(x: Array, y: Array, options: Options) -> bool:
    """Whether batching can be skipped. For a short pair it takes longer than the kernel."""
    small: bool = x.ndim == y.ndim == 2 and x.nbytes + y.nbytes <= memory.LIMIT
    return small and options.x_lengths is None and options.y_lengths is None


def _unflatten(values: Array, batch: Shape) -> Array:
    return values.reshape(batch) if batch else values[0]


class NumpyAdapter:
    """See `Adapter`."""

    xp: Any = np
    library: Any = _native
    allocate = staticmethod(allocate)
    reals = staticmethod(coercion.reals)
    integers = staticmethod(coercion.integers)
    scalar = staticmethod(coercion.scalar)

    def steps(self, like: Array, axis: int) -> Array:
        return self.xp.arange(like.shape[axis])

    def cast(self, value: float | Array, like: Array) -> Array:
        return self.xp.asarray(value, like.dtype)

    def constant(self, array: Array) -> Array:
        return array

    def sum_to(self, array: Array, like: Array) -> Array:
        return sum_to_shape(array, like.shape)

    def is_differentiated(self, array: Array) -> bool:
        return False

    def in_host_memory(self, array: Array) -> bool:
        return self.xp is np

    def on_host(self, array: Array) -> Array | None:
        return array

    def quiet(self) -> AbstractContextManager[Any]:
        return np.errstate(all="ignore")

    def softmin(self, a: Array, gamma: float, axis: int) -> Array:
        rows = self.xp.moveaxis(a, axis, -1)
        values = self.allocate((math.prod(rows.shape[:-1]),), a.dtype)
        self.library.softmin(rows.reshape(-1, rows.shape[-1]), gamma, values, None)
        return _unflatten(values, rows.shape[:-1])

    def softmin_weights(self, a: Array, gamma: float, axis: int) -> Array:
        rows = self.xp.moveaxis(a, axis, -1)
        weights = self.allocate(rows.shape, a.dtype)
        flat = (-1, rows.shape[-1])
        self.library.softmin(rows.reshape(flat), gamma, None, weights.reshape(flat))
        return self.xp.moveaxis(weights, -1, axis)

    def value(self, x: Array, y: Array, options: Options, divergence: bool) -> Array:
        if _is_one_pair(x, y, options):
            value = self.xp.empty(1, x.dtype)
            self.library.from_series(
                x[None], y[None], None, options, divergence, value, None, None, None, None
            )
            return value[0]
        batch = series_batch(x, y)
        values = self.allocate((math.prod(batch),), x.dtype)
        x, y, pairs, options = flatten_series(self.xp, x, y, options)
        self.library.from_series(x, y, pairs, options, divergence, values, None, None, None, None)
        return _unflatten(values, batch)

    def listed(self, x: Array, y: Array, pairs: Array, options: Options) -> Array:
        """Return Soft-DTW in float64 of ``(size, 2)`` indices into two flat batches."""
        values = self.allocate((len(pairs),), np.dtype(np.float64))
        self.library.from_series(x, y, pairs, options, False, values, None, None, None, None)
        return values

    def value_and_grad(
        self, x: Array, y: Array, options: Options, divergence: bool
    ) -> tuple[Array, Array, Array]:
        x_shape, y_shape, dtype = x.shape, y.shape, x.dtype
        if _is_one_pair(x, y, options):
            empty = self.xp.empty
            value, gx, gy = empty(1, dtype), empty(x_shape, dtype), empty(y_shape, dtype)
            self.library.from_series(
                x[None], y[None], None, options, divergence, value, gx[None], gy[None], None, None
            )
            return value[0], gx, gy
        batch = series_batch(x, y)
        gx = self.allocate(batch + x_shape[-2:], dtype)
        gy = self.allocate(batch + y_shape[-2:], dtype)
        values = self.allocate((math.prod(batch),), dtype)
        x, y, pairs, options = flatten_series(self.xp, x, y, options)
        self.library.from_series(
            x, y, pairs, options, divergence, values, flatten(gx), flatten(gy), None, None
        )
        return _unflatten(values, batch), sum_to_shape(gx, x_shape), sum_to_shape(gy, y_shape)

    def alignment(self, x: Array, y: Array, options: Options) -> Array:
        out = self.allocate((*series_batch(x, y), x.shape[-2], y.shape[-2]), x.dtype)
        x, y, pairs, options = flatten_series(self.xp, x, y, options)
        self.library.alignment(x, y, pairs, options, flatten(out))
        return out

    def best_path(self, x: Array, y: Array, options: Options) -> Array:
        path = self.allocate((len(x) + len(y) - 1, 2), np.dtype(np.int64))
        return path[: _native.best_path(x, y, flatten_cost_options(np, (), options), path)].copy()

    def value_from_cost(self, cost: Array, options: Options) -> Array:
        batch = cost.shape[:-2]
        values = self.allocate((math.prod(batch),), cost.dtype)
        options = flatten_cost_options(self.xp, batch, options)
        self.library.from_cost(flatten(cost), options, values, None, None, None)
        return _unflatten(values, batch)

    def derivative(self, cost: Array, directions: Sequence[Array], options: Options) -> Array:
        out = self.allocate(cost.shape, cost.dtype)
        options = flatten_cost_options(self.xp, cost.shape[:-2], options)
        self.library.derivative(
            flatten(cost), tuple(map(flatten, directions)), options, flatten(out)
        )
        return out
