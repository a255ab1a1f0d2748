"""The two-class problems of a data set: for each, the choice of solver and of precision."""

import math
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from discrim.core.arrays import as_float
from discrim.core.blocks import spans
from discrim.core.rows import class_order
from discrim.core.threads import parallel_map
from discrim.core.types import Array
from discrim.kernel.functions import Kernel, overflow, shifted
from discrim.kernel.svm.gram.class_blocks import ClassBlocks
from discrim.kernel.svm.gram.matrix import CalledGram, Gram, SparseGram, TiledGram, subtract_rows
from discrim.kernel.svm.gram.space import Space
from discrim.kernel.svm.gram.sparse_rows import Columns, SparseSpace
from discrim.kernel.svm.gram.tiles import worth_tiling
from discrim.kernel.svm.job import Job
from discrim.kernel.svm.linear.primal import smo_allowance, solve_linear
from discrim.kernel.svm.machine import pair_numbers
from discrim.kernel.svm.smo.decomposition import Budget, descend
from discrim.kernel.svm.smo.dual import Dual, intercept, settle, stretch
from discrim.kernel.svm.smo.small import FEW_ROWS, Results, solve_small

MAX_STEPS = 10**7
Pair = list[int]  # its number and its two classes


class Problems:
    """The problems and, as they are solved, their results, which are for X - centre."""

    def __init__(
        self,
        X: Array,
        codes: np.ndarray,
        C: np.ndarray,
        kernel: Kernel,
        centre: np.ndarray,
        cache_bytes: int,
    ) -> None:
        self.X, self.C, self.kernel, self.centre = X, C, kernel, centre
        n, p = X.shape
        sizes = np.bincount(codes)
        # The rows of class k are members[k] = order[edges[k] : edges[k + 1]].
        self.order = class_order(codes, len(sizes))
        self.edges = np.append(0, sizes.cumsum())
        self.members = [self.order[start:end] for start, end in pairwise(self.edges.tolist())]
        classes = np.arange(len(sizes))
        a, b = np.nonzero(classes[:, None] < classes)
        self.pairs = np.column_stack([np.arange(len(a)), a, b])
        self.pair_sizes = sizes[a] + sizes[b]
        self.results = Results(
            coefficients=np.zeros((len(sizes) - 1, n)),
            intercepts=np.zeros(len(a)),
            gaps=np.full(len(a), np.inf),
            steps=np.zeros(len(a), np.intp),
        )
        self.w = np.zeros((len(a), p)) if kernel.name == "linear" else None  # each pair's normal
        self.few_rows = n <= FEW_ROWS  # so few that float64 and exact solutions cost nothing
        self.precise = self.few_rows  # whether any pair was solved in float64

        self.class_blocks: ClassBlocks | None = None
        self.space: Space | None = None
        self.sparse: SparseSpace | None = None
        self.matrix_bytes = 0
        if kernel.name == "precomputed":
            X = as_float(X, np.float32 if X.dtype == np.float32 else None)
            self.space = Space(np.require(X, requirements=["C", "W"]), kernel, centre)
        elif not callable(kernel.name) and worth_tiling(X):
            self.space = Space(X, kernel, centre)
        else:
            if not callable(kernel.name):
                self.sparse = SparseSpace(X, kernel, centre)
            many_calls = callable(kernel.name) or len(sizes) > 2 or self.few_rows
            if many_calls and 8 * n * n <= cache_bytes:  # one call is quicker than many
                K = _whole_matrix(self.sparse) if self.sparse else kernel.against(X)(X)
                K = np.require(K, requirements=["C", "W"])
                self.space = Space(K, Kernel("precomputed"), centre)
                self.matrix_bytes = K.nbytes

    def solve_batch(self, pairs: np.ndarray, job: Job) -> None:
        """Solve some small pairs, except those that converge slowly or need more precision."""
        assert self.space is not None
        dtype = np.float64 if self.few_rows else np.float32
        if self.space.is_accurate(dtype, self.order, np.zeros(len(self.order)), job.tol):
            rows = self.space.points(dtype), self.space.errors(dtype), self.order, self.edges
            limits = job.tol, job.max_steps or MAX_STEPS, self.few_rows
            solve_small(*rows, self.C, pairs, *limits, self.results)
            gaps = self.results.gaps[pairs[:, 0]]
            solved = gaps < np.inf
            if solved.any():
                job.report(int(solved.sum()), gaps[solved].max())

    def set_normals(self) -> None:
        """Set w = sum_i beta_i x_i for all pairs at once, if the kernel is linear."""
        if self.w is not None:
            for rows, numbers in zip(self.members, pair_numbers(len(self.members)), strict=True):
                self.w[numbers] += self.results.coefficients[:, rows] @ self._centred(rows)

    def _centred(self, rows: np.ndarray) -> Array:
        if self.sparse is None:
            return shifted(self.X[rows], self.centre)
        return self._all_centred[rows]

    @cached_property
    def _all_centred(self) -> Array:
        return shifted(self.X, self.centre)  # of sparse rows: a shift has a high fixed cost

    def consider_class_blocks(self, pair: Pair, pairs_at_once: int, job: Job) -> None:
        """Set `class_blocks` if a sample of `pair` shows that whole matrices will be quicker."""
        space = self.space
        if space is None or space.kernel.name in ("precomputed", "linear") or self.few_rows:
            return
        sizes = np.diff(self.edges)
        needed = ClassBlocks.break_even(sizes, space.width, pairs_at_once, job.cache_bytes)
        if needed < 0.9 and self._support_share(space, pair, replace(job, buffers={})) > needed:
            self.class_blocks = ClassBlocks(space.points(np.float32), self.members, job)

    def _support_share(self, space: Space, pair: Pair, job: Job) -> float:
        """Guess the share of a pair's rows that will be support vectors, from an eighth of them."""
        _, a, b = pair
        index, _, dual = self._dual(self.members[a][::8], self.members[b][::8])
        if not space.is_accurate(np.float32, index, dual.beta, job.tol):
            return 0.0
        descend(TiledGram(space, np.float32, index, job), dual, 0.1, Budget(2 * len(index)))
        return float(np.mean(dual.beta != 0)) ** 4  # the share falls with more rows, unless near 1

    def _dual(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, Dual]:
        """Return the rows of two classes, their signs y, and the dual problem at beta = 0."""
        index = np.concatenate((first, second))
        y = np.repeat([1.0, -1.0], [len(first), len(second)])
        bound = y * self.C[index]
        dual = Dual(np.zeros(len(y)), y.copy(), np.minimum(bound, 0), np.maximum(bound, 0))
        return index, y, dual

    def solve(self, pair: Pair, job: Job) -> None:
        """Separate two classes; f is positive for the first."""
        number, a, b = pair
        index, y, dual = self._dual(self.members[a], self.members[b])
        n, m = len(index), len(self.members[a])
        if job.starts is not None:
            _start_from(job.starts.get(number), dual, y, job.tol)
        max_steps = job.max_steps or max(MAX_STEPS, 100 * n)
        budget = Budget(max_steps, math.inf if self.w is None else smo_allowance(self.X, n, job))
        gap = math.inf if budget.spent else self._decompose(pair, index, y, dual, budget, job)
        steps = max_steps - budget.steps
        if self.w is not None:
            if not gap < job.tol and budget.max_work < math.inf and steps != job.max_steps:
                w, iterations, gap = solve_linear(self.X, index, self.centre, y, dual, job)
                steps += iterations
            else:
                used = dual.beta != 0
                w = dual.beta[used] @ self._centred(index[used])
            self.w[number] = w
        if not math.isfinite(gap + dual.g.sum()):
            raise overflow()
        if job.starts is not None and gap < job.tol:
            job.starts[number] = dual
        self.results.coefficients[b - 1, index[:m]] = dual.beta[:m]
        self.results.coefficients[a, index[m:]] = dual.beta[m:]
        self.results.intercepts[number] = intercept(dual)
        self.results.gaps[number] = gap
        self.results.steps[number] = steps
        job.report(1, gap)

    def _decompose(
        self, pair: Pair, index: np.ndarray, y: np.ndarray, dual: Dual, budget: Budget, job: Job
    ) -> float:
        """Run SMO in float32 until its rounding would show, then in float64; return the gap."""
        space = self.space or self.sparse
        if space is None:
            called = CalledGram(self.X, self.kernel, index, job)
            return descend(called, dual, job.tol, budget)
        if not self.few_rows and space.is_accurate(np.float32, index, dual.beta, job.tol):
            gram = _gram(space, np.float32, index, job)
            if self.class_blocks and isinstance(gram, TiledGram):
                self.class_blocks.fill_cache(gram, *pair[1:])
            gap = descend(gram, dual, job.tol, budget)
            if not gram.needs_float64(dual.beta):
                return gap
            del gram  # and its cache, before the next is made
        self.precise = True
        gram = _gram(space, np.float64, index, job)
        moved = np.flatnonzero(dual.beta)
        if len(moved):  # compute the gradient again, without the rounding of float32
            dual.g[:] = y
            subtract_rows(gram, moved, dual.beta[moved], dual.g)
        gap = descend(gram, dual, job.tol, budget)
        return max(space.rounding(np.float64, index, dual.beta), gap)


def _start_from(last: Dual | None, dual: Dual, y: np.ndarray, tol: float) -> None:
    """Set `dual` from the solution at a smaller C, if there is one."""
    # With a small C all decision values are small, and a start would pass for a solution.
    if last is None or not max(last.upper[0], 50 * tol) <= dual.upper[0]:
        return
    dual.beta[:], dual.g[:] = last.beta, last.g
    stretch(dual, y, dual.upper[0] / last.upper[0], keep_bounds=False)
    settle(dual)


def _gram(space: Space, dtype: type, index: np.ndarray, job: Job) -> Gram:
    if isinstance(space, SparseSpace):
        return SparseGram(space, dtype, index, job)
    return TiledGram(space, dtype, index, job)


def _whole_matrix(space: SparseSpace) -> np.ndarray:
    n = space.X.shape[0]
    everyone, K = np.arange(n), np.empty((n, n))
    columns, rows = Columns(space, np.float64, everyone), space.own(np.float64)

    def fill(span: slice) -> None:
        K[span] = columns.values(rows, everyone[span])[: span.stop - span.start, :n]

    parallel_map(fill, spans(n, 24 + 2**16 // n))
    return K
