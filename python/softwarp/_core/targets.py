"""The names under which the XLA of JAX and that of TensorFlow know the native handlers.

They are registered as soon as the framework is imported, so that a stored program finds them.
"""

import contextlib
import ctypes
import functools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from softwarp import _native
from softwarp._core.imports import when_imported

# Stored programs name these. Another meaning of an attribute needs a "v2" beside them.
WHOLE = "softwarp_v1"
IN_SHARDS = "softwarp_v1_in_shards"
"""XLA may cut its batch axes into shards."""
WITH_WORKSPACE = "softwarp_v1_with_workspace"
"""Its last result is the workspace. A later release may need more, so this one is never stored."""

_HANDLERS = {
    "cpu": dict.fromkeys((WHOLE, IN_SHARDS, WITH_WORKSPACE), _native.xla.on_cpu),
    "cuda": dict.fromkeys((WHOLE, IN_SHARDS), _native.xla.on_cuda)
    | {WITH_WORKSPACE: _native.xla.on_cuda_with_workspace},
}

_failures: dict[str, str] = {}
"""Why a framework has no handlers."""


def join() -> None:
    """Register with each framework that is imported, now or later."""
    when_imported("jax", _serve_stored_programs)
    when_imported("tensorflow", register_with_tensorflow)


def can_serve(framework: str, warn: bool = True) -> bool:
    """Whether a framework's programs may call the handlers. The first refusal warns."""
    if warn and framework in _failures:
        _warn_once(framework)
    return framework not in _failures


@functools.cache
def register_with_jax(jax: Any, backend: Any) -> None:
    """Register with a back end that is up. A refused handler would keep one from starting."""
    platform = "cuda" if "cuda" in backend.platform_version else backend.platform
    with _noting_failure("JAX"):
        jax.ffi.register_ffi_target_as_batch_partitionable(IN_SHARDS)
        for name, handler in _HANDLERS.get(platform, {}).items():
            jax.ffi.register_ffi_target(name, handler, "cpu" if platform == "cpu" else "CUDA")


def _serve_stored_programs(jax: Any) -> None:
    """Register as each back end starts, and let ``jax.export`` store the targets.

    JAX has no public way to either. If these go, tracing a call still registers, and ``jax.export``
    names the check to disable.
    """
    with contextlib.suppress(ImportError, AttributeError):
        from jax._src import xla_bridge

        start = xla_bridge._init_backend

        @functools.wraps(start)
        def start_and_register(*arguments: Any, **keywords: Any) -> Any:
            register_with_jax(jax, backend := start(*arguments, **keywords))
            return backend

        xla_bridge._init_backend = start_and_register
        for backend in list(xla_bridge._backends.values()):
            register_with_jax(jax, backend)
    with contextlib.suppress(ImportError, AttributeError):
        from jax._src.export._export import _CUSTOM_CALL_TARGETS_GUARANTEED_STABLE

        _CUSTOM_CALL_TARGETS_GUARANTEED_STABLE.update((WHOLE, IN_SHARDS))


@functools.cache
def register_with_tensorflow(tensorflow: Any) -> None:
    """Go through XLA's C API, as TensorFlow has no function for this."""
    with _noting_failure("TensorFlow"):
        (library,) = Path(tensorflow.__file__).parent.glob("libtensorflow_cc.*2*")
        get_api = ctypes.CDLL(str(library)).XLA_FFI_GetApi
        get_api.restype = ctypes.c_void_p
        for platform, own_name in ("cpu", "Host"), ("cuda", "CUDA"):
            for name in WHOLE, WITH_WORKSPACE:
                if not _native.xla.register(get_api(), name, own_name, _HANDLERS[platform][name]):
                    raise RuntimeError("its XLA has a version of the FFI that this release lacks")


@contextlib.contextmanager
def _noting_failure(framework: str) -> Iterator[None]:
    """Let nothing break the framework's import or start."""
    try:
        yield
    except Exception as error:
        _failures[framework] = f"{type(error).__name__}: {error}"


@functools.cache
def _warn_once(framework: str) -> None:
    warnings.warn(
        f"softwarp: this {framework} does not take the native kernels into compiled programs, "
        "which get a slower path with the same results; a newer softwarp may mend that "
        f"({_failures[framework]})",
        RuntimeWarning,
        stacklevel=1,
    )
