"""Threads over blocks of work, with BLAS held to one thread each."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import takewhile
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")

# BLAS's thread count is global, so one caller at a time changes it; the others work alone.
_cores = threading.Lock()


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  SciPy brings a BLAS of its own

    return ThreadpoolController().select(user_api="blas")


def thread_count() -> int:
    """Return the threads that we may use.

    That is BLAS's own count, which follows `OMP_NUM_THREADS`, `threadpoolctl` and joblib.
    """
    counts = [library.num_threads for library in _blas().lib_controllers]
    return min(counts, default=int(os.environ.get("OMP_NUM_THREADS", os.cpu_count() or 1)))


@contextmanager
def own_threads() -> Iterator[int]:
    """Hold BLAS to one thread, and yield the number of threads to use in its place."""
    if not _cores.acquire(blocking=False):
        yield 1
        return
    before = {}
    try:  # all inside, so that Ctrl-C at any point leaves BLAS as it was
        count = thread_count()
        for library in _blas().lib_controllers:
            before[library] = library.num_threads
            library.set_num_threads(1)
        yield count
    finally:
        for library, threads in before.items():
            library.set_num_threads(threads)
        _cores.release()


def share(work: Callable[[Iterator[Task]], Result], tasks: Sequence[Task]) -> list[Result]:
    """Deal the tasks out to threads, and return what `work` makes of each thread's share.

    The deal is fixed, so a run repeats to the last bit. An error or Ctrl-C stops every thread
    after its current task.
    """
    if len(tasks) < 2:
        return [work(iter(tasks))]
    stop = threading.Event()

    def run(hand: Sequence[Task]) -> Result:
        try:
            return work(takewhile(lambda _: not stop.is_set(), hand))
        except BaseException:
            stop.set()
            raise

    with own_threads() as count, ThreadPoolExecutor(count) as pool:
        count = min(count, len(tasks))
        try:
            others = [pool.submit(run, tasks[first::count]) for first in range(1, count)]
            return [run(tasks[::count]), *(future.result() for future in others)]
        finally:
            stop.set()


def parallel_map(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """Return `function` of each task, in order, computed on threads."""
    hands = share(lambda hand: [function(task) for task in hand], tasks)
    return [hands[i % len(hands)][i // len(hands)] for i in range(len(tasks))]
