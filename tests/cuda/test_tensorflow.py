"""On a GPU, TensorFlow takes the sweep in plain operations, and so never copies to the host."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import reference
import softwarp as sw


@pytest.fixture
def tf():
    return pytest.importorskip("tensorflow")


def value_and_gradient(tf, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        value = sw.soft_dtw(x, x[::-1])
    return value, tape.gradient(value, x)


@pytest.mark.parametrize(("place", "calls_back"), [(None, False), ("GPU", False), ("CPU", True)])
def test_a_graph_calls_the_host_only_if_it_is_pinned_there(tf, monkeypatch, place, calls_back):
    from softwarp._adapters.tensorflow import kernel as tensorflow_kernel

    def placed(x):
        with tf.device(place):
            return value_and_gradient(tf, x)

    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [kind])
    monkeypatch.setattr(tensorflow_kernel, "is_exporting", lambda: False)  # as in a plain call
    traced = tf.function(placed, autograph=False).get_concrete_function(tf.TensorSpec((5, 2)))
    assert ("PyFunc" in str(traced.graph.as_graph_def())) == calls_back


@pytest.fixture
def kernels(monkeypatch):
    """The names of the kernels that TensorFlow's tensors reach."""
    from softwarp._adapters.tensorflow import kernel as tensorflow_kernel

    reached = set()

    def spy(name, kernel):
        def recorded(*arguments):
            reached.add(name)
            return kernel(*arguments)

        return recorded

    for name in "run_unchecked", "run_in_graph":
        monkeypatch.setattr(tensorflow_kernel, name, spy(name, getattr(tensorflow_kernel, name)))
    return reached


def checked_value(tf, rng):
    x = rng.standard_normal((5, 2))
    value, gradient = value_and_gradient(tf, tf.identity(x))
    expected = reference.textbook(x, x[::-1])
    wanted = np.float64(np.append(expected.value, expected.gx + expected.gy[::-1]))
    assert_allclose(np.append(value, gradient), wanted, atol=1e-12)
    return value


@pytest.mark.parametrize(("place", "kernel"), [("GPU", "run_in_graph"), ("CPU", "run_unchecked")])
def test_an_eager_tensors_device_chooses_the_kernel(tf, monkeypatch, rng, kernels, place, kernel):
    name = f"/job:localhost/replica:0/task:0/device:{place}:0"
    monkeypatch.setattr(type(tf.constant(0)), "backing_device", name)
    with tf.device("CPU"):
        checked_value(tf, rng)
    assert kernels == {kernel}


def test_an_eager_tensor_stays_on_a_real_gpu(tf, rng, kernels):
    if not tf.config.get_visible_devices("GPU"):
        pytest.skip("TensorFlow sees no GPU")
    value = checked_value(tf, rng)
    assert "GPU" in value.backing_device
    assert kernels == {"run_in_graph"}
