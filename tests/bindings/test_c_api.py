"""The gradients of the C API, through ctypes."""

import ctypes
from pathlib import Path

import numpy as np
import pytest

import softwarp as sw

LIBRARY = ctypes.CDLL(next(Path(sw.get_include()).parent.glob("lib/libsoftwarp.*")))
LIBRARY.softwarp_last_error.restype = ctypes.c_char_p


class Array(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("dtype", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("shape", ctypes.c_int64 * 3),
        ("strides", ctypes.c_int64 * 3),
    )


class Moves(ctypes.Structure):
    _fields_ = (("weights", ctypes.c_double * 3), ("penalties", ctypes.c_double * 3))


class Options(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("gamma", ctypes.c_double),
        ("warp_penalty", ctypes.c_double),
        ("band", ctypes.c_int64),
        ("metric", ctypes.c_int32),
        ("threads", ctypes.c_int32),
        ("pointers", ctypes.c_void_p * 8),
        ("moves", ctypes.POINTER(Moves)),
        ("x_slack", ctypes.c_int64 * 2),
        ("y_slack", ctypes.c_int64 * 2),
        ("band_fraction", ctypes.c_double),
    )


MOVES_AND_SLACK = {
    "moves": ctypes.pointer(Moves((2, 0.5, 0.5), (0.25, -0.5, -0.5))),
    "x_slack": (2, 1),
    "y_slack": (2, 1),
}


def options(**fields):
    made = Options()
    call("options_init", made, ctypes.c_size_t(ctypes.sizeof(made)))
    for name, value in fields.items():
        setattr(made, name, value)
    return made


def convert(argument):
    if isinstance(argument, np.ndarray):
        strides = tuple(stride // argument.itemsize for stride in argument.strides)
        dtype = {"float32": 1, "float64": 2}[argument.dtype.name]
        argument = Array(argument.ctypes.data, dtype, argument.ndim, argument.shape, strides)
    return ctypes.byref(argument) if isinstance(argument, ctypes.Structure) else argument


def call(name, *arguments):
    status = getattr(LIBRARY, f"softwarp_{name}")(*map(convert, arguments))
    assert status == 0, LIBRARY.softwarp_last_error()


@pytest.mark.parametrize("name", ["soft_dtw", "divergence"])
@pytest.mark.parametrize("fields", [*({"metric": k} for k in range(4)), MOVES_AND_SLACK])
def test_series_gradients_pass_the_checker(name, fields, dtype, rng):
    def settings(gamma, penalty):
        return options(gamma=float(gamma), warp_penalty=float(penalty), band=3, **fields)

    def value(x, y, gamma, penalty):
        values = np.empty(2, dtype)
        call(name, x, y, values, settings(gamma, penalty))
        return values

    def vjp(args, cotangent):
        x, y, gamma, penalty = args
        gx, gy, numbers = np.empty_like(x), np.empty_like(y), np.empty((3, 2), dtype)
        call(
            f"{name}_value_and_grad",
            x,
            y,
            numbers[0],
            gx,
            gy,
            *numbers[1:],
            settings(gamma, penalty),
        )
        weights = cotangent[:, None, None]
        return gx * weights, gy * weights, numbers[1] @ cotangent, numbers[2] @ cotangent

    x, y = rng.normal(size=(2, 7, 3)).astype(dtype), rng.normal(size=(2, 9, 3)).astype(dtype)
    sw.assert_grad(value, x, y, np.array(0.7, dtype), np.array(0.3, dtype), vjp=vjp)


def test_the_fields_of_slack_lie_where_the_library_reads_them():
    x, y = np.array([1.0, 3, 2]), np.array([0, 1.5, 2.5, 3, 1.5, 4])
    value = np.empty(1)
    call("soft_dtw", x.reshape(1, 3, 1), y.reshape(1, 6, 1), value, options(y_slack=(0, 5)))
    assert value[0] == pytest.approx(-0.26880764125479706, rel=1e-12)  # from ddtw 0.1.2


def test_a_fraction_of_the_length_is_that_radius(rng):
    x, y = rng.normal(size=(1, 20, 1)), rng.normal(size=(1, 15, 1))
    values = np.empty((3, 1))
    for value, fields in zip(values, [{"band_fraction": 0.08}, {"band": 2}, {}], strict=True):
        call("soft_dtw", x, y, value, options(**fields))
    assert values[0] == values[1] > values[2]


def test_the_alignment_and_its_derivative_pass_the_checker(dtype, rng):
    def value(cost):
        values = np.empty(2, dtype)
        call("soft_dtw_from_cost", cost, values, None)
        return values

    def alignment(cost):
        out = np.empty_like(cost)
        call("alignment_from_cost", cost, out, None)
        return out

    def curvature(args, direction):
        out = np.empty_like(direction)
        call("derivative_from_cost", args[0], direction, 1, out, None)
        return [out]

    cost = rng.random((2, 6, 5)).astype(dtype)
    sw.assert_grad(value, cost, vjp=lambda args, u: [alignment(*args) * u[:, None, None]])
    sw.assert_grad(alignment, cost, vjp=curvature)


def test_softmin_passes_the_checker(dtype, rng):
    def softmin(a):
        values, weights = np.empty(3, dtype), np.empty_like(a)
        call("softmin", a, ctypes.c_double(0.5), values, weights)
        return values, weights

    a = rng.normal(size=(3, 5)).astype(dtype)
    sw.assert_grad(lambda a: softmin(a)[0], a, vjp=lambda args, u: [softmin(*args)[1] * u[:, None]])
