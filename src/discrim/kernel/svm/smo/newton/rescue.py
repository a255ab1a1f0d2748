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
LEAST_BYTES, MOST_BYTES = 2**25, 2**29  # for a matrix, whatever the size of the cache


def rescue(gram: Gram, dual: Dual, tol: float, work: float, max_steps: int) -> int | None:
    """Improve `dual` in place, if a first solve takes no more than `work`.

    Return the steps, or None where the method fails. An iteration is a step for each variable.
    """
    per_iteration = work / ITERATIONS - ITERATION_WORK
    if per_iteration <= 0:
        return 0
    diagonal = kernel_diagonal(gram)
    if not 0 <= diagonal.min() <= diagonal.max() < math.inf:
        return None
    memory = min(max(gram.job.cache_bytes, LEAST_BYTES), MOST_BYTES)
    n, cell_bytes = len(diagonal), Whole.cell_bytes(gram)
    steps, spare = 0, 200.0
    if ITERATIONS * n <= max_steps:
        to_beat = min(per_iteration, _work(gram, len(_working_set(dual, spare))))
        width = _thin_width(n, to_beat, memory)
        with gram.room_for(8 * width * (n + 4 * width)):  # the factor, and a few squares
            steps = _all_at_once(gram, dual, diagonal, tol, width)
    while True:
        high, low = extremes(dual)
        too_rough = gram.needs_float64(dual.beta) or (steps and gram.is_hopeless(dual.beta))
        if too_rough or not high - low >= tol:
            return steps
        gram.job.checkpoint(high - low)
        working = _working_set(dual, spare)[: math.isqrt(memory // cell_bytes)]
        size = len(working)
        too_slow = steps == 0 and _work(gram, size) > per_iteration
        if too_slow or steps + ITERATIONS * size > max_steps:
            return steps
        with gram.room_for(cell_bytes * size**2):
            taken = _solve(gram, dual, diagonal, working, partial(Whole.of, gram, working), tol)
        if taken == 0:
            return None
        steps += taken
        if size == np.count_nonzero(dual.lower < dual.upper):  # another round would repeat this
            return steps
        spare *= 1.5  # variables that are held still can undo a round's work, so hold fewer


def _work(gram: Gram, size: int) -> float:
    """Return the work of an iteration on so many variables, with their matrix written out."""
    return size**2 * (size / 4 + 2 * gram.row_work)


def _thin_width(n: int, work: float, memory: int) -> int:
    """Return the most columns of a thin factor, given the work of an iteration."""
    fits = (math.sqrt(n * n + 2 * memory) - n) / 8  # 8 width (n + 4 width) = memory
    return int(min(math.sqrt(work / n), n / 2.5, fits))


def _all_at_once(gram: Gram, dual: Dual, diagonal: np.ndarray, tol: float, width: int) -> int:
    """Solve with a thin factor of K, if one of this width is close enough."""
    largest = reach(dual)
    L, error = thin_factor(gram, diagonal, tol / largest, width)
    if error * largest > 1 or not L.size:  # it could move a row by the width of the margin
        return 0
    movable = np.flatnonzero(dual.lower < dual.upper)
    K = Thin(L if len(movable) == len(L) else L[movable])
    return _solve(gram, dual, diagonal, movable, lambda: K, tol)


def _working_set(dual: Dual, spare: float) -> np.ndarray:
    """Return the free variables, the violators, and then some of those nearest the margin."""
    rises, falls = dual.beta < dual.upper, dual.beta > dual.lower
    violation = np.where(rises, 1, -1) * (dual.g - intercept(dual))
    violation[rises & falls] = np.inf
    order = np.argsort(-violation, kind="stable")
    order = order[(rises | falls)[order]]
    size = int(1.2 * np.count_nonzero(violation[order] > 0) + spare)
    return order[:size] if size < 0.75 * len(order) else order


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
