import gc
import os

import hypothesis
import numpy as np
import pytest

from sampling import EVERYTHING

# Tests run one per core, so a library's own threads would only get in each other's way.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "4")  # for the tests of sharding
os.environ.setdefault("TORCHINDUCTOR_VEC_ISA_OK", "1")  # or each process first compiles probes

gc.set_threshold(100_000)  # a full collection walks the objects of three frameworks

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=200 if EVERYTHING else 30,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["float32", "float64"])
def dtype(request):
    return np.dtype(request.param)


@pytest.fixture(scope="session")
def nan_padded():
    def pad(series, extra=0):
        padded = np.full((len(series), max(map(len, series)) + extra, *series[0].shape[1:]), np.nan)
        for row, steps in zip(padded, series, strict=True):
            row[: len(steps)] = steps
        return padded

    return pad
