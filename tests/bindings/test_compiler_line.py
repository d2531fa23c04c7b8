"""The manual's line for building a program without CMake."""

import re
import shutil

from bindings.projects import ROOT, check_fit, run

(LINES,) = re.findall(r"```sh\n(.*?-rpath.*?)```", (ROOT / "docs/embedding.md").read_text(), re.S)


def test_it_builds_a_cpp_program_that_finds_the_library(tmp_path):
    shutil.copy(ROOT / "examples/cpp/fit.cpp", tmp_path)
    run("sh", "-ec", LINES, cwd=tmp_path)
    check_fit(run("./fit", cwd=tmp_path))


def test_it_builds_a_c_program_with_the_other_compiler(tmp_path):
    shutil.copy(ROOT / "tests/bindings/consumer/consumer.c", tmp_path)
    lines = LINES.replace("c++ -std=c++17", "cc -std=c99").replace("fit.cpp", "consumer.c")
    run("sh", "-ec", lines, cwd=tmp_path)
    assert run("./fit", cwd=tmp_path).startswith("-0.895443780722")
