"""The sdist, the wheel built from it, and what works once that is installed."""

import fcntl
import re
import shutil
import sys
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import pytest

import softwarp as sw
from bindings.projects import QUICK_BUILD, ROOT, check_c_consumer, check_cpp_example, check_fit, run
from sampling import EVERYTHING

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="wheels are built for Linux")

BUILD_OPTIONS = ["--no-isolation", *(f"-Ccmake.define.{k}={v}" for k, v in QUICK_BUILD.items())]


def check_works(environment):
    script = (
        "import softwarp as sw, softwarp.cython_api;"
        "print(sw.__file__, sw.get_include(), sw.soft_dtw([1, 2, 2, 3], [1, 2, 3, 4]), sep='\\n')"
    )
    module, include, value = run(environment / "bin/python", "-c", script, cwd="/").splitlines()
    assert Path(module).is_relative_to(environment)
    assert Path(include).is_relative_to(environment)
    assert float(value) == pytest.approx(-0.8954437807217474, rel=1e-12)


def check_with_options(output):
    """The values are those of ddtw 0.1.2. Of the best paths, that one ends first."""
    plain, weighted, inside, *path = output.splitlines()
    wanted = [4.496754061225333, 5.065926095380565, -1.570545903584517]
    assert [float(plain), float(weighted), float(inside)] == pytest.approx(wanted, rel=1e-12)
    assert path == ["0 1", "1 2", "2 2"]


def pip_install(environment, *arguments):
    run(environment / "bin/python", "-m", "pip", "install", *arguments, cwd=environment)


@pytest.fixture(scope="session")
def installed(tmp_path_factory, worker_id):
    """An environment with the wheel, which borrows its other packages. Workers share it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "installed"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            venv.create(folder, symlinks=True)
            borrowed = "\n".join(path for path in sys.path if path.endswith("site-packages"))
            (next(folder.glob("lib/*/site-packages")) / "borrowed.pth").write_text(borrowed)
            run(sys.executable, "-m", "build", *BUILD_OPTIONS, "-o", folder, ROOT, cwd=folder)
            pip_install(folder, "--no-deps", "--ignore-installed", *folder.glob("*.whl"))
    return folder


@pytest.fixture
def cmake_dir(installed):
    return run(installed / "bin/python", "-m", "softwarp", "--cmake-dir", cwd="/").strip()


def test_the_wheel_of_the_sdist_works_outside_the_checkout(installed):
    check_works(installed)


def test_the_wheel_has_its_types_and_headers_and_one_copy_of_the_library(installed):
    names = zipfile.ZipFile(next(installed.glob("*.whl"))).namelist()
    wanted = "py.typed", "_native.pyi", "cython_api.pyi", "cython_api.pxd"
    assert {f"softwarp/{name}" for name in wanted} <= set(names)
    assert "softwarp/include/softwarp/c_api.h" in names
    assert [name for name in names if "libsoftwarp" in name] == ["softwarp/lib/libsoftwarp.so"]
    assert all(re.match(r"softwarp(/|-.*\.dist-info/)", name) for name in names)


def test_the_version_is_that_of_the_package():
    assert sw.__version__ == sw.build_info()["version"] == metadata.version("softwarp")


def test_auditwheel_finds_the_wheel_fit_for_manylinux(installed):
    report = run(sys.executable, "-m", "auditwheel", "show", *installed.glob("*.whl"), cwd="/")
    assert 'consistent with the following platform tag: "manylinux_' in " ".join(report.split())


def test_only_the_public_api_is_exported(installed):
    package = next(installed.glob("lib/*/site-packages/softwarp"))

    def exported(library):
        symbols = run("nm", "--dynamic", "--defined-only", "--demangle", library, cwd="/")
        return [line.split(maxsplit=2)[2] for line in symbols.splitlines()]

    headers = "".join(header.read_text() for header in package.glob("include/softwarp/*.h"))
    headers = re.sub(r"#define SOFTWARP_API.*", "", headers)
    declared = {
        by_class or by_function
        for by_class, by_function in re.findall(
            r"class SOFTWARP_API (\w+)|SOFTWARP_API [^;(]*?(\w+)\(", headers
        )
    }
    names = {
        re.search(r"softwarp::(?:cuda::)?(\w+)|$", symbol)[1] or symbol
        for symbol in exported(package / "lib/libsoftwarp.so")
    }
    assert names == declared | {"binding"}  # the way in for the Python module, with no header
    modules = list(package.glob("*.so"))
    assert {module.name.split(".")[0] for module in modules} >= {"_native", "cython_api"}
    for module in modules:
        assert exported(module) == ["PyInit_" + module.name.split(".")[0]]


def test_the_headers_need_only_the_standard_library(installed, tmp_path):
    include = next(installed.glob("lib/*/site-packages/softwarp/include"))
    strict = "-std=c++17", "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"
    headers = list(include.glob("softwarp/*.h"))
    assert include / "softwarp/softwarp.h" in headers
    for header in headers:
        assert not re.search(r"#include <.*(Python|cuda|intrin)", header.read_text())
        (tmp_path / "alone.cpp").write_text(f"#include <softwarp/{header.name}>\n")
        run("c++", *strict, "-fsyntax-only", "-I", include, "alone.cpp", cwd=tmp_path)


def test_a_c_project_builds_against_the_wheel(cmake_dir, tmp_path):
    check_c_consumer(tmp_path / "consumer", softwarp_DIR=cmake_dir)


def test_the_cpp_example_builds_against_the_wheel(cmake_dir, tmp_path):
    check_cpp_example(tmp_path / "example", softwarp_DIR=cmake_dir)


def test_the_cython_example_builds_against_the_wheel(installed, tmp_path):
    project = shutil.copytree(ROOT / "examples/cython", tmp_path / "example")
    with (project / "fit.pyx").open("a") as source:
        source.write((ROOT / "tests/bindings/with_options.pxi").read_text())
    pip_install(installed, "--no-build-isolation", "--no-deps", project)
    check_fit(run(installed / "bin/python", "-c", "import fit; fit.main()", cwd="/"))
    check_with_options(
        run(installed / "bin/python", "-c", "import fit; fit.with_options()", cwd="/")
    )


@pytest.mark.skipif(not EVERYTHING, reason="each compiles the library; see make test-all")
@pytest.mark.parametrize("source", ["folder", "git", "sdist"])
def test_pip_installs_into_a_bare_environment(source, installed, tmp_path):
    venv.create(tmp_path, with_pip=True, symlinks=True)
    sdist = next(installed.glob("*.tar.gz"))
    pip_install(tmp_path, {"folder": ROOT, "git": f"git+{ROOT.as_uri()}", "sdist": sdist}[source])
    check_works(tmp_path)
