"""Train a Keras forecaster on the Soft-DTW divergence, on TensorFlow or as KERAS_BACKEND says."""

import keras
from trace_set import FUTURE, PAST, forecasting_task

from softwarp.keras import SoftDTWLoss

keras.utils.set_random_seed(0)
train, test = forecasting_task("train"), forecasting_task("test")

model = keras.Sequential(
    [keras.Input((PAST,)), keras.layers.Dense(64, "relu"), keras.layers.Dense(FUTURE)]
)
model.compile(keras.optimizers.Adam(0.01), SoftDTWLoss(gamma=0.1, divergence=True))

print(f"before  test divergence {model.evaluate(*test, verbose=0):8.3f}")
model.fit(*train, batch_size=20, epochs=20, verbose=0)
print(f"after   test divergence {model.evaluate(*test, verbose=0):8.3f}")
