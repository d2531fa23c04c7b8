"""JAX on a GPU. In emulation, XLA's CPU buffers are handed to the lowering for CUDA."""

import contextlib
import subprocess
import sys
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose

import devices
import softwarp as sw

jax = pytest.importorskip("jax")
STREAM = 0x5EED


def as_on_a_gpu(buffer_callback):
    def dressed(buffer):
        interface = np.asarray(buffer).__array_interface__
        return types.SimpleNamespace(
            shape=buffer.shape, dtype=buffer.dtype, __cuda_array_interface__=interface
        )

    def imitation(callback, results, command_buffer_compatible):
        context = types.SimpleNamespace(stream=STREAM)
        return buffer_callback(
            lambda _, *buffers: callback(context, *jax.tree.map(dressed, buffers)), results
        )

    return imitation


@pytest.fixture
def cuda(device, monkeypatch):
    """A context in which what is compiled takes the device path."""
    if device == "gpu":
        devices.require_gpu()
        if jax.default_backend() != "gpu":
            pytest.skip("this JAX has no CUDA")
        return contextlib.nullcontext

    from jax.interpreters import mlir

    from softwarp._adapters import jax as adapter
    from softwarp._adapters.jax import cuda as jax_cuda
    from softwarp._adapters.jax import kernel as jax_kernel

    machine = devices.emulate(monkeypatch)
    monkeypatch.setattr(jax_cuda, "buffer_callback", as_on_a_gpu(jax_cuda.buffer_callback))

    def lower_as(platform):
        lowering = mlir.lower_fun(adapter._on(platform, jax_kernel.PLATFORMS[platform]))
        mlir.register_lowering(adapter._KERNEL, lowering, platform="cpu")
        jax.clear_caches()

    @contextlib.contextmanager
    def pretending():
        lower_as("cuda")
        try:
            yield
        finally:
            lower_as("cpu")
        assert {launch[1] for launch in machine.launches} == {STREAM}

    return pretending


def on_both(cuda, function, *arrays):
    def run():
        return [np.asarray(a) for a in jax.tree.leaves(jax.jit(function)(*arrays))]

    with cuda():
        got = run()
    with jax.default_device(jax.devices("cpu")[0]):
        return got, run()


@pytest.mark.parametrize("x64", [False, True])
def test_gradients_in_every_input_agree_with_the_cpu(cuda, rng, monkeypatch, x64):
    def loss(x, y, gamma, penalty, lengths):
        values = sw.divergence(x, y, gamma=gamma, warp_penalty=penalty, x_lengths=lengths)
        return values.sum(), values

    monkeypatch.setenv("SOFTWARP_CUDA_WORKSPACE", "60000")
    arrays = rng.standard_normal((2, 1, 9, 2)), rng.standard_normal((3, 7, 2)), 0.5, 0.25
    with jax.enable_x64(x64):
        gradients = jax.grad(loss, (0, 1, 2, 3), has_aux=True)
        results = on_both(cuda, gradients, *arrays, np.array([[9], [4]]))
    for got, expected in zip(*results, strict=True):
        assert got.dtype == ("float64" if x64 else "float32")
        assert_allclose(got, expected, atol=1e-11 if x64 else 1e-4, equal_nan=False)


def test_what_only_the_cpu_fuses_agrees_with_it(cuda, rng, monkeypatch):
    def loss(x, y):
        curved = sw.soft_dtw_hvp(x, y, (x, y))[1].sum()
        return curved + (sw.dilate(x, y) + sw.sharp_divergence(x, y) + sw.soft_dtw(x, y)).sum()

    monkeypatch.setattr("softwarp._operations.sharing.MOST_KEPT", 0)
    arrays = rng.standard_normal((3, 5, 2)), rng.standard_normal((4, 2))
    with jax.enable_x64():
        results = on_both(cuda, jax.value_and_grad(loss, (0, 1)), *arrays)
    for got, expected in zip(*results, strict=True):
        assert_allclose(got, expected, atol=1e-10, equal_nan=False)


def test_a_mapped_second_derivative_under_ranges_agrees_with_the_cpu(cuda, rng):
    band = np.array([[0, 2], [0, 3], [1, 4]])
    hessian = jax.vmap(jax.hessian(lambda cost: sw.soft_dtw_from_cost(cost, band=band)))
    (got,), (expected,) = on_both(cuda, hessian, rng.random((2, 3, 4)))
    assert expected.any()
    assert_allclose(got, expected, atol=1e-6, equal_nan=False)


def test_a_negative_length_of_32_bits_gives_nan(cuda):
    x = np.ones((2, 4, 1), np.float32)
    with cuda():
        values = jax.jit(lambda n: sw.soft_dtw(x, x, x_lengths=n))(np.array([-3, 3], np.int32))
        assert np.isnan(values).tolist() == [True, False]


def lowered_for_cuda(function, *arrays):
    return jax.jit(function).trace(*arrays).lower(lowering_platforms=("cuda",)).as_text()


@pytest.mark.parametrize(("pairs", "callbacks"), [(2, 1), (0, 0)])
def test_lowering_for_cuda_gives_one_callback_unless_the_batch_is_empty(pairs, callbacks):
    x = np.ones((pairs, 4, 1), np.float32)
    text = lowered_for_cuda(jax.grad(lambda x: sw.soft_dtw(x, x + 1).sum()), x)
    assert text.count("xla_buffer_python_gpu_callback") == callbacks
    assert "cpu_callback" not in text


def test_what_a_call_outside_jit_compiles_for_a_gpu_has_no_host_kernel(monkeypatch):
    from softwarp._adapters import jax as adapter
    from softwarp._adapters.jax import kernel as jax_kernel

    texts = []

    def eager(*arrays, **settings):
        texts.append(lowered_for_cuda(lambda *a: jax_kernel._jitted(*a, **settings), *arrays))
        return jax_kernel.eager(*arrays, **settings)

    monkeypatch.setattr(adapter._KERNEL, "impl", eager)
    sw.soft_dtw(jax.numpy.ones(3), jax.numpy.ones(4))
    assert [("gpu_callback" in text, "cpu_callback" in text) for text in texts] == [(True, False)]


FIRST_CALL = """
import jax, softwarp
x, y = jax.numpy.array([[1.0, 2, 2, 3], [1, 2, 3, 5]])
value, gradient = jax.jit(jax.value_and_grad(lambda x: softwarp.soft_dtw(x, y, gamma=0.0)))(x)
print(value.device.platform, value, gradient.tolist())
"""


@pytest.mark.parametrize("device", ["gpu"])
def test_the_first_call_of_a_process_loads_its_kernels_inside_xla(cuda):
    command = [sys.executable, "-c", FIRST_CALL]
    printed = subprocess.check_output(command, text=True, timeout=120)
    assert printed.strip() == "gpu 4.0 [0.0, 0.0, 0.0, -4.0]"
