"""Every back end passes the tests of this folder.

`backend` has softwarp's functions, and takes and returns NumPy arrays.
"""

import pytest

import softwarp
from devices import DEVICES, OnDevice


@pytest.fixture(params=[*softwarp.build_info()["available_isas"], *DEVICES])
def backend(request, monkeypatch):
    if request.param in DEVICES:
        return OnDevice.of(request.param, monkeypatch)
    monkeypatch.setenv("SOFTWARP_ISA", request.param)
    assert softwarp.build_info()["isa"] == request.param
    return softwarp
