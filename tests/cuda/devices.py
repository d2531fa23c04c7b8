"""The two devices that tests run on: the emulated one, and a real one if there is one.

``make test-cuda`` runs the tests with "emulated" in their names, and nothing else collects them,
as the emulated module loads only under AddressSanitizer.
"""

import importlib.util
import sys

import numpy as np
import pytest

import imitation_cupy
import softwarp
from softwarp import _adapters
from softwarp._core import streams, targets

EMULATING = importlib.util.find_spec("softwarp_emulated") is not None
DEVICES = ["emulated", "gpu"] if EMULATING else ["gpu"]


def require_gpu():
    if reason := softwarp.build_info()["cuda_unavailable_reason"]:
        pytest.skip(reason)


def emulate(monkeypatch):
    """Send device calls to the shim, and return its machine."""
    import softwarp_emulated

    softwarp_emulated.machine.reset()
    monkeypatch.setattr(streams, "native", softwarp_emulated)
    return softwarp_emulated.machine


def emulate_targets(monkeypatch):
    """Give the custom calls other names, and return the emulated CUDA handler for each."""
    import softwarp_emulated

    emulate(monkeypatch)
    for name in "WHOLE", "IN_SHARDS", "WITH_WORKSPACE":
        monkeypatch.setattr(targets, name, "emulated_" + name.lower())
    handlers = dict.fromkeys([targets.WHOLE, targets.IN_SHARDS], softwarp_emulated.on_cuda)
    return handlers | {targets.WITH_WORKSPACE: softwarp_emulated.on_cuda_with_workspace}


def assert_ran_on_the_stream_of_xla():
    import softwarp_emulated

    streams_used = {launch[1] for launch in softwarp_emulated.machine.launches}
    assert streams_used == {softwarp_emulated.xla_stream}
    assert softwarp_emulated.xla_allocations_held() == 0


def cupy_for(device, monkeypatch):
    if device == "gpu":
        require_gpu()
        return pytest.importorskip("cupy")
    emulate(monkeypatch)

    # The adapter holds on to the CuPy that it was imported with.
    monkeypatch.setitem(sys.modules, "cupy", imitation_cupy)
    spec = importlib.util.find_spec(f"{_adapters.__name__}.cupy")
    adapter = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(adapter)
    monkeypatch.setitem(sys.modules, spec.name, adapter)
    return imitation_cupy


class OnDevice:
    """softwarp's functions on NumPy arrays, computed on a device."""

    def __init__(self, upload, download):
        self._upload, self._download = upload, download

    @classmethod
    def of(cls, device, monkeypatch):
        """Through CuPy; or through PyTorch, on a GPU whose machine has only that."""
        if device == "gpu" and importlib.util.find_spec("cupy") is None:
            require_gpu()
            torch = pytest.importorskip("torch")
            if not torch.cuda.is_available():
                pytest.skip("needs CuPy, or PyTorch with CUDA")
            monkeypatch.setattr(torch, "get_default_dtype", lambda: torch.float64)  # as NumPy
            return cls(lambda a: torch.tensor(a.copy(), device="cuda"), lambda a: a.cpu().numpy())
        return cls(cupy_for(device, monkeypatch).asarray, lambda array: array.get())

    def _up(self, value):
        if isinstance(value, tuple):
            return tuple(map(self._up, value))
        return self._upload(np.asarray(value))

    def _down(self, value):
        if isinstance(value, tuple | list):
            return type(value)(map(self._down, value))
        return self._download(value)[()]

    def __getattr__(self, name):
        function = getattr(softwarp, name)

        def call(*arrays, **options):
            for key, value in options.items():
                if isinstance(value, list | np.ndarray):
                    options[key] = self._up(value)
            return self._down(function(*self._up(arrays), **options))

        return call
