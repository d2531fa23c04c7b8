"""The functions that softwarp.cython_api exports, called as Cython and Numba call them."""

import ctypes
import re
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.extending import get_cython_function_address

import softwarp as sw
from reference import assert_same_numbers
from softwarp import cython_api

PXD = Path(sw.__file__).with_name("cython_api.pxd").read_text()
CONSTANTS = {name: int(value) for name, value in re.findall(r"(\w+) = (-?\d+)", PXD)}
SIGNATURES = dict(re.findall(r"cdef int (\w+)\(\s*(.*?),\s*\) noexcept nogil", PXD, re.DOTALL))
SCALARS = {"int": ctypes.c_int, "int64_t": ctypes.c_int64, "double": ctypes.c_double}


def function(name):
    """With the signature that the .pxd declares."""
    types = [
        ctypes.c_void_p if "*" in parameter else SCALARS[parameter.split()[0]]
        for parameter in SIGNATURES[name].split(",")
    ]
    address = get_cython_function_address("softwarp.cython_api", name)
    return ctypes.CFUNCTYPE(ctypes.c_int, *types)(address)


def call(name, first, *rest):
    arguments = (a.ctypes.data if isinstance(a, np.ndarray) else a for a in (first, *rest))
    return function(f"{name}_f{8 * first.itemsize}")(*arguments)


def outputs(name, inputs, *like):
    """Call a function whose outputs are a value and gradients."""
    value, gradients = np.empty(()), [np.empty_like(array) for array in like]
    assert call(name, *inputs, value, *gradients) == CONSTANTS["OK"]
    return value.astype(inputs[0].dtype), gradients


@pytest.fixture
def x(rng, dtype):
    return rng.normal(size=(7, 2)).astype(dtype)


@pytest.fixture
def y(rng, dtype):
    return rng.normal(size=(9, 2)).astype(dtype)


def test_the_pxd_declares_what_the_module_exports():
    assert {*SIGNATURES, "last_error"} == set(cython_api.__pyx_capi__)


@pytest.mark.parametrize("name", ["soft_dtw", "divergence"])
@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean", "manhattan", "cosine", "gak"])
def test_series_give_the_value_of_python_and_pass_the_checker(name, metric, x, y):
    def both(x, y):
        return outputs(name, (x, 7, y, 9, 2, 0.5, CONSTANTS[metric.upper()], 2, 0.25), x, y)

    options = {"gamma": 0.5, "metric": metric, "band": 2, "warp_penalty": 0.25}
    assert both(x, y)[0] == getattr(sw, name)(x, y, **options)
    sw.assert_grad(lambda x, y: both(x, y)[0], x, y, grad=lambda x, y: both(x, y)[1])


def test_costs_pass_the_checker_to_the_third_order(rng, dtype):
    def both(cost):
        return outputs("soft_dtw_from_cost", (cost, 5, 6, 0.5, CONSTANTS["NO_BAND"], 0.25), cost)

    def derivative(cost, *directions):
        out, stacked = np.empty_like(cost), np.array(directions, dtype)
        status = call("derivative_from_cost", cost, 5, 6, stacked, len(stacked), 0.5, -1, 0.25, out)
        assert status == CONSTANTS["OK"]
        return out

    cost, v = rng.random((2, 5, 6)).astype(dtype)
    sw.assert_grad(lambda c: both(c)[0], cost, grad=lambda c: both(c)[1])
    sw.assert_grad(lambda c: both(c)[1][0], cost, vjp=lambda args, u: [derivative(*args, u)])
    sw.assert_grad(lambda c: derivative(c, v), cost, vjp=lambda args, u: [derivative(*args, v, u)])


def test_softmin_passes_the_checker(x):
    def both(a):
        return outputs("softmin", (a, a.size, 0.5), a)

    sw.assert_grad(lambda a: both(a)[0], x, grad=lambda a: both(a)[1])


def test_the_alignment_and_the_path_are_those_of_python(x, y):
    out, path, steps = (
        np.empty((7, 9), x.dtype),
        np.empty((15, 2), np.int64),
        np.empty((), np.int64),
    )
    assert call("alignment", x, 7, y, 9, 2, 0.5, 1, 2, 0.25, out) == 0
    assert call("best_path", x, 7, y, 9, 2, 1, 2, 0.25, path, steps) == 0
    options = {"metric": "euclidean", "band": 2, "warp_penalty": 0.25}
    assert_same_numbers(out, sw.alignment(x, y, gamma=0.5, **options))
    assert_same_numbers(path[:steps], sw.best_path(x, y, **options))


def test_a_bad_argument_gives_a_status_and_a_message(x):
    address = get_cython_function_address("softwarp.cython_api", "last_error")
    status = call("derivative_from_cost", x, 7, 2, x, 9, 1.0, -1, 0.0, np.empty_like(x))
    assert status == CONSTANTS["INVALID_ARGUMENT"]
    assert b"got 9 directions" in ctypes.CFUNCTYPE(ctypes.c_char_p)(address)()


def test_numba_calls_it_from_a_loop_without_the_gil():
    soft_dtw = function("soft_dtw_f64")

    @numba.njit(nogil=True)
    def values(series, y):
        out = np.empty(len(series))
        for k, x in enumerate(series):
            if soft_dtw(x.ctypes, 4, y.ctypes, 4, 1, 1.0, 0, -1, 0.0, out[k:].ctypes, 0, 0) != 0:
                raise ValueError("refused")
        return out

    a, b = np.array([1.0, 2, 2, 3]), np.array([1.0, 2, 3, 4])
    wanted = [-2.5707912391722445, -0.8954437807217474]
    np.testing.assert_allclose(values(np.array([a, b]), a), wanted, rtol=1e-12)
