"""The kernel matrix of one two-class problem, computed a few rows at a time and never whole."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from math import ceil

import numpy as np

from discrim.core.blocks import spans
from discrim.core.types import Array
from discrim.kernel.functions import Kernel
from discrim.kernel.svm.gram.row_cache import (
    Cache,
    empty_cache,
    reserve,
    subtract_and_store,
    subtract_cached,
)
from discrim.kernel.svm.gram.simd import HEIGHT
from discrim.kernel.svm.gram.space import Space
from discrim.kernel.svm.gram.sparse_rows import Columns, SparseSpace
from discrim.kernel.svm.gram.sweeps import FINISH_WORK, READ_WORK, fill_block, sweep
from discrim.kernel.svm.gram.tiles import STRIP, pack
from discrim.kernel.svm.job import Job

SLICE_WORK = 3e9  # return to Python, for Ctrl-C and progress, after this much work
SHARED_WORK = 1e7  # less than this is done sooner than another thread wakes


class Gram(ABC):
    """K[index][:, index], with a cache of its rows."""

    index: np.ndarray
    job: Job
    cache: Cache
    dtype: type = np.float64
    space: Space | None = None  # which judges the rounding, if the values are ours
    row_work: float  # to compute one value; see `sweeps`

    @abstractmethod
    def block(self, working: np.ndarray, first: int = 0) -> np.ndarray:
        """Return K[working[first:]][:, working]."""

    @abstractmethod
    def subtract(self, moved: np.ndarray, delta: np.ndarray, g: np.ndarray) -> float:
        """Subtract delta'K[moved] from g, and return the work that took. Reorders the arguments."""

    @abstractmethod
    def subset(self, keep: np.ndarray) -> "Gram":
        """Return the matrix of some of the rows. It takes over the cache's memory."""

    @contextmanager
    def room_for(self, nbytes: int) -> Iterator[None]:
        """Make do with a smaller cache for a while, if so many bytes would not fit beside it."""
        is_lent = self.job.make_room(nbytes)
        if is_lent:
            self._resize_cache(max(self.job.cache_bytes - nbytes, 0))
        yield
        if is_lent:
            self._resize_cache(self.job.cache_bytes)

    def _resize_cache(self, nbytes: int) -> None:
        dtype = self.cache.values.dtype
        del self.cache  # before another is made
        self.cache = empty_cache(replace(self.job, cache_bytes=nbytes), len(self.index), dtype, 0)

    def needs_float64(self, beta: np.ndarray) -> bool:
        """Tell whether rounding would show in K beta, where a more precise K is to be had."""
        return self.dtype is np.float32 and not self.rounding(beta) < self.job.tol / 4

    def is_hopeless(self, beta: np.ndarray, gap: float) -> bool:
        """Tell whether the rounding of K beta is far more than the tolerance, and hides the gap."""
        return not self.rounding(beta) < max(10 * self.job.tol, gap)

    def rounding(self, beta: np.ndarray) -> float:
        """Estimate the rounding error of K beta."""
        return self.space.rounding(self.dtype, self.index, beta) if self.space else 0.0

    def work(self, rows: int, cached: int) -> float:
        """Return the work to subtract some rows, of which `cached` are in the cache."""
        return len(self.index) * ((rows - cached) * self.row_work + cached * READ_WORK)


