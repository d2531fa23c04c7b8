"""Train a TensorFlow forecaster on the Soft-DTW divergence, with a tape inside a graph."""

import numpy as np
import tensorflow as tf
from trace_set import FUTURE, PAST, forecasting_task

import softwarp as sw

RATE, MOMENTUM = 0.002, 0.9

rng = np.random.default_rng(0)
weights = [tf.Variable(np.float32(rng.normal(0, 0.1, s))) for s in [(PAST, 64), (64, FUTURE)]]
velocities = [tf.Variable(tf.zeros_like(weight)) for weight in weights]
train, test = (list(map(tf.constant, forecasting_task(split))) for split in ("train", "test"))


def loss(past, future):
    forecast = tf.nn.relu(past @ weights[0]) @ weights[1]
    return tf.reduce_mean(sw.divergence(forecast[..., None], future[..., None], gamma=0.1))


@tf.function
def descend(batch):
    with tf.GradientTape() as tape:
        value = loss(*batch)
    gradients = tape.gradient(value, weights)
    for weight, velocity, gradient in zip(weights, velocities, gradients, strict=True):
        weight.assign_add(velocity.assign(MOMENTUM * velocity - RATE * gradient))


for step in range(101):
    if step % 25 == 0:
        print(f"step {step:3}  test divergence {loss(*test):8.3f}")
    descend(train)
