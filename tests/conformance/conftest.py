"""Every back end passes the tests of this folder.

`backend` has softwarp's functions, and takes and returns NumPy arrays.
"""

import pytest

import softwarp


@pytest.fixture(params=softwarp.build_info()["available_isas"])
def backend(request, monkeypatch):
    monkeypatch.setenv("SOFTWARP_ISA", request.param)
    assert softwarp.build_info()["isa"] == request.param
    return softwarp
