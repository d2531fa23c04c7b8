"""The floating-point formats, by the name of a real or complex dtype."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Format(NamedTuple):
    """A format's relative spacing, its least normal number and its largest number."""

    name: str
    eps: float
    tiny: float
    largest: float

    @property
    def underflow(self) -> float:
        """The error of a result near zero. Hardware may flush subnormals, except in float16."""
        return self.tiny * self.eps if self is FLOAT16 else self.tiny

    def spacing(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return the unit in the last place of each value."""
        exponents = np.frexp(np.maximum(np.abs(values), self.tiny))[1]
        return np.asarray(np.ldexp(self.eps / 2, exponents))

    def rounded(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return the nearest numbers of this format."""
        if self is not BFLOAT16:
            return values.astype(self.name, copy=False)
        units = self.spacing(values)  # NumPy has no such dtype.
        nearest = np.round(values / units) * units
        return np.where(np.abs(nearest) > self.largest, nearest * np.inf, nearest)


def _known_to_numpy(name: str) -> Format:
    info = np.finfo(name)
    return Format(name, float(info.eps), float(info.tiny), float(info.max))


FLOAT16, FLOAT32, FLOAT64 = map(_known_to_numpy, ["float16", "float32", "float64"])
BFLOAT16 = Format("bfloat16", 2.0**-7, FLOAT32.tiny, 2.0**128 - 2.0**120)

FORMATS = {
    "bfloat16": BFLOAT16,
    "float16": FLOAT16,
    "float32": FLOAT32,
    "float64": FLOAT64,
    "complex32": FLOAT16,
    "complex64": FLOAT32,
    "complex128": FLOAT64,
}


def is_inexact(dtype: str) -> bool:
    """Tell whether a dtype is a real or complex floating-point one."""
    return "float" in dtype or "complex" in dtype
