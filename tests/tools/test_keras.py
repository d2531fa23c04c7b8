"""The Keras loss. A process has one back end, so the last test runs this file on the others."""

import json
import os
import subprocess
import sys

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import reference
import softwarp as sw
from adapters.libraries import LIBRARIES
from adapters.problems import A, B
from softwarp.keras import DILATELoss, SoftDTWLoss

BACKEND = keras.backend.backend()
OPTIONS = {"gamma": 0.3, "metric": "euclidean", "band": 2, "warp_penalty": 0.1}


@pytest.fixture(autouse=True)
def seeded():
    keras.utils.set_random_seed(0)


def as_numpy(tensor):
    return keras.ops.convert_to_numpy(tensor)


class Shift(keras.layers.Layer):
    """Adds a weight to each entry, so that one step of descent shows the loss's gradient."""

    supports_masking = True

    def build(self, shape):
        self.shift = self.add_weight(shape[1:], "zeros")

    def call(self, inputs):
        return inputs + self.shift


def one_step(loss, x, y, *, before=(), jit_compile=False, **fit_options):
    """Return the loss of one batch, and its gradient summed over the samples."""
    shift = Shift()
    model = keras.Sequential([keras.Input(x.shape[1:]), *before, shift])
    model.compile(keras.optimizers.SGD(1.0), loss, jit_compile=jit_compile, auto_scale_loss=False)
    history = model.fit(x, y, shuffle=False, verbose=0, **fit_options)
    return history.history["loss"][0], -shift.get_weights()[0]


@pytest.mark.parametrize(
    ("channels", "jit_compile"), [((), False), ((2,), BACKEND != "torch")], ids=["n", "n, d"]
)
def test_fit_descends_the_textbook_gradient_with_sample_weights(rng, channels, jit_compile):
    x, y = (rng.standard_normal((3, n, *channels), np.float32) for n in (6, 5))
    weights = np.float32([2, 0, 0.5])
    value, gradient = one_step(
        SoftDTWLoss(**OPTIONS), x, y, jit_compile=jit_compile, sample_weight=weights
    )
    solutions = [reference.textbook(a, b, **OPTIONS) for a, b in zip(x, y, strict=True)]
    assert value == pytest.approx(float(weights @ [s.value for s in solutions]) / 3, rel=1e-6)
    reference.assert_gradient(gradient, np.tensordot(weights, [s.gx for s in solutions], 1) / 3)


@pytest.mark.parametrize("target_steps", [6, 4], ids=["masked alike", "whole"])
def test_fit_leaves_out_masked_steps_wherever_they_lie(rng, target_steps):
    x, y = (rng.standard_normal((4, n, 2), np.float32) for n in (6, target_steps))
    used = np.array([[1, 1, 1, 1, 0, 0], [0, 0, 1, 1, 1, 1], [1, 0, 1, 0, 0, 1], [0] * 6], bool)
    x[~used] = 0
    if target_steps == 6:
        y[~used] = np.nan
    loss = SoftDTWLoss(divergence=True, divide_by_length=True)
    value, gradient = one_step(
        loss, x, y, before=[keras.layers.Masking()], jit_compile=BACKEND == "jax"
    )

    values, expected = [], np.zeros((6, 2))
    for a, b, kept in zip(x[:3], y, used, strict=False):
        a, b = a[kept], b[kept] if target_steps == 6 else b
        solution, steps = reference.textbook_divergence(a, b), (len(a) + len(b)) / 2
        values.append(float(solution.value) / steps)
        expected[kept] += solution.gx / steps / 3
    assert value == pytest.approx(np.mean(values), rel=1e-6)
    reference.assert_gradient(gradient, expected)


def test_a_target_may_have_a_mask_of_its_own():
    target = keras.layers.Masking()(np.float32([[0, *B, 0]])[..., None])
    assert as_numpy(SoftDTWLoss()(target, [A])) == pytest.approx(-0.895444, abs=1e-6)


