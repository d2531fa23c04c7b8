"""The threads that a call takes by default. Each limit is read in a process of its own."""

import os
import subprocess
import sys

import pytest

COUNT = """
import numpy as np, time

def others_worked(**options):
    x = np.ones((64, 700, 1))
    before = time.process_time() - time.thread_time(), time.thread_time()
    sw.soft_dtw(x, x, **options)
    others = time.process_time() - time.thread_time() - before[0]
    return others > (time.thread_time() - before[1]) / 20

def report():
    print(sw.build_info()["threads"], others_worked())
"""


def output_of(script, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "OMP_NUM_THREADS"}
    environment |= {"OPENBLAS_NUM_THREADS": "1", **variables}
    command = [sys.executable, "-c", COUNT + script]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.fixture(scope="module")
def unlimited():
    (line,) = output_of("import softwarp as sw; report()")
    threads = int(line.split()[0])
    assert line == f"{threads} {threads > 1}"
    return line


@pytest.mark.parametrize("share", ["1", "1,4"])
def test_the_variable_of_openmp_limits_the_default_and_not_what_is_asked_for(share):
    script = "import softwarp as sw; report(); print(others_worked(threads=2))"
    assert output_of(script, OMP_NUM_THREADS=share) == ["1 False", "True"]


@pytest.mark.parametrize("share", ["", "0", "many", str(10**30)])
def test_a_variable_that_sets_no_limit_changes_nothing(unlimited, share):
    assert output_of("import softwarp as sw; report()", OMP_NUM_THREADS=share) == [unlimited]


@pytest.mark.parametrize(
    "imports", ["softwarp as sw, threadpoolctl", "threadpoolctl, softwarp as sw"]
)
def test_threadpoolctl_limits_the_default_for_a_while(unlimited, imports):
    script = f"import {imports}\nwith threadpoolctl.threadpool_limits(1): report()\nreport()"
    assert output_of(script) == ["1 False", unlimited]


def test_the_workers_of_joblib_share_the_processors():
    script = (
        "import joblib, softwarp as sw\n"
        "tasks = [joblib.delayed(sw.build_info)()] * 2\n"
        "print(*[info['threads'] for info in joblib.Parallel(max(joblib.cpu_count(), 2))(tasks)])"
    )
    assert output_of(script) == ["1 1"]
