"""Spreads independent fits over the cores, with the same results on any number of them."""

import multiprocessing
import signal
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager, suppress
from functools import cache
from itertools import islice
from typing import TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that `one_thread` finds it)
from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_MIN_SECONDS = 1.2  # of work; less is done before a worker has started
_MAX_CORES = 16  # each holds a copy of the scans
_QUEUED = 2  # for each worker, so that it has work while this process is busy with its own
_IDLE_SECONDS = 20

_thread_pools = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[object]:
    """Limit BLAS to one thread: the order of its sums, and so their last bits, depends on that."""
    return _thread_pools().limit(limits=1, user_api="blas")  # type: ignore[no-any-return]


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], count: int
) -> Iterator[Result]:
    """Yield `function` of about `count` items, in order. An item is drawn when a core is free.

    This process takes its share. Its time for the first item shows whether workers will pay.
    """
    items, began = iter(items), time.thread_time()
    first = [_call(function, item) for item in islice(items, 1)]
    workers = _spare_cores() if (time.thread_time() - began) * count > _MIN_SECONDS else 0
    yield from first
    pending: deque[tuple[Item, Future[Result]]] = deque()
    for item in items:
        future: Future[Result] | None = None
        if sum(not each.done() for _, each in pending) < _QUEUED * workers:
            with suppress(OSError, RuntimeError):  # no process can start, or one was killed
                future = _pool(workers).submit(_call, function, item)
        if future is None:
            future = Future()
            future.set_result(_call(function, item))
        pending.append((item, future))
        while pending and pending[0][1].done():
            yield _result(function, *pending.popleft())
    for item, future in pending:
        yield _result(function, item, future)


def _call(function: Callable[[Item], Result], item: Item) -> Result:
    with one_thread():
        return function(item)


def _result(function: Callable[[Item], Result], item: Item, future: Future[Result]) -> Result:
    """Repeat here what failed in a worker, which may have lacked memory or the caller's code."""
    return _call(function, item) if future.exception() else future.result()


def _spare_cores() -> int:
    """A process that is itself a worker, as in GridSearchCV, has none."""
    return 0 if multiprocessing.parent_process() else int(min(cpu_count(), _MAX_CORES)) - 1


@cache
def _pool(workers: int) -> Executor:
    """Loky's workers do not import the caller's script, so that needs no `__main__` guard."""
    pool: Executor = ProcessPoolExecutor(
        workers,
        timeout=_IDLE_SECONDS,
        initializer=signal.signal,
        initargs=(signal.SIGINT, signal.SIG_IGN),
        env={"OPENBLAS_NUM_THREADS": "1"},
    )
    return pool
