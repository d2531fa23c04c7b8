import contextlib
import types

import numpy as np
import pytest

from frameworks.libraries import LIBRARIES
from softwarp import _native


@contextlib.contextmanager
def _with_float64(name):
    library = LIBRARIES[name]()
    with library.module.enable_x64() if name == "jax" else contextlib.nullcontext():
        yield library


@pytest.fixture(params=LIBRARIES)
def library(request):
    with _with_float64(request.param) as library:
        yield library


@pytest.fixture
def native_calls(monkeypatch):
    """The kernels that run, each with its arguments."""
    calls = []

    def spy(name, function):
        def recorded(*args):
            call = types.SimpleNamespace(name=name, options=args[3 if name == "from_series" else 1])
            call.address = np.asarray(args[0]).ctypes.data
            if name == "from_series":
                names = "x", "y", "gamma", "warp_penalty"
                call.gradients = [n for n, a in zip(names, args[6:], strict=True) if a is not None]
            calls.append(call)
            return function(*args)

        return recorded

    for name in "from_series", "from_cost", "derivative":
        monkeypatch.setattr(_native, name, spy(name, getattr(_native, name)))
    return calls
