"""``python -m softwarp``."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def command(tmp_path):
    def run(*arguments, **variables):
        return subprocess.run(
            [sys.executable, "-m", "softwarp", *arguments],
            cwd=tmp_path,
            env={**os.environ, **variables},
            capture_output=True,
            text=True,
        )

    return run


def test_cmake_dir_prints_only_the_folder_of_the_package(command):
    done = command("--cmake-dir")
    assert done.returncode == 0, done.stderr
    assert (Path(done.stdout.removesuffix("\n")) / "softwarp-config.cmake").is_file()


def test_check_takes_a_library_and_follows_softwarp_isa(command):
    done = command("check", "numpy", SOFTWARP_ISA="scalar")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "scalar" in done.stdout.splitlines()[0]
    assert "torch" not in done.stdout


def test_check_offers_the_same_libraries_and_needs_none(command):
    text = command("check", "--help").stdout
    assert set(re.findall(r"\w+", text)) >= {"numpy", "cupy", "torch", "jax", "tensorflow"}
    assert re.search(r"\[\S+ \.\.\.\]", text)


@pytest.mark.parametrize("arguments", [(), ("check", "tourch")])
def test_a_mistake_exits_with_2(command, arguments):
    assert command(*arguments).returncode == 2
