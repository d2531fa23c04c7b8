"""Models saved with the loss, and with their optimizer in the middle of training."""

import keras
import numpy as np
import pytest

from release.record import FILES, assert_as_released, ranges, wave
from softwarp.keras import SoftDTWLoss

SETTINGS = {
    "masked": {
        "gamma": 0.3,
        "divergence": True,
        "divide_by_length": True,
        "metric": "euclidean",
        "band": 2,
        "warp_penalty": 0.1,
        "reduction": "sum",
        "name": "warping",
        "dtype": "float32",
    },
    "ranges": {"metric": "manhattan", "band": ranges(5, 6).tolist()},
}


def batch():
    x, y = np.float32(wave(0, 3, 5, 3)), np.float32(wave(1, 3, 6, 2))
    x[1, 3:] = x[2, 1] = 0
    return x, y


def load(name):
    return keras.saving.load_model(FILES / f"{name}.keras")


def results(name):
    with keras.device("cpu"):
        model = load(name)
        found = {"evaluate": np.float32(model.evaluate(*batch(), verbose=0))}
        history = model.fit(*batch(), epochs=3, shuffle=False, verbose=0).history
    found["fit"] = np.float32(history["loss"])
    found["kernel"], found["bias"] = model.get_weights()
    return found


@pytest.mark.parametrize("name", SETTINGS)
def test_a_model_evaluates_and_goes_on_training_to_the_same_numbers(name):
    assert_as_released(f"keras_{name}", results(name))


@pytest.mark.parametrize("name", SETTINGS)
def test_a_model_keeps_the_settings_of_its_loss(name):
    loss = load(name).loss
    assert type(loss) is SoftDTWLoss
    assert loss.get_config().items() >= SETTINGS[name].items()
