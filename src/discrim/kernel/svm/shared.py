"""The matrix that many fits on the same rows share, and the decision values of those fits."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import inf, nan

import numpy as np

from discrim.core.arrays import is_sparse, squared_norms
from discrim.core.blocks import spans
from discrim.core.threads import Team
from discrim.core.types import Array
from discrim.kernel.functions import NAMES, Kernel, centre_and_spread, shifted
from discrim.kernel.svm.gram.sparse_rows import against
from discrim.kernel.svm.smo.many import Fits, Matrix, Path, Start, room_for, solve_fits
from discrim.kernel.svm.smo.newton.active_set import empty_set

_CANCELLED = 1e-6  # a variance that is a smaller share of the mean square has too few digits
_WIDEST = 1e18  # of a value or its reciprocal, so that float32 holds its square
_MEMBERS = 1200  # of the active set. A fit that needs more is left to the full solver
_LEAST_VARIANCE = 0.01  # of a standardised column in a fold, for it to be nearly standard
_FINEST = 1e-12  # a gap that float64 can still resolve


@dataclass(frozen=True)
class Problem:
    """What some fits have in common. Each has a gamma of its own."""

    kernel: Kernel
    classes: int
    prices: np.ndarray  # the values of C, rising
    tol: float

    @cached_property
    def pairs(self) -> np.ndarray:
        """The two classes of each pair."""
        return np.array(list(combinations(range(self.classes), 2)), np.intp)


class SharedMatrix:
    """The squared distances between some rows for the RBF kernel, and otherwise their products."""

    def __init__(self, X: Array, name: str, dtype: type, team: Team) -> None:
        n = X.shape[0]
        self.team = team
        with np.errstate(all="ignore"):
            centre = centre_and_spread(X, np.ones(n))[0] if is_sparse(X) else X.mean(0, float)
            self.centred = shifted(X, centre)
            self.norms = squared_norms(self.centred)
            X = self.centred if Kernel(name).ignores_origin else X.astype(float)
            self.largest = float((self.norms if X is self.centred else squared_norms(X)).max())
        if not 1 / _WIDEST < self.largest < _WIDEST:
            raise ValueError("The products of these rows are out of the range of float32.")
        self.values: np.ndarray = np.empty((n, n), dtype)
        products = against(Kernel("linear"), X)

        def fill(span: slice) -> None:
            block = products(X[span])
            if name == "rbf":
                block *= -2
                block += self.norms
                block += self.norms[span, None]
                np.abs(block, out=block)  # rounding can leave a zero below itself
            self.values[span] = block

        team.map(fill, spans(n, max(64, 2**16 // n)))

    def spreads(self, weights: np.ndarray) -> np.ndarray:
        """Return the summed variances of the columns under each row of weights; NaN if inexact."""
        shares = weights / weights.sum(axis=1, keepdims=True)
        mean_squares = shares @ self.norms
        spreads = mean_squares.copy()
        for span in spans(len(shares), 1 + 2**20 // self.centred.shape[1]):
            spreads[span] -= squared_norms(shares[span] @ self.centred)
        return np.where(spreads > _CANCELLED * mean_squares, spreads, nan)

    def solve(
        self,
        problem: Problem,
        codes: np.ndarray,
        weights: np.ndarray,
        gammas: np.ndarray,
        held: np.ndarray,
        start: Start | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return `values` and `reached` for some `Fits`. A gamma of NaN marks one to skip."""
        kernel, prices, tol = problem.kernel, problem.prices, problem.tol
        matrix = Matrix(self.values, NAMES.index(kernel.name), kernel.degree, kernel.coef0)
        # With a small C all decision values are small, and a start would pass for a solution.
        scale = prices * (self.largest if kernel.name == "linear" else 1)
        tols = np.clip(tol * scale, min(tol, _FINEST), tol)
        path = Path(problem.pairs, prices, tols, self._patience(problem))
        longest = self._longest(problem, gammas)
        values = np.zeros((len(path.pairs), len(prices), *held.shape))
        reached = np.where(longest > 0, len(prices), 0)
        given = (np.ascontiguousarray(each) for each in (codes, weights, gammas, longest, held))
        fits = Fits._make([*given, values, reached])
        start = empty_start(0, 2, 0) if start is None else start
        room, done = room_for(matrix, fits), 0
        is_precise = self.values.dtype == np.float64
        active = empty_set(min(len(self.values), _MEMBERS)) if is_precise else None
        for end in self._serve(reached):
            some = fits._replace(codes=fits.codes[:end])
            while done < end * len(path.pairs):
                self.team.checkpoint()
                done = solve_fits(matrix, path, some, start, room, active, done)
        return values, reached

    def _serve(self, reached: np.ndarray) -> Iterator[int]:
        """Yield the end of each run of fits, while `values` is their matrix."""
        yield len(reached)

    def _distance_errors(self) -> float | np.ndarray:
        """Return the rounding error of a distance: it was found from products, in float64."""
        return 4 * np.finfo(float).eps * self.largest

    def _patience(self, problem: Problem) -> int:
        """Return the steps of SMO for each row, after which the full solver is likely quicker."""
        if problem.kernel.name != "linear":
            return 100
        n, p = self.centred.shape
        interior_point = 4e4 * (100 + p)  # its time on a small pair, in variable-steps of SMO
        return int(np.clip(interior_point / (2 * n / problem.classes) ** 2, 20, 200))

    def _longest(self, problem: Problem, gammas: np.ndarray) -> np.ndarray:
        """Return the beta'beta at which rounding would show; zero if the kernel cannot be had.

        As in `Space`, the errors of the terms of K beta add like a random walk.
        """
        kernel, tol, eps = problem.kernel, problem.tol, float(np.finfo(self.values.dtype).eps)
        size = np.full(len(gammas), self.largest)
        with np.errstate(all="ignore"):
            if kernel.name == "rbf":
                cancelled = gammas * self._distance_errors()
                size = np.where(cancelled < tol / 100, 0.5 + cancelled / eps, inf)
            elif kernel.name == "poly":
                size = max(kernel.degree, 1) * (gammas * size + kernel.coef0) ** kernel.degree
            in_range = (size < _WIDEST) & (size > 1 / _WIDEST) & (gammas < _WIDEST)
            return np.where(in_range, (tol / 4 / (eps * size)) ** 2, 0.0)


