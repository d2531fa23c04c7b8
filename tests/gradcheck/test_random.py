"""Functions that draw from a global generator."""

import random

import numpy as np
import pytest

from softwarp.gradcheck import assert_grad, check_grad

X = np.linspace(-2, 2, 24).reshape(4, 6)


def mask():
    return (np.random.random(X.shape) < 0.5) * random.uniform(1, 2)  # noqa: NPY002


@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (1.01, "fail")])
def test_numpy_and_python_are_reset_for_f_and_for_its_vjp(factor, verdict):
    options = {"vjp": lambda args, u: factor * u * mask(), "reset_random": True}
    assert check_grad(lambda x: x * mask(), X, **options).verdict == verdict


def test_the_callers_random_state_is_put_back():
    torch = pytest.importorskip("torch")

    def draws(check):
        random.seed(1), np.random.seed(1), torch.manual_seed(1)  # noqa: NPY002
        check()
        return mask().tolist(), torch.rand(()).item()

    dropout = torch.nn.Dropout()
    assert draws(lambda: assert_grad(dropout, torch.tensor(X), reset_random=True)) == draws(int)


@pytest.mark.parametrize("name", ["torch", "tensorflow", "generator", "keras"])
def test_a_dropout_is_told_of_reset_random_and_passes_with_it(name):
    if name == "torch":
        torch = pytest.importorskip("torch")
        torch.manual_seed(0)
        f, x = torch.nn.functional.dropout, torch.tensor(X)
    else:
        tf, keras = pytest.importorskip("tensorflow"), pytest.importorskip("keras")
        keras.utils.set_random_seed(0)
        f, x = (
            {
                "tensorflow": lambda x: tf.nn.dropout(x, 0.5),
                "generator": lambda x: x * tf.random.get_global_generator().normal(x.shape),
                "keras": lambda x: keras.random.dropout(x, 0.5),
            }[name],
            tf.constant(X, "float32"),
        )
    assert "pass reset_random=True" in str(check_grad(f, x))
    assert_grad(f, x, reset_random=True, order=2)


def test_a_generator_of_the_functions_own_is_out_of_reach():
    rng = np.random.default_rng(0)
    report = check_grad(lambda x: x * rng.random(), X, vjp=lambda args, u: u, reset_random=True)
    assert "reset_random reaches only the global generators" in str(report)
