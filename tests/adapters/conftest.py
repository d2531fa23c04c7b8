import types

import numpy as np
import pytest

from adapters.libraries import LIBRARIES
from softwarp._core import host, targets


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
    """The kernels that run, each with its arguments. Compiled programs call back, to be seen."""
    calls, run = [], host.launch

    def recorded(operation, arrays, options, outputs):
        run(operation, arrays, options, outputs)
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
                values=np.array(outputs.get("values")),
            )
        )

    monkeypatch.setattr(host, "launch", recorded)
    monkeypatch.setattr(targets, "can_serve", lambda *_, **__: False)
    return calls


@pytest.fixture
def handler_alone(monkeypatch):
    """Takes away every way to a kernel but the custom call, in what is compiled or eager."""

    def refuse(*_):
        raise AssertionError("this did not go through the handler")

    def start(library):
        monkeypatch.setattr(host, "launch", refuse)
        if library == "tensorflow":
            monkeypatch.setattr("softwarp._adapters.tensorflow.sweep.run_in_graph", refuse)

    return start


@pytest.fixture(autouse=True)
def always_summed(request, monkeypatch):
    """A test with "summed" in its name sums the gradient of a shared series however small it is."""
    if "summed" in request.node.name:
        monkeypatch.setattr("softwarp._operations.sharing.MOST_KEPT", 0)
