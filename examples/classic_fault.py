"""Rebuild the classic fault of a Soft-DTW loss, and let the checker name it.

The soft minimum is taken in NumPy, where no tape records it. Every value is right and nothing
raises, but only the cost of the last cell is left to differentiate.
"""

import math

import tensorflow as tf

import softwarp as sw


def recurrence(x, y, softmin):
    total = {(-1, -1): tf.zeros((), x.dtype)}
    outside = tf.constant(math.inf, x.dtype)
    for i in range(len(x)):
        for j in range(len(y)):
            before = [total.get(cell, outside) for cell in [(i - 1, j - 1), (i - 1, j), (i, j - 1)]]
            total[i, j] = (x[i] - y[j]) ** 2 + softmin(tf.stack(before))
    return total[len(x) - 1, len(y) - 1]


def faulty(x, y):
    return recurrence(x, y, lambda totals: sw.softmin(totals.numpy()))


def mended(x, y):
    return recurrence(x, y, lambda totals: -tf.reduce_logsumexp(-totals))


x, y = tf.constant([[1, 2, 2, 7], [1, 2, 3, 8]], tf.float64)
for loss in faulty, mended, sw.soft_dtw:
    with tf.GradientTape() as tape:
        tape.watch(x)
        value = loss(x, y)
    print(f"value {value:.6f}, gradient {tape.gradient(value, x).numpy().round(3)}")
    print(sw.check_grad(loss, x, y, wrt="x"), end="\n\n")
