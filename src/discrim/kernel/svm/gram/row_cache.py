"""Rows of the kernel matrix kept for reuse, within a fixed budget; the oldest goes first."""

from typing import NamedTuple

import numpy as np

from discrim.kernel.svm.jit import compiled
from discrim.kernel.svm.job import Job


class Cache(NamedTuple):
    """Kernel rows and where they are.

    A cheap row is stored only once it has proved to be in demand. Until then its slot is below -1,
    and goes up by one each time that the row is computed and thrown away.
    """

    values: np.ndarray  # (slots, n)
    slot: np.ndarray  # (n,) the slot of each row; negative if it is not stored
    owner: np.ndarray  # (slots + 1,) the row in each slot, or -1; and last, the slot to fill next

    def forget(self) -> None:
        """Mark every slot empty, after another cache has used the memory."""
        self.slot[self.slot >= 0] = -1
        self.owner[:-1] = -1


def empty_cache(job: Job, n: int, dtype: np.dtype, delay: int) -> Cache:
    """Make a cache in this thread's memory, which stores a row after `delay` earlier misses."""
    memory = job.memory(n * n * dtype.itemsize)
    slots = min(n, memory.size // (n * dtype.itemsize))
    owner = np.full(slots + 1, -1)
    owner[-1] = 0
    return Cache(np.ndarray((slots, n), dtype, memory), np.full(n, -1 - delay), owner)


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


@compiled
def subtract_and_store(
    K: np.ndarray, delta: np.ndarray, slots: np.ndarray, values: np.ndarray, g: np.ndarray
) -> None:
    """Subtract delta'K from g, and copy each row of K that has a slot into `values`."""
    for r in range(len(delta)):
        slot, change = slots[r], delta[r]
        for c in range(len(g)):
            g[c] -= change * K[r, c]
        for c in range(len(g) if slot >= 0 else 0):
            values[slot, c] = K[r, c]
