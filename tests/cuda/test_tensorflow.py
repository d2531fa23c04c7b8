"""On a GPU, TensorFlow takes the custom call, and so never copies to the host."""

import ctypes
import types
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import devices
import reference
import softwarp as sw
from softwarp import _native


@pytest.fixture
def tf():
    return pytest.importorskip("tensorflow")


@pytest.fixture
def route(tf):
    from softwarp._adapters.tensorflow import route

    return route


def see(monkeypatch, tf, route, kind, has_cuda=True):
    found = [types.SimpleNamespace(device_type=name) for name in ("CPU", kind)]
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda: found)
    monkeypatch.setattr(route, "_has_cuda", lambda: has_cuda)


@pytest.mark.parametrize(
    ("kind", "has_cuda", "place", "jit_compile", "expected"),
    [
        ("GPU", True, None, False, "XLA"),
        ("GPU", True, None, True, "XLA"),
        ("GPU", True, "CPU", False, "HOST"),
        ("GPU", True, "CPU", True, "XLA"),
        ("GPU", False, None, False, "PLAIN"),
        ("GPU", False, None, True, "PLAIN"),
        ("TPU", True, None, True, "PLAIN"),
        ("CPU", True, None, True, "XLA_ON_CPU"),
    ],
)
def test_the_route_of_a_graph(tf, route, monkeypatch, kind, has_cuda, place, jit_compile, expected):
    def placed(x):
        with tf.device(place):
            found.append(route.route_for(x + 1).name)

    found = []
    see(monkeypatch, tf, route, kind, has_cuda)
    tf.function(placed, autograph=False, jit_compile=jit_compile)(tf.ones(()))
    assert found == [expected]


def test_a_loss_on_a_tensor_that_is_pinned_to_the_cpu_keeps_what_only_that_has(
    tf, route, monkeypatch, rng
):
    def step(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            with tf.device("CPU:0"):
                pinned = x + 0
            value = sw.dilate(pinned, y)
        return tape.gradient(value, x)

    x, y = map(tf.constant, rng.standard_normal((2, 5, 2)))
    expected = step(x)
    see(monkeypatch, tf, route, "GPU")
    monkeypatch.setattr("softwarp._operations.dilate.Dilate.composed", None)
    assert_allclose(tf.function(step, autograph=False)(x), expected, rtol=1e-12)


@pytest.fixture
def on_cuda(tf, route, device, monkeypatch):
    """Makes every call take the CUDA handlers."""
    if device == "gpu":
        devices.require_gpu()
        if not tf.config.get_visible_devices("GPU"):
            pytest.skip("TensorFlow sees no GPU")
        yield
        return
    get_api = ctypes.CDLL(Path(tf.__file__).parent / "libtensorflow_cc.so.2").XLA_FFI_GetApi
    get_api.restype = ctypes.c_void_p
    for name, handler in devices.emulate_targets(monkeypatch).items():
        assert _native.xla.register(get_api(), name, "Host", handler)
    see(monkeypatch, tf, route, "GPU")
    name = "/job:localhost/replica:0/task:0/device:GPU:0"
    monkeypatch.setattr(type(tf.constant(0)), "backing_device", name)
    yield
    devices.assert_ran_on_the_stream_of_xla()


@pytest.mark.usefixtures("on_cuda")
@pytest.mark.parametrize("mode", ["eager", "graph", "xla", "xla, of any size"])
def test_the_gradients_are_the_textbook_ones(tf, rng, mode):
    def step(x, y, lengths):
        with tf.GradientTape() as tape:
            tape.watch(x)
            values = sw.soft_dtw(x, y, gamma=0.5, x_lengths=lengths)
        return values, tape.gradient(values, x)

    x, y = rng.standard_normal((2, 5, 2)), rng.standard_normal((4, 2))
    arrays = [tf.identity(array) for array in (x, y, np.array([3, 5]))]
    specs = (
        [tf.TensorSpec([None] * len(a.shape), a.dtype) for a in arrays] if "any" in mode else None
    )
    if mode != "eager":
        step = tf.function(step, specs, autograph=False, jit_compile="xla" in mode)
    values, gx = step(*arrays)
    assert "GPU" in values.backing_device
    expected = reference.textbook(x[0, :3], y, gamma=0.5)
    assert_allclose(values.numpy()[0], float(expected.value), rtol=1e-12)
    reference.assert_gradient(gx.numpy()[0, :3], expected.gx)
    bad = *arrays[:2], tf.constant([3, 6], tf.int64)
    if mode == "eager":
        with pytest.raises(ValueError, match=r"x_lengths\[1\] is 6"):
            step(*bad)
    else:
        assert np.isnan(step(*bad)[0].numpy()).tolist() == [False, True]
