"""Building other projects against softwarp, outside the source tree."""

import os
import shutil
import subprocess
import sysconfig
from importlib import metadata
from pathlib import Path

import numpy as np

import softwarp as sw
from sampling import EVERYTHING

ROOT = Path(__file__).parents[2]

# Optimised vector kernels are most of the time of a build, and every other test runs those.
QUICK_BUILD = {} if EVERYTHING else {"CMAKE_BUILD_TYPE": "None", "SOFTWARP_SCALAR_ONLY": "ON"}


def run(*command, cwd):
    """Return what a command prints. It finds the environment's cmake and ninja."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = {"SOFTWARP_CUDA": "OFF", **os.environ, "PATH": path, "PYTHONPATH": ""}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def cmake_project(source, folder, **settings):
    """Build a copy of a project, and return the build directory."""
    shutil.copytree(ROOT / source, folder)
    defines = (f"-D{name}={value}" for name, value in settings.items())
    run("cmake", "-B", "build", "-G", "Ninja", *defines, cwd=folder)
    run("cmake", "--build", "build", cwd=folder)
    return folder / "build"


def check_c_consumer(folder, **settings):
    version = metadata.version("softwarp")
    build = cmake_project("tests/bindings/consumer", folder, EXPECTED_VERSION=version, **settings)
    assert run(build / "consumer", cwd=folder).splitlines() == [
        "-0.895443780722",
        "soft_dtw: gamma must be finite and not negative, got -1",
    ]
    return build


def check_cpp_example(folder, **settings):
    check_fit(run(cmake_project("examples/cpp", folder, **settings) / "fit", cwd=folder))


def check_fit(output):
    """Hold what an example prints against the same descent in Python."""
    x, y, losses = np.zeros(40), np.sin(np.arange(60) / 6), []
    for _ in range(101):
        loss, (gradient, _) = sw.divergence_value_and_grad(x, y, gamma=0.1)
        losses.append(loss)
        x -= 0.1 * gradient
    printed = [float(line.split()[-1]) for line in output.splitlines()]
    np.testing.assert_allclose(printed, losses[::25], rtol=0, atol=1e-6)
    assert printed[-1] < printed[0] / 20