def test_batches_of_unknown_size_and_length_share_one_model(rng):
    batches = [
        (rng.standard_normal((size, n, 1), np.float32), rng.standard_normal((size, m), np.float32))
        for size, n, m in [(3, 5, 5), (2, 6, 4), (1, 3, 7)]
    ]
    model = keras.Sequential(
        [keras.Input((None, 1)), keras.layers.Masking(), keras.layers.Dense(1)]
    )
    model.set_weights([np.ones((1, 1)), np.zeros(1)])
    model.compile(keras.optimizers.SGD(0.0), SoftDTWLoss())
    history = model.fit((batch for batch in batches), steps_per_epoch=3, shuffle=False, verbose=0)
    values = [
        reference.textbook(*pair).value for x, y in batches for pair in zip(x, y, strict=True)
    ]
    assert history.history["loss"][0] == pytest.approx(float(np.mean(values)), rel=1e-6)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_trains_on_a_loss_past_the_range_of_float16(policy):
    x, y = 256 * np.float32([[A], [B]])
    keras.config.set_dtype_policy(policy)
    try:
        value, gradient = one_step(SoftDTWLoss(), x, y, jit_compile=BACKEND == "jax")
    finally:
        keras.config.set_dtype_policy("float32")
    expected = reference.textbook(x[0], y[0])
    assert value == pytest.approx(float(expected.value), rel=1e-6)
    assert_allclose(gradient, np.float64(expected.gx), rtol=2**-8)


def test_a_loaded_model_goes_on_training_as_the_saved_one_does(rng, tmp_path):
    x, y = rng.standard_normal((4, 3), np.float32), rng.standard_normal((4, 5), np.float32)
    loss = SoftDTWLoss(divergence=True, divide_by_length=True, reduction="sum", **OPTIONS)
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(5)])
    model.compile(keras.optimizers.SGD(0.1, momentum=0.5), loss)
    before = model.train_on_batch(x, y)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert vars(loaded.loss).items() >= OPTIONS.items()
    saved, restored = (m.fit(x, y, epochs=3, shuffle=False, verbose=0) for m in (model, loaded))
    assert restored.history == saved.history
    assert saved.history["loss"][-1] < before


def test_a_band_of_ranges_and_a_dtype_survive_serialisation():
    band = np.array([[0, 1], [0, 2], [1, 4], [3, 4]])
    config = keras.losses.serialize(SoftDTWLoss(band=band, reduction=None, dtype="float16"))
    losses = as_numpy(keras.losses.deserialize(config)([B, A], [A, A]))
    expected = [reference.textbook(A, target, band=band).value for target in (B, A)]
    assert_allclose(losses, np.float16(expected), strict=True)


def fit_while_changing(changes, jit_compile, kind=SoftDTWLoss, **settings):
    """Return the loss of each epoch of a model that learns nothing, and the model."""
    model = keras.Sequential([keras.Input((4,)), Shift()])
    model.compile(keras.optimizers.SGD(0.0), loss := kind(), jit_compile=jit_compile, **settings)

    def change(epoch, _):
        for name, value in changes[epoch].items():
            setattr(loss, name, value)

    callbacks = [keras.callbacks.LambdaCallback(on_epoch_begin=change)]
    history = model.fit(
        *np.float32([[A], [B]]), epochs=len(changes), callbacks=callbacks, verbose=0
    )
    return history.history["loss"], model


@pytest.mark.parametrize("jit_compile", [False, True][: 1 + (BACKEND != "torch")])
@pytest.mark.parametrize("steps", [1, 2][: 1 + (BACKEND == "tensorflow")])  # 2 is a loop there
def test_gamma_and_the_penalty_are_annealed_by_a_callback(jit_compile, steps):
    changes = [{}, {"gamma": np.float32(0.25)}, {"gamma": 2, "warp_penalty": 0.5}]
    losses, model = fit_while_changing(changes, jit_compile, steps_per_execution=steps)
    assert_allclose(losses, [float(reference.textbook(A, B, **c).value) for c in changes], 1e-6)
    config = json.loads(json.dumps(model.loss.get_config()))
    assert (config["gamma"], config["warp_penalty"]) == (2, 0.5)


