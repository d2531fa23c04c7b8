"""Fits a short series to a longer one, by gradient descent on the Soft-DTW divergence."""

import numpy as np

from libc.stdio cimport printf
from softwarp cimport cython_api as sw


def fit(double[::1] series, const double[::1] target, double gamma, int steps):
    cdef double[::1] gradient = np.empty_like(series)
    cdef double loss = 0
    cdef int status = sw.OK
    cdef Py_ssize_t step, i

    with nogil:
        for step in range(steps + 1):
            status = sw.divergence_f64(
                &series[0], len(series), &target[0], len(target), 1,
                gamma, sw.SQEUCLIDEAN, sw.NO_BAND, 0, &loss, &gradient[0], NULL)
            if status != sw.OK:
                break
            if step % 25 == 0:
                printf("step %3zd  divergence %.6f\n", step, loss)
            for i in range(len(series)):
                series[i] -= 0.1 * gradient[i]

    if status != sw.OK:
        raise RuntimeError(sw.last_error().decode())


def main():
    fit(np.zeros(40), np.sin(np.arange(60) / 6), gamma=0.1, steps=100)
