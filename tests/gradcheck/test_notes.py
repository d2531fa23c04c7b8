"""Whatever is not checked is named."""

import numpy as np
import pytest

from gradcheck.operations import Framework, torch_operation
from softwarp.gradcheck import assert_grad, check_grad

X, Y = np.array([0.5, -1.0, 2.0]), np.array([1.5, 0.25, -0.75])


def notes(report):
    return dict(note.rsplit(": ", 1) for note in report.notes)


def test_each_input_that_is_not_checked_is_named_with_the_reason():
    def f(x, skipped, halted, index, options, padding):
        return x[index] * skipped * halted

    def vjp(args, u):
        return (u * args[1] * args[2])[::-1], None, None, None, None, None

    args = X, Y, Y, [2, 1, 0], {"label": "a", "nothing": None}, np.full(2, np.nan)
    report = assert_grad(f, *args, vjp=vjp, wrt=["x", "padding"], stopped="halted")
    assert notes(report) == {
        "not checked, as wrt leaves them out": "skipped",
        "stopped, and so only checked to get no gradient": "halted",
        "not checked, as they are not floating-point arrays": "index, options['label']",
        "not checked, as they are empty or not finite": "padding",
    }


def test_inputs_after_the_first_failure_are_named():
    report = check_grad(lambda x, y, z: x * y + z, X, Y, Y, vjp=lambda args, u: (u, u, u))
    assert notes(report) == {"not checked, as the check ended first": "y, z"}


def test_frozen_parameters_are_named():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    layer = torch.nn.Linear(3, 2).double()
    layer.bias.requires_grad_(False)
    assert notes(assert_grad(layer, torch.tensor(X))) == {"not checked, as they are frozen": "bias"}


def test_a_tensor_beside_one_that_requires_grad_is_a_constant():
    torch = pytest.importorskip("torch")
    masked = torch_operation(torch.mul, lambda u, x, mask: (u * mask, None))
    x, mask = torch.tensor(X, requires_grad=True), torch.tensor(Y)
    assert notes(assert_grad(masked, x, mask))["held constant, unless named in wrt"] == "args[1]"
    assert check_grad(masked, x, mask, wrt=[0, 1]).verdict == "fail"
    assert check_grad(masked, x.detach(), mask).verdict == "fail"
    assert check_grad(masked, x, mask.requires_grad_()).verdict == "fail"


@pytest.mark.parametrize(("factor", "verdict"), [(None, "pass"), (1, "pass"), (2, "fail")])
def test_a_tensor_beside_a_variable_is_a_constant_if_it_gets_no_gradient(factor, verdict):
    tf = pytest.importorskip("tensorflow")
    product = tf.custom_gradient(lambda x, y: (x * y, lambda u: (u * y, factor and factor * u * x)))
    report = check_grad(lambda x, y: product(tf.identity(x), y), tf.Variable(X), tf.constant(Y))
    assert report.verdict == verdict
    assert ("held constant, unless named in wrt: y" in report.notes) == (factor is None)


def test_running_statistics_may_be_written_and_the_callers_are_not():
    torch = pytest.importorskip("torch")
    x = torch.tensor(np.array([X, Y, X * Y]), requires_grad=True)
    mean, variance = torch.zeros(3).double(), torch.ones(3).double()

    def f(x, mean, variance):
        return torch.nn.functional.batch_norm(x, mean, variance, training=True)

    report = assert_grad(f, x, mean, variance, reference=f)
    assert notes(report)["f writes these constants, so each call gets a copy"] == "mean, variance"
    assert (mean.tolist(), variance.tolist()) == ([0, 0, 0], [1, 1, 1])


def test_an_output_that_autodiff_does_not_follow_is_left_out(each_framework):
    def f(x):
        return {"value": x * x, "statistic": each_framework.stop(3 * x)}

    x = each_framework.array(X)
    assert "output['statistic']" in notes(assert_grad(f, x, order=2)).values()
    assert check_grad(f, x, unconnected="error").verdict == "fail"
    assert check_grad(lambda x: (each_framework.stop(x),) * 2, x).verdict == "fail"


@pytest.mark.parametrize(("marked", "verdict"), [([1], "pass"), ([], "fail")])
def test_an_output_must_be_marked_to_count_as_non_differentiable(marked, verdict):
    f = torch_operation(
        lambda x: (x.exp(), x.logsumexp(0)), lambda u, _, x: u * x.exp(), True, marked
    )
    assert check_grad(f, pytest.importorskip("torch").tensor(X)).verdict == verdict


@pytest.mark.parametrize("name", ["torch", "jax"])
def test_a_missing_jvp_is_noted_in_plain_words(name):
    framework = Framework(name)
    report = assert_grad(
        framework.operation(lambda x: 2 * x, lambda u, x: 2 * u), framework.array(X, "float32")
    )
    assert report.notes == [
        "forward mode is not checked from order 1: an operation has no jvp rule; add one, or pass "
        "modes='reverse'"
    ]
