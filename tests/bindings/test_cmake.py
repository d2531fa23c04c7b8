"""The library as a part of another CMake project, with no Python."""

import shutil

import pytest

from bindings.projects import QUICK_BUILD, ROOT, check_c_consumer, check_cpp_example, run
from sampling import EVERYTHING

# Each build compiles the kernels. The wheel's tests cover a shared library in every run.
BUILDS = [("g++", False), ("g++", True), ("clang++", False), ("clang++", True)]


def check_vector_kernels_have_no_weak_function(build):
    """It could be linked in place of its twin in the baseline."""
    units = [unit for unit in build.rglob("isa/*.cpp.o") if "scalar" not in unit.name]
    assert units, f"{build} has no compiled vector kernel"
    for unit in units:
        assert " W " not in run("nm", "--defined-only", unit, cwd=build), unit.name


def test_the_vector_kernels_of_make_install_have_no_weak_function():
    check_vector_kernels_have_no_weak_function(ROOT / "build" / "python")


@pytest.mark.parametrize(("compiler", "shared"), BUILDS if EVERYTHING else [("c++", False)])
def test_add_subdirectory_and_a_moved_install_both_give_the_target(compiler, shared, tmp_path):
    if shutil.which(compiler) is None:
        pytest.skip(f"{compiler} is not installed")
    toolchain = {"CMAKE_CXX_COMPILER": compiler}
    build = check_c_consumer(
        tmp_path / "parent",
        SOURCE=ROOT,
        ALSO="CXX",
        BUILD_SHARED_LIBS=shared,
        SOFTWARP_INSTALL=True,
        CMAKE_CXX_FLAGS="-ffast-math",
        **toolchain,
        **QUICK_BUILD,
    )
    if not QUICK_BUILD:
        check_vector_kernels_have_no_weak_function(build)

    run("cmake", "--install", build, "--prefix", tmp_path / "first", cwd=tmp_path)
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    shutil.rmtree(build)
    assert bool(list(prefix.rglob("libsoftwarp.a"))) != shared
    check_cpp_example(tmp_path / "example", CMAKE_PREFIX_PATH=prefix, **toolchain)
