"""What the compiled library is, where it lies, and what it can do on this machine."""

from pathlib import Path
from typing import Any

from softwarp import _native
from softwarp._core import streams

VERSION = _native.version
MAX_DIRECTIONS = _native.max_directions
DIVERGENCE_ROUNDING = _native.divergence_rounding

# Not beside this file, which an editable install leaves in the source tree.
_INSTALLED = Path(_native.__file__).parent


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
    reason = streams.native.unavailable_reason()
    return {
        "version": VERSION,
        "isa": _native.active_isa(),
        "available_isas": _native.available_isas(),
        "threads": _native.default_threads(),
        "cuda_built": streams.native.built(),
        "cuda_available": not reason,
        "cuda_unavailable_reason": reason or None,
    }


def get_include() -> str:
    """Return the directory to search for the C and C++ headers.

    Examples
    --------
    >>> import pathlib
    >>> import softwarp as sw
    >>> pathlib.Path(sw.get_include(), "softwarp", "softwarp.h").is_file()
    True
    """
    return str(_INSTALLED / "include")


def cmake_dir() -> str:
    """Return the value of ``softwarp_DIR`` with which ``find_package(softwarp)`` succeeds."""
    return str(_INSTALLED / "lib" / "cmake" / "softwarp")
