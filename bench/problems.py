"""Seeded batches of any shape, for the benchmarks that vary it."""

from functools import partial
from typing import NamedTuple

import numpy as np

import softwarp as sw

OPTIONS = {"gamma": 0.1, "threads": 1}


class Problem(NamedTuple):
    batch: int
    n: int
    m: int
    channels: int = 1
    band: int | None = None
    ragged: bool = False
    """Whether the lengths are spread evenly, from a quarter of n and m up."""
    dtype: str = "float32"

    def __str__(self):
        extras = [f"band {self.band}"] * (self.band is not None) + ["ragged"] * self.ragged
        extras += [self.dtype] * (self.dtype != "float32")
        return ", ".join([" x ".join(map(str, self[:4])), *extras])

    def series(self):
        rng = np.random.default_rng(0)
        shapes = [(self.batch, steps, self.channels) for steps in (self.n, self.m)]
        return [rng.standard_normal(shape, self.dtype) for shape in shapes]

    def lengths(self):
        rng = np.random.default_rng(1)
        least = [(steps + 3) // 4 if self.ragged else steps for steps in (self.n, self.m)]
        return rng.integers(least, [self.n + 1, self.m + 1], (self.batch, 2)).T

    def options(self):
        lengths = dict(zip(["x_lengths", "y_lengths"], self.lengths(), strict=True))
        return OPTIONS | {"band": self.band} | (lengths if self.ragged else {})

    def cells(self):
        """Those in use and in the band, as docs/mathematics.md defines that."""
        shapes, counts = np.unique(self.lengths(), axis=1, return_counts=True)
        return sum(count * self._area(n, m) for (n, m), count in zip(shapes.T, counts, strict=True))

    def gradient(self, **options):
        """A function that computes the value and both gradients."""
        return partial(sw.soft_dtw_value_and_grad, *self.series(), **self.options(), **options)

    def _area(self, n, m):
        if self.band is None or min(n, m) == 1:
            return n * m
        reach, centres = (
            max(self.band * (min(n, m) - 1), (max(n, m) - 1) // 2),
            np.arange(n) * (m - 1),
        )
        first, last = -((reach - centres) // (n - 1)), (centres + reach) // (n - 1)
        return (last.clip(max=m - 1) - first.clip(min=0) + 1).sum()


SERIES = Problem(16, 512, 512)
AWKWARD = [
    Problem(1024, 48, 48, ragged=True),
    Problem(32, 4000, 4000, band=5),
    Problem(32, 4000, 4000, band=20),
    Problem(256, 20, 2000),
    Problem(256, 2000, 20),
    Problem(1, 20, 2_000_000),
    Problem(1, 2_000_000, 20),
]
