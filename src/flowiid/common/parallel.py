"""One ordered map, over this machine's cores or a Dask cluster."""

import multiprocessing
import os
import pickle
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import Any, TypeVar

from flowiid.common.errors import FlowIIDError, import_extra

Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    """Past a few threads Python's lock takes the gain, and each would hold more images."""
    return min(core_count(), 8)


def ahead(
    submit: Callable[[Item], "Future[Result]"], items: Iterable[Item], depth: Callable[[], int]
) -> Iterator[Result]:
    """Yield results in order with at most `depth()` in flight, so that memory does not grow with the job."""
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            while len(pending) >= depth():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int | None = None, scheduler: str | None = None
) -> Generator[Result, None, None]:
    workers = workers or core_count()
    if scheduler:
        with import_extra("distributed", "dask").Client(scheduler) as client:
            depth = 4 * max(sum(client.nthreads().values()), 1)
            yield from ahead(partial(client.submit, function, pure=False), items, lambda: depth)
    elif workers == 1:
        yield from map(function, items)
    else:
        import cloudpickle  # unlike pickle, it takes the lambdas and closures that a plugin may hold

        task = partial(_call_pickled, cloudpickle.dumps(function))
        with ProcessPoolExecutor(workers, initializer=_start_worker) as pool:
            try:
                yield from ahead(lambda item: pool.submit(task, item), items, lambda: 8 * workers)
            except BrokenProcessPool as error:
                raise FlowIIDError(
                    "A worker was killed, perhaps for memory. Run again with fewer --workers."
                ) from error


def _call_pickled(function: bytes, item: object) -> Any:
    return pickle.loads(function)(item)


def _start_worker() -> None:
    """End with the parent: an orphan would wait for ever, and hold the parent's lock on the output."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C, without a traceback from each worker
    threading.Thread(target=watch, daemon=True).start()
