"""Strided, broadcast and absent arrays, as callers and autodiff hand them over."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from gradcheck.operations import torch_operation
from softwarp.gradcheck import assert_grad, check_grad

GRID = np.arange(1.0, 25).reshape(4, 6)
VIEWS = {
    "columns": lambda a: a[:, :2],
    "offset": lambda a: a[1:, 2:5],
    "every other": lambda a: a[0, ::2],
    "transposed": lambda a: a.T,
}


def as_if_dense(array):
    """What a kernel sees that ignores strides."""
    if isinstance(array, np.ndarray):
        return as_strided(array, array.shape, np.empty(array.shape, array.dtype).strides)
    return array.as_strided(array.shape, array.new_empty(array.shape).stride())


@pytest.mark.parametrize("view", [*VIEWS.values(), lambda a: a[::-1, ::-2]])
def test_numpy_inputs_and_constants_keep_their_strides(view):
    x, counts, seen = view(GRID), view(GRID.astype(int)), set()

    def f(x, counts):
        seen.add((x.strides, counts.strides))
        return x * x * counts

    assert_grad(f, x, counts, vjp=lambda args, u: (2 * u * args[0] * args[1], None))
    assert seen == {(x.strides, counts.strides)}


@pytest.mark.parametrize("dtype", ["float64", "bfloat16", "complex64"])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_tensors_keep_their_strides_and_offset(view, dtype):
    torch = pytest.importorskip("torch")
    x, seen = view(torch.tensor(GRID, dtype=getattr(torch, dtype))), set()

    def f(x):
        seen.add((x.stride(), x.storage_offset()))
        return x * x

    assert_grad(f, x, order=2)
    assert seen == {(x.stride(), x.storage_offset())}


def test_a_function_may_read_the_storage_around_its_input():
    torch = pytest.importorskip("torch")
    x = torch.tensor(GRID).ravel()[3:8]
    assert assert_grad(lambda x: x.as_strided((3, 2), (3, 1), 1).log().cumprod(0), x)


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_gradient_that_reads_its_input_as_dense_fails(view):
    def vjp(args, u):
        return 2 * u * as_if_dense(args[0])

    assert_grad(np.square, view(GRID).copy(), vjp=vjp)
    assert check_grad(np.square, view(GRID), vjp=vjp).verdict == "fail"
    torch = pytest.importorskip("torch")
    square = torch_operation(torch.square, lambda u, x: vjp([x], u))
    assert check_grad(square, view(torch.tensor(GRID))).verdict == "fail"


def test_a_broadcast_input_is_tried_as_it_was_given():
    torch = pytest.importorskip("torch")
    x = torch.tensor(GRID)[0].expand(3, 6)
    assert_grad(torch.sin, x)
    assert_grad(np.sin, np.broadcast_to(GRID[0], (3, 6)), vjp=lambda args, u: u * np.cos(args[0]))
    in_backward = torch_operation(torch.square, lambda u, x: 2 * u * as_if_dense(x))
    assert "share memory, as they do as given, the gradient changes" in str(
        check_grad(in_backward, x)
    )
    in_forward = torch_operation(lambda x: as_if_dense(x).square(), lambda u, x: 2 * u * x)
    assert "the value changes" in str(check_grad(in_forward, x))


def strides_of(u):
    return u.strides if isinstance(u, np.ndarray) else u.stride()


# Each reader is wrong for one layout alone.
READERS = {
    "a slice of a wider array": as_if_dense,
    "strided, as under stack": lambda u: (
        as_if_dense(u) if 0 < 2 * strides_of(u)[1] in (4, 32) else u
    ),
    "transposed": lambda u: as_if_dense(u) if 0 < strides_of(u)[0] < strides_of(u)[1] else u,
    "broadcast, as under sum": lambda u: u if any(strides_of(u)) else as_if_dense(u),
    "broadcast along its last axis": lambda u: u if strides_of(u)[1] else 0 * u + u[0, 0],
    "broadcast along its first axis": lambda u: u if strides_of(u)[0] else 0 * u + u[0, 0],
}


@pytest.mark.parametrize("words", READERS)
def test_a_gradient_that_misreads_a_layout_of_its_cotangent_fails(words):
    def backward(u, x):
        return 2 * READERS[words](u) * x

    report = check_grad(np.square, GRID, vjp=lambda args, u: backward(u, *args))
    assert f"when the cotangent is {words}" in report.findings[0].message
    torch = pytest.importorskip("torch")
    report = check_grad(torch_operation(torch.square, backward), torch.tensor(GRID))
    assert f"when the cotangent is {words}" in report.findings[0].message


def test_a_gradient_that_cannot_view_a_strided_cotangent_fails():
    torch = pytest.importorskip("torch")
    double = torch_operation(lambda x: 2 * x, lambda u, x: 2 * u.view(-1).view(x.shape))
    assert "the derivative raised RuntimeError" in str(check_grad(double, torch.tensor(GRID)))


def two_outputs(x):
    return x * x, x.sin()


def zero_for_none(u):
    return 0.0 if u is None else u


@pytest.mark.parametrize(
    ("backward", "words"),
    [
        (lambda u, v, x: 2 * u * x + v * x.cos(), "only output[0] is used"),
        (
            lambda u, v, x: None if u is None else 2 * u * x + zero_for_none(v) * x.cos(),
            "output[1]",
        ),
        (
            lambda u, v, x: v * x.cos() if u is None else 2 * u * x + zero_for_none(v) * x.cos(),
            "no output",
        ),
        (lambda u, v, x: 2 * zero_for_none(u) * x + zero_for_none(v) * x.cos(), "PASS"),
    ],
)
def test_a_backward_must_take_absent_cotangents(backward, words):
    x = pytest.importorskip("torch").tensor(GRID)
    report = check_grad(torch_operation(two_outputs, backward, materialize=False), x)
    assert words in str(report)
    assert bool(report) == (words == "PASS")


def test_each_of_three_cotangents_is_left_out_in_turn():
    def backward(u, v, w, x):
        given = [each is not None for each in (u, v, w)]
        total = zero_for_none(u) + 2 * zero_for_none(v) + 3 * zero_for_none(w) + 0 * x
        return -total if given == [True, False, True] else total

    f = torch_operation(lambda x: (x + 0, 2 * x, 3 * x), backward, materialize=False)
    assert "output[1] is not used" in str(check_grad(f, pytest.importorskip("torch").tensor(GRID)))


@pytest.mark.parametrize("careful", [False, True])
def test_a_jax_rule_that_asks_for_symbolic_zeros_gets_them(careful):
    jax = pytest.importorskip("jax")
    zero = jax.custom_derivatives.SymbolicZero

    def backward(x, cotangents):
        u, v = (0.0 if careful and isinstance(each, zero) else each for each in cotangents)
        return (2 * u * x + v,)

    f = jax.custom_vjp(lambda x: (x * x, x + 1))
    f.defvjp(lambda x: ((x.value**2, x.value + 1), x.value), backward, symbolic_zeros=True)
    report = check_grad(f, jax.numpy.asarray(GRID, "float32"))
    assert report.verdict == ("pass" if careful else "fail")
