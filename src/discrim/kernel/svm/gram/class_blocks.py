"""Whole kernel matrices for pairs of classes, where most rows will be support vectors.

Row by row, a pair (a, b) computes up to four blocks: aa, ab, ba and bb. But the matrix is
symmetric, and aa serves every pair with class a, so little more than one block need be computed.
"""

import numpy as np

from discrim.kernel.svm.gram.matrix import TiledGram
from discrim.kernel.svm.gram.simd import HEIGHT, LANES
from discrim.kernel.svm.gram.sweeps import FINISH_WORK, sweep
from discrim.kernel.svm.gram.tiles import Panels, Points, pack
from discrim.kernel.svm.jit import compiled
from discrim.kernel.svm.job import Job

BAND = 2 * HEIGHT * LANES  # rows filled at a time
COPY_WORK = 40  # to store a value and its mirror image


class ClassBlocks:
    """The float32 kernel matrix within each class, if there is more than one pair to use it."""

    def __init__(self, points: Points, members: list[np.ndarray], job: Job) -> None:
        self.within = []
        for index in members if len(members) > 2 else []:
            K = np.empty((len(index), len(index)), np.float32)
            _fill(points, pack(points, index), K, len(index), 0, job)
            self.within.append(K)
        self.nbytes = sum(block.nbytes for block in self.within)

    @staticmethod
    def break_even(sizes: np.ndarray, p: int, threads: int, cache_bytes: int) -> float:
        """Return the share of support vectors above which whole matrices are quicker, and fit."""
        within = float(sizes @ sizes)
        shared = within if len(sizes) > 2 else 0.0
        largest_pair = float(np.sort(sizes)[-2:].sum()) ** 2
        if 4 * (shared + threads * largest_pair) > cache_bytes:
            return np.inf
        whole = float(sizes.sum()) ** 2
        in_pairs = whole + (len(sizes) - 2) * within
        return whole / 2 / in_pairs + COPY_WORK / (p + FINISH_WORK)

    def fill_cache(self, gram: TiledGram, a: int, b: int) -> None:
        """Put the whole kernel matrix of a pair in its cache."""
        K, slot, owner = gram.cache
        if self.within:
            m = len(self.within[a])
            _fill(gram.points, gram.panels, K, m, m // LANES * LANES, gram.job)
            K[:m, :m], K[m:, m:] = self.within[a], self.within[b]
        else:
            _fill(gram.points, gram.panels, K, len(K), 0, gram.job)
        slot[:] = owner[:-1] = np.arange(len(K))


def _fill(points: Points, panels: Panels, K: np.ndarray, stop: int, first: int, job: Job) -> None:
    """Set K[:stop, first:] and its mirror image, computing only on and above the diagonal."""
    n = len(K)

    def band(start: int) -> None:
        end = min(start + BAND, stop)
        rows = np.arange(start, end)
        unused = np.zeros((2, n))  # the deltas and the gradient: only the stored rows are wanted
        sweep(points, panels, K, rows, unused[0], rows, 0, unused[1], max(start, first), n)
        _mirror(K, start, end, max(end, first))

    job.team.map(band, range(0, stop, BAND))


@compiled
def _mirror(K: np.ndarray, start: int, end: int, first: int) -> None:
    for column in range(np.uintp(first), np.uintp(len(K))):
        for row in range(np.uintp(start), np.uintp(end)):
            K[column, row] = K[row, column]
