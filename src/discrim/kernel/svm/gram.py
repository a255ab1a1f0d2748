"""The kernel matrix of one two-class problem, computed a few rows at a time and never whole."""

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import Any

import numpy as np

from discrim.core.arrays import Array
from discrim.core.blocks import spans
from discrim.kernel.functions import Kernel
from discrim.kernel.svm import rounds
from discrim.kernel.svm.cache import Cache, empty_cache, reserve, subtract_cached
from discrim.kernel.svm.job import Job
from discrim.kernel.svm.scattered import against
from discrim.kernel.svm.smo import Dual, Moves, optimise, select
from discrim.kernel.svm.space import Space
from discrim.kernel.svm.tiles import STRIP, pack

SHARED_WORK = 1e7  # less than this is done sooner than another thread wakes


class Gram(ABC):
    """K[index][:, index], with a cache of its rows."""

    index: np.ndarray
    job: Job
    cache: Cache
    row_work: float  # to compute one value; see `rounds`
    working = np.empty(0, np.intp)  # the latest working set

    @abstractmethod
    def block(self, working: np.ndarray) -> np.ndarray:
        """Return K[working][:, working]."""

    @abstractmethod
    def subtract(self, moved: np.ndarray, delta: np.ndarray, g: np.ndarray) -> float:
        """Subtract delta'K[moved] from g, and return the work that took. Reorders the arguments."""

    @abstractmethod
    def subset(self, keep: np.ndarray) -> "Gram":
        """Return the matrix of some of the rows. It takes over the cache's memory."""

    def too_rough(self, beta: np.ndarray) -> bool:
        """Tell whether rounding would show in K beta, where a more precise K is to be had."""
        return False

    def advance(
        self, dual: Dual, stubborn: bool, tol: float, max_steps: int, max_work: float
    ) -> tuple[float, int, float]:
        """Optimise working sets until tol or a limit is met: (gap, steps, work).

        A `stubborn` problem has free variables that settle only when many are moved together.
        """
        size = 256 if stubborn or len(self.index) <= 256 or self._work(1, 0) > 1e6 else 128
        working, keep = np.resize(self.working, size), size // (2 if stubborn else 4)
        limits = tol, max_steps, float(max_work)
        q, gap, steps, work = self._rounds(
            dual, working, min(len(self.working), size), keep, *limits
        )
        self.working = working[:q]
        return gap, steps, work

    def _rounds(
        self,
        dual: Dual,
        working: np.ndarray,
        q: int,
        keep: int,
        tol: float,
        max_steps: int,
        max_work: float,
    ) -> tuple[int, float, int, float]:
        n, size, steps, work = len(dual.g), len(working), 0, 0.0
        moves = Moves(np.empty(size, np.intp), np.empty(size))
        while True:
            q, gap = select(dual, working, q, keep)
            if not gap >= tol or steps >= max_steps or work >= max_work:
                return q, gap, steps, work
            limits = rounds.plan(gap, tol, size, n, max_steps - steps)
            count, taken = optimise(dual, working[:q], self.block(working[:q]), *limits, moves)
            steps += max(taken, 1)
            work += self.subtract(moves.moved[:count], moves.delta[:count], dual.g)
            work += rounds.overhead(n, q, taken, self.row_work)

    def _work(self, rows: int, cached: int) -> float:
        return len(self.index) * ((rows - cached) * self.row_work + cached * rounds.READ_WORK)


class TiledGram(Gram):
    """Values from the compiled tile, or read from a precomputed matrix."""

    def __init__(self, space: Space, dtype: type, index: np.ndarray, job: Job) -> None:
        self.space, self.dtype, self.index, self.job = space, dtype, index, job
        self.points = space.points(dtype)
        self.panels = pack(self.points, index)
        p = self.panels.packed.shape[1]
        self.row_work = float(p + rounds.FINISH_WORK)
        patience = 64 // p if p else 4
        self.cache = empty_cache(job, len(index), self.points.X.dtype, patience)

    def block(self, working: np.ndarray) -> np.ndarray:
        """Return K[working][:, working]."""
        K = np.empty((len(working), len(working)), self.points.X.dtype)
        rounds.block(self.points, self.index, self.cache, working, K)
        return K

    def subtract(self, moved: np.ndarray, delta: np.ndarray, g: np.ndarray) -> float:
        """Subtract delta'K[moved] from g."""
        slots = np.empty_like(moved)
        cached = reserve(self.cache, moved, delta, slots)
        work, n = self._work(len(moved), cached), len(g)
        parts = int(min(self.job.threads, 1 + work // SHARED_WORK))
        edges = [n * part // parts // STRIP * STRIP for part in range(parts)] + [n]
        fixed = self.points, self.panels, self.cache.values, moved, delta, slots, cached, g
        self.job.team.map(lambda span: rounds.sweep(*fixed, *span), list(pairwise(edges)))
        return work

    def subset(self, keep: np.ndarray) -> Gram:
        """Return the matrix of some of the rows."""
        return TiledGram(self.space, self.dtype, self.index[keep], self.job)

    def too_rough(self, beta: np.ndarray) -> bool:
        """Tell whether float32 is no longer enough."""
        rough = self.dtype is np.float32
        return rough and not self.space.rounding(np.float32, self.index, beta) < self.job.tol / 4

    def _rounds(self, dual: Dual, working: np.ndarray, *rest: Any) -> tuple[int, float, int, float]:
        """Stay in compiled code, unless a round is long enough to share among threads."""
        whole = len(self.cache.values) == len(dual.g) and self.cache.owner.min() >= 0
        moves = len(working) // 2
        if self.job.threads > 1 and self._work(moves, moves * whole) > 2 * SHARED_WORK:
            return super()._rounds(dual, working, *rest)
        return rounds.run_rounds(self.points, self.panels, self.cache, dual, working, *rest)


class CalledGram(Gram):
    """Values from a Python function: the user's kernel, or that of wide sparse rows."""

    def __init__(self, X: Array, kernel: Kernel, index: np.ndarray, job: Job) -> None:
        self.X, self.kernel, self.index, self.job = X, kernel, index, job
        self.rows = X[index]
        self.against_rows = against(kernel, self.rows)
        self.row_work = 300.0
        self.cache = empty_cache(job, len(index), np.dtype(float), 0)

    def block(self, working: np.ndarray) -> np.ndarray:
        """Return K[working][:, working]."""
        rows = self.rows[working]
        return np.require(against(self.kernel, rows)(rows), requirements=["C", "W"])

    def subtract(self, moved: np.ndarray, delta: np.ndarray, g: np.ndarray) -> float:
        """Subtract delta'K[moved] from g."""
        slots = np.empty_like(moved)
        cached = reserve(self.cache, moved, delta, slots)
        subtract_cached(self.cache.values, slots[:cached], delta, g, 0, len(g))
        work = self._work(len(moved), cached)
        moved, delta, slots = moved[cached:], delta[cached:], slots[cached:]
        stored = (slots >= 0) & (self.cache.owner[slots] == moved)

        def new_rows(part: slice) -> np.ndarray:
            K = self.against_rows(self.rows[moved[part]])
            for row in stored[part].nonzero()[0]:
                self.cache.values[slots[part][row]] = K[row]
            return delta[part] @ K

        size = max(8, min(2**18 // len(g), -(-len(moved) // self.job.threads)))
        g -= sum(self.job.team.map(new_rows, spans(len(moved), size)))
        return work

    def subset(self, keep: np.ndarray) -> Gram:
        """Return the matrix of some of the rows."""
        return CalledGram(self.X, self.kernel, self.index[keep], self.job)
