"""Train a JAX forecaster on the Soft-DTW divergence, with the whole step compiled."""

import jax
import numpy as np
from trace_set import FUTURE, PAST, forecasting_task

import softwarp as sw

RATE, MOMENTUM = 0.002, 0.9

rng = np.random.default_rng(0)
weights = [rng.normal(0, 0.1, shape).astype(np.float32) for shape in [(PAST, 64), (64, FUTURE)]]
velocities = [np.zeros_like(weight) for weight in weights]
train, test = forecasting_task("train"), forecasting_task("test")


@jax.jit
def loss(weights, past, future):
    forecast = jax.nn.relu(past @ weights[0]) @ weights[1]
    return sw.divergence(forecast[..., None], future[..., None], gamma=0.1).mean()


@jax.jit
def descend(weights, velocities, batch):
    gradients = jax.grad(loss)(weights, *batch)
    velocities = jax.tree.map(lambda v, g: MOMENTUM * v - RATE * g, velocities, gradients)
    return jax.tree.map(jax.numpy.add, weights, velocities), velocities


for step in range(101):
    if step % 25 == 0:
        print(f"step {step:3}  test divergence {loss(weights, *test):8.3f}")
    weights, velocities = descend(weights, velocities, train)
