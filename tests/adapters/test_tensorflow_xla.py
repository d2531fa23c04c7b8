"""The custom call in TensorFlow: where it is taken, extents that XLA learns late, and saving."""

import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import reference
import softwarp as sw
from adapters.libraries import TensorFlow
from adapters.problems import A, B
from sampling import EVERYTHING

TF = TensorFlow()


def compiled(f, *specs):
    return tf.function(f, input_signature=specs or None, autograph=False, jit_compile=True)


@pytest.mark.parametrize(("steps", "operation"), [(4, "XlaCallModule"), (None, "PyFuncStateless")])
def test_a_plain_graph_takes_the_handler_if_its_shapes_are_known(steps, operation):
    f = tf.function(lambda a: sw.soft_dtw(a, B), input_signature=[tf.TensorSpec([steps])])
    assert f(A).numpy() == pytest.approx(reference.textbook(A, B).value)
    text = str(f.get_concrete_function().graph.as_graph_def())
    assert [name for name in ("XlaCallModule", "PyFuncStateless") if name in text] == [operation]


def test_a_plain_graph_drops_a_loss_that_nothing_reads():
    @tf.function(autograph=False)
    def f(a, length):
        sw.soft_dtw(a, a, x_lengths=length)
        return length

    assert f(tf.constant(A), tf.constant(9)) == 9  # a length that would be refused


@pytest.mark.parametrize(
    ("other", "message"),
    [((3, 4, 1), "the batch axes do not broadcast"), ((2, 4, 2), "x has 1 channels and y has 2")],
)
def test_extents_that_clash_when_they_become_known_are_refused(other, message):
    f = compiled(sw.soft_dtw, *[tf.TensorSpec([None] * 3)] * 2)
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"soft_dtw: {message}"):
        f(tf.ones((2, 4, 1)), tf.ones(other))


def test_a_bad_length_under_a_sum_spoils_the_shared_gradient_and_no_other_pair(rng):
    x, y = tf.constant(rng.normal(size=(2, 4, 1))), tf.constant(B, tf.float64)
    f = lambda x, y, n: TF.grad(lambda x, y: sw.soft_dtw(x, y, x_lengths=n))(x, y)  # noqa: E731
    specs = tf.TensorSpec((None, 4, 1), tf.float64), tf.TensorSpec(4, tf.float64)
    gx, gy = compiled(f, *specs, tf.TensorSpec([None], tf.int32))(x, y, [4, 5])
    reference.assert_gradient(gx[0].numpy(), reference.textbook(x[0], B).gx)
    assert np.isnan(gx[1]).all()
    assert np.isnan(gy).all()


OF_SOME_PAIRS = {
    "ragged": lambda x, y, lengths, _: sw.divergence(x, y, x_lengths=lengths),
    "a template": lambda x, _, n, all_y: sw.soft_dtw(x, all_y[0], x_lengths=n, metric="cosine"),
    "all pairs": lambda x, y, *_: sw.cdist(x, y),
}


@pytest.mark.parametrize("name", OF_SOME_PAIRS)
def test_a_batch_whose_size_depends_on_the_data(rng, name):
    def step(x, y, lengths, kept):
        with tf.GradientTape() as tape:
            tape.watch([x, y])
            values = OF_SOME_PAIRS[name](*[tf.boolean_mask(a, kept) for a in (x, y, lengths)], y)
            total = tf.reduce_sum(values * values)
        return values, *map(tf.convert_to_tensor, tape.gradient(total, [x, y]))

    x, y = rng.normal(size=(2, 5, 6, 2))
    x[[1, 4]] = np.nan
    arrays = [*map(tf.constant, (x, y, [3, 0, 5, 6, 9], [True, False, True, True, False]))]
    for got, expected in zip(compiled(step)(*arrays), step(*arrays), strict=True):
        assert_allclose(got, expected, rtol=1e-12, atol=1e-14, equal_nan=False)