class StandardizedMatrix(SharedMatrix):
    """The distances of J fits, each in the standard units of its own row of `weights`.

    Those units are close to the units of a `shared` matrix of dense rows, so each fit adds a small
    correction to it, whose rounding is small too. Where they are not close, the fit is skipped.
    """

    def __init__(self, shared: SharedMatrix, weights: np.ndarray) -> None:
        self.shared, self.team, self.largest = shared.values, shared.team, shared.largest
        self.centred = X = shared.centred[:, np.ptp(shared.centred, axis=0) > 0]
        self.values = np.empty_like(shared.values)
        shares = weights / weights.sum(axis=1, keepdims=True)
        variances = shares @ X**2 - (shares @ X) ** 2
        self.changes = 1 / np.where(variances > _LEAST_VARIANCE, variances, nan) - 1

    def spreads(self, weights: np.ndarray) -> np.ndarray:  # noqa: D102
        return np.full(len(weights), float(self.centred.shape[1]))

    def _serve(self, reached: np.ndarray) -> Iterator[int]:
        X, changes = self.centred.astype(self.values.dtype), self.changes.astype(self.values.dtype)
        (n, p), norms = X.shape, changes @ (X**2).T
        # Two more columns make the product |x|^2 + |z|^2 - 2 x'z.
        left, right = np.ones((n, p + 2), X.dtype), np.ones((p + 2, n), X.dtype)
        right[:p] = -2 * X.T
        for j in range(len(reached)):
            if reached[j]:
                np.multiply(X, changes[j], out=left[:, :p])
                left[:, p] = right[p + 1] = norms[j]
                np.matmul(left, right, out=self.values)
                self.values += self.shared
            yield j + 1

    def _distance_errors(self) -> np.ndarray:
        change = np.abs(self.changes).max(axis=1)
        correction = 4 * np.finfo(self.values.dtype).eps * change * self.largest
        return super()._distance_errors() + correction


def empty_start(prices: int, classes: int, n: int, gamma: float = nan) -> Start:
    """Make room for one fit's solution at so many values of C."""
    beta, g = np.zeros((2, prices, classes - 1, n))
    return Start(beta, g, gamma, is_known=False)
