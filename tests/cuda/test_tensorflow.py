"""On a GPU, TensorFlow takes the sweep in plain operations, and so never copies to the host."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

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
    from softwarp._adapters import tensorflow_kernel

    def placed(x):
        with tf.device(place):
            return value_and_gradient(tf, x)

    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [kind])
    monkeypatch.setattr(tensorflow_kernel, "_is_exporting", lambda: False)  # as in a plain call
    traced = tf.function(placed, autograph=False).get_concrete_function(tf.TensorSpec((5, 2)))
    assert ("PyFunc" in str(traced.graph.as_graph_def())) == calls_back


@pytest.mark.parametrize("device", ["pretended", "gpu"])
def test_an_eager_tensor_does_not_reach_the_host_kernel(tf, monkeypatch, rng, device):
    from softwarp._adapters import tensorflow_kernel

    if device == "pretended":
        name = "/job:localhost/replica:0/task:0/device:GPU:0"
        monkeypatch.setattr(type(tf.constant(0)), "backing_device", name, raising=False)
    elif not tf.config.get_visible_devices("GPU"):
        pytest.skip("TensorFlow sees no GPU")
    monkeypatch.delattr(tensorflow_kernel, "run_on_host")
    x = rng.standard_normal((5, 2))
    value, gradient = value_and_gradient(tf, tf.identity(x))
    expected, (gx, gy) = sw.soft_dtw_value_and_grad(x, x[::-1])
    assert "GPU" in value.backing_device
    assert_allclose(np.append(value, gradient), np.append(expected, gx + gy[::-1]), atol=1e-12)
