"""What reaches the runtime: devices, streams, workspaces and failures."""

import mmap

import numpy as np
import pytest

import imitation_cupy as cupy
import softwarp as sw


def place(machine, array, device):
    machine.placed = [*machine.placed, (array.data.ptr, array.data.ptr + array.host.nbytes, device)]


@pytest.fixture
def pool(machine, monkeypatch):
    """Tells the machine on which device each new array is."""
    empty, kept = cupy.empty, []

    def allocate(*arguments):
        kept.append(empty(*arguments))
        place(machine, kept[-1], kept[-1].device.id)
        return kept[-1]

    monkeypatch.setattr(cupy, "empty", allocate)
    return kept


def test_a_call_runs_on_its_arrays_device_and_stream_without_waiting(machine, pool):
    with cupy.Device(1):
        x = cupy.asarray(np.ones((2, 140, 1)))
        lengths, gamma = cupy.asarray(np.array([3, 140])), cupy.asarray(np.array(0.5))
        stream = cupy.using_stream(0xABC)
        stream.__enter__()
    for array in x, lengths, gamma:
        place(machine, array, 1)
    waits = cupy.waits
    value, (gx, _) = sw.divergence_value_and_grad(x, x, x_lengths=lengths, gamma=gamma)
    stream.__exit__(None, None, None)
    assert cupy.waits == waits
    assert (value.device.id, gx.device.id) == (1, 1)
    assert {launch[1:] for launch in machine.launches} == {(0xABC, 1)}

    machine.launches = []
    sw.softmin(cupy.asarray(np.ones(3)))
    assert machine.launches == [(1, 0, 0)]


def test_arrays_on_two_devices_are_refused(machine):
    x = cupy.asarray(np.ones(3))
    with cupy.Device(1):
        y = cupy.asarray(np.ones(3))
    with pytest.raises(ValueError, match=r"^soft_dtw: got arrays on both device 0 and device 1"):
        sw.soft_dtw(x, y)


@pytest.mark.parametrize(
    ("where", "message"),
    [(1, "x is on device 0 and y is on device 1"), (-1, "y is in host memory")],
)
def test_the_library_itself_refuses_memory_that_is_elsewhere(machine, where, message):
    x, y = cupy.asarray(np.ones(3)), cupy.asarray(np.ones(3))
    place(machine, y, where)
    with pytest.raises(ValueError, match=f"^soft_dtw: {message}"):
        sw.soft_dtw(x, y)
    assert not machine.launches


@pytest.mark.parametrize(
    "call",
    [
        "cudaGetDevice",
        "cudaSetDevice",
        "cudaDeviceGetAttribute",
        "cudaPointerGetAttributes",
        "cudaLaunchKernelEx",
    ],
)
def test_a_failed_call_is_reported_by_name(machine, pool, call):
    with cupy.Device(1):
        x = cupy.asarray(np.ones(3))
    place(machine, x, 1)
    machine.failing_call = call
    with pytest.raises(RuntimeError, match=f"^alignment: {call} .*failed with cudaErrorUnknown"):
        sw.alignment(x, x)


@pytest.mark.parametrize(
    ("setting", "value", "reason"),
    [
        ("driver_version", 0, "no NVIDIA driver is installed"),
        ("driver_version", 12040, "the driver supports CUDA 12, and this build needs 13"),
        ("failing_call", "cudaGetDeviceCount", "cudaGetDeviceCount failed with cudaErrorUnknown"),
    ],
)
def test_build_info_says_why_cuda_is_unavailable(machine, setting, value, reason):
    assert sw.build_info()["cuda_available"]
    setattr(machine, setting, value)
    info = sw.build_info()
    assert info["cuda_built"]
    assert not info["cuda_available"]
    assert info["cuda_unavailable_reason"].startswith(reason)


def test_a_limit_on_the_workspace_splits_the_batch(machine, pool, monkeypatch):
    x = cupy.asarray(np.ones((9, 20, 1), np.float32))
    monkeypatch.setenv("SOFTWARP_CUDA_WORKSPACE", "30000")
    sw.soft_dtw_value_and_grad(x, x)
    assert 0 < pool[-1].size <= 30000
    assert machine.launches[0][0] < 9


def test_one_long_pair_is_spread_over_many_blocks(machine):
    x = cupy.asarray(np.ones(640, np.float32))
    blocks = []
    for machine.multiprocessors in 0, 132:
        machine.launches = []
        sw.soft_dtw(x, x)
        blocks.append({launch[0] for launch in machine.launches[2:]})
    assert blocks == [{1}, {1, 2, 3, 4, 5}]


def test_many_channels_are_spread_over_blocks_if_the_workspace_has_room(machine, monkeypatch):
    x = cupy.asarray(np.ones((30, 40), np.float32))
    most_blocks = []
    for limit in "", "0":
        monkeypatch.setenv("SOFTWARP_CUDA_WORKSPACE", limit)
        machine.launches = []
        sw.soft_dtw_value_and_grad(x, x)
        most_blocks.append(max(launch[0] for launch in machine.launches))
    assert most_blocks == [10, 2]


def test_offsets_past_32_bits_reach_their_entries(machine):
    # The pages between the two matrices are never touched, so they take no memory.
    step = 2**31 + 5
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | 0x4000  # MAP_NORESERVE
    whole = np.frombuffer(mmap.mmap(-1, 4 * (2 * step + 8), flags), np.float32)
    for strides in (step, 2, 1), (1, step, 2):
        view = np.lib.stride_tricks.as_strided(whole, (2, 2, 2), [4 * s for s in strides])
        view[...] = np.arange(8).reshape(2, 2, 2)
        got = sw.soft_dtw_from_cost(cupy.ndarray(view, 0), gamma=0)
        assert got.get().tolist() == [3, 11]


def test_the_gradient_of_a_shared_series_is_summed_on_its_own_device(machine, pool):
    with cupy.Device(1):
        x, y = cupy.asarray(np.ones((4, 2))), cupy.asarray(np.ones((3, 5, 2)))
    for array in x, y:
        place(machine, array, 1)
    value, gradients = sw.soft_dtw_value_and_grad(x, y)
    assert [array.device.id for array in (value, *gradients)] == [1, 1, 1]
