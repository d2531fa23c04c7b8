"""Programs in C and C++ that were written for the release, with today's library."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import softwarp as sw
from release.record import assert_as_released

HERE = Path(__file__).parent
TODAYS_HEADERS = f"-I{sw.get_include()}"


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def build_and_run(folder, *compile_command):
    library = Path(sw.get_include()).parent / "lib"
    link = f"-L{library}", f"-Wl,-rpath,{library}", "-lsoftwarp"
    run(*compile_command, "-Wall", "-Werror", "-o", folder / "program", *link)
    return run(folder / "program")


def c_results(folder, *flags):
    printed = build_and_run(folder, "cc", "-std=c99", HERE / "program.c", *flags)
    rows = (line.split("\t") for line in printed.splitlines())
    return {f"{name}, {dtype}": np.array(numbers, dtype) for name, dtype, *numbers in rows}


@pytest.mark.parametrize(
    "flags", [(), ("-DTODAYS_HEADER", TODAYS_HEADERS)], ids=["as it was compiled", "compiled again"]
)
def test_a_c_program_gets_the_same_numbers(flags, tmp_path):
    assert_as_released("c", c_results(tmp_path, *flags))


def test_a_cpp_program_compiles_again(tmp_path):
    printed = build_and_run(tmp_path, "c++", "-std=c++17", HERE / "program.cpp", TODAYS_HEADERS)
    assert printed.split() == ["-0.895444"] * 2
