"""Whole kernel matrices for pairs of classes, where most rows turn out to be support vectors.

Row by row, a pair (a, b) computes up to four blocks: aa, ab, ba and bb. But ba is ab transposed,
and aa serves every pair with class a, so that little more than one block need be computed.
"""

import numpy as np

from discrim.kernel.svm import rounds
from discrim.kernel.svm.cache import empty_cache
from discrim.kernel.svm.gram import TiledGram
from discrim.kernel.svm.job import Job
from discrim.kernel.svm.simd import LANES
from discrim.kernel.svm.space import Space

COPY_WORK = 40  # to copy a value into the cache and read it back


class ClassBlocks:
    """The float32 kernel matrix within each class."""

    def __init__(self, space: Space, members: list[np.ndarray], job: Job) -> None:
        points = space.points(np.float32)

        def own(index: np.ndarray) -> np.ndarray:
            nothing = empty_cache(np.empty(0, np.uint8), len(index), points.X.dtype, 0)
            return rounds.block(points, index, nothing, np.arange(len(index)))

        self.own = job.map(own, members)
        self.nbytes = sum(block.nbytes for block in self.own)

    @staticmethod
    def work_per_value(sizes: np.ndarray, p: int, job: Job) -> float:
        """Return the work for each value of the pairs' matrices; infinite if they do not fit."""
        within, largest = float(sizes @ sizes), float(np.sort(sizes)[-2:].sum()) ** 2
        if 4 * (within + job.threads * largest) > job.cache_bytes:
            return np.inf
        between = (float(sizes.sum()) ** 2 - within) / 2
        values = (len(sizes) - 1) * within + 2 * between
        return (p + rounds.FINISH_WORK) * (within + between) / values + COPY_WORK

    def fill_cache(self, gram: TiledGram, pair: tuple[int, int]) -> None:
        """Put the whole kernel matrix of a pair in its cache."""
        (K, slot, owner), m, n = gram.cache, len(self.own[pair[0]]), len(gram.index)
        first, unused = np.arange(m), np.zeros(n)
        fixed = gram.points, gram.panels, K, first, unused, first, 0, unused.copy()
        rounds.sweep(*fixed, m // LANES * LANES, n)
        K[:m, :m], K[m:, m:], K[m:, :m] = self.own[pair[0]], self.own[pair[1]], K[:m, m:].T
        slot[:] = owner[:-1] = np.arange(n)
