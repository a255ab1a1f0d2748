"""Threads over blocks of work, with BLAS held to one thread each."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile
from typing import TypeVar

from threadpoolctl import LibController, ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")
Counts = dict[LibController, int]

# BLAS's thread count is global, so one caller at a time changes it; the others work alone.
# Unlike a lock, this tells who holds it, even if Ctrl-C came just as it was taken.
_holder: dict[str, Counts] = {}
# While a small job holds BLAS, the threads that a team within that job may use.
_reserved = ContextVar("reserved", default=0)
# In multiplications. BLAS does not share a smaller product, and a larger one is worth sharing.
_TINY, _LARGE = 2**15, 2**28


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  SciPy brings a BLAS of its own

    return ThreadpoolController().select(user_api="blas")


def thread_count() -> int:
    """Return BLAS's thread count, which follows `OMP_NUM_THREADS`, threadpoolctl and joblib."""
    if _reserved.get():
        return _reserved.get()
    counts = [library.num_threads for library in _blas().lib_controllers]
    if counts:
        return min(counts)
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]  # Apple's BLAS gives no count
    return max(int(asked), 1) if asked.isdecimal() else os.cpu_count() or 1


@contextmanager
def own_threads(reserve: bool = False) -> Iterator[int]:
    """Hold BLAS to one thread, and yield the number of threads to use in its place.

    With `reserve`, they are kept for a team that opens meanwhile.
    """
    reserved = _reserved.get()
    counts: Counts = {}
    try:
        count = reserved or _hold_blas(counts)
        _reserved.set(count if reserve else 0)
        yield count
    finally:
        try:
            _restore(reserved, counts)
        except KeyboardInterrupt:  # in a loop of tiny fits, one Ctrl-C in a hundred lands here
            _restore(reserved, counts)
            raise


def threads_for(rows: float, columns: int) -> AbstractContextManager[object]:
    """Hold BLAS to one thread during a job on a small matrix. Our own threads still serve.

    BLAS's threads meet many times in one factorisation. Beside a busy process, each meeting waits
    for the one that has lost its core, which costs far more than a small job gains from them.
    """
    is_small = _TINY < rows * columns * min(rows, columns) < _LARGE
    return own_threads(reserve=True) if is_small and not _reserved.get() else nullcontext()


def _hold_blas(counts: Counts) -> int:
    """Set BLAS to one thread, noting its `counts`. Return the threads that this frees."""
    if _holder.setdefault("blas", counts) is not counts:
        return 1
    count = thread_count()
    for library in _blas().lib_controllers:
        counts[library] = library.num_threads
        library.set_num_threads(1)
    return count


def _restore(reserved: int, counts: Counts) -> None:
    """Undo as much as `own_threads` has done. It is safe to repeat."""
    _reserved.set(reserved)
    if _holder.get("blas") is counts:
        for library, threads in counts.items():
            library.set_num_threads(threads)
        del _holder["blas"]


if hasattr(os, "register_at_fork"):  # the job that holds BLAS does not end in a forked child
    os.register_at_fork(after_in_child=lambda: _restore(0, _holder.get("blas", {})))


@dataclass(frozen=True)
class Team:
    """The calling thread, and a pool of `size` - 1 others. An error in one stops them all."""

    size: int = 1
    pool: ThreadPoolExecutor | None = None
    errors: list[BaseException] = field(default_factory=list)

    def checkpoint(self) -> None:
        """Stop here if the work has been abandoned."""
        if self.errors:
            raise CancelledError

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
        """Return `function` of each task, in order; whichever thread is free takes the next."""
        results: dict[int, Result] = {}
        queue = iter(range(len(tasks)))

        def work() -> None:
            try:
                for i in queue:
                    self.checkpoint()
                    results[i] = function(tasks[i])
            except BaseException as error:
                self.errors.append(error)

        def join() -> None:
            _joined.set(self)
            work()

        helpers = range(min(self.size, len(tasks)) - 1)
        futures = [self.pool.submit(copy_context().run, join) for _ in helpers] if self.pool else []
        work()
        if futures:
            wait(futures)
        if self.errors:
            raise self.errors[0]
        return [results[i] for i in range(len(tasks))]


_joined: ContextVar[Team | None] = ContextVar("joined", default=None)


def checkpoint() -> None:
    """Stop a long task here if its team has been abandoned. Ctrl-C reaches only the main thread."""
    if team := _joined.get():
        team.checkpoint()


@contextmanager
def open_team() -> Iterator[Team]:
    """Yield a team of all the threads that we may use."""
    with own_threads() as count, ThreadPoolExecutor(max(count - 1, 1)) as pool:
        team = Team(count, pool)
        try:
            yield team
        finally:
            team.errors.append(CancelledError())  # after Ctrl-C, the others stop at a checkpoint


def parallel_map(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """Return `function` of each task, in order, computed on threads."""
    if len(tasks) < 2:
        return [function(task) for task in tasks]
    with open_team() as team:
        return team.map(function, tasks)


def map_shares(work: Callable[[Iterator[Task]], Result], tasks: Sequence[Task]) -> list[Result]:
    """Split the tasks into one share for each thread, and return what `work` makes of each share.

    The split is fixed, so sums over the shares repeat to the last bit.
    """
    if len(tasks) < 2:
        return [work(iter(tasks))]
    with open_team() as team:
        shares = [tasks[first :: team.size] for first in range(min(team.size, len(tasks)))]
        return team.map(lambda share: work(takewhile(lambda _: not team.errors, share)), shares)
