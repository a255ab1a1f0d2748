"""Rows of the kernel matrix kept for reuse, within a fixed budget; the oldest goes first."""

from typing import NamedTuple

import numpy as np

from discrim.kernel.svm.jit import compiled
from discrim.kernel.svm.job import Job


class Cache(NamedTuple):
    """Kernel rows and where they are.

    Attributes
    ----------
    values : (slots, n) array
    slot : (n,) array
        The slot of each row. Below zero, it counts up to -1 the times that the row is still to be
        computed and thrown away: a cheap row is stored only once it has proved to be in demand.
    owner : (slots + 1,) array
        The row in each slot, or -1; and last, the slot to fill next.
    """

    values: np.ndarray
    slot: np.ndarray
    owner: np.ndarray

    def forget(self) -> None:
        """Mark every slot empty, after another cache has used the memory."""
        self.slot[self.slot >= 0] = -1
        self.owner[:-1] = -1


def empty_cache(job: Job, n: int, dtype: np.dtype, patience: int) -> Cache:
    """Lay a cache for rows of length n over this thread's memory."""
    memory = job.memory(n * n * dtype.itemsize)
    slots = min(n, memory.size // (n * dtype.itemsize))
    owner = np.full(slots + 1, -1)
    owner[-1] = 0
    return Cache(np.ndarray((slots, n), dtype, memory), np.full(n, -1 - patience), owner)


@compiled
def reserve(cache: Cache, rows: np.ndarray, delta: np.ndarray, slots: np.ndarray) -> int:
    """Put the cached rows first, with their deltas, and find slots for the others.

    Sets each row's slot (negative: do not store it) and returns the number cached. A slot may be
    handed on, so read the cached rows before storing the new ones, and store those in order.
    """
    _, slot, owner = cache
    cached, capacity = 0, len(owner) - 1
    for r in range(len(rows)):
        if slot[rows[r]] >= 0:
            slots[cached] = slot[rows[r]]
            rows[cached], rows[r] = rows[r], rows[cached]
            delta[cached], delta[r] = delta[r], delta[cached]
            cached += 1
    for r in range(cached, len(rows)):
        if slot[rows[r]] < -1:
            slot[rows[r]] += 1
        elif capacity:
            free = owner[capacity]
            if owner[free] >= 0:
                slot[owner[free]] = -1
            slot[rows[r]], owner[free], owner[capacity] = free, rows[r], (free + 1) % capacity
        slots[r] = slot[rows[r]]
    return cached


@compiled
def subtract_cached(
    values: np.ndarray, slots: np.ndarray, delta: np.ndarray, g: np.ndarray, begin: int, end: int
) -> None:
    """Subtract delta'values[slots] from g[begin:end]."""
    for r in range(len(slots)):
        slot, change = slots[r], delta[r]
        for c in range(np.uintp(begin), np.uintp(end)):
            g[c] -= change * values[slot, c]
