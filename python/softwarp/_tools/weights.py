"""A weight for each series of a data set."""

from typing import Any

import numpy as np

from softwarp._tools.averaging import Floats
from softwarp._tools.host import floats_on_host


def checked_weights(caller: str, name: str, given: Any, count: int) -> Floats:
    """Return finite weights that are not negative, and not all 0. None stands for ones."""
    weights = np.ones(count) if given is None else floats_on_host(caller, name, given)
    if weights.shape != (count,):
        raise ValueError(
            f"{caller}: {name} has shape {weights.shape}, and must have one entry for each of "
            f"{count} series"
        )
    wrong = np.flatnonzero(~np.isfinite(weights) | (weights < 0))
    if len(wrong):
        raise ValueError(
            f"{caller}: {name}[{wrong[0]}] is {weights[wrong[0]]}, and must be finite and not "
            "negative"
        )
    if not weights.any():
        raise ValueError(
            f"{caller}: the entries of {name} are all 0, and one weight must be above zero"
        )
    return weights


def shares_of(weights: Floats) -> Floats:
    """Scale weights to a sum of 1, however large they are."""
    shares: Floats = weights / weights.max()
    shares /= shares.sum()
    return shares