class TiledGram(Gram):
    """Values from the compiled tile, or read from a precomputed matrix."""

    space: Space

    def __init__(self, space: Space, dtype: type, index: np.ndarray, job: Job) -> None:
        self.space, self.dtype, self.index, self.job = space, dtype, index, job
        self.points = space.points(dtype)
        self.panels = pack(self.points, index)
        p = self.panels.packed.shape[1]
        self.row_work = float(p + FINISH_WORK)
        delay = 64 // p if p else 4
        self.cache = empty_cache(job, len(index), self.points.X.dtype, delay)

    def block(self, working: np.ndarray, first: int = 0) -> np.ndarray:  # noqa: D102
        K = np.empty((len(working) - first, len(working)), self.points.X.dtype)
        fill_block(self.points, self.index, self.cache, working, K)
        return K

    def subtract(self, moved: np.ndarray, delta: np.ndarray, g: np.ndarray) -> float:  # noqa: D102
        slots = np.empty_like(moved)
        cached = reserve(self.cache, moved, delta, slots)
        work = self.work(len(moved), cached)
        parts = int(min(self.job.team.size, 1 + work // SHARED_WORK))
        edges = [len(g) * part // parts // STRIP * STRIP for part in range(parts)] + [len(g)]
        fixed = self.points, self.panels, self.cache.values, moved, delta, slots, cached, g
        self.job.team.map(lambda span: sweep(*fixed, *span), list(pairwise(edges)))
        return work

    def subset(self, keep: np.ndarray) -> Gram:  # noqa: D102
        return TiledGram(self.space, self.dtype, self.index[keep], self.job)

    def worth_sharing(self, rows: int) -> bool:
        """Tell whether subtracting so many rows takes long enough to share among threads."""
        all_cached = len(self.cache.values) == len(self.index) and self.cache.owner.min() >= 0
        work = self.work(rows, rows if all_cached else 0)
        return self.job.team.size > 1 and work > 2 * SHARED_WORK


class RowGram(Gram):
    """Values that come as whole rows."""

    block_cells: int  # the values computed at a time

    @abstractmethod
    def rows(self, which: np.ndarray) -> np.ndarray:
        """Return K[which]; it may have spare rows and columns."""

    def subtract(self, moved: np.ndarray, delta: np.ndarray, g: np.ndarray) -> float:  # noqa: D102
        slots = np.empty_like(moved)
        cached = reserve(self.cache, moved, delta, slots)
        subtract_cached(self.cache.values, slots[:cached], delta, g, 0, len(g))
        work = self.work(len(moved), cached)
        moved, delta, slots = moved[cached:], delta[cached:], slots[cached:]
        slots[self.cache.owner[slots] != moved] = -1  # handed on to a later row

        def new_rows(part: slice) -> np.ndarray:
            change, K = np.zeros(len(g)), self.rows(moved[part])
            subtract_and_store(K, delta[part], slots[part], self.cache.values, change)
            return change

        size = max(8, min(self.block_cells // len(g), ceil(len(moved) / self.job.team.size)))
        size = ceil(size / HEIGHT) * HEIGHT
        parts = [slice(start, start + size) for start in range(0, len(moved), size)]
        g += sum(self.job.team.map(new_rows, parts))
        return work


class CalledGram(RowGram):
    """Values from the user's function."""

    block_cells = 2**18

    def __init__(self, X: Array, kernel: Kernel, index: np.ndarray, job: Job) -> None:
        self.X, self.kernel, self.index, self.job = X, kernel, index, job
        self.own = X[index]
        self.row_work = 300.0
        self.cache = empty_cache(job, len(index), np.dtype(float), 0)

    def block(self, working: np.ndarray, first: int = 0) -> np.ndarray:  # noqa: D102
        rows = self.own[working]
        return np.array(self.kernel.against(rows)(rows[first:]), order="C")

    def rows(self, which: np.ndarray) -> np.ndarray:  # noqa: D102
        return np.require(self.kernel.against(self.own)(self.own[which]), requirements=["C", "W"])

    def subset(self, keep: np.ndarray) -> Gram:  # noqa: D102
        return CalledGram(self.X, self.kernel, self.index[keep], self.job)


class SparseGram(RowGram):
    """Values of wide sparse rows."""

    block_cells = 2**17
    space: SparseSpace

    def __init__(self, space: SparseSpace, dtype: type, index: np.ndarray, job: Job) -> None:
        self.space, self.dtype, self.index, self.job = space, dtype, index, job
        self.columns = Columns(space, dtype, index)
        self.row_work = 300.0
        self.cache = empty_cache(job, len(index), np.dtype(dtype), 0)

    def block(self, working: np.ndarray, first: int = 0) -> np.ndarray:  # noqa: D102
        values, slot, _ = self.cache
        if len(values) == len(slot):  # all rows fit, and most of these will be needed anyway
            missing = working[slot[working] < 0]
            if len(missing):
                self.subtract(missing, np.zeros(len(missing)), np.zeros(len(slot)))
            return values.take(slot[working[first:], None] * len(slot) + working)
        index, q = self.index[working], len(working)
        K = Columns(self.space, self.dtype, index).values(self.space.own(self.dtype), index[first:])
        return np.ascontiguousarray(K[: q - first, :q])

    def rows(self, which: np.ndarray) -> np.ndarray:  # noqa: D102
        return self.columns.values(self.space.own(self.dtype), self.index[which])

    def subset(self, keep: np.ndarray) -> Gram:  # noqa: D102
        return SparseGram(self.space, self.dtype, self.index[keep], self.job)


def subtract_rows(gram: Gram, rows: np.ndarray, delta: np.ndarray, g: np.ndarray) -> float:
    """Subtract delta'K[rows] from g a slice at a time, and return the work that took."""
    work = 0.0
    for span in spans(len(rows), max(64, int(SLICE_WORK / (len(g) * gram.row_work)))):
        gram.job.checkpoint()
        work += gram.subtract(rows[span], delta[span], g)
    return work
