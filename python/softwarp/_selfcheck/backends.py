"""The back ends and frameworks of this machine."""

import contextlib
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import softwarp as sw
from softwarp._core import Array
from softwarp._selfcheck.cases import Case, sharded_cases
from softwarp.gradcheck import Report


class Backend(NamedTuple):
    """A library on one instruction set or device."""

    name: str
    convert: Callable[[Array], Array]
    """From a NumPy array."""
    autodiff: bool
    setting: Callable[[], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext
    compile: Callable[[Callable[..., Any]], Callable[..., Any]] = lambda function: function
    own_cases: dict[str, Case] | None = None
    """In place of the usual ones."""

    def check(self, case: Case, dtype: str, order: int = 1) -> Report:
        """Run the checker on a case."""
        with self.setting():
            arrays = [self.convert(array.astype(dtype)) for array in case.arrays]
            vjp = None if self.autodiff else case.vjp
            return sw.check_grad(self.compile(case.function), *arrays, vjp=vjp, order=order)


def instruction_set(name: str) -> Any:
    """Return a context that forces an instruction set."""
    return mock.patch.dict(os.environ, SOFTWARP_ISA=name)


def _numpy() -> Iterator[Backend]:
    for name in sw.build_info()["available_isas"]:
        yield Backend(f"numpy {name}", np.asarray, False, partial(instruction_set, name))


def _cupy() -> Iterator[Backend]:
    import cupy

    if sw.build_info()["cuda_available"]:
        yield Backend("cupy cuda", cupy.asarray, False)


def _torch() -> Iterator[Backend]:
    import torch

    yield Backend("torch cpu", torch.as_tensor, True)
    if sw.build_info()["cuda_available"] and torch.cuda.is_available():
        yield Backend("torch cuda", partial(torch.as_tensor, device="cuda"), True)


def _jax() -> Iterator[Backend]:
    import jax

    @contextlib.contextmanager
    def on(platform: str) -> Iterator[None]:
        with jax.enable_x64(True), jax.default_device(jax.devices(platform)[0]):
            yield

    yield Backend("jax cpu", jax.numpy.asarray, True, partial(on, "cpu"), jax.jit)
    on_gpu = sw.build_info()["cuda_available"] and jax.default_backend() == "gpu"
    if on_gpu:
        yield Backend("jax cuda", jax.numpy.asarray, True, partial(on, "gpu"), jax.jit)
    platform = "gpu" if on_gpu and jax.device_count() > 1 else "cpu"
    if len(devices := jax.devices(platform)) > 1:
        mesh, pairs, shared = jax.sharding.Mesh(devices, ("pairs",)), jax.P("pairs"), jax.P()
        spread = partial(
            jax.shard_map, mesh=mesh, in_specs=(pairs, shared, shared), out_specs=pairs
        )
        place = partial(jax.device_put, device=jax.NamedSharding(mesh, shared))
        own = sharded_cases(spread, len(devices))
        yield Backend("jax sharded", place, True, partial(on, platform), jax.jit, own)


def _tensorflow() -> Iterator[Backend]:
    import tensorflow as tf

    yield Backend("tensorflow cpu", tf.constant, True, partial(tf.device, "CPU"))
    compiled = partial(tf.function, autograph=False, jit_compile=True)  # on a GPU if there is one
    yield Backend("tensorflow xla", tf.constant, True, compile=compiled)


LIBRARIES: dict[str, Callable[[], Iterator[Backend]]] = {
    "numpy": _numpy,
    "cupy": _cupy,
    "torch": _torch,
    "jax": _jax,
    "tensorflow": _tensorflow,
}
"""By the name of the module to import."""
