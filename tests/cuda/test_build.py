"""How the build finds nvcc or does without it, and what a machine with no GPU sees."""

import math
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import nvcc_report
import softwarp as sw
from softwarp._core import streams

ROOT = Path(__file__).parents[2]
BROKEN = {
    "missing": (None, "no nvcc for this platform was found"),
    "old": ("echo release 11.8, V11.8.89", "nvcc was version 11.8"),
    "unusable": ("exit 1", "nvcc could not compile a test kernel"),
}


@pytest.mark.parametrize("kind", BROKEN)
def test_a_build_goes_on_without_a_working_nvcc_unless_cuda_is_forced(tmp_path, kind):
    script, reason = BROKEN[kind]
    nvcc = tmp_path / "nvcc"
    if script is not None:
        nvcc.write_text(f"#!/bin/sh\n{script}\n")
        nvcc.chmod(0o755)
    environment = os.environ | {"CUDACXX": str(nvcc), "SOFTWARP_CUDA": ""}

    def configure(setting):
        command = ["cmake", "-S", ROOT, "-B", tmp_path / "build", f"-DSOFTWARP_CUDA={setting}"]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    by_default = configure("AUTO")
    assert by_default.returncode == 0
    assert f"building without CUDA, as {reason}" in by_default.stdout
    forced = configure("ON")
    assert forced.returncode != 0
    assert f"SOFTWARP_CUDA is ON, but {reason}" in " ".join(forced.stderr.split())


def unread(*shape):
    strides = tuple(4 * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return streams.DeviceArray(256, np.dtype(np.float32), shape, strides)


def arguments(size, n, m, gradients, radius=None):
    """Of a call whose arrays are only shapes."""
    x, y = unread(size, n, 1), unread(size, m, 1)
    given = {"x": x, "y": y, "band": radius, "caller": "soft_dtw"}
    return given, {"values": unread(size)} | ({"grad_x": x, "grad_y": y} if gradients else {})


def workspace(*problem, limit=2**30, radius=None):
    return streams.native.workspace_bytes("soft_dtw", *arguments(*problem, radius), limit)


def test_long_series_do_not_need_their_whole_table():
    n = 200_000
    assert workspace(1, n, n, False) < 40 * n
    assert workspace(1, n, n, True) <= 2**30
    assert workspace(1, n, n, True, radius=50, limit=2**40) < 400 * n


@pytest.mark.parametrize("n", [200_000, 3_000_000])
def test_the_leanest_plan_balances_edges_against_checkpoints(n):
    # Per column, a panel's edge has 8 bytes and a strip's checkpoints 88. With p strips in a
    # panel that is 8 * strips / p + 88 * p, whose least is this. The series add a few numbers.
    least = 2 * math.sqrt(8 * 88 * n / 128)
    assert least <= workspace(1, n, n, True, limit=0) / n < least + 64


def test_a_batch_of_any_size_stays_within_the_limit():
    for size in 1, 1000, 2**33:
        assert 0 < workspace(size, 1024, 1024, True, limit=10**7) <= 10**7


def test_a_call_with_no_device_says_why():
    info = sw.build_info()
    if info["cuda_available"]:
        pytest.skip("there is a device")
    assert info["cuda_unavailable_reason"]
    reason = "cudaGetDevice failed with cudaError" if info["cuda_built"] else "this build has no"
    with pytest.raises(RuntimeError, match=f"^soft_dtw: {reason}"):
        streams.native.run("soft_dtw", *arguments(1, 3, 3, False), 0, 256, 2**20)


def test_the_report_on_nvcc_sees_a_spill_and_a_warning(tmp_path):
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    if (nvcc := shutil.which("nvcc") or shutil.which(toolkit / "bin/nvcc")) is None:
        pytest.skip("there is no nvcc")
    source = tmp_path / "crowded.cu"
    source.write_text(
        'extern "C" __global__ void crowded(volatile float* a) {\n'
        "  int unused;\n"
        "  float held[64];\n"
        "  for (int k = 0; k < 64; ++k) held[k] = a[k];\n"
        "  for (int k = 0; k < 64; ++k) a[k] = held[63 - k];\n"
        "}\n"
    )
    command = [nvcc, "--cubin", "--resource-usage", "--maxrregcount=32", source]
    log = subprocess.check_output(command, cwd=tmp_path, stderr=subprocess.STDOUT, text=True)
    warning, spill = nvcc_report.faults_in("float32", log)
    assert "unused" in warning
    assert spill.startswith("crowded spills")
