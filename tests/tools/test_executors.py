import multiprocessing
import os
import signal
import threading
from concurrent.futures import (
    CancelledError,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)

import pytest

import softwarp as sw
from reference import assert_same_numbers
from softwarp._tools.executors import completed


@pytest.fixture
def many(rng):
    return [rng.normal(size=(n, 2)) for n in rng.integers(20, 40, size=50)]


@pytest.mark.parametrize(
    "pool",
    [
        lambda: ThreadPoolExecutor(3),
        lambda: ProcessPoolExecutor(2, multiprocessing.get_context("spawn")),
    ],
    ids=["threads", "processes"],
)
def test_an_executor_gives_the_same_bits_and_stays_open(many, pool):
    with pool() as executor:
        for sets in (many,), (many[:9], many), (many[:1],):
            for divergence in False, True:
                assert_same_numbers(
                    sw.cdist(*sets, divergence=divergence, executor=executor),
                    sw.cdist(*sets, divergence=divergence),
                )


class Scripted(Executor):
    """Ends its first future as told, and starts no other."""

    def __init__(self, end):
        self.end, self.futures = end, []

    def submit(self, task):
        self.futures.append(Future())
        if len(self.futures) == 1:
            self.end(self.futures[0])
        return self.futures[-1]


@pytest.mark.parametrize(
    ("end", "error"),
    [(lambda future: future.set_exception(OSError()), OSError), (Future.cancel, CancelledError)],
)
def test_a_lost_block_raises_and_cancels_the_rest(many, end, error):
    executor = Scripted(end)
    with pytest.raises(error):
        sw.cdist(many, many, executor=executor)
    assert len(executor.futures) > 50
    assert all(future.cancelled() for future in executor.futures[1:])


def test_tasks_are_made_only_as_others_end():
    numbers = iter(range(100))
    with ThreadPoolExecutor(1) as executor:
        next(completed(((k, int) for k in numbers), executor, in_flight=5))
    assert next(numbers) == 5


def test_a_dask_cluster_survives_a_worker_killed_midway(many, tmp_path):
    from distributed import Client, LocalCluster, SchedulerPlugin

    class Killer(SchedulerPlugin):
        """Kills the worker that ends the tenth task."""

        def __init__(self, pids):
            self.pids, self.ended, self.lost = pids, 0, threading.Event()

        def transition(self, key, start, finish, *args, worker=None, **kwargs):
            if (start, finish) == ("processing", "memory"):
                self.ended += 1
                if self.ended == 10:
                    os.kill(self.pids[worker], signal.SIGKILL)

        def remove_worker(self, scheduler, worker, **kwargs):
            self.lost.set()

    loopback = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs=loopback,
            worker_dashboard_address="127.0.0.1:0",
            local_directory=tmp_path,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        killer = Killer(client.run(os.getpid))
        cluster.scheduler.add_plugin(killer)
        result = sw.cdist(many, divergence=True, executor=client)
        assert killer.lost.is_set()
        assert killer.ended > 50
    assert_same_numbers(result, sw.cdist(many, divergence=True))
