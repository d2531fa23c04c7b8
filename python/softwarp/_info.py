"""What this build can do on this machine."""

from typing import Any

from softwarp import _cuda, _native


def build_info() -> dict[str, Any]:
    """Describe the library as it runs here.

    Returns
    -------
    dict
        ``version``; ``isa``, the instruction set in use, which the environment variable
        ``SOFTWARP_ISA`` can set to any of ``available_isas``; ``threads``, the default number;
        ``cuda_built``; ``cuda_available``; and ``cuda_unavailable_reason``, which is None where
        it is available.

    Examples
    --------
    >>> import softwarp as sw
    >>> info = sw.build_info()
    >>> info["isa"] in info["available_isas"]
    True
    """
    reason = _cuda.native.unavailable_reason()
    return {
        "version": _native.version,
        "isa": _native.active_isa(),
        "available_isas": _native.available_isas(),
        "threads": _native.default_threads(),
        "cuda_built": _cuda.native.built(),
        "cuda_available": not reason,
        "cuda_unavailable_reason": reason or None,
    }
