"""The kernel matrix of many variables, as a thin factor, for Newton's equations."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular

from discrim.core.blocks import spans
from discrim.kernel.svm.algebra import cholesky, scatter
from discrim.kernel.svm.gram.matrix import Gram
from discrim.kernel.svm.job import Job

Solver = Callable[[np.ndarray], np.ndarray]
PIVOTS = 64  # the rows tried at a time in `thin_factor`
CHUNK = 2048  # the rows of a thin factor that are copied at a time


@dataclass(frozen=True)
class Thin:
    """K = L L', where L has many more rows than columns."""

    L: np.ndarray

    def times(self, v: np.ndarray) -> np.ndarray:
        """Return K v."""
        return self.L @ (v @ self.L)

    def solver(self, D: np.ndarray, job: Job) -> Solver:
        """Return r -> (K + diag D)^-1 r, by Woodbury's identity."""
        n, rank = self.L.shape
        S = np.eye(rank)  # I + L' D^-1 L
        for span in spans(n, CHUNK):
            S += scatter(self.L[span].T / np.sqrt(D[span]), job)
        cholesky(S, job)
        inner = partial(cho_solve, (S.T, False), check_finite=False)
        return lambda r: (r - self.L @ inner((r / D) @ self.L)) / D


def kernel_diagonal(gram: Gram) -> np.ndarray:
    """Return k(x, x) for every row."""
    rows, diagonal = np.arange(len(gram.index)), np.empty(len(gram.index))
    for span in spans(len(rows), 128):
        diagonal[span] = gram.block(rows[span]).diagonal()
    return diagonal


def thin_factor(gram: Gram, rest: np.ndarray, error: float, most: int) -> tuple[np.ndarray, float]:
    """Return L, of at most `most` columns, and the mean diagonal of K - L L'; `rest` is that of K.

    This is Cholesky's method, stopped at that mean `error`. Its pivots are drawn in proportion to
    the diagonal that is left (Chen, Epperly, Tropp and Webber, 2022).
    """
    n, rank = len(rest), 0
    Lt = np.empty((most, n))
    rng = np.random.default_rng(0)
    while rank < most and rest.mean() > error:
        gram.job.checkpoint()
        pivots = np.unique(rng.choice(n, min(PIVOTS, most - rank), p=rest / rest.sum()))
        rows = np.matmul(-Lt[:rank, pivots].T, Lt[:rank], out=Lt[rank : rank + len(pivots)])
        for pivot, row in zip(pivots, rows, strict=True):
            gram.subtract(np.array([pivot]), np.array([-1.0]), row)
        corner, order, count, _ = lapack.dpstrf(rows[:, pivots], tol=error / 2, lower=True)
        if count == 0:
            break
        corner, chosen, new = corner[:count, :count], order[:count] - 1, rows[:count]
        for span in spans(n, CHUNK):
            new[:, span] = solve_triangular(corner, rows[chosen, span], lower=True)
        rank += count
        rest = np.maximum(rest - np.einsum("ij,ij->j", new, new), 0)
    return Lt[:rank].T, float(rest.mean())
