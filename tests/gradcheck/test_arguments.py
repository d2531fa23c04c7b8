"""Containers, selections, cotangents, and the errors for options that do not fit."""

import collections
import dataclasses
import math

import numpy as np
import pytest

from softwarp.gradcheck import assert_grad, check_grad

X, Y = np.array([0.5, -1.0, 2.0]), np.array([1.5, 0.25, -0.75])
Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True)
class Layer:
    weight: np.ndarray
    label: str


def product(x, y):
    return x * y


def only_x(args, u):
    return u * args[1], None


def two_outputs(x):
    return np.sin(x), (x @ x)[None]


def first_output_alone(args, u):
    return u[0] * np.cos(args[0])


@pytest.mark.parametrize("factor", [1, 3])
def test_nested_inputs_and_outputs_keep_their_layout(factor):
    def f(tree, count):
        scaled = tree["pair"].first * tree["layers"][0].weight
        return {"value": count * scaled, "extra": [None, "text", tree["pair"].second + 1]}

    def vjp(args, u):
        (tree, count), weights = args, u["value"]
        layer = Layer(factor * count * weights * tree["pair"].first, None)
        return {"layers": [layer], "pair": (count * weights * tree["layers"][0].weight, None)}, None

    report = check_grad(f, {"pair": Pair(X, np.arange(2)), "layers": [Layer(Y, "a")]}, 2, vjp=vjp)
    blamed = [finding.input for finding in report.findings]
    assert blamed == ([] if factor == 1 else ["tree['layers'][0].weight"])


def test_python_floats_stay_python_floats():
    def f(a, b):
        assert type(a) is type(b) is float
        return a * math.log(b)

    assert_grad(f, 2.0, 1e-9, grad=lambda a, b: (math.log(b), a / b))
    assert check_grad(f, 2.0, 1e-9, grad=lambda a, b: (math.log(b), 1 / b)).findings[0].input == "b"


@pytest.mark.parametrize("wrap", [lambda g: g, lambda g: (g,), lambda g: [g]])
@pytest.mark.parametrize("size", [1, 2])
def test_the_gradient_of_one_list_argument_may_come_bare(wrap, size):
    assert assert_grad(lambda xs: sum(xs).sum(), [X] * size, grad=lambda xs: wrap([X**0] * size))


def test_the_callers_arrays_survive_a_function_that_writes_them():
    x, index = X.copy(), np.arange(3)

    def f(x, index):
        index[:] = index[::-1].copy()
        return np.add(x, 1)

    assert "mutates its input index" in str(check_grad(f, x, index, vjp=lambda args, u: (u, None)))
    assert "mutates" in str(check_grad(lambda x: np.negative(x, out=x), x, vjp=lambda args, u: -u))
    np.testing.assert_array_equal([x, index], [X, np.arange(3)])


@pytest.mark.parametrize(
    ("wrt", "verdict"), [(0, "pass"), ("x", "pass"), (["y"], "fail"), ((0, 1), "fail")]
)
def test_wrt_selects_the_inputs(wrt, verdict):
    assert check_grad(product, X, Y, vjp=only_x, wrt=wrt).verdict == verdict


def test_a_stopped_input_must_get_no_gradient():
    assert_grad(product, X, Y, vjp=only_x, stopped="y")
    report = check_grad(product, X, Y, vjp=lambda args, u: (u * args[1], u * args[0]), stopped=1)
    assert "input y, index [0]: the input is declared as stopped" in str(report)


def test_an_unconnected_gradient_is_zero_or_an_error_on_request():
    options = {"vjp": lambda args, u: (u, None)}
    assert_grad(lambda x, y: x + 1, X, Y, **options)
    report = check_grad(lambda x, y: x + 1, X, Y, unconnected="error", **options)
    assert "input y: the gradient is unconnected" in str(report)


def test_given_cotangents_are_used_and_none_leaves_an_output_out():
    assert check_grad(two_outputs, X, vjp=first_output_alone).verdict == "fail"
    assert_grad(two_outputs, X, vjp=first_output_alone, cotangents=(Y, None))
    report = check_grad(lambda x: x**3, X[:1], vjp=lambda args, u: u, cotangents=np.array([8.0]))
    assert (report.findings[0].claimed, report.findings[0].measured) == pytest.approx((8, 6))


