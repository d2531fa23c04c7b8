import pytest

import devices

collect_ignore_glob = [] if devices.EMULATING else ["test_emulated_*.py"]


@pytest.fixture(params=devices.DEVICES)
def device(request):
    return request.param


@pytest.fixture
def backend(device, monkeypatch):
    """softwarp's functions on NumPy arrays, with every array among the arguments on the device."""
    return devices.OnDevice.of(device, monkeypatch)


@pytest.fixture
def cupy(device, monkeypatch):
    return devices.cupy_for(device, monkeypatch)


@pytest.fixture
def emulated(monkeypatch):
    return devices.OnDevice.of("emulated", monkeypatch)


@pytest.fixture
def machine(emulated, monkeypatch):
    return devices.emulate(monkeypatch)
