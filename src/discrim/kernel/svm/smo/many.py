"""Many fits on the rows of one matrix, each at a rising series of C, and many to a call.

The matrix holds distances or products, which depend on neither gamma nor the fold nor the labels.
A row of it becomes kernel values as it is read, which takes little longer than reading it.
"""

import math
from typing import NamedTuple

import numpy as np

from discrim.kernel.svm.gram.simd import exp2
from discrim.kernel.svm.gram.tiles import LINEAR, POLY, RBF
from discrim.kernel.svm.jit import compiled, helper, leaf
from discrim.kernel.svm.smo.dual import Dual, Moves, intercept, optimise, select

WHOLE_ROWS = 400  # a pair of so few rows is one working set
CALL_WORK = 3e8  # return to Python, for Ctrl-C and progress, after reading so many values
_ON_BOUND = 1e-10  # of the bound: a variable that is closer to it is off only by rounding


class Matrix(NamedTuple):
    """Squared distances for the RBF kernel and otherwise products, with the kernel to apply."""

    values: np.ndarray
    kind: int
    degree: int
    coef0: float


class Fits(NamedTuple):
    """J fits on the n rows of a matrix."""

    codes: np.ndarray  # (J, n)
    weights: np.ndarray  # (J, n): what multiplies each row's C; zero where the fit lacks the row
    gammas: np.ndarray  # (J,)
    longest: np.ndarray  # (J,): the squared length of beta at which rounding would show
    held: np.ndarray  # (J, m): the rows whose decision values are wanted


class Start(NamedTuple):
    """One fit's solution at each C, from which fits on nearly the same rows can start."""

    beta: np.ndarray  # (prices, K - 1, n), laid out as in `Machine`
    g: np.ndarray
    gamma: float  # NaN if g is that of another matrix


@compiled
def solve_fits(
    matrix: Matrix,
    fits: Fits,
    first: int,
    prices: np.ndarray,
    tol: float,
    patience: int,
    start: Start,
    is_start: bool,
    values: np.ndarray,
    reached: np.ndarray,
) -> int:
    """Solve some fits from the `first` onward, and return the position of the next.

    Each begins at `start` unless that is empty; or with `is_start`, the fit is written there.
    The decision values go into `values`, of shape (pairs, prices, J, m). Lowers `reached[j]` to
    the number of prices solved, if one takes over `patience` steps a row or needs more precision.
    """
    n, classes, work = len(matrix.values), start.beta.shape[1] + 1, 0.0
    is_warm = len(start.beta) > 0 and not is_start
    for j in range(first, len(fits.codes)):
        if work > CALL_WORK:
            return j
        codes, weights, gamma, pair = fits.codes[j], fits.weights[j], fits.gammas[j], 0
        for a in range(classes):
            for b in range(a + 1, classes):
                # Rows that the fit lacks may stay, fixed at zero: whole rows are read faster.
                keeps_all = len(start.beta) > 0 or (classes == 2 and n > WHOLE_ROWS)
                rows, q = np.empty(n, np.intp), 0
                for i in range(n):
                    rows[q] = i
                    q += (codes[i] == a or codes[i] == b) and (keeps_all or weights[i] > 0)
                rows, y, target = rows[:q], np.empty(q), np.empty(q)
                dual = Dual(np.empty(q), np.empty(q), np.empty(q), np.empty(q))
                beta, g, lower, upper = dual
                for t in range(q):
                    y[t] = 1.0 if codes[rows[t]] == a else -1.0
                    beta[t], g[t] = 0.0, y[t]
                size = q if q <= WHOLE_ROWS and not is_warm else min(q, 64 if is_warm else 128)
                K = np.empty((size, size), matrix.values.dtype)
                for t in range(q if size == q else 0):
                    _fill_row(matrix, gamma, rows[t], rows, q == n, K[t])

                for c in range(reached[j]):
                    for t in range(q):
                        bound = y[t] * prices[c] * weights[rows[t]]
                        lower[t], upper[t] = min(bound, 0.0), max(bound, 0.0)
                    if is_warm:
                        for t in range(q):
                            other = b - 1 if y[t] > 0 else a
                            target[t] = start.beta[c, other, rows[t]]
                            beta[t] = target[t] if gamma == start.gamma else 0.0
                            g[t] = start.g[c, other, rows[t]] if gamma == start.gamma else y[t]
                        _make_feasible(target, lower, upper)
                        for t in range(q):
                            beta[t], target[t] = target[t], target[t] - beta[t]
                        work += _subtract(matrix, gamma, rows, target, rows, q == n, g)
                    elif c:
                        _stretch(dual, y, prices[c] / prices[c - 1])
                    gap, spent = _descend(matrix, gamma, rows, dual, K, tol, patience * q)
                    work += spent
                    if not (gap < tol and _settle(dual) < fits.longest[j]):
                        reached[j] = c
                        break
                    for t in range(q):
                        target[t] = -beta[t]
                        if is_start:
                            other = b - 1 if y[t] > 0 else a
                            start.beta[c, other, rows[t]] = beta[t]
                            start.g[c, other, rows[t]] = g[t]
                    f, constant = values[pair, c, j], intercept(dual)
                    for h, row in enumerate(fits.held[j]):
                        f[h] = constant + (y[row] - g[row] if q == n else 0.0)
                    if q < n:
                        work += _subtract(matrix, gamma, rows, target, fits.held[j], q < 0, f)
                pair += 1
    return len(fits.codes)


