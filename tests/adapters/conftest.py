import types

import pytest

from adapters.libraries import LIBRARIES
from softwarp._core import host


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
    calls, run = [], host.launch

    def recorded(operation, arrays, options, outputs):
        first = next(iter(arrays.values()))
        gradients = [
            name for name in ("x", "y", "gamma", "warp_penalty") if f"grad_{name}" in outputs
        ]
        calls.append(
            types.SimpleNamespace(
                operation=operation,
                outputs={name: a.shape for name, a in outputs.items()},
                options=options,
                address=first.ctypes.data,
                shape=first.shape,
                gradients=gradients,
            )
        )
        run(operation, arrays, options, outputs)

    monkeypatch.setattr(host, "launch", recorded)
    return calls


@pytest.fixture(autouse=True)
def always_summed(request, monkeypatch):
    """A test with "summed" in its name sums the gradient of a shared series however small it is."""
    if "summed" in request.node.name:
        monkeypatch.setattr("softwarp._operations.sharing.MOST_KEPT", 0)
