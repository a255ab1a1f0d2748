"""The matrix that many fits on the same rows share, and the decision values of those fits."""

from dataclasses import dataclass
from math import comb, inf, nan

import numpy as np

from discrim.core.arrays import squared_norms
from discrim.core.blocks import spans
from discrim.core.threads import Team
from discrim.core.types import Array
from discrim.kernel.functions import NAMES, Kernel, centre_and_spread, shifted
from discrim.kernel.svm.gram.sparse_rows import against
from discrim.kernel.svm.smo.many import Fits, Matrix, Start, solve_fits

# Steps of SMO for each row, after which a fit is better left to the full solver.
_PATIENCE = {"linear": 20, "poly": 100, "rbf": 100}
_CANCELLED = 1e-6  # a variance that is a smaller share of the mean square has too few digits
_EPS = float(np.finfo(np.float32).eps)
_WIDEST = 1e18  # of a value or its reciprocal, so that float32 holds its square


@dataclass(frozen=True)
class Problem:
    """What some fits have in common. Each has a gamma of its own."""

    kernel: Kernel
    classes: int
    prices: np.ndarray  # the values of C, rising
    tol: float


class SharedMatrix:
    """In float32, the squared distances between rows for the RBF kernel, or else their products."""

    def __init__(self, X: Array, name: str, team: Team) -> None:
        n = X.shape[0]
        self.team = team
        with np.errstate(all="ignore"):
            self.centred = shifted(X, centre_and_spread(X, np.ones(n))[0])
            self.norms = squared_norms(self.centred)
            X = self.centred if Kernel(name).ignores_origin else X.astype(float)
            self.largest = float(squared_norms(X).max())
        if not 1 / _WIDEST < self.largest < _WIDEST:
            raise ValueError("The products of these rows are out of the range of float32.")
        self.values = np.empty((n, n), np.float32)
        products = against(Kernel("linear"), X)

        def fill(span: slice) -> None:
            block = products(X[span])
            if name == "rbf":
                block *= -2
                block += self.norms
                block += self.norms[span, None]
            np.maximum(block, 0 if name == "rbf" else -inf, out=self.values[span])

        team.map(fill, spans(n, max(64, 2**16 // n)))

    def spreads(self, weights: np.ndarray) -> np.ndarray:
        """Return the summed variances of the columns under each row of weights; NaN if inexact."""
        shares = weights / weights.sum(axis=1, keepdims=True)
        mean_squares = shares @ self.norms
        spreads = mean_squares - squared_norms(shares @ self.centred)
        return np.where(spreads > _CANCELLED * mean_squares, spreads, nan)

    def solve(
        self,
        problem: Problem,
        codes: np.ndarray,
        weights: np.ndarray,
        gammas: np.ndarray,
        held: np.ndarray,
        start: Start | None = None,
        is_start: bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Solve J `Fits`, each from `start` if there is one; with `is_start`, fill that in instead.

        Returns the decision values, of shape (pairs, prices, J, m), and the number of the prices
        that each fit has solved. A fit whose gamma is NaN solves none.
        """
        kernel, classes, prices = problem.kernel, problem.classes, problem.prices
        matrix = Matrix(self.values, NAMES.index(kernel.name), kernel.degree, kernel.coef0)
        longest = self._longest(problem, gammas)
        fits = Fits(*map(np.ascontiguousarray, (codes, weights, gammas, longest, held)))
        start = empty_start(0, classes, len(self.values)) if start is None else start
        limits = problem.tol, _PATIENCE[str(kernel.name)]
        values = np.zeros((comb(classes, 2), len(prices), *held.shape))
        reached = np.where(longest > 0, len(prices), 0)
        done = 0
        while done < len(held):
            self.team.checkpoint()
            done = solve_fits(matrix, fits, done, prices, *limits, start, is_start, values, reached)
        return values, reached

    def _longest(self, problem: Problem, gammas: np.ndarray) -> np.ndarray:
        """Return the beta'beta at which rounding would show; zero if the kernel cannot be had.

        As in `Space`, the errors of the terms of K beta add like a random walk.
        """
        kernel, tol = problem.kernel, problem.tol
        size = np.full(len(gammas), self.largest)
        with np.errstate(all="ignore"):
            if kernel.name == "rbf":  # the distances were found from products, in float64
                cancelled = 4 * np.finfo(float).eps * gammas * self.largest
                size = np.where(cancelled < tol / 100, 0.5 + cancelled / _EPS, inf)
            elif kernel.name == "poly":
                size = max(kernel.degree, 1) * (gammas * size + kernel.coef0) ** kernel.degree
            in_range = (size < _WIDEST) & (size > 1 / _WIDEST) & (gammas < _WIDEST)
            return np.where(in_range, (tol / 4 / (_EPS * size)) ** 2, 0.0)


def empty_start(prices: int, classes: int, n: int, gamma: float = nan) -> Start:
    """Make room for one fit's solution at so many values of C."""
    return Start(np.zeros((prices, classes - 1, n)), np.zeros((prices, classes - 1, n)), gamma)
