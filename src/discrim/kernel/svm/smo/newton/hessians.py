"""The kernel matrix of many variables, written out or as a thin factor, for Newton's equations."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular

from discrim.core.blocks import spans
from discrim.kernel.svm.algebra import cholesky, scatter
from discrim.kernel.svm.gram.matrix import Gram
from discrim.kernel.svm.job import Job

Solver = Callable[[np.ndarray], np.ndarray]
PIVOTS = 64  # the rows tried at a time in `thin_factor`


@dataclass(frozen=True)
class Whole:
    """K, which `solver` overwrites."""

    K: np.ndarray

    @classmethod
    def of(cls, gram: Gram, working: np.ndarray) -> Self:
        """Return the matrix of the working variables."""
        return cls(gram.block(working).astype(float, copy=False))

    def times(self, v: np.ndarray) -> np.ndarray:
        """Return K v."""
        return self.K @ v

    def solver(self, D: np.ndarray, job: Job) -> Solver:
        """Return r -> (K + diag D)^-1 r. Raises LinAlgError if that is not positive definite."""
        np.fill_diagonal(self.K, self.K.diagonal() + D)
        cholesky(self.K, job)
        return partial(cho_solve, (self.K.T, False), check_finite=False)


@dataclass(frozen=True)
class Thin:
    """K = L L', where L has many more rows than columns."""

    L: np.ndarray

    def times(self, v: np.ndarray) -> np.ndarray:
        """Return K v."""
        return self.L @ (v @ self.L)

    def solver(self, D: np.ndarray, job: Job) -> Solver:
        """Return r -> (K + diag D)^-1 r, by Woodbury's identity."""
        inner = Whole(scatter(self.L.T / np.sqrt(D), job)).solver(np.ones(self.L.shape[1]), job)
        return lambda r: (r - self.L @ inner((r / D) @ self.L)) / D


def kernel_diagonal(gram: Gram) -> np.ndarray:
    """Return k(x, x) for every row."""
    rows = np.arange(len(gram.index))
    return np.concatenate([gram.block(rows[span]).diagonal() for span in spans(len(rows), 128)])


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
        rows = -Lt[:rank, pivots].T @ Lt[:rank]
        for pivot, row in zip(pivots, rows, strict=True):
            gram.subtract(np.array([pivot]), np.array([-1.0]), row)
        corner, order, count, _ = lapack.dpstrf(rows[:, pivots], tol=error / 2, lower=True)
        if count == 0:
            break
        new = solve_triangular(corner[:count, :count], rows[order[:count] - 1], lower=True)
        Lt[rank : rank + count] = new
        rank += count
        rest = np.maximum(rest - np.einsum("ij,ij->j", new, new), 0)
    return Lt[:rank].T, float(rest.mean())
