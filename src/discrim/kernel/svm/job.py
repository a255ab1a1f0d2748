"""What the solvers of one fit share: its limits, its threads, its memory and its progress."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from threading import get_ident
from typing import Any, Self

import numpy as np

from discrim.core.threads import Team


@dataclass(frozen=True)
class Job:
    """The settings of a fit, and the means to spread it over threads and to stop it."""

    tol: float = 1e-3  # the gap at which a problem is solved
    max_steps: int | None = None  # for each pair of classes, where the user has set a limit
    cache_bytes: int = 200 * 2**20  # the memory for kernel rows
    shrinking: bool = True  # whether settled variables may be set aside
    report: Callable[[int, float], None] = lambda newly_finished_pairs, gap: None
    team: Team = field(default_factory=Team)
    starts: dict[int, Any] | None = None  # each pair's last dual, if only C has changed since
    buffers: dict[int, np.ndarray] = field(default_factory=dict)  # by thread; see `memory`

    def for_one_thread(self) -> Self:
        """Return one thread's share of this job."""
        team = replace(self.team, size=1)
        cache_bytes = self.cache_bytes // self.team.size
        return replace(self, team=team, cache_bytes=cache_bytes, buffers={})

    def checkpoint(self, gap: float | None = None) -> None:
        """Stop here if the fit has been abandoned, and otherwise report the gap."""
        self.team.checkpoint()
        if gap is not None:
            self.report(0, gap)

    def memory(self, wanted: int) -> np.ndarray:
        """Return this thread's bytes for kernel rows: those wanted, as far as the budget goes."""
        thread = get_ident()
        size = min(wanted, self.cache_bytes)
        if thread not in self.buffers or self.buffers[thread].size < size:
            self.buffers.pop(thread, None)  # before a larger one is made
            self.buffers[thread] = np.empty(size, np.uint8)
        return self.buffers[thread]

    def make_room(self, wanted: int) -> bool:
        """Let go of this thread's `memory` if more bytes do not fit beside it; tell if it did."""
        is_full = self.memory(0).size + wanted > self.cache_bytes
        if is_full:
            del self.buffers[get_ident()]
        return is_full