@pytest.mark.parametrize("jit_compile", [False, True][: 1 + (BACKEND != "torch")])
def test_another_setting_takes_effect_or_says_to_compile_again(jit_compile):
    expected = float(reference.textbook(A, B, band=0).value)
    changes = [{}, {"band": 0}]
    if BACKEND != "tensorflow":
        assert fit_while_changing(changes, jit_compile)[0][1] == pytest.approx(expected)
    elif jit_compile:
        with pytest.warns(RuntimeWarning, match="another band now gives NaN; call model.compile"):
            assert np.isnan(fit_while_changing(changes, jit_compile)[0][1])
    else:
        with pytest.raises(Exception, match=r"changed after compiling; call model\.compile"):
            fit_while_changing(changes, jit_compile)

    _, model = fit_while_changing([{}], jit_compile=False)
    model.loss.band = 0
    model.compile(model.optimizer, model.loss)
    assert model.train_on_batch(*np.float32([[A], [B]])) == pytest.approx(expected)


def timing_of(x, y, **options):
    lags = np.subtract.outer(range(len(x)), range(len(y))) ** 2
    return float((reference.textbook(x, y, **options).alignment * lags).mean())


@pytest.mark.parametrize("jit_compile", [False, True][: 1 + (BACKEND != "torch")])
def test_alpha_is_annealed_by_a_callback(jit_compile):
    losses, _ = fit_while_changing([{}, {"alpha": 0}, {"alpha": 1}], jit_compile, DILATELoss)
    shape, timing = float(reference.textbook(A, B).value), timing_of(A, B)
    assert_allclose(losses, [(shape + timing) / 2, timing, shape], 1e-5)


def dilate_by_textbook(x, y):
    options = {"gamma": 0.5, "band": 2}
    return 0.3 * float(reference.textbook(x, y, **options).value) + 0.7 * timing_of(x, y, **options)


def sharp_by_textbook(x, y):
    def expected_cost(x, y):
        return (reference.textbook(x, y, gamma=0.5).alignment * np.subtract.outer(x, y) ** 2).sum()

    return float(expected_cost(x, y) - expected_cost(x, x) / 2 - expected_cost(y, y) / 2)


@pytest.mark.parametrize(
    ("kind", "settings", "textbook"),
    [
        (DILATELoss, {"alpha": 0.3, "band": 0.3}, dilate_by_textbook),
        (SoftDTWLoss, {"divergence": "sharp"}, sharp_by_textbook),
    ],
    ids=["dilate", "sharp"],
)
def test_second_order_losses_fit_forecasts_and_are_saved(kind, settings, textbook, rng, tmp_path):
    x, y = rng.standard_normal((2, 3, 6), np.float32)
    model = keras.Sequential([keras.Input((6,)), keras.layers.Identity()])
    model.compile("sgd", kind(gamma=0.5, **settings))
    model.save(tmp_path / "model.keras")
    loss = keras.saving.load_model(tmp_path / "model.keras").loss
    value, gradient = one_step(loss, x, y, jit_compile=BACKEND != "torch")

    def mean_after(shift):
        return np.mean([textbook(a + shift, np.float64(b)) for a, b in zip(x, y, strict=True)])

    assert value == pytest.approx(mean_after(np.zeros(6)), rel=1e-5)
    differences = [(mean_after(step) - mean_after(-step)) / 2e-6 for step in 1e-6 * np.eye(6)]
    assert_allclose(gradient, differences, atol=1e-4)


