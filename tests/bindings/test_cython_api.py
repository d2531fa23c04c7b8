"""The functions that softwarp.cython_api exports, called as Cython and Numba call them."""

import ctypes
import re
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.extending import get_cython_function_address

import softwarp as sw
from bindings.projects import run
from reference import (
    Paths,
    assert_gradient,
    assert_same_numbers,
    assert_value,
    textbook,
    textbook_divergence,
    textbook_from_cost,
)
from softwarp import cython_api

PXD = re.sub("#.*", "", Path(sw.__file__).with_name("cython_api.pxd").read_text())
CONSTANTS = {name: int(value) for name, value in re.findall(r"([A-Z]\w+) = (-?\d+)", PXD)}
SIGNATURES = dict(re.findall(r"cdef int (\w+)\(\s*(.*?),\s*\) noexcept nogil", PXD, re.DOTALL))
SCALARS = {
    "int": ctypes.c_int,
    "int32_t": ctypes.c_int32,
    "int64_t": ctypes.c_int64,
    "size_t": ctypes.c_size_t,
    "double": ctypes.c_double,
}


def declared_structs():
    """Each struct of the .pxd, as ctypes lays it out."""
    structs = {}

    def field(line):
        if "*" in line:
            return re.search(r"\* ?(\w+)", line)[1], ctypes.c_void_p
        kind, name, length = re.fullmatch(r" +(\w+) (\w+)(?:\[(\d+)\])?", line).groups()
        kind = (SCALARS | structs)[kind]
        return name, kind * int(length) if length else kind

    for name, body in re.findall(r"cdef struct (\w+):\n((?: +.+\n)+)", PXD):
        fields = [field(line) for line in body.splitlines()]
        structs[name] = type(name, (ctypes.Structure,), {"_fields_": fields})
    return structs


STRUCTS = declared_structs()
Array, Options = STRUCTS["softwarp_array"], STRUCTS["softwarp_options"]

# The most arrays that each function of run_with_options takes, in the order of their numbers.
ARRAY_COUNTS = {
    "SOFT_DTW": 7,
    "DIVERGENCE": 7,
    "ALIGNMENT": 3,
    "BEST_PATH": 4,
    "SOFT_DTW_FROM_COST": 5,
    "DERIVATIVE_FROM_COST": 6,
    "BEST_PATH_FROM_COST": 3,
}
LOPSIDED = {
    "gamma": 0.5,
    "warp_penalty": 0.25,
    "moves": sw.Moves(weights=(1.5, 0.5, 2), penalties=(-0.25, 0.75, 0)),
    "x_slack": (1, 0),
    "y_slack": (2, 3),
}
SYMMETRIC = LOPSIDED | {
    "moves": sw.Moves(weights=(2, 1, 1), penalties=(0.25, 0.5, 0.5)),
    "x_slack": (2, 3),
}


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


def last_error():
    address = get_cython_function_address("softwarp.cython_api", "last_error")
    return ctypes.CFUNCTYPE(ctypes.c_char_p)(address)().decode()


