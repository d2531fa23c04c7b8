"""The scripts of examples/ and the benchmark do what they say."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import reference

ROOT = Path(__file__).parents[1]


@pytest.fixture
def output_of(monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "examples")

    def run(name):
        runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("framework", ["torch", "jax", "tensorflow", "keras"])
def test_training_lowers_the_divergence_on_unseen_series(output_of, framework):
    scores = re.findall(r"test divergence +(\S+)", output_of(f"train_{framework}"))
    assert 0 < float(scores[-1]) < float(scores[0]) / 5


def test_the_checker_names_a_softmin_taken_outside_autodiff(output_of):
    faulty, *sound = output_of("classic_fault").strip().split("\n\n")
    expected = reference.textbook([1, 2, 2, 7], [1, 2, 3, 8])
    assert f"value {expected.value:.6f}, gradient [ 0.  0.  0. -2.]" in faulty
    assert "FAIL" in faulty
    assert "zero except at the last step" in faulty
    assert len(sound) == 2
    for report in sound:
        assert f"value {expected.value:.6f}, gradient {np.float64(expected.gx).round(3)}" in report
        assert "PASS" in report


def test_the_benchmark_prints_the_rows_asked_for():
    hurried = (
        "import timing; timed = timing.best_times;"
        "timing.best_times = lambda *calls, **_: timed(*calls, seconds=0);"
        "import frameworks; frameworks.main()"
    )
    command = [sys.executable, "-c", hurried, "jax.jit"]
    done = subprocess.run(command, cwd=ROOT / "bench", capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert re.findall(r"^\| (\S+)(?: +\| [\d.]+){5} +\|$", done.stdout, re.MULTILINE) == ["jax.jit"]
