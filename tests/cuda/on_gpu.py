"""On a machine with a GPU: build, test, check, sanitize and time. It fetches nothing.

    python3 tests/cuda/on_gpu.py [--rehearse]

It uses the packages of the Python that runs it, and installs under build/gpu. Each step has a
limit on its time, and those add up to under ten minutes. --rehearse is for a machine with no GPU:
it goes through all steps that can start there, with no limits.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SITE = ROOT / "build/gpu/site"
PYTHON = sys.executable
PYTEST = [PYTHON, "-m", "pytest", "-q", "-p", "no:cacheprovider"]

BUILD = [PYTHON, "-m", "pip", "install", "--no-index", "--no-build-isolation", "--no-deps"]
BUILD += ["--upgrade", f"--target={SITE}", "-Cbuild-dir=build/gpu/cmake", "."]
BUILD += ["-Ccmake.define.SOFTWARP_CUDA=ON", "-Ccmake.define.SOFTWARP_CUDA_ARCHITECTURES=native"]

AFTER_THE_BUILD = {
    "PYTHONPATH": str(SITE),
    "PYTHONUNBUFFERED": "1",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # or JAX leaves no room for the others
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
}

# An editable install, such as make's, has a finder that comes before PYTHONPATH.
SITECUSTOMIZE = """
import sys
sys.meta_path[:] = [one for one in sys.meta_path if "softwarp" not in type(one).__module__]
"""

IMPORT = f"""
import sys, softwarp
print(softwarp.build_info())
if not softwarp._native.__file__.startswith({str(SITE)!r}):
    sys.exit(softwarp._native.__file__ + " hides this build")
"""

# Without a device or CuPy the GPU tests skip, which must not pass for success.
DEVICE = """
import sys, softwarp
if reason := softwarp.build_info()["cuda_unavailable_reason"]:
    sys.exit(reason)
import cupy
print(softwarp.soft_dtw(cupy.asarray([1.0, 2, 2, 3]), cupy.asarray([1.0, 2, 3, 4])))
"""


def sanitized(tool, tests):
    options = [f"--tool={tool}", "--error-exitcode=1", "--kernel-name", "kns=softwarp"]
    options += ["--report-api-errors", "no"]
    return ["compute-sanitizer", *options, *PYTEST, "tests/cuda/test_waves.py", "-k", tests]


# name, seconds, whether it fails without a GPU, command
STEPS = [
    ("build", 130, False, BUILD),
    ("import", 10, False, [PYTHON, "-c", IMPORT]),
    ("device", 30, True, [PYTHON, "-c", DEVICE]),
    ("tests", 150, False, [*PYTEST, "-k", "gpu", "tests/cuda", "tests/conformance"]),
    ("check", 60, False, [PYTHON, "-m", "softwarp", "check"]),
    ("memcheck", 50, True, sanitized("memcheck", "gpu and not more_pairs")),
    ("racecheck", 50, True, sanitized("racecheck", "gpu and small_workspace")),
    ("synccheck", 40, True, sanitized("synccheck", "gpu and small_workspace")),
    ("speed", 60, True, [PYTHON, "bench/cuda_speed.py"]),
]


def run(command, seconds):
    """Return what went wrong, or None."""
    if shutil.which(command[0]) is None:
        return f"{command[0]} is not installed"
    environment = os.environ | ({} if command is BUILD else AFTER_THE_BUILD)
    try:
        status = subprocess.run(command, cwd=ROOT, env=environment, timeout=seconds).returncode
    except subprocess.TimeoutExpired:
        return f"stopped after {seconds} s"
    return f"exit status {status}" if status else None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rehearse", action="store_true", help="on a machine with no GPU")
    rehearse = parser.parse_args().rehearse
    SITE.mkdir(parents=True, exist_ok=True)
    (SITE / "sitecustomize.py").write_text(SITECUSTOMIZE)
    lines, failed = [], False
    for name, seconds, needs_gpu, command in STEPS:
        print(f"== {name}", flush=True)
        start = time.monotonic()
        fault = run(command, None if rehearse else seconds)
        excused = rehearse and needs_gpu
        verdict = "ok" if fault is None else f"{'needs a GPU' if excused else 'FAILED'}: {fault}"
        lines.append(f"{name:<10} {time.monotonic() - start:4.0f} s  {verdict}")
        if fault and not excused:
            failed = True
            if name in ("build", "import", "device"):
                break
    print("== summary", *lines, sep="\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