def described(array):
    """None is an array that is left out."""
    if array is None:
        return Array()
    strides = tuple(stride // array.itemsize for stride in array.strides)
    dtype = CONSTANTS[array.dtype.name.upper()]
    return Array(array.ctypes.data, dtype, array.ndim, array.shape, strides)


def status_with_options(number, arrays, count=None, **given):
    """Takes the keywords of the Python functions. With none, the options are null."""
    pointed = {name: described(given.pop(name)) for name in given.copy() if "lengths" in name}
    if "moves" in given:
        moves = given.pop("moves")
        pointed["moves"] = STRUCTS["softwarp_moves"](moves.weights, moves.penalties)
    given |= {name: ctypes.addressof(struct) for name, struct in pointed.items()}
    options = Options(**{"size": ctypes.sizeof(Options), "gamma": 1, "band": -1} | given)
    return function("run_with_options")(
        number,
        (Array * len(arrays))(*map(described, arrays)) if arrays else None,
        len(arrays) if count is None else count,
        ctypes.byref(options) if given else None,
    )


def run_with_options(name, *arrays, **options):
    assert status_with_options(CONSTANTS[name], arrays, **options) == CONSTANTS["OK"], last_error()


def slope(solve, inputs, options, name):
    """Of the reference's value in one option, by a central difference in long double."""
    step = 2.0**-20
    above, below = (solve(*inputs, **options | {name: options[name] + d}) for d in (step, -step))
    return (above.value - below.value) / (2 * step)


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
    status = call("derivative_from_cost", x, 7, 2, x, 9, 1.0, -1, 0.0, np.empty_like(x))
    assert status == CONSTANTS["INVALID_ARGUMENT"]
    assert "got 9 directions" in last_error()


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


def test_the_structs_and_constants_of_the_pxd_are_those_of_the_c_header(tmp_path):
    assert set(STRUCTS) == {f"softwarp_{name}" for name in ("array", "moves", "slack", "options")}
    header = Path(sw.get_include(), "softwarp/c_api.h").read_text()
    claims = [
        f"SOFTWARP_{name} == {value}"
        for name, value in CONSTANTS.items()
        if name not in ARRAY_COUNTS
    ]
    for name, struct in STRUCTS.items():
        claims.append(f"sizeof({name}) == {ctypes.sizeof(struct)}")
        for field, kind in struct._fields_:
            claims.append(f"offsetof({name}, {field}) == {getattr(struct, field).offset}")
            claims.append(f"sizeof((({name}*)0)->{field}) == {ctypes.sizeof(kind)}")
    checks = "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    (tmp_path / "layouts.c").write_text(header + checks)
    run("cc", "-std=c11", "-fsyntax-only", "-I", sw.get_include(), "layouts.c", cwd=tmp_path)


def test_the_numbers_of_the_functions_stay_as_compiled_programs_hold_them():
    assert [CONSTANTS[name] for name in ARRAY_COUNTS] == list(range(7))


@pytest.mark.parametrize(
    ("name", "solve", "options"),
    [("SOFT_DTW", textbook, LOPSIDED), ("DIVERGENCE", textbook_divergence, SYMMETRIC)],
)
def test_run_with_options_gives_a_value_and_all_its_gradients(name, solve, options, x, y):
    value, by_gamma, by_penalty = np.empty((3, 1), x.dtype)
    gx, gy = np.empty_like(x), np.empty_like(y)
    run_with_options(name, x, y, value, gx, gy, by_gamma, by_penalty, **options)
    wanted = solve(x, y, **options)
    assert_value(value[0], wanted.value, options["gamma"], 16)
    assert_gradient(gx, wanted.gx)
    assert_gradient(gy, wanted.gy)
    assert_gradient(by_gamma[0], slope(solve, (x, y), options, "gamma"))
    assert_gradient(by_penalty[0], slope(solve, (x, y), options, "warp_penalty"))


def test_run_with_options_takes_a_batch_with_lengths_and_outputs_left_out(rng, dtype):
    x, y = rng.normal(size=(3, 7, 2)).astype(dtype), rng.normal(size=(3, 9, 2)).astype(dtype)
    lengths = {"x_lengths": np.array([7, 2, 5]), "y_lengths": np.array([4, 9, 1])}
    values, gy = np.empty(3, dtype), np.empty_like(y)
    run_with_options("SOFT_DTW", x, y, values, None, gy, **lengths, **LOPSIDED)
    for k, (n, m) in enumerate(zip(*lengths.values(), strict=True)):
        wanted = textbook(x[k, :n], y[k, :m], **LOPSIDED)
        assert_value(values[k], wanted.value, LOPSIDED["gamma"], n + m)
        assert_gradient(gy[k], np.pad(wanted.gy, ((0, 9 - m), (0, 0))))


@pytest.mark.parametrize("options", [{}, LOPSIDED], ids=["null", "lopsided"])
def test_run_with_options_gives_the_alignment(options, x, y):
    out = np.empty((7, 9), x.dtype)
    run_with_options("ALIGNMENT", x, y, out, **options)
    assert_gradient(out, textbook(x, y, **options).alignment)


def test_run_with_options_gives_the_value_of_costs_and_all_its_gradients(rng, dtype):
    cost = rng.random((5, 6)).astype(dtype)
    value, by_gamma, by_penalty = np.empty((3, 1), dtype)
    gradient = np.empty_like(cost)
    run_with_options("SOFT_DTW_FROM_COST", cost, value, gradient, by_gamma, by_penalty, **LOPSIDED)
    wanted = textbook_from_cost(cost, **LOPSIDED)
    assert_value(value[0], wanted.value, LOPSIDED["gamma"], 11)
    assert_gradient(gradient, wanted.alignment)
    assert_gradient(by_gamma[0], slope(textbook_from_cost, (cost,), LOPSIDED, "gamma"))
    assert_gradient(by_penalty[0], slope(textbook_from_cost, (cost,), LOPSIDED, "warp_penalty"))


@pytest.mark.parametrize("count", [0, 1, 4])
def test_run_with_options_gives_the_derivatives_of_costs(count, rng, dtype):
    cost, *directions = rng.random((1 + count, 3, 3)).astype(dtype)
    out = np.empty_like(cost)
    run_with_options("DERIVATIVE_FROM_COST", cost, out, *directions, **LOPSIDED)
    assert_gradient(out, Paths(cost, **LOPSIDED).derivative(*directions))


@pytest.mark.parametrize("name", ["BEST_PATH", "BEST_PATH_FROM_COST"])
def test_run_with_options_gives_the_best_path(name, x, y):
    cost = ((x[:, None] - y) ** 2).sum(-1)
    path, steps = np.empty((15, 2), np.int64), np.empty(1, np.int64)
    run_with_options(name, *((x, y) if name == "BEST_PATH" else (cost,)), path, steps, **LOPSIDED)
    wanted = textbook_from_cost(cost, **LOPSIDED | {"gamma": 0}).alignment
    assert_same_numbers(path[: steps[0]], np.argwhere(wanted))


@pytest.mark.parametrize("number", [-1, 7, 2**31 - 1])
def test_run_with_options_refuses_a_number_that_is_no_function(number, x):
    assert status_with_options(number, (x, x, np.empty(1))) == CONSTANTS["INVALID_ARGUMENT"]
    assert last_error().startswith("run_with_options: function is none of the constants")


@pytest.mark.parametrize(("name", "most"), ARRAY_COUNTS.items())
def test_run_with_options_refuses_too_many_arrays_or_too_few(name, most):
    arrays = [np.ones((1, 1))] * 8
    for given, count, got in (
        (arrays, most + 1, most + 1),
        (arrays, 0, 0),
        (arrays, -1, -1),
        ((), 3, 0),
    ):
        assert status_with_options(CONSTANTS[name], given, count) == CONSTANTS["INVALID_ARGUMENT"]
        assert last_error() == f"{name.lower()}: it takes up to {most} arrays, got {got}"
    for count in range(1, 2 if "FROM_COST" in name else 3):
        assert status_with_options(CONSTANTS[name], arrays, count) == CONSTANTS["INVALID_ARGUMENT"]
        assert last_error().startswith(f"{name.lower()}: ")


def test_run_with_options_refuses_bad_options_by_name(x, y):
    def refusal(name, **options):
        status = status_with_options(CONSTANTS[name], (x, y, np.empty(1)), **options)
        assert status == CONSTANTS["INVALID_ARGUMENT"]
        return last_error()

    assert "x_slack must be 0 or more steps" in refusal("SOFT_DTW", x_slack=(-1, 0))
    assert "must treat x and y alike" in refusal("DIVERGENCE", **LOPSIDED)
    assert "options has size 8" in refusal("SOFT_DTW", size=8)
