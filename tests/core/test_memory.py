"""Sizes that cannot fit, sizes that barely can, and memory over many calls."""

import os
import re
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import softwarp as sw
from sampling import EVERYTHING

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc and sets Linux limits")

PRELUDE = """
import resource, time
import numpy as np
import softwarp as sw

def repeated(*shape):
    return np.broadcast_to(np.float32(1), shape)

def bytes_in_use(kind):
    pages = open("/proc/self/statm").read().split()[("mapped", "resident").index(kind)]
    return int(pages) * resource.getpagesize()

def cap(room):
    resource.setrlimit(resource.RLIMIT_AS, (bytes_in_use("mapped") + room, resource.RLIM_INFINITY))
    seconds = int(time.process_time()) + 20
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
"""


def output_of(script):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "call",
    [
        "sw.alignment(repeated(10**6), repeated(10**6))",
        "sw.alignment(repeated(20_000), repeated(20_000))",
        "sw.alignment(repeated(2**29, 2**29, 1), repeated(2**29, 1))",
        "sw.alignment_from_cost(repeated(2**30 - 1, 2**30 - 1))",
        "sw.soft_dtw(repeated(2**20, 1, 2, 1), repeated(2**20, 2, 1))",
        "sw.soft_dtw(repeated(10**9), repeated(10**9))",
        "sw.soft_dtw(repeated(2**20, 2**20), repeated(2**20, 2**20))",
        "sw.soft_dtw_value_and_grad(repeated(3 * 10**6), repeated(3 * 10**6))",
        "sw.divergence(repeated(2**50, 2, 1), repeated(2, 1))",
        "sw.best_path(repeated(2 * 10**6), repeated(2 * 10**6))",
        "sw.softmin_weights(repeated(2**20, 2**20))",
    ],
)
def test_what_cannot_fit_is_refused_with_its_size_and_the_next_call_works(call):
    message, value = output_of(f"""
        cap(400 << 20)
        try:
            {call}
        except MemoryError as error:
            print(error)
        print(sw.soft_dtw([2], [5]))
    """).splitlines()
    assert re.search(r"\d [MGTPE]iB", message)
    assert value == "9.0"


def test_matrices_that_fit_alone_and_not_together_are_refused_in_pytorch():
    lines = output_of("""
        import torch
        x = torch.zeros(6000, requires_grad=True)  # a matrix is 144 MB
        wide = torch.zeros(2500, 8, requires_grad=True)  # and here 25 MB

        def derivative(order, loss, x):
            for _ in range(order):
                loss = torch.autograd.grad(loss.sum(), x, create_graph=True)[0]
            return loss

        calls = [
            lambda: derivative(2, sw.dilate(x, x), x),
            lambda: derivative(1, sw.alignment(wide, wide), wide),
            lambda: derivative(3, sw.divergence(x, x), x),
            lambda: derivative(2, sw.sharp_divergence(wide, wide), wide),
        ]
        derivative(2, sw.dilate(x[:9], x[:9]), x)
        cap(350 << 20)
        for call in calls:
            try:
                call()
            except MemoryError as error:
                print(error)
        print(sw.dilate(x[:1], [3], alpha=1).item())
    """).splitlines()
    names = ["dilate", "alignment", "divergence", "sharp_divergence"]
    assert [line.partition(":")[0] for line in lines] == [*names, "9.0"]
    assert all(re.search(r"about \d+ matrices .* needs \d+ bytes", line) for line in lines[:-1])


def test_second_order_losses_and_shared_series_fit_where_no_matrix_or_copy_per_pair_would():
    assert (
        output_of("""
        import torch
        x, y = torch.linspace(0, 9, 2 * 9000).reshape(2, 9000).requires_grad_()  # 324 MB of cells
        short, long = torch.ones(3000, 2, 8), torch.ones(4000, 8, requires_grad=True)  # 384 MB
        calls = [
            lambda: torch.autograd.grad(sw.dilate(x, y), x),
            lambda: torch.autograd.grad(sw.sharp_divergence(x, y, band=50, metric="gak"), x),
            lambda: torch.autograd.grad(sw.mean_cost_divergence(x, y, band=50), x),
            lambda: sw.soft_dtw_hvp(x, y, (x, y), band=50),
            lambda: torch.autograd.functional.hvp(lambda a: sw.divergence(a, y, band=50), x, x),
            lambda: torch.autograd.grad(sw.soft_dtw(short, long).sum(), long),
            lambda: sw.soft_dtw_value_and_grad(short.numpy(), long.numpy(force=True))[1],
        ]
        sw.dilate(x[:9], y[:9]).backward(retain_graph=True)
        cap(200 << 20)
        print(*[all(torch.as_tensor(a).isfinite().all() for a in call()) for call in calls])
    """).split()
        == ["True"] * 7
    )


def test_a_series_past_the_length_limit_is_refused_with_the_limit():
    with pytest.raises(ValueError, match="1073741823"):
        sw.soft_dtw(np.broadcast_to(1.0, 2**30), [1.0])


def test_threads_that_cannot_start_leave_their_work_to_the_caller():
    assert output_of("""
        x = np.random.default_rng(0).normal(size=(2, 1500))
        wanted = sw.soft_dtw(*x, threads=1)
        cap(2 << 20)  # less than the stack of a thread
        print(sw.soft_dtw(*x, threads=4) == wanted)
    """).split() == ["True"]


def test_memory_stays_flat_over_many_calls():
    rounds = 100_000 if EVERYTHING else 25_000
    failures, growth = output_of(f"""
        x, y, bad = np.arange(4.0), np.arange(5.0), np.array([np.nan])
        huge = repeated(2**24, 2**24)
        calls = [
            lambda: sw.soft_dtw(x, y),
            lambda: sw.soft_dtw(x, bad),
            lambda: sw.soft_dtw_value_and_grad(x, y),
            lambda: sw.divergence(x, y),
            lambda: sw.alignment(x, y),
            lambda: sw.best_path(x, y),
            lambda: sw.soft_dtw_from_cost(x[:, None]),
            lambda: sw.soft_dtw(x, y, gamma=-1),  # refused in Python,
            lambda: sw.best_path(x, bad),  # in the library,
            lambda: sw.soft_dtw(huge, huge),  # and for its size
        ]

        def failures(rounds):
            count = 0
            for _ in range(rounds):
                for call in calls:
                    try:
                        call()
                    except (ValueError, MemoryError):
                        count += 1
            return count

        failures(1000)
        before = bytes_in_use("resident")
        print(failures({rounds}), bytes_in_use("resident") - before)
    """).split()
    assert int(failures) == 3 * rounds
    assert int(growth) < 10 * rounds  # the smallest leak in any one of the calls is 16 bytes


@pytest.mark.skipif("SOFTWARP_TEST_HUGE" not in os.environ, reason="needs 9 GB: make test-huge")
def test_an_output_of_more_than_two_to_the_31_elements_is_right_to_its_end():
    n = 46_400
    steps = np.arange(n, dtype=np.float32)
    alignment = sw.alignment(steps, steps)
    assert alignment.size > 2**31

    # Mass stays near the diagonal, where each stretch looks like that of a short pair.
    short = sw.alignment(steps[:100], steps[:100])
    np.testing.assert_allclose(alignment[-50:, -100:], short[-50:], rtol=0, atol=1e-5)
    np.testing.assert_allclose(alignment.sum(1)[50:-50], short[50].sum(), rtol=1e-3)

    # Costs are read at such offsets too.
    assert sw.soft_dtw_from_cost(alignment, gamma=0, band=0) == pytest.approx(
        alignment.trace(dtype=np.float64), rel=1e-3
    )
