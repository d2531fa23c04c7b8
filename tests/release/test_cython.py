"""A compiled Cython module has the constants built in, and checks each signature on import."""

import ctypes
import json
import re
from pathlib import Path

import softwarp as sw
from release.record import FILES
from softwarp import cython_api

PXD = Path(sw.__file__).with_name("cython_api.pxd")


def signatures():
    prototype = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    name_of = prototype(("PyCapsule_GetName", ctypes.pythonapi))
    return {name: name_of(each).decode() for name, each in sorted(cython_api.__pyx_capi__.items())}


def code(path):
    return re.sub(r"#.*", "", path.read_text())


def constants(path):
    return set(re.findall(r"(\w+) *= *(-?\d+)", code(path)))


def declarations(path):
    """With the names of the parameters, which Cython takes as keywords."""
    found = re.findall(r"cdef ([\w *]+)\((.*?)\)([\w ]*)", code(path), re.DOTALL)
    return {" ".join(re.findall(r"\w+|\*", " ".join(parts))) for parts in found}


def test_each_function_has_the_same_c_signature():
    released = json.loads((FILES / "capsules.json").read_text())
    assert {name: signatures().get(name) for name in released} == released


def test_the_pxd_has_the_same_constants():
    released = constants(FILES / PXD.name)
    assert len(released) == 8
    assert released - constants(PXD) == set()


def test_the_pxd_has_the_same_declarations():
    released = declarations(FILES / PXD.name)
    assert len(released) == 15
    assert released - declarations(PXD) == set()