def test_repr_shows_the_settings():
    assert repr(SoftDTWLoss(0.1, "sharp", band=0.25)) == (
        "SoftDTWLoss(gamma=0.1, divergence='sharp', metric='sqeuclidean', band=0.25, "
        "reduction='sum_over_batch_size')"
    )
    assert repr(DILATELoss(alpha=0.8)).startswith("DILATELoss(alpha=0.8, gamma=1.0, ")


def test_a_compiled_function_that_assigns_gamma_keeps_its_own():
    loss, (x, y) = SoftDTWLoss(), np.float32([[A], [B]])

    def with_gamma(gamma):
        def f(x):
            loss.gamma = gamma
            return loss(y, x)

        return f if BACKEND == "torch" else LIBRARIES[BACKEND]().compile(f)

    functions = {gamma: with_gamma(gamma) for gamma in (1.0, 0.1)}
    for _ in range(2):
        for gamma, f in functions.items():
            assert as_numpy(f(x)) == pytest.approx(
                float(reference.textbook(A, B, gamma=gamma).value)
            )
        loss.gamma = 5.0


def test_a_variable_is_read_as_a_tensor_each_time():
    loss, prediction = SoftDTWLoss(), keras.Variable([A])
    loss.gamma = keras.Variable(1.0)
    loss.gamma.assign(0.5)
    expected = reference.textbook(A, B, gamma=0.5)
    assert as_numpy(loss([B], prediction)) == pytest.approx(float(expected.value))
    assert keras.ops.is_tensor(sw.soft_dtw(keras.Variable(A), B))
    if BACKEND == "tensorflow":
        import tensorflow as tf

        with tf.GradientTape() as tape:
            value = loss([B], prediction)
        reference.assert_gradient(tape.gradient(value, prediction).numpy()[0], expected.gx)


def test_a_mask_of_numpy_hides_its_entries():
    masked = np.ma.masked_array([A, A], [[0, 1, 0, 0], [0] * 4])
    losses = SoftDTWLoss(reduction=None)([B, B], masked)
    assert_allclose(as_numpy(losses), [np.nan, -0.895444], atol=1e-6)


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match=r"^SoftDTWLoss: gamma must be a number"):
        SoftDTWLoss(keras.Variable(1.0))
    with pytest.raises(ValueError, match=r"^SoftDTWLoss: gamma must not be negative"):
        SoftDTWLoss(-1)
    with pytest.raises(ValueError, match=r"^SoftDTWLoss: gamma must not be negative"):
        SoftDTWLoss().gamma = -1
    with pytest.raises(ValueError, match=r"^SoftDTWLoss: sample_weight must have shape \(batch,\)"):
        SoftDTWLoss()([B], [A], sample_weight=[A])
    with pytest.raises(ValueError, match=r"^SoftDTWLoss: y_pred has 1 channels and y_true has 2"):
        SoftDTWLoss()(np.ones((1, 4, 2)), [A])
    with pytest.raises(ValueError, match=r"^DILATELoss: alpha must be from 0 to 1"):
        DILATELoss().alpha = 2
    with pytest.raises(ValueError, match=r"^DILATELoss: x_slack and y_slack must be 0"):
        DILATELoss(x_slack=1)
    with pytest.raises(TypeError, match=r"^SoftDTWLoss: divergence must be .* 'sharp', got 'soft'"):
        SoftDTWLoss().divergence = "soft"


@pytest.mark.parametrize("backend", [name for name in LIBRARIES if name != BACKEND])
def test_another_back_end_with_no_other_framework_installed(backend):
    absent = {*LIBRARIES, "sklearn", "pandas", "matplotlib"} - {backend}
    code = (
        "import pytest; from importlib.machinery import PathFinder; find = PathFinder.find_spec;"
        f"PathFinder.find_spec = lambda name, *a: None if name in {absent} else find(name, *a);"
        "exit(pytest.main())"
    )
    command = [sys.executable, "-c", code, "-q", __file__, "-k", "not another_back_end"]
    environment = {**os.environ, "KERAS_BACKEND": backend}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
