"""A SavedModel, which holds its own copy of the sweep."""

import zipfile

import tensorflow as tf

import softwarp as sw
from release.record import FILES, assert_as_released, wave


def loss(x, y, x_lengths, gamma):
    options = {"metric": "euclidean", "band": 2, "warp_penalty": 0.1}
    return sw.soft_dtw(x, y, x_lengths=x_lengths, gamma=gamma, **options)


def load(folder):
    with zipfile.ZipFile(FILES / "saved_model.zip") as archive:
        archive.extractall(folder)
    return tf.saved_model.load(str(folder))


def inputs():
    x, y = tf.constant(wave(0, 2, 5, 2)), tf.constant(wave(1, 2, 6, 2))
    return {"x": x, "y": y, "x_lengths": tf.constant([5, 3])}


def results(function, gamma):
    x, y, x_lengths = inputs().values()
    with tf.GradientTape() as tape:
        tape.watch([x, y])
        values = function(x, y, x_lengths)
    return {"values": values, **tape.gradient(values, {"x": x, "y": y, "gamma": gamma})}


def test_a_saved_model_gives_the_same_values_and_gradients(tmp_path):
    model = load(tmp_path)
    found = results(model.loss, model.gamma)
    assert_as_released("saved_model", found)
    (served,) = model.signatures["serving_default"](**inputs()).values()
    assert_as_released("saved_model", {**found, "values": served})


def test_the_code_that_was_saved_still_agrees_with_its_saved_model():
    gamma = tf.Variable(0.6, dtype=tf.float64)
    assert_as_released("saved_model", results(lambda *series: loss(*series, gamma), gamma))