@pytest.mark.parametrize(
    ("cotangents", "rows"),
    [
        ((Y, Y), ["float64 (3,)    float64 (3,)", "float64 (1,)    float64 (3,)"]),
        ((Y.astype("float32"), None), ["float64 (3,)    float32 (3,)", "float64 (1,)    None"]),
        ((Y,), ["float64 (3,)    float64 (3,)", "float64 (1,)    missing"]),
    ],
)
def test_a_cotangent_mismatch_lists_both_sides(cotangents, rows):
    with pytest.raises(ValueError, match="cotangents") as raised:
        check_grad(two_outputs, X, vjp=first_output_alone, cotangents=cotangents)
    lines = str(raised.value).splitlines()[2:]
    assert lines == [f"  output[{k}]: {row}" for k, row in enumerate(rows)]


@pytest.mark.parametrize(
    ("vjp", "words"),
    [
        (lambda args, u: (u,), "1 gradients came back for 2 arguments"),
        (lambda args, u: u, "1 gradients came back for 2 arguments"),
        (lambda args, u: u.no_such_thing, "raised AttributeError"),
    ],
)
def test_a_broken_vjp_fails_the_check(vjp, words):
    report = check_grad(product, X, Y, vjp=vjp)
    assert report.verdict == "fail"
    assert words in str(report)


def test_a_random_function_fails_even_with_no_differentiable_input():
    rng = np.random.default_rng(0)
    assert "not repeatable (random" in str(check_grad(lambda n: rng.integers(n), 2))
    assert check_grad(rng.random).verdict == "fail"
    report = check_grad(lambda n: n / 2, 3)
    assert report.verdict == "inconclusive"
    assert "no floating-point input" in str(report)


def test_a_nan_output_fails_unless_an_input_brought_it():
    options = {"vjp": lambda args, u: np.where(args[0] > 0, u / args[0], 0)}
    assert "f returns NaN at output[1]" in str(check_grad(np.log, X, **options))
    assert_grad(np.log, np.array([1.0, np.nan]), **options)
    assert check_grad(np.log, np.zeros(2), **options).verdict == "inconclusive"


def test_an_exception_at_the_given_point_is_passed_on():
    with pytest.raises(ValueError, match=r"math domain error|expected a positive input"):
        check_grad(math.log, -1.0, grad=lambda x: 1 / x)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"vjp": None}, TypeError, "NumPy cannot differentiate f; pass vjp or grad"),
        ({"vjp": 3}, TypeError, "vjp must be callable"),
        ({"grad": product}, ValueError, "vjp or grad, not both"),
        ({"vjp": None, "grad": product}, ValueError, "f returns 3 numbers"),
        ({"order": 0}, ValueError, "order is 0"),
        ({"order": 2}, ValueError, "order=2 needs autodiff"),
        ({"modes": "sideways"}, ValueError, "modes is 'sideways'"),
        ({"modes": "forward"}, ValueError, "needs autodiff"),
        ({"wrt": "z"}, ValueError, "wrt='z' selects no floating-point input.*x, y"),
        ({"stopped": 2}, ValueError, "stopped=2"),
        ({"wrt": 0, "stopped": 0}, ValueError, "also in stopped"),
        ({"unconnected": "none"}, ValueError, "unconnected is 'none'"),
        ({"compiled": True}, ValueError, "compiled needs autodiff"),
        ({"modules": [X]}, TypeError, "modules must be"),
        ({"reference": X}, TypeError, "reference must be callable"),
        ({"tolerance": -1e-3}, ValueError, "tolerance is -0.001; use a relative error"),
        ({"tolerance": float("nan")}, ValueError, "tolerance is nan"),
        ({"tolerance": "1e-3"}, ValueError, "tolerance is '1e-3'"),
        ({"reset_random": 7}, ValueError, "reset_random is 7; use True or False"),
        ({"cotangents": 0 * X}, ValueError, "not all zero"),
    ],
)
def test_an_option_that_does_not_fit_is_named(options, error, words):
    with pytest.raises(error, match=words):
        check_grad(product, X, Y, **{"vjp": only_x, **options})


@pytest.mark.parametrize("f", [product, lambda x: x.sum()])
def test_arguments_given_as_one_tuple_get_a_hint(f):
    with pytest.raises((TypeError, AttributeError)) as raised:
        check_grad(f, (X, Y), vjp=only_x)
    assert str(raised.value).endswith("one by one, as in check_grad(f, *args)")