@pytest.mark.parametrize("handler", [True, False])
def test_steps_whose_number_depends_on_the_data_are_refused(monkeypatch, handler):
    monkeypatch.setattr("softwarp._core.targets.can_serve", lambda *_, **__: handler)
    f = compiled(lambda a: sw.soft_dtw(tf.boolean_mask(a, a > 1), B))
    with pytest.raises(tf.errors.OpError, match=r"dynamic.dimension"):
        f(tf.constant(A))


@pytest.mark.parametrize("steps", [4, None])
def test_xla_is_told_that_the_arrays_are_row_major(steps):
    """The CPU would keep to that anyway, and a GPU would not."""
    specs = tf.TensorSpec((2, steps, 3)), tf.TensorSpec(())
    f = compiled(lambda x, gamma: sw.soft_dtw_value_and_grad(x, x, gamma=gamma), *specs)
    text = f.experimental_get_compiler_ir(tf.ones((2, 4, 3)), tf.ones(()))()
    assert "operand_layout_constraints={f32[2,4,3]{2,1,0}, f32[2,4,3]{2,1,0}, f32[]}" in text


LOAD = """
import sys
{}
import tensorflow as tf
model, a = tf.saved_model.load(sys.argv[1]), tf.constant([[1.0, 2, 2, 3]])
for f in [model.f] + [lambda a, f=f: f(a)["output_0"] for f in model.signatures.values()]:
    with tf.GradientTape() as tape:
        tape.watch(a)
        value = f(a)
    print(float(value), float(tape.gradient(value, a)[0, 3]))
"""


def loaded_results(folder, prelude):
    command = [sys.executable, "-c", LOAD.format(prelude), str(folder)]
    return np.float64([*map(str.split, subprocess.check_output(command, text=True).splitlines())])


def test_functions_that_have_run_compiled_are_saved_to_load_without_softwarp(tmp_path):
    from softwarp.keras import SoftDTWLoss

    template, loss = np.float32(B), SoftDTWLoss(0.5, reduction="sum")
    losses = {
        "shared": lambda a: tf.reduce_sum(sw.soft_dtw(a[..., None], template)),
        "keras": lambda a: loss(template[None], a),
    }
    if EVERYTHING:  # its plain sweep takes as long to save and load as all the others
        losses["fused"] = lambda a: tf.reduce_sum(sw.dilate(a[..., None], template, alpha=1))
    module = tf.Module()
    module.all = {name: compiled(f, tf.TensorSpec((None, 4))) for name, f in losses.items()}
    module.all["graph"] = tf.function(losses["shared"], input_signature=[tf.TensorSpec((1, 4))])
    module.f = module.all["shared"]
    module.all["keras"]([A])
    loss.gamma = 1.0  # which the graph follows
    before = [f([A]).numpy() for f in module.all.values()]
    signatures = {name: f.get_concrete_function() for name, f in module.all.items()}
    tf.saved_model.save(module, str(tmp_path), signatures=signatures)

    assert b"XlaCallModule" not in (tmp_path / "saved_model.pb").read_bytes()
    expected = reference.textbook(A, B)
    got = loaded_results(tmp_path, "sys.modules['softwarp'] = None")
    wanted = [[expected.value, expected.gx[3]]] * (1 + len(signatures))
    assert_allclose(got, np.float64(wanted), rtol=1e-5)
    assert [f([A]).numpy() for f in module.all.values()] == before
    assert "softwarp_v1" in module.f.experimental_get_compiler_ir(tf.constant([A, B]))()


def test_with_an_option_that_the_plain_sweep_lacks_a_saved_model_needs_the_import(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("softwarp._adapters.tensorflow.sweep._HONOURED", {"gamma", "warp_penalty"})
    module = tf.Module()
    module.f = compiled(lambda a: sw.soft_dtw(a[0], B, band=1), tf.TensorSpec((1, None)))
    module.f([A])
    tf.saved_model.save(module, str(tmp_path), signatures=module.f.get_concrete_function())

    assert b"XlaCallModule" in (tmp_path / "saved_model.pb").read_bytes()
    expected = reference.textbook(A, B, band=1)
    got = loaded_results(tmp_path, "import softwarp")
    assert_allclose(got, np.float64([[expected.value, expected.gx[3]]] * 2), rtol=1e-5)
