"""JAX functions through vjp, jvp and jit."""

import numpy as np
import pytest

from softwarp.gradcheck import assert_grad, check_grad

jax = pytest.importorskip("jax")
jnp = jax.numpy
X = np.array([0.5, -1.0, 2.0], np.float32)


def custom(value, slope):
    f = jax.custom_jvp(value)
    f.defjvps(lambda v, output, x: v * slope(x))
    return f


@jax.tree_util.register_pytree_node_class
class Scaled:
    def __init__(self, weight):
        self.weight = weight

    def tree_flatten(self):
        return (self.weight,), None

    @classmethod
    def tree_unflatten(cls, _, children):
        return cls(*children)


@pytest.mark.parametrize("double", [False, True])
def test_right_to_second_order_and_wrong_at_the_third(double):
    sine = custom(jnp.sin, custom(jnp.cos, custom(lambda x: -jnp.sin(x), jnp.cos)))
    with jax.enable_x64(double):
        x = jnp.asarray(X, float)
        assert_grad(sine, x, order=2, modes=("reverse", "forward"))
        (finding,) = check_grad(sine, x, order=3).findings
    assert (finding.verdict, finding.order) == ("fail", 3)


def test_pytrees_keys_and_integers_pass_through():
    def f(params, index, key):
        noise = jax.random.normal(key, (3,))
        return jnp.tanh(params["layer"].weight[index] * noise), jnp.argmax(params["bias"])

    params = {"layer": Scaled(jnp.asarray(X)), "bias": jnp.asarray(X)}
    report = assert_grad(f, params, jnp.array([0, 0, 2]), jax.random.key(0), order=2, compiled=True)
    assert "input params['layer'][0]: agrees" in str(report)


@pytest.mark.parametrize("x", [X, 0.5])
def test_numpy_arrays_and_floats_are_converted_for_a_jax_function(x):
    assert_grad(jnp.sin, x)
    report = check_grad(lambda x: jnp.multiply(x, jax.lax.stop_gradient(x)), x)
    assert report.findings[0].pattern == "half the measured value"


def test_stop_gradient_passes_once_declared():
    def f(x, target):
        return jnp.square(x - jax.lax.stop_gradient(target)).sum()

    x = jnp.asarray(X)
    assert check_grad(f, x, 2 * x).findings[0].input == "target"
    assert_grad(f, x, 2 * x, stopped="target", order=2, modes=("reverse", "forward"))


def test_the_nan_of_an_unused_where_branch_is_caught():
    report = check_grad(lambda x: jnp.where(x > 0, jnp.sqrt(x), 0.0), jnp.asarray(X))
    assert "index [1]: the gradient is NaN" in str(report)


def test_a_compiler_that_keeps_its_first_inputs_is_caught_in_the_second_run():
    def compiler(run):
        return lambda inputs: run([x - jax.lax.stop_gradient(x) + X for x in inputs])

    assert "compiled run 2 differs" in str(check_grad(jnp.sin, jnp.asarray(X), compiled=compiler))


def test_a_function_that_cannot_be_traced_fails_when_compiled():
    report = check_grad(lambda x: x if x[0] > 0 else -x, jnp.asarray(X), compiled=True)
    assert "the compiled function raised TracerBoolConversionError" in str(report)
