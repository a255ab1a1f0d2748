"""The two-class problems of a data set: for each, the choice of solver and of precision."""

import math
from itertools import pairwise

import numpy as np

from discrim.core.arrays import Array, as_float, class_order
from discrim.core.blocks import spans
from discrim.core.threads import parallel_map
from discrim.kernel.functions import Kernel, overflow, shifted
from discrim.kernel.svm.gram.class_blocks import ClassBlocks
from discrim.kernel.svm.gram.matrix import CalledGram, TiledGram
from discrim.kernel.svm.gram.space import Space
from discrim.kernel.svm.gram.sparse_rows import against
from discrim.kernel.svm.gram.tiles import worth_tiling
from discrim.kernel.svm.job import Job
from discrim.kernel.svm.linear.primal import smo_allowance, solve_linear
from discrim.kernel.svm.machine import pair_numbers
from discrim.kernel.svm.smo.decomposition import Budget, descend, subtract_rows
from discrim.kernel.svm.smo.dual import Dual, intercept
from discrim.kernel.svm.smo.small import FEW_ROWS, Results, solve_small

MAX_STEPS = 10**7
Pair = list[int]  # its number and its two classes


class Problems:
    """The problems and, as they are solved, their results.

    Attributes
    ----------
    order, edges, members
        The rows of class k are members[k] = order[edges[k] : edges[k + 1]].
    pairs, pair_sizes : (pairs, 3) array, (pairs,) array
    results : Results
        For X - centre.
    w : (pairs, p) array or None
        The normals of the linear kernel.
    few : bool
        The rows are so few that float64 and exact solutions cost nothing.
    precise : bool
        Whether any pair was solved in float64.
    """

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
        (n, p), sizes = X.shape, np.bincount(codes)
        self.order, self.edges = class_order(codes, len(sizes)), np.append(0, sizes.cumsum())
        self.members = [self.order[start:end] for start, end in pairwise(self.edges.tolist())]
        a, b = np.less.outer(*[np.arange(len(sizes))] * 2).nonzero()
        self.pairs, self.pair_sizes = (
            np.column_stack([np.arange(len(a)), a, b]),
            sizes[a] + sizes[b],
        )
        coefficients, gaps = np.zeros((len(sizes) - 1, n)), np.full(len(a), np.inf)
        self.results = Results(coefficients, np.zeros(len(a)), gaps, np.zeros(len(a), np.intp))
        self.w = np.zeros((len(a), p)) if kernel.name == "linear" else None
        self.few = self.precise = n <= FEW_ROWS

        self.blocks: ClassBlocks | None = None
        self.space: Space | None = None
        self.matrix_bytes = 0
        if kernel.name == "precomputed":
            X = as_float(X, np.float32 if X.dtype == np.float32 else None)
            self.space = Space(np.require(X, requirements=["C", "W"]), kernel, centre)
        elif not callable(kernel.name) and worth_tiling(X):
            self.space = Space(X, kernel, centre)
        else:
            self.centred = shifted(X, centre) if kernel.ignores_origin else X
            often = callable(kernel.name) or len(sizes) > 2 or self.few
            if often and 8 * n * n <= cache_bytes:  # one call is quicker than many
                K = _whole_matrix(kernel, self.centred)
                self.space, self.matrix_bytes = Space(K, Kernel("precomputed"), centre), K.nbytes

    def solve_batch(self, pairs: np.ndarray, job: Job) -> None:
        """Solve those of some small pairs that give no trouble."""
        assert self.space is not None
        dtype = np.float64 if self.few else np.float32
        if self.space.rounding(dtype, self.order, np.zeros(len(self.order))) < job.tol / 4:
            rows = self.space.points(dtype), self.space.errors(dtype), self.order, self.edges
            limits = job.tol, job.max_steps or MAX_STEPS, self.few
            solve_small(*rows, self.C, pairs, *limits, self.results)
            gaps = self.results.gaps[pairs[:, 0]]
            if len(gaps := gaps[gaps < np.inf]):
                job.report(len(gaps), gaps.max())

    def set_normals(self) -> None:
        """Set w = sum_i beta_i x_i for all pairs at once, if the kernel is linear."""
        if self.w is not None:
            for rows, numbers in zip(self.members, pair_numbers(len(self.members)), strict=True):
                centred = shifted(self.X[rows], self.centre)
                self.w[numbers] += self.results.coefficients[:, rows] @ centred

    def likely_support(self, pair: Pair, job: Job) -> float:
        """Guess the share of a pair's rows that will be support vectors, from an eighth of them."""
        assert self.space is not None
        index, _, dual = self._pose(*(self.members[k][::8] for k in pair[1:]))
        if not self.space.rounding(np.float32, index, dual.beta) < job.tol / 4:
            return 0.0
        descend(TiledGram(self.space, np.float32, index, job), dual, 0.1, Budget(2 * len(index)))
        return float(np.mean(dual.beta != 0)) ** 4  # the share falls with more rows, unless near 1

    def _pose(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, Dual]:
        """Return the rows of two classes, their signs y, and the dual problem at beta = 0."""
        index, m = np.concatenate((first, second)), len(first)
        y, lower, upper = np.ones(len(index)), -self.C[index], self.C[index]
        y[m:], lower[:m], upper[m:] = -1, 0, 0
        return index, y, Dual(np.zeros(len(index)), y.copy(), lower, upper)

    def solve(self, pair: Pair, job: Job) -> None:
        """Separate two classes; f is positive for the first."""
        number, a, b = pair
        index, y, dual = self._pose(self.members[a], self.members[b])
        n, m, results = len(index), len(self.members[a]), self.results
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
                w = dual.beta[used] @ shifted(self.X[index[used]], self.centre)
            self.w[number] = w
        if not math.isfinite(gap + dual.g.sum()):
            raise overflow()
        results.coefficients[b - 1, index[:m]] = dual.beta[:m]
        results.coefficients[a, index[m:]] = dual.beta[m:]
        results.intercepts[number] = intercept(dual)
        results.gaps[number], results.steps[number] = gap, steps
        job.report(1, gap)

    def _decompose(
        self,
        pair: Pair,
        index: np.ndarray,
        y: np.ndarray,
        dual: Dual,
        budget: Budget,
        job: Job,
    ) -> float:
        """Run SMO in float32 until its rounding would show, then in float64; return the gap."""
        space = self.space
        if space is None:
            called = CalledGram(self.centred, self.kernel, index, job)
            return descend(called, dual, job.tol, budget)
        if not self.few and space.rounding(np.float32, index, dual.beta) < job.tol / 4:
            gram = TiledGram(space, np.float32, index, job)
            if self.blocks:
                self.blocks.fill_cache(gram, *pair[1:])
            gap = descend(gram, dual, job.tol, budget)
            if not gram.too_rough(dual.beta):
                return gap
        self.precise = True
        gram = TiledGram(space, np.float64, index, job)
        if len(moved := dual.beta.nonzero()[0]):
            dual.g[:] = y
            subtract_rows(gram, moved, dual.beta[moved], dual.g)
        gap = descend(gram, dual, job.tol, budget)
        return max(space.rounding(np.float64, index, dual.beta), gap)


def _whole_matrix(kernel: Kernel, X: Array) -> np.ndarray:
    n, values = X.shape[0], against(kernel, X)
    if callable(kernel.name):
        return np.require(values(X), requirements=["C", "W"])
    K = np.empty((n, n))
    parallel_map(lambda span: np.copyto(K[span], values(X[span])), spans(n, 1 + 2**18 // n))
    return K
