"""Tensors in lists and in the frameworks' other containers, and NumPy arrays among them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import reference
import softwarp as sw
from adapters.libraries import Torch
from adapters.problems import A, B

RAGGED = [A, B[:3]]
VALUES = [[float(reference.textbook(a, b).value) for b in RAGGED] for a in RAGGED]


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
def test_a_list_of_series_is_their_differentiable_stack(library, rng, compiled):
    x, y = rng.standard_normal((3, 4, 2)), rng.standard_normal((5, 2))
    lengths = [library.tensor(4), 3, library.tensor(2)]
    f = lambda a, b: sw.soft_dtw([a, x[1], b], y, x_lengths=lengths)  # noqa: E731
    f, args = library.compile(f) if compiled else f, (library.tensor(x[0]), library.tensor(x[2]))
    expected = [reference.textbook(a[:n], y) for a, n in zip(x, [4, 3, 2], strict=True)]
    assert isinstance(f(*args), library.kind)
    assert_allclose(library.numpy(f(*args)), [float(each.value) for each in expected], rtol=1e-12)
    first, last = map(library.numpy, library.grad(f)(*args))
    reference.assert_gradient(first, expected[0].gx)
    reference.assert_gradient(last, np.pad(expected[2].gx, ((0, 2), (0, 0))))


def test_nested_lists_of_numbers_and_tensors_are_costs_series_and_directions(library):
    cost = [[1.0, 2.0], [0.5, 3.0]]
    (slope,) = library.grad(lambda c: sw.soft_dtw_from_cost([[1, 2], [c, 3]]))(library.tensor(0.5))
    assert library.numpy(slope) == pytest.approx(reference.Paths(cost).derivative()[1, 0])

    steps = [library.tensor(step) for step in A]
    _, (gx, _) = sw.soft_dtw_value_and_grad(steps, B)
    reference.assert_gradient(library.numpy(gx), reference.textbook(A, B).gx)
    row, _ = sw.soft_dtw_hvp(A, B, ([steps[0], 0, 0, 0], [0, 0, 0, 0]))
    assert_allclose(library.numpy(row), [1.757263, -0.317963, -0.092835, -0.018452], atol=1e-6)
    assert_allclose(library.numpy(sw.cdist([steps, B[:3]])), VALUES, rtol=1e-12)


def test_a_list_in_bfloat16_is_computed_in_float32(library):
    series = [library.tensor(np.float32(a)[:, None], "bfloat16") for a in (A, B)]
    values = library.numpy(sw.soft_dtw(series, np.float32(B)))
    assert values.dtype == np.float32
    assert_allclose(values, [float(reference.textbook(a, B).value) for a in (A, B)], rtol=1e-6)


def test_a_list_of_unequal_tensors_is_told_to_pad(library):
    with pytest.raises(
        ValueError, match=r"^dilate: y is not a rectangular.*\(4,\) and \(3,\); pad"
    ):
        sw.dilate(A, [library.tensor(series) for series in RAGGED])


def test_a_list_of_lengths_does_not_change_the_kind_of_the_result(library):
    value = sw.soft_dtw(np.array([A])[..., None], B, x_lengths=[library.tensor(4)])
    assert type(value) is np.ndarray
    assert value == pytest.approx(-0.895444, abs=1e-6)


def test_a_mask_beside_tensors_counts(library):
    masked = np.ma.masked_array(A, [0, 1, 0, 0])[:, None]
    values = sw.soft_dtw([masked, library.tensor(A)[:, None]], B)
    assert_allclose(library.numpy(values), [np.nan, -0.895444], atol=1e-6)


def aligned_zeros(count, dtype):
    """JAX reads an array where it lies only if that is on a cache line."""
    room = np.zeros(count + 16, dtype)
    start = -room.ctypes.data % 64 // room.itemsize
    return room[start : start + count]


@pytest.mark.parametrize("function", [sw.soft_dtw, sw.dilate, sw.sharp_divergence])
@pytest.mark.parametrize("way", ["torch", "torch.compile", "jax", "tensorflow"])
def test_numpy_arguments_may_be_reused_before_the_backward_pass(request, function, way):
    x, y, lengths = np.arange(4.0)[None, :, None], aligned_zeros(2, "f8"), aligned_zeros(1, "i8")
    lengths[:] = 4
    steps = 1e-6 * np.eye(4)[..., None]
    expected = (function(x + steps, y) - function(x - steps, y)) / 2e-6

    def f(x, y, lengths):
        return function(x, y, x_lengths=lengths)[0]

    def overwrite():
        y[:], lengths[:] = 7, 2

    if way == "jax":
        import jax

        request.getfixturevalue("jax_in_float64")
        _, pull = jax.vjp(lambda x: f(x, y, lengths), jax.numpy.asarray(x))
        overwrite()
        (gradient,) = pull(1.0)
    elif way == "tensorflow":
        import tensorflow as tf

        with tf.GradientTape() as tape:
            value = f(x := tf.Variable(x), y, lengths)
        overwrite()
        gradient = tape.gradient(value, x)
    else:
        x = Torch().tensor(x).requires_grad_()
        value = (f if way == "torch" else Torch().compile(f))(x, y, lengths)
        overwrite()
        value.backward()
        gradient = x.grad
    assert_allclose(np.ravel(gradient), expected, atol=1e-7)


def packed(tensors):
    return Torch().module.nn.utils.rnn.pack_sequence(tensors[::-1], enforce_sorted=False)


def nested(layout):
    torch = Torch().module
    return lambda tensors: torch.nested.as_nested_tensor(
        tensors[::-1], layout=getattr(torch, layout)
    )


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@pytest.mark.parametrize(
    ("container", "way_out"),
    [
        (packed, "a PackedSequence; pad_packed_sequence"),
        (nested("strided"), "sparse or nested.*to_padded_tensor"),
        (nested("jagged"), "sparse or nested.*to_padded_tensor"),
    ],
    ids=["packed", "nested", "jagged"],
)
def test_ragged_containers_of_pytorch_are_data_sets_and_no_batches(container, way_out):
    torch = Torch()
    tensors = [torch.tensor(np.array(series)[:, None]).requires_grad_() for series in RAGGED]
    values = sw.cdist(container(tensors), [B])
    values.sum().backward()
    for tensor, series, value in zip(tensors, RAGGED, torch.numpy(values)[::-1], strict=True):
        expected = reference.textbook(series, B)
        assert value == pytest.approx(float(expected.value))
        reference.assert_gradient(tensor.grad.numpy()[:, 0], expected.gx)
    with pytest.raises(TypeError, match=f"^divergence: x is {way_out}"):
        sw.divergence(container(tensors), tensors[0])


def test_a_symbolic_keras_tensor_is_sent_to_a_layer():
    import keras

    x = keras.Input((4, 1))
    for call in lambda: sw.soft_dtw(x, B), lambda: sw.soft_dtw([x], B), lambda: sw.cdist(x):
        with pytest.raises(TypeError, match=r"[xX] is a symbolic KerasTensor.*Lambda"):
            call()
    layer = keras.layers.Lambda(lambda x: sw.soft_dtw(x, np.float32(B)), output_shape=())
    value = keras.Model(x, layer(x))(np.float32([A])[..., None])
    assert keras.ops.convert_to_numpy(value) == pytest.approx(-0.895444, abs=1e-6)


@pytest.mark.filterwarnings("ignore:The PyTorch API of MaskedTensors")
def test_other_containers_of_the_frameworks_name_their_way_out():
    import jax
    import torch
    from jax.experimental import sparse

    for value, message in [
        (torch.masked.masked_tensor(torch.eye(2), torch.eye(2) > 0), "a MaskedTensor.*to_tensor"),
        (jax.new_ref(jax.numpy.eye(2)), r"a mutable jax.Ref"),
        (sparse.BCOO.fromdense(jax.numpy.eye(2)), "sparse.*todense"),
    ]:
        for function in sw.soft_dtw_from_cost, sw.cdist:
            with pytest.raises(TypeError, match=rf"^{function.__name__}: \w+ is {message}"):
                function(value)
