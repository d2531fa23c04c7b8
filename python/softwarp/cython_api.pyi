"""Soft-DTW for Cython and Numba. cython_api.pxd declares the functions."""

__pyx_capi__: dict[str, object]