@helper
def _descend(
    matrix: Matrix,
    gamma: float,
    rows: np.ndarray,
    dual: Dual,
    K: np.ndarray,
    tol: float,
    max_steps: int,
) -> tuple[float, float]:
    """Improve `dual` in rounds, and return the gap and the work. K is room for a working set."""
    n, size = len(rows), len(K)
    working, members = np.empty(size, np.intp), np.empty(size, np.intp)
    moves = Moves(np.empty(size, np.intp), np.empty(size))
    q, steps, work = np.intp(0), 0, 0.0
    while True:
        q, gap = select(dual, working, q, size // 2)
        if not gap >= tol or steps >= max_steps or work > 3 * CALL_WORK:
            return gap, work
        if size < n:
            for t in range(q):
                members[t] = rows[working[t]]
            for t in range(q):
                _fill_row(matrix, gamma, members[t], members[:q], q < 0, K[t])
        aim = max(tol / 2, gap / 3) if size < n else 0.9 * tol
        count, taken = optimise(dual, working[:q], K, aim, 20 * size, moves)
        for r in range(count):
            members[r] = rows[moves.moved[r]] if size < n else moves.moved[r]
        source = matrix if size < n else Matrix(K, LINEAR, 1, 0.0)
        is_all = n == len(source.values)
        work += _subtract(source, gamma, members[:count], moves.delta, rows, is_all, dual.g)
        work += q * (q + 3 * taken)
        steps += max(taken, 1)


@helper
def _subtract(
    matrix: Matrix,
    gamma: float,
    rows: np.ndarray,
    delta: np.ndarray,
    columns: np.ndarray,
    is_all: bool,
    g: np.ndarray,
) -> int:
    """Subtract delta'K[rows][:, columns] from g, and return the number of values read."""
    k, work = np.empty(len(g), matrix.values.dtype), 0
    for r in range(len(rows)):
        change = delta[r]
        if change != 0:
            _fill_row(matrix, gamma, rows[r], columns, is_all, k)
            for t in range(len(g)):
                g[t] -= change * k[t]
            work += len(g)
    return work


@leaf
def _fill_row(
    matrix: Matrix, gamma: float, row: int, columns: np.ndarray, is_all: bool, k: np.ndarray
) -> None:
    """Set k to the kernel values of a row, with `columns` or with all the rows in order."""
    values, real = matrix.values, k.dtype.type
    if is_all:
        for t in range(len(columns)):
            k[t] = values[row, t]
    else:
        for t in range(len(columns)):
            k[t] = values[row, np.uintp(columns[t])]
    if matrix.kind == RBF:
        rate = real(-gamma / math.log(2))
        for t in range(len(columns)):
            k[t] = exp2(rate * k[t])
    elif matrix.kind == POLY:
        for t in range(len(columns)):
            k[t] = (gamma * k[t] + matrix.coef0) ** matrix.degree


@leaf
def _stretch(dual: Dual, y: np.ndarray, most: float) -> None:
    """Scale the last solution to the best multiple that the new bounds allow."""
    beta, g = dual.beta, dual.g
    slope = curvature = 0.0
    for t in range(len(y)):
        slope += beta[t] * y[t]
        curvature += beta[t] * (y[t] - g[t])
    factor = most if slope >= most * curvature else slope / curvature
    for t in range(len(y)):
        beta[t] *= factor
        g[t] = y[t] - factor * (y[t] - g[t])
    _settle(dual)


@leaf
def _make_feasible(beta: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> None:
    """Clip beta to its bounds, and shrink some of it so that the sum is zero again."""
    excess = 0.0
    for t in range(len(beta)):
        clipped = min(max(beta[t], lower[t]), upper[t])
        excess += clipped - beta[t]
        beta[t] = clipped
    for t in range(len(beta)):
        if beta[t] * excess > 0:
            cut = beta[t] if abs(beta[t]) < abs(excess) else excess
            beta[t] -= cut
            excess -= cut


@leaf
def _settle(dual: Dual) -> float:
    """Put on its bound each variable that rounding has left beside it; return beta'beta.

    Such a variable would count as free, and so decide the intercept.
    """
    beta, _, lower, upper = dual
    total = 0.0
    for t in range(len(beta)):
        total += beta[t] * beta[t]
    for t in range(len(beta)):
        near = _ON_BOUND * min(upper[t] - lower[t], math.sqrt(total))
        beta[t] = lower[t] if beta[t] < lower[t] + near else beta[t]
        beta[t] = upper[t] if beta[t] > upper[t] - near else beta[t]
    return total
