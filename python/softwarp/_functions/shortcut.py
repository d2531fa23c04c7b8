"""The commonest small NumPy call, for which building a `Call` takes longer than the kernel."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from softwarp._core import DEFAULTS, Named, Operation, host
from softwarp._core.arrays import DOUBLE, SINGLE
from softwarp._core.memory import ALWAYS_FITS


def shortcut(
    operation: Operation, caller: str, x: Any, y: Any, given: Mapping[str, Any], gradients: bool
) -> Named | None:
    """Return the outputs if the series need no conversion or broadcast, and gamma alone is given.

    Any other call gives None, and so meets the checks.
    """
    if type(x) is not np.ndarray or type(y) is not np.ndarray:
        return None
    gamma = given.get("gamma") if given else DEFAULTS["gamma"]
    if len(given) > 1 or type(gamma) is not float or not 0 <= gamma < math.inf:
        return None
    dtype, rank, batch = x.dtype, x.ndim, x.shape[:-2]
    if dtype is not y.dtype or (dtype is not SINGLE and dtype is not DOUBLE) or rank != y.ndim:
        return None
    if not (0 < x.size <= ALWAYS_FITS and 0 < y.size <= ALWAYS_FITS):
        return None
    alike = rank == 1 or (rank in (2, 3) and x.shape[-1] == y.shape[-1] and batch == y.shape[:-2])
    if not (alike and x.flags.aligned and y.flags.aligned):
        return None

    outputs = written = {"values": np.empty(batch, dtype)}
    if gradients:
        gx = outputs["grad_x"] = np.empty(x.shape, dtype)
        gy = outputs["grad_y"] = np.empty(y.shape, dtype)
        if rank == 1:
            written = {"values": outputs["values"], "grad_x": gx[:, None], "grad_y": gy[:, None]}
    series = {"x": x[:, None], "y": y[:, None]} if rank == 1 else {"x": x, "y": y}
    host.launch(operation.name, series, {"caller": caller, "gamma": gamma}, written)
    if not batch:
        outputs["values"] = outputs["values"][()]
    return outputs
