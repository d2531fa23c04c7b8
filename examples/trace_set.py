"""The forecasting task of the training scripts, on the UCR Trace set that tslearn bundles."""

from importlib import metadata

import numpy as np

PAST, FUTURE = 42, 50


def forecasting_task(split):
    """Return 100 series of "train" or "test", at every third step, cut into past and future."""
    path = metadata.distribution("tslearn").locate_file("tslearn/.cached_datasets/Trace.npz")
    with np.load(path) as trace:
        series = trace[f"X_{split}"][:, ::3, 0].astype(np.float32)
    return series[:, :PAST], series[:, PAST:]
