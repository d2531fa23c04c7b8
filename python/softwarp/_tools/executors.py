"""Running tasks here, or on an executor with a bounded number in flight."""

import itertools
import queue
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future
from typing import Any, TypeVar

Key = TypeVar("Key")


def as_executor(caller: str, executor: Any) -> Executor | None:
    """Return an executor, or a Dask client in the guise of one."""
    if executor is None or isinstance(executor, Executor):
        return executor
    if callable(getattr(executor, "get_executor", None)):
        # Pure tasks would have their arguments hashed, for a cache that no block can hit.
        wrapped: Executor = executor.get_executor(pure=False)
        return wrapped
    raise TypeError(
        f"{caller}: executor must be a concurrent.futures.Executor or a Dask client, "
        f"got {executor!r:.60}"
    )


def completed(
    tasks: Iterable[tuple[Key, Callable[[], Any]]], executor: Executor | None, in_flight: int
) -> Generator[tuple[Key, Any], None, None]:
    """Yield each task's key and result as it ends. Closing this cancels what has not begun."""
    if executor is None:
        for key, task in tasks:
            yield key, task()
        return

    waiting = iter(tasks)
    running: dict[Future[Any], Key] = {}
    # `concurrent.futures.wait` never wakes for a future that a shutdown cancels. Callbacks do.
    ended: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
    try:
        while True:
            for key, task in itertools.islice(waiting, in_flight - len(running)):
                future = executor.submit(task)
                running[future] = key
                future.add_done_callback(ended.put)
            if not running:
                return
            future = ended.get()
            yield running.pop(future), future.result()
    finally:
        for future in running:
            future.cancel()
