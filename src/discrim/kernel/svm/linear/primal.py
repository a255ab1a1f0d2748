"""The linear kernel solved for w itself, for the problems on which SMO converges slowly."""

import math

import numpy as np
from scipy import sparse

from discrim.core.arrays import dense, take
from discrim.core.blocks import block_size, spans
from discrim.core.rows import class_sums
from discrim.core.types import Array
from discrim.kernel.svm.job import Job
from discrim.kernel.svm.linear.interior import interior_point
from discrim.kernel.svm.linear.smoothed_hinge import rough_solution
from discrim.kernel.svm.smo.dual import Dual, extremes

NARROW = 64  # up to this many columns, SMO is not worth a try
WIDEST = 4000  # past this many columns and rows, the normal equations are too large


def _rows_near_margin(n: int, p: int) -> int:
    """Return the number of rows that go to the interior-point method."""
    near = int(3 * p + 100 + math.sqrt(n))
    return near if n > max(1.3 * near, 30_000 / (p + 1)) else n


def smo_allowance(X: Array, n: int, job: Job) -> float:
    """Return the work that SMO may spend on n rows: a part of what `solve_linear` would take."""
    p = min(X.shape[1], n)
    too_full = sparse.issparse(X) and n * X.shape[1] > max(job.cache_bytes // 8, 3 * X.nnz, 2**25)
    if p > WIDEST or too_full:
        return math.inf
    if X.shape[1] <= NARROW:
        return 0.0
    return 6.0 * p * (_rows_near_margin(n, p) * p + 4 * n) + n * p * X.shape[1]


def solve_linear(
    X: Array, index: np.ndarray, centre: np.ndarray, y: np.ndarray, dual: Dual, job: Job
) -> tuple[np.ndarray, int, float]:
    """Fill `dual` with the optimum for the rows `index` of X - centre: (w, iterations, gap)."""
    Z, basis = _signed_rows(X, index, centre, y)
    C = dual.upper - dual.lower
    margin = min(job.tol / 4, 1e-5)
    v, alpha, r, iterations, duality_gap = _solve_screened(Z, y, C, margin, job)
    alpha = _onto_bounds(alpha, r, C, margin)
    _restore_balance(alpha, Z, C, v, job.tol)
    dual.beta[:] = y * alpha
    dual.g[:] = y * r + v[-1]
    high, low = extremes(dual)
    gap = max(high - low, duality_gap if not duality_gap < 1e-6 else 0.0)
    return v[:-1] if basis is None else basis @ v[:-1], iterations, gap


def _signed_rows(
    X: Array, index: np.ndarray, centre: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the rows z = y (x, 1); with more columns than rows, x is in a basis of the rows."""
    n, p = len(index), X.shape[1]
    Z = np.empty((n, min(n, p) + 1))
    basis = None
    if p > n:
        basis, coordinates = np.linalg.qr((dense(X[index]) - centre).T)
        Z[:, :-1] = coordinates.T
    else:
        for span in spans(n, block_size(X, p)):
            np.subtract(dense(take(X, index[span], -2)), centre, out=Z[span, :-1])
    Z[:, -1] = 1
    Z[np.count_nonzero(y > 0) :] *= -1
    return Z, basis


def _solve_screened(
    Z: np.ndarray, y: np.ndarray, C: np.ndarray, margin: float, job: Job
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int, float]:
    """Return (v, alpha, r, iterations, duality gap), looking closely only at rows near the margin.

    The others merge into four mean rows, by class and side. That is exact if none of them ends on
    the other side; any that do are looked at too, next time (Portnoy and Koenker, 1997).
    """
    n = len(Z)
    near = _rows_near_margin(n, Z.shape[1] - 1)
    if near == n:
        v, alpha, iterations, gap = interior_point(Z, C, C, np.zeros(Z.shape[1]), 1.0, job)
        return v, alpha, 1 - Z @ v, iterations, gap
    start, rough = rough_solution(Z, C, near, job)
    distance, side = np.abs(rough), np.where(rough > 0, 1.0, -1.0)
    group = 2 * (y > 0) + (rough > 0)
    rows = np.argpartition(distance, near)[:near]
    iterations = 0
    while True:
        weights = C.copy()
        weights[rows] = 0
        totals = np.bincount(group, weights, minlength=4)
        used = totals > 0
        means = class_sums(Z, group, 4, weights)[used] / totals[used, None]
        merged, bounds = np.concatenate([Z[rows], means]), np.append(C[rows], totals[used])
        mu = max(distance[rows].mean() * 0.3, 1e-4)
        v, solved, steps, gap = interior_point(
            merged, bounds, np.minimum(bounds, C[rows].max()), start, mu, job
        )
        iterations += steps
        r = 1 - Z @ v
        wrong = np.flatnonzero((r * side < -margin) & (weights > 0))
        if len(wrong) == 0:
            break
        if len(wrong) > len(rows) // 4:  # too far off to show which rows matter: widen the band
            rows = np.argsort(distance * (weights > 0))[: 2 * len(rows)]
            rows = np.union1d(rows, np.flatnonzero(weights == 0))
        else:
            rows = np.append(rows, wrong)
    shares = np.zeros(4)
    shares[used] = solved[len(rows) :] / totals[used]
    alpha = C * shares[group]
    alpha[rows] = solved[: len(rows)]
    return v, alpha, r, iterations, gap


def _onto_bounds(alpha: np.ndarray, r: np.ndarray, C: np.ndarray, margin: float) -> np.ndarray:
    """Put alpha on its bound for each row clear of the margin, unless it is still far from it."""
    alpha = np.where((r < -margin) & (alpha < 1e-2 * alpha.max()), 0.0, alpha)
    return np.where((r > margin) & (alpha > 0.99 * C), C, np.minimum(alpha, C))


def _restore_balance(
    alpha: np.ndarray, Z: np.ndarray, C: np.ndarray, v: np.ndarray, tol: float
) -> None:
    """Adjust the free alphas, so that Z'alpha = (w, 0) holds again after rounding to the bounds."""
    free = np.flatnonzero((alpha > 0) & (alpha < C))
    if len(free) == 0:
        return
    room = np.sqrt(np.minimum(alpha[free], C[free] - alpha[free]))
    rows, shortage = Z[free], -(alpha @ Z)
    shortage[:-1] += v[:-1]
    if np.abs(rows @ shortage).max() > tol / 100:  # large columns magnify what rounding changed
        scale = np.append(np.ones(len(v) - 1), np.abs(rows).max())
        change = np.linalg.lstsq((rows * scale).T * room, shortage * scale)[0]
        alpha[free] = np.clip(alpha[free] + room * change, 0, C[free])
    share = -(alpha @ Z[:, -1]) / (room @ room)
    alpha[free] = np.clip(alpha[free] + share * room**2 * rows[:, -1], 0, C[free])
