"""A band that is a float stays one on its way through each compiler."""

import numpy as np
import pytest

import softwarp as sw
from reference import assert_gradient, textbook


def test_compiled_gradients_are_those_of_the_radius(library, rng):
    x, y = rng.normal(size=(12, 2)), rng.normal(size=(15, 2))
    gradients = library.grad(library.compile(lambda x, y: sw.soft_dtw(x, y, band=0.1)))
    gx, _ = gradients(library.tensor(x), library.tensor(y))
    assert_gradient(library.numpy(gx), textbook(x, y, band=2).gx)


def test_torch_compiles_a_fraction_that_changes_and_lengths_that_do(rng):
    import torch

    torch.compiler.reset()
    compiled = torch.compile(sw.soft_dtw, fullgraph=True, dynamic=True, backend="aot_eager")
    for steps, band, radius in (20, 0.1, 2), (20, 0.3, 6), (30, 0.3, 9), (30, 0.05, 2), (30, 1, 1):
        x, y = np.sort(rng.normal(size=(2, steps))) + np.array([[0], [1]])
        value = compiled(torch.tensor(x), torch.tensor(y), band=band)
        assert value.item() == pytest.approx(float(textbook(x, y, band=radius).value))


def test_torch_keeps_a_fraction_that_is_computed_from_a_symbolic_length(rng):
    import torch

    def within_three_steps(x, y):
        return sw.soft_dtw(x, y, band=3 / len(x))

    torch.compiler.reset()
    compiled = torch.compile(within_three_steps, fullgraph=True, dynamic=True, backend="aot_eager")
    for steps in 20, 30:
        x, y = rng.normal(size=(2, steps))
        value = compiled(torch.tensor(x), torch.tensor(y))
        assert value.item() == pytest.approx(float(textbook(x, y, band=3).value))


def test_xla_in_tensorflow_takes_it_of_lengths_that_it_learns_late(rng):
    import tensorflow as tf

    spec = tf.TensorSpec([None, 1], tf.float64)
    compiled = tf.function(lambda x, y: sw.soft_dtw(x, y, band=0.1), [spec, spec], jit_compile=True)
    for steps, radius in (10, 1), (35, 4):
        x, y = rng.normal(size=(2, steps, 1))
        assert compiled(x, y).numpy() == pytest.approx(float(textbook(x, y, band=radius).value))


def test_a_tensor_serves_unless_it_is_traced(rng):
    import jax

    x, y = rng.standard_normal((2, 20), np.float32)
    expected = float(textbook(x, y, band=2).value)
    assert sw.soft_dtw(x, y, band=jax.numpy.asarray(0.1)) == pytest.approx(expected, rel=1e-5)
    with pytest.raises(TypeError, match="must be a Python float; mark it static"):
        jax.jit(sw.soft_dtw)(x, y, band=0.1)
