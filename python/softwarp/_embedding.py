"""Where the package keeps the C and C++ library."""

from pathlib import Path

from softwarp import _native

# Not beside this file, which an editable install leaves in the source tree.
_INSTALLED = Path(_native.__file__).parent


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
