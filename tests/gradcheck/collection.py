"""Wrong and hard-but-right functions in NumPy, each with a gradient derived on paper.

A builder takes `draw` and returns ``(f, vjp, *args)``. Here `vjp` is ``vjp(u, *args)``.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

BOTH = ("float32", "float64")


class Draw:
    """Seeded arrays of one dtype."""

    def __init__(self, seed, dtype):
        self.rng, self.dtype = np.random.default_rng([seed, 7]), np.dtype(dtype)
        self.eps = float(np.finfo(dtype).eps)

    def __call__(self, *shape):
        return self.of(self.rng.standard_normal(shape))

    def between(self, low, high, *shape):
        return self.of(self.rng.uniform(low, high, shape))

    def of(self, values):
        return np.asarray(values, self.dtype)

    def pick(self, single, double):
        return single if self.dtype == np.float32 else double


@dataclass(frozen=True)
class Case:
    name: str
    build: Any
    verdicts: tuple
    dtypes: tuple = BOTH
    portable: bool = True  # False where a framework would mask the fault, by copying or casting

    def make(self, seed, dtype):
        f, vjp, *args = self.build(Draw(seed, dtype))

        def pull(args, cotangent):
            gradients = vjp(cotangent, *args)
            return gradients if isinstance(gradients, tuple) else (gradients,)

        return f, pull, args


CASES = {}


def expect(*verdicts, **options):
    def register(build, name=None):
        case = Case(name or build.__name__, build, verdicts, **options)
        CASES[case.name, verdicts] = case
        return build

    return register


wrong = expect("fail")
right = expect("pass")
hidden = expect("pass", "inconclusive")  # right, and f's own rounding may hide the slope
unseen = expect("fail", "inconclusive")  # wrong, and the same
kinked = expect("inconclusive")


def elementwise(register, name, f, slope, draw):
    register(lambda d: (f, lambda u, x: (u * slope(x)).astype(x.dtype), draw(d)), name)


def summed(register, name, f, slope, draw):
    def build(d):
        return lambda x: f(x).sum(), lambda u, x: (u * slope(x)).astype(x.dtype), draw(d)

    register(build, f"{name}_summed")


def both_ways(register, *description):
    elementwise(register, *description)
    summed(register, *description)


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def softmax_vjp(u, x):
    p = softmax(x)
    return p * (u - (u * p).sum(-1, keepdims=True))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def relu(x):
    return np.maximum(x, 0)


def with_entry(x, index, value):
    x = x.copy()
    x[index] = value
    return x
