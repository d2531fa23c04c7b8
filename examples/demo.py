"""Fit a series to one of the UCR Trace set by gradient descent, and draw an alignment."""

import time
from importlib import metadata

import numpy as np

import softwarp as sw
from softwarp import plot

GAMMA, STEPS, RATE, MOMENTUM = 0.1, 200, 0.02, 0.9

trace = np.load(metadata.distribution("tslearn").locate_file("tslearn/.cached_datasets/Trace.npz"))
target, relative = trace["X_train"][trace["y_train"] == 1][[0, 3], :, 0]

fit, velocity = np.zeros_like(target), np.zeros_like(target)
start = time.perf_counter()
for step in range(STEPS + 1):
    loss, (gradient, _) = sw.divergence_value_and_grad(fit, target, gamma=GAMMA)
    velocity = MOMENTUM * velocity - RATE * gradient
    fit += velocity
    if step % 40 == 0:
        print(f"step {step:3}  divergence {loss:9.4f}")
each = (time.perf_counter() - start) / (STEPS + 1)
print(f"{each * 1e3:.2f} ms a step on {len(fit)} x {len(target)}, with {sw.build_info()['isa']}")

axes = plot.alignment(target, relative, gamma=GAMMA, labels=("the target", "a series of its class"))
axes.figure.savefig("alignment.png", dpi=100)
print("saved alignment.png")
