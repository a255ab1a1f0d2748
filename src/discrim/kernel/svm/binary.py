"""One two-class problem: the choice of solver and of precision."""

import math
from dataclasses import dataclass

import numpy as np

from discrim.core.arrays import Array, as_float
from discrim.core.blocks import spans
from discrim.core.threads import parallel_map
from discrim.kernel.functions import Kernel, overflow, shifted
from discrim.kernel.svm.blocks import ClassBlocks
from discrim.kernel.svm.decomposition import Budget, descend, polish, subtract_rows
from discrim.kernel.svm.gram import CalledGram, TiledGram
from discrim.kernel.svm.job import Job
from discrim.kernel.svm.linear import smo_allowance, solve_linear
from discrim.kernel.svm.scattered import against
from discrim.kernel.svm.smo import Dual, intercept
from discrim.kernel.svm.space import Space
from discrim.kernel.svm.tiles import worth_tiling

FEW_ROWS = 256  # so few are solved in float64, and to rounding if that is quick


@dataclass(frozen=True, eq=False)
class Solution:
    """The optimum for one pair of classes: f(x) = sum_i beta_i k(x_i, x) + intercept.

    `rows` are the support vectors, those of the first class (beta > 0) first. `precise` says that
    float32 was not enough, and `w` is there for the linear kernel.
    """

    rows: np.ndarray
    beta: np.ndarray
    intercept: float
    w: np.ndarray | None
    gap: float
    steps: int
    precise: bool


class Problems:
    """The two-class problems of one data set; `members` lists each class's rows."""

    def __init__(
        self,
        X: Array,
        members: list[np.ndarray],
        C: np.ndarray,
        kernel: Kernel,
        centre: np.ndarray,
        cache_bytes: int,
    ) -> None:
        self.X, self.members, self.C, self.kernel, self.centre = X, members, C, kernel, centre
        self.few = X.shape[0] <= FEW_ROWS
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
            often = callable(kernel.name) or len(members) > 2 or self.few
            if often and 8 * X.shape[0] ** 2 <= cache_bytes:  # one call is quicker than many
                K = _whole_matrix(kernel, self.centred)
                self.space, self.matrix_bytes = Space(K, Kernel("precomputed"), centre), K.nbytes

    def likely_support(self, pair: tuple[int, int], job: Job) -> float:
        """Guess the share of a pair's rows that will be support vectors, from an eighth of them."""
        assert self.space is not None
        index, _, dual = self._pose(*(self.members[k][::8] for k in pair))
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

    def solve(self, pair: tuple[int, int], job: Job) -> Solution:
        """Separate two classes; f is positive for the first."""
        index, y, dual = self._pose(self.members[pair[0]], self.members[pair[1]])
        n, linear = len(index), self.kernel.name == "linear"
        max_steps = job.max_steps or max(10**7, 100 * n)
        budget = Budget(max_steps, smo_allowance(self.X, n, job) if linear else math.inf)
        gap, precise, w = math.inf, True, None
        if not budget.spent:
            gap, precise = self._decompose(pair, index, y, dual, budget, job)
        steps = max_steps - budget.steps
        if not gap < job.tol and budget.max_work < math.inf and steps != job.max_steps:
            w, iterations, gap = solve_linear(self.X, index, self.centre, y, dual, job)
            steps += iterations
        if not math.isfinite(gap + dual.g.sum()):
            raise overflow()

        support = dual.beta.nonzero()[0]
        rows, beta, b = index[support], dual.beta[support], intercept(dual)
        if linear:
            w = beta @ shifted(self.X[rows], self.centre) if w is None else w
            b -= w @ self.centre
        job.report(1, gap)
        return Solution(rows, beta, b, w, gap, steps, precise)

    def _decompose(
        self,
        pair: tuple[int, int],
        index: np.ndarray,
        y: np.ndarray,
        dual: Dual,
        budget: Budget,
        job: Job,
    ) -> tuple[float, bool]:
        """Run SMO in float32 until its rounding would show, then in float64: (gap, precise)."""
        space = self.space
        if space is None:
            return descend(
                CalledGram(self.centred, self.kernel, index, job), dual, job.tol, budget
            ), True
        if not self.few and space.rounding(np.float32, index, dual.beta) < job.tol / 4:
            gram = TiledGram(space, np.float32, index, job)
            if self.blocks:
                self.blocks.fill_cache(gram, pair)
            gap = descend(gram, dual, job.tol, budget)
            if not gram.too_rough(dual.beta):
                return gap, space.kernel.name == "precomputed"
        gram = TiledGram(space, np.float64, index, job)
        if len(moved := dual.beta.nonzero()[0]):
            dual.g[:] = y
            subtract_rows(gram, moved, dual.beta[moved], dual.g)
        gap = descend(gram, dual, job.tol, budget)
        if self.few and gap < job.tol:
            gap = polish(gram, dual, gap)
        return max(space.rounding(np.float64, index, dual.beta), gap), True


def _whole_matrix(kernel: Kernel, X: Array) -> np.ndarray:
    n, values = X.shape[0], against(kernel, X)
    if callable(kernel.name):
        return np.require(values(X), requirements=["C", "W"])
    K = np.empty((n, n))
    parallel_map(lambda span: np.copyto(K[span], values(X[span])), spans(n, 1 + 2**18 // n))
    return K
