"""The library as a guest in a process that has threads, forks and a floating-point mode."""

import contextlib
import ctypes
import ctypes.util
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import softwarp as sw
from reference import assert_same_numbers

FORKS = """
import os, signal, threading
import numpy as np
import softwarp as sw

x, y = np.random.default_rng(0).normal(size=(2, 1200))
stop = threading.Event()

def gradient(threads):
    return sw.soft_dtw_value_and_grad(x, y, threads=threads)[1][0]

def keep_busy():
    while not stop.is_set():
        gradient(3)

wanted = gradient(1)
threading.Thread(target=keep_busy).start()
for _ in range(8):
    child = os.fork()
    if child == 0:
        signal.alarm(120)
        os._exit(0 if np.array_equal(gradient(3), wanted) else 1)
    print(os.waitpid(child, 0)[1])
stop.set()
"""


def test_calls_from_many_threads_at_once_give_their_own_results(rng):
    pairs = [(rng.normal(size=(n, 2)), rng.normal(size=(900, 2))) for n in range(1, 960, 20)]

    def results(pair):
        value, gradients = sw.divergence_value_and_grad(*pair, threads=2)
        return np.concatenate([value, *gradients], axis=None)

    with ThreadPoolExecutor(12) as pool:
        together = list(pool.map(results, pairs))
    for got, pair in zip(together, pairs, strict=True):
        assert_same_numbers(got, results(pair))


def test_a_child_forked_in_the_middle_of_a_call_gets_the_right_result():
    done = subprocess.run([sys.executable, "-c", FORKS], capture_output=True, text=True)
    assert done.stdout.split() == ["0"] * 8, done.stderr


@pytest.mark.parametrize("fails", [False, True])
def test_the_rounding_mode_and_denormals_survive_a_call(fails):
    upward = {"x86_64": 0x800, "aarch64": 0x400000, "arm64": 0x400000}[platform.machine()]
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    x = np.broadcast_to(1.0, (2**24, 2**24) if fails else (50, 2))
    least = np.float64(sys.float_info.min)

    assert libm.fesetround(upward) == 0
    try:
        with pytest.raises(MemoryError) if fails else contextlib.nullcontext():
            sw.soft_dtw(x, x)
        rounded, denormal = 1 + least, least / 4
    finally:
        libm.fesetround(0)
    assert rounded > 1
    assert denormal > 0


EXITS = """
import sys, threading, time
import numpy as np
import softwarp as sw

def keep_busy(call):
    while True:
        call()

x = np.random.default_rng(0).normal(size=(300, 300))
calls = lambda: sw.soft_dtw(x, x), lambda: sw.softmin(x)
for call in calls:
    threading.Thread(target=keep_busy, args=[call], daemon=True).start()

class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)  # so that the calls end while Python is exiting

sys.slow = Slow()
time.sleep(0.1)
sys.exit(7)
"""


def test_the_process_exits_cleanly_while_other_threads_are_in_calls():
    done = subprocess.run(
        [sys.executable, "-c", EXITS], capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (7, "")
