"""CuPy functions, against a stand-in that is as strict about the host as CuPy is."""

import contextlib
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from softwarp.gradcheck import assert_grad, check_grad

X, Y = np.linspace(-2, 2, 12).reshape(3, 4), np.linspace(1, 3, 12).reshape(3, 4)


class DeviceArray:
    """It has `get`, strides and a device, and refuses to become a NumPy array."""

    device = contextlib.nullcontext()

    def __init__(self, host):
        self.host = host
        for name in "shape", "dtype", "strides", "size", "itemsize":
            setattr(self, name, getattr(host, name))

    def __array__(self, *args, **options):
        raise TypeError("implicit conversion to a NumPy array is not allowed")

    def __mul__(self, other):
        return DeviceArray(self.host * other.host)

    def __getitem__(self, index):
        return DeviceArray(self.host[index])

    def __setitem__(self, index, other):
        self.host[index] = other.host

    def get(self):
        return self.host.copy()

    def copy(self):
        return DeviceArray(self.host.copy())


def strided(array, shape, strides):
    return DeviceArray(as_strided(array.host, shape, strides))


@pytest.fixture(autouse=True)
def cupy(monkeypatch):
    module = SimpleNamespace(
        ndarray=DeviceArray,
        array=lambda values, dtype: DeviceArray(np.array(values, dtype)),
        lib=SimpleNamespace(stride_tricks=SimpleNamespace(as_strided=strided)),
    )
    monkeypatch.setitem(sys.modules, "cupy", module)


def product(x, y):
    return x * y


def only_x(args, u):
    return u * args[1], None


def test_cupy_functions_get_cupy_arrays():
    x, y, counts = DeviceArray(X), DeviceArray(Y), DeviceArray(np.arange(4))
    assert_grad(product, x, y, vjp=lambda args, u: (u * args[1], u * args[0]))
    assert_grad(product, x, counts, vjp=only_x, cotangents=y)
    assert check_grad(product, x, y, vjp=only_x).findings[0].input == "y"


def test_a_kernel_that_ignores_strides_fails():
    def dense(array):
        return strided(array, array.shape, array.copy().strides)

    x, view = DeviceArray(X), DeviceArray(Y[:, :2])
    assert "when the cotangent is" in str(
        check_grad(product, x, x, vjp=lambda args, u: (dense(u) * args[1], u * args[0]))
    )
    assert_grad(product, view, view, vjp=lambda args, u: (u * args[1], u * args[0]))
    report = check_grad(product, view, view, vjp=lambda args, u: (u * dense(args[1]), u * args[0]))
    assert report.findings[0].input == "x"
