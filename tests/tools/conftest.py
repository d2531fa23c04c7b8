import importlib.util
from pathlib import Path

import numpy as np
import pytest

from adapters.conftest import *  # noqa: F403  (`library`, and the fixtures that it asks for)


@pytest.fixture
def ragged(rng):
    """Seven series of two channels, some of equal length and one of a single step."""
    return [rng.normal(size=(n, 2)) for n in (6, 9, 1, 6, 12, 4, 9)]


@pytest.fixture(scope="session")
def trace():
    """Read from tslearn's files, as importing it takes seconds."""
    package = Path(importlib.util.find_spec("tslearn").origin).parent
    with np.load(package / ".cached_datasets" / "Trace.npz") as files:
        return dict(files)


@pytest.fixture
def bumps(rng):
    """Three kinds of shape at random places and lengths, and the kind of each series."""
    shapes = [2, 4, 2], [-2, -4, -2], [4, 0, -4]
    kinds = np.arange(24) % 3
    series = [0.1 * rng.normal(size=rng.integers(14, 21)) for _ in kinds]
    for steps, kind in zip(series, kinds, strict=True):
        start = rng.integers(2, len(steps) - 5)
        steps[start : start + 3] += shapes[kind]
    return series, kinds
