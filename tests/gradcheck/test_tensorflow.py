"""TensorFlow functions, variables and Keras layers."""

import numpy as np
import pytest

from softwarp.gradcheck import assert_grad, check_grad

tf = pytest.importorskip("tensorflow")
X = np.array([[0.5, -1.0], [2.0, 0.25], [1.5, -0.75]])
INDEX = [0, 2, 2]


def custom(value, slope):
    return tf.custom_gradient(lambda x: (value(x), lambda u: u * slope(x)))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_right_to_second_order_and_wrong_at_the_third(dtype):
    sine = custom(tf.sin, custom(tf.cos, custom(lambda x: -tf.sin(x), tf.zeros_like)))
    assert_grad(sine, tf.constant(X, dtype), order=2)
    (finding,) = check_grad(sine, tf.constant(X, dtype), order=3).findings
    assert (finding.verdict, finding.order) == ("fail", 3)


def test_forward_mode_runs_on_request():
    assert "forward" not in str(assert_grad(tf.sin, tf.constant(X)))
    assert "forward, input x" in str(assert_grad(tf.sin, tf.constant(X), modes="forward"))
    report = check_grad(lambda x: x * tf.stop_gradient(x), tf.constant(X), modes="forward")
    assert report.findings[0].mode == "forward"


@pytest.mark.parametrize("dense_shape", [None, X.shape])
@pytest.mark.parametrize(("rows", "verdict"), [(INDEX, "pass"), ([0, 1, 2], "fail")])
def test_indexed_slices_work_as_gradients_and_cotangents(dense_shape, rows, verdict):
    def slices(values, indices):
        shape = None if dense_shape is None else tf.constant(dense_shape)
        return tf.IndexedSlices(values, tf.constant(indices), shape)

    gather = tf.custom_gradient(lambda x: (tf.gather(x, INDEX), lambda u: slices(u, rows)))
    assert check_grad(gather, tf.constant(X)).verdict == verdict
    cotangent = slices(tf.constant(X[:2]), [1, 1])
    assert check_grad(gather, tf.constant(X), cotangents=cotangent).verdict == verdict


def test_a_sparse_gradient_is_differentiated_again():
    assert assert_grad(
        lambda x, i: tf.gather(x, i) ** 3, tf.constant(X), tf.constant(INDEX), order=3
    )


def test_outputs_may_repeat_or_depend_on_each_other():
    def f(x):
        y = tf.exp(x)
        return y, y, tf.reduce_sum(y), x, tf.argmax(x)

    assert assert_grad(f, tf.constant(X), order=2, compiled=True)


def test_a_soft_minimum_outside_autodiff_leaves_only_the_last_step():
    def soft_dtw(x, y):
        above = [0.0, *[np.inf] * len(y)]
        for a in x:
            row = [np.inf]
            for j, b in enumerate(y):
                options = np.array([above[j], above[j + 1], row[j]], float)
                row.append(tf.reduce_sum((a - b) ** 2) - np.logaddexp.reduce(-options))
            above = row
        return above[-1]

    report = check_grad(soft_dtw, tf.constant(X), tf.constant(X[:2] / 3))
    assert report.findings[0].pattern == "zero except at the last step of axis 0"


def test_a_gradient_cut_by_numpy_is_caught():
    report = check_grad(lambda x: tf.constant(np.sin(x.numpy())), tf.constant(X))
    assert report.findings[0].pattern == "zero everywhere"


@pytest.mark.parametrize(("bias", "verdict"), [(tf.identity, "pass"), (tf.stop_gradient, "fail")])
def test_the_variables_of_a_module_are_checked_and_restored(bias, verdict):
    class Affine(tf.Module):
        def __init__(self):
            self.bias, self.weight = tf.Variable(X[0]), tf.Variable(X)

        def __call__(self, x):
            return tf.tanh(x * self.weight + bias(self.bias))

    module = Affine()
    assert check_grad(module, tf.Variable(X / 2), order=2, compiled=True).verdict == verdict
    np.testing.assert_array_equal(module.weight, X)
    np.testing.assert_array_equal(module.bias, X[0])


def test_a_keras_layer_is_built_and_its_weights_are_checked():
    keras = pytest.importorskip("keras")
    weights = keras.initializers.GlorotUniform(seed=0)
    layer = keras.layers.Dense(2, "tanh", kernel_initializer=weights, name="dense")
    report = assert_grad(layer, keras.ops.convert_to_tensor(X, "float32"), order=2)
    assert "input dense/kernel: agrees" in str(report)


def test_a_graph_that_differs_from_eager_execution_is_caught():
    report = check_grad(lambda x: x * (1 + tf.executing_eagerly()), tf.constant(X), compiled=True)
    assert "compiled run 1 differs from the eager one: output" in str(report)


def test_a_random_operation_fails_with_no_input():
    generator = tf.random.Generator.from_seed(0)
    assert "not repeatable (random" in str(check_grad(lambda: generator.normal([2])))


def test_the_weights_of_two_keras_layers_are_both_varied():
    keras = pytest.importorskip("keras")
    keras.utils.set_random_seed(0)
    first, second = keras.layers.Dense(2), keras.layers.Dense(2)
    x = keras.ops.convert_to_tensor(X, "float32")
    report = assert_grad(
        lambda x, label: first(x) * second(x), x, tf.constant(["a"]), modules=[first, second]
    )
    assert str(report).count("agrees") == 5


def test_one_variable_passed_twice_is_refused_and_not_blamed():
    variable = tf.Variable(X)
    with pytest.raises(ValueError, match="a and b are one variable"):
        check_grad(lambda a, b: a * tf.sin(b), variable, variable)
