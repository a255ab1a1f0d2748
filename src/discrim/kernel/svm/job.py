"""What the solvers of one fit share: its limits, its threads, its memory and its progress."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from threading import Event, get_ident
from typing import Any, Self

import numpy as np

from discrim.core.threads import Result, Task, own_threads


@dataclass(frozen=True)
class Job:
    """The settings of a fit, and the means to spread it over threads and to stop it.

    Attributes
    ----------
    tol : float
        The gap at which a problem is solved.
    max_steps : int or None
        The limit on iterations for each pair of classes, where the user has set one.
    cache_bytes : int
        The memory for kernel rows.
    shrinking : bool
        Whether settled variables may be set aside.
    report : callable
        Takes the pairs newly finished and the current gap.
    """

    tol: float = 1e-3
    max_steps: int | None = None
    cache_bytes: int = 200 * 2**20
    shrinking: bool = True
    report: Callable[[int, float], None] = lambda finished, gap: None
    threads: int = 1
    pool: Any = None
    cancelled: Event = field(default_factory=Event)
    buffers: dict[int, np.ndarray] = field(default_factory=dict)

    @contextmanager
    def with_threads(self) -> Iterator[Self]:
        """Yield this job with threads that stay up, as it hands them work every millisecond."""
        with own_threads() as count, ThreadPoolExecutor(max(count - 1, 1)) as pool:
            try:
                yield replace(self, threads=count, pool=pool)
            finally:
                self.cancelled.set()  # after an error or Ctrl-C, the others stop at a checkpoint

    def for_one_thread(self) -> Self:
        """Return one thread's share of this job."""
        return replace(self, threads=1, cache_bytes=self.cache_bytes // self.threads, buffers={})

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
        """Return `function` of each task; whichever thread is free takes the next."""
        results: list[Any] = [None] * len(tasks)
        queue = iter(range(len(tasks)))

        def work() -> None:
            for i in queue:
                self.checkpoint()
                results[i] = function(tasks[i])

        others = [self.pool.submit(work) for _ in range(min(self.threads, len(tasks)) - 1)]
        work()
        for other in others:
            other.result()
        return results

    def checkpoint(self, gap: float | None = None) -> None:
        """Stop here if the fit has been abandoned, and otherwise report the gap."""
        if self.cancelled.is_set():
            raise CancelledError
        if gap is not None:
            self.report(0, gap)

    def memory(self, wanted: int) -> np.ndarray:
        """Return this thread's bytes for kernel rows: those wanted, as far as the budget goes."""
        thread, size = get_ident(), min(wanted, self.cache_bytes)
        if thread not in self.buffers or self.buffers[thread].size < size:
            self.buffers[thread] = np.empty(size, np.uint8)
        return self.buffers[thread]
