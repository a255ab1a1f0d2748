"""Choose the variables that Newton's method takes over from SMO, and keep what it gains.

With few columns or a low degree, K is nearly of low rank and all of them can move at once.
Otherwise the set is those near the margin, in rounds. Its time grows with the cube of their number.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from discrim.kernel.svm.gram.matrix import Gram, subtract_rows
from discrim.kernel.svm.smo.dual import Dual, extremes, intercept
from discrim.kernel.svm.smo.newton.barrier import gain, interior_point, reach
from discrim.kernel.svm.smo.newton.hessians import Thin, Whole, kernel_diagonal, thin_factor

ITERATIONS = 20  # that `interior_point` usually takes
ITERATION_WORK = 1e7  # of Python, at any size
LEAST_CELLS, MOST_CELLS = 2000**2, 8000**2  # of a matrix, whatever the size of the cache


def rescue(gram: Gram, dual: Dual, tol: float, work: float, max_steps: int) -> int | None:
    """Improve `dual` in place, if a first solve takes no more than `work`.

    Return the steps, or None where the method fails. An iteration is a step for each variable.
    """
    per_iteration = work / ITERATIONS - ITERATION_WORK
    if per_iteration <= 0:
        return 0
    cells = min(max(gram.job.cache_bytes // 8, LEAST_CELLS), MOST_CELLS)
    diagonal = kernel_diagonal(gram)
    if not 0 <= diagonal.min() <= diagonal.max() < math.inf:
        return None
    steps, spare = 0, 200.0
    if ITERATIONS * len(diagonal) <= max_steps:
        steps = _all_at_once(gram, dual, diagonal, tol, per_iteration, cells)
    while True:
        high, low = extremes(dual)
        too_rough = gram.needs_float64(dual.beta) or (steps and gram.is_hopeless(dual.beta))
        if too_rough or not high - low >= tol:
            return steps
        gram.job.checkpoint(high - low)
        order, unsettled = _by_urgency(dual)
        size = int(1.2 * unsettled + spare)
        size = min(size if size < 0.75 * len(order) else len(order), math.isqrt(cells))
        too_slow = steps == 0 and size**2 * (size / 4 + 2 * gram.row_work) > per_iteration
        if too_slow or steps + ITERATIONS * size > max_steps:
            return steps
        working = order[:size]
        taken = _solve(gram, dual, diagonal, working, partial(Whole.of, gram, working), tol)
        if taken == 0:
            return None
        steps += taken
        if size == len(order):  # another round would only repeat this one
            return steps
        spare *= 1.5  # variables that are held still can undo a round's work, so hold fewer


def _all_at_once(
    gram: Gram, dual: Dual, diagonal: np.ndarray, tol: float, work: float, cells: int
) -> int:
    """Solve with a thin factor of K, if one that takes this work to solve with is close enough."""
    n, largest = len(diagonal), reach(dual)
    most = int(min(math.sqrt(work / n), n / 2.5, cells / n))
    L, error = thin_factor(gram, diagonal, tol / largest, most)
    if error * largest > 1 or not L.size:  # it could move a row by the width of the margin
        return 0
    movable = np.flatnonzero(dual.lower < dual.upper)
    K = Thin(L[movable])
    del L
    return _solve(gram, dual, diagonal, movable, lambda: K, tol)


def _by_urgency(dual: Dual) -> tuple[np.ndarray, int]:
    """Order the variables that can move: the free, the violators and then those nearest the margin.

    Also return how many are free or violators.
    """
    rises, falls = dual.beta < dual.upper, dual.beta > dual.lower
    violation = np.where(rises, 1, -1) * (dual.g - intercept(dual))
    violation[rises & falls] = np.inf
    order = np.argsort(-violation, kind="stable")
    order = order[(rises | falls)[order]]
    return order, int(np.count_nonzero(violation[order] > 0))


def _solve(
    gram: Gram,
    dual: Dual,
    diagonal: np.ndarray,
    working: np.ndarray,
    hessian: Callable[[], Whole | Thin],
    tol: float,
) -> int:
    """Solve for the working variables; return the steps, or 0 if the objective would not rise."""
    part = Dual(*(values[working] for values in dual))
    with np.errstate(all="ignore"):  # the gain shows whether it went well
        beta, iterations = interior_point(part, hessian, diagonal[working], tol / 2, gram.job)
    new = dual._replace(beta=dual.beta.copy(), g=dual.g.copy())
    new.beta[working] = beta
    moved = np.flatnonzero(new.beta != dual.beta)
    subtract_rows(gram, moved, (new.beta - dual.beta)[moved], new.g)
    if not gain(dual, new) > 0:
        return 0
    dual.beta[:], dual.g[:] = new.beta, new.g
    return iterations * len(working)
