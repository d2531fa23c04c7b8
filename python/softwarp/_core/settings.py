"""Checks of the counts, switches and tolerances that steer a function."""

import math
import numbers
from typing import Any

import numpy as np


def count(caller: str, name: str, value: Any, least: int = 1) -> int:
    """Return an integer that is at least `least`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{caller}: {name} must be an integer, got {value!r}")
    if int(value) < least:
        raise ValueError(f"{caller}: {name} must be at least {least}, got {value}")
    return int(value)


def switch(caller: str, name: str, value: Any) -> bool:
    """Return True or False, and refuse whatever merely converts to one."""
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{caller}: {name} must be True or False, got {value!r}")
    return bool(value)


def tolerance(caller: str, value: Any) -> float:
    """Return a finite float that is not negative."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{caller}: tol must be a real number, got {value!r}")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"{caller}: tol must be finite and not negative, got {value}")
    return float(value)
