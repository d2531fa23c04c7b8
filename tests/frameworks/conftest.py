import types

import numpy as np
import pytest

from frameworks.libraries import LIBRARIES
from softwarp import _native


@pytest.fixture
def jax_in_float64():
    """Also without XLA's optimisations, which on programs so small take most of the time."""
    import jax

    jax.config.update("jax_disable_most_optimizations", True)
    with jax.enable_x64():
        yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture(params=LIBRARIES)
def library(request):
    if request.param == "jax":
        request.getfixturevalue("jax_in_float64")
    return LIBRARIES[request.param]()


@pytest.fixture
def native_calls(monkeypatch):
    """The kernels that run, each with its arguments."""
    calls = []

    def spy(name, function):
        def recorded(*args):
            call = types.SimpleNamespace(name=name, options=args[3 if name == "from_series" else 1])
            call.address, call.shape = np.asarray(args[0]).ctypes.data, args[0].shape
            if name == "from_series":
                names = "x", "y", "gamma", "warp_penalty"
                call.gradients = [n for n, a in zip(names, args[6:], strict=True) if a is not None]
            calls.append(call)
            return function(*args)

        return recorded

    for name in "from_series", "from_cost", "derivative":
        monkeypatch.setattr(_native, name, spy(name, getattr(_native, name)))
    return calls
