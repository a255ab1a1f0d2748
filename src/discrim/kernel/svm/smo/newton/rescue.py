"""Let Newton's method take over from SMO, in whichever form suits the problem.

With few columns or a low degree, K is nearly of low rank, and an interior-point method can move
all the variables at once. Otherwise the active-set method moves the free ones.
"""

import math

import numpy as np

from discrim.kernel.svm.gram.matrix import Gram, subtract_rows
from discrim.kernel.svm.smo.dual import Dual, Moves, extremes
from discrim.kernel.svm.smo.newton.active_set import count_free, empty_set, enlist, pivot
from discrim.kernel.svm.smo.newton.barrier import gain, interior_point, reach
from discrim.kernel.svm.smo.newton.thin import CHUNK, Thin, kernel_diagonal, thin_factor

ITERATIONS = 20  # that `interior_point` usually takes
ITERATION_WORK = 1e7  # of Python, at any size
MAX_TURNS = 50  # of the active-set method, before SMO has another
LEAST_BYTES, MOST_BYTES = 2**25, 2**29  # for a matrix, whatever the size of the cache
_EPS_32 = float(np.finfo(np.float32).eps)


def rescue(gram: Gram, dual: Dual, tol: float, work: float, max_steps: int) -> int | None:
    """Improve `dual` in place, if that should take no more than `work`.

    Return the steps, or None where it cannot move, as when K is not positive.
    """
    if work < ITERATIONS * ITERATION_WORK:
        return 0
    n, free = len(dual.g), count_free(dual)
    memory = min(max(gram.job.cache_bytes, LEAST_BYTES), MOST_BYTES)
    capacity = min(n, 2 * free + 300, math.isqrt(memory // 8))
    pivoting_work = _pivoting_work(n, free)
    width = _thin_width(n, min(work, pivoting_work) / ITERATIONS - ITERATION_WORK, memory)
    steps = 0
    if width and ITERATIONS * n <= max_steps:
        diagonal = kernel_diagonal(gram)
        if not 0 <= diagonal.min() <= diagonal.max() < math.inf:
            return None
        with gram.room_for(8 * width * (n + 4 * width + 3 * CHUNK)):  # with squares and copies
            steps = _all_at_once(gram, dual, diagonal, tol, width)
    if steps == 0 and pivoting_work > work:
        return 0
    # Where the free variables outnumber the set, they take turns in it.
    for _ in range(int(np.clip(work / _pivoting_work(n, capacity), 1, MAX_TURNS))):
        if steps >= max_steps or _is_over(gram, dual, tol):
            break
        with gram.room_for(8 * capacity**2):
            taken = _by_active_set(gram, dual, tol, capacity, max_steps - steps)
        if taken == 0:
            return steps or None
        steps += taken
    return steps


def _pivoting_work(n: int, members: int) -> float:
    """Return the usual work of the active-set method: on its factor, and on the kernel rows."""
    return 1.7 * members**3 + 300.0 * n * (members + 100)


def _is_over(gram: Gram, dual: Dual, tol: float) -> bool:
    """Tell whether the problem is solved, or cannot be at this precision."""
    high, low = extremes(dual)
    gap = high - low
    gram.job.checkpoint(gap)
    return not gap >= tol or gram.needs_float64(dual.beta) or gram.is_hopeless(dual.beta, gap)


def _by_active_set(gram: Gram, dual: Dual, tol: float, capacity: int, max_steps: int) -> int:
    """Go on until the set is full or nothing moves; a step is a member that joins or leaves."""
    active, moves = empty_set(capacity), Moves(np.empty(capacity, np.intp), np.empty(capacity))
    steps, noise = 0, gram.rounding(np.ones(len(dual.g)))
    for _ in range(5 * len(dual.g)):  # or else a K that is not symmetric might never let it end
        size, count = active.size[0], enlist(dual, active, tol)
        if count == 0:
            break
        if count > size:
            active.R[size:count, :count] = gram.block(active.members[:count], size)
        moved, changes = pivot(dual, active, count, noise, moves)
        if changes == moved == 0:  # K is not positive, unless it was once rounded to float32
            coarse = _EPS_32 * math.sqrt(len(dual.g)) * active.constant[0]
            if noise < coarse / 2:
                noise, active.size[0] = coarse, 0
                continue
        if moved == 0:
            break
        subtract_rows(gram, moves.moved[:moved], moves.delta[:moved], dual.g)
        steps += changes + 1
        if steps >= max_steps or _is_over(gram, dual, tol):
            break
    return steps


def _thin_width(n: int, work: float, memory: int) -> int:
    """Return the most columns of a thin factor, given the work of an iteration."""
    fits = (math.sqrt(n * n + 2 * memory) - n) / 8  # 8 width (n + 4 width) = memory
    return int(min(math.sqrt(max(work, 0) / n), n / 2.5, fits))


def _all_at_once(gram: Gram, dual: Dual, diagonal: np.ndarray, tol: float, width: int) -> int:
    """Solve with a thin factor of K; return the steps, or 0 if none of this width is close enough.

    An iteration is a step for each variable.
    """
    largest = reach(dual)
    L, error = thin_factor(gram, diagonal, tol / largest, width)
    if error * largest > 1 or not L.size:  # it could move a row by the width of the margin
        return 0
    movable = np.flatnonzero(dual.lower < dual.upper)
    K = Thin(L if len(movable) == len(L) else L[movable])
    part = Dual(*(values[movable] for values in dual))
    with np.errstate(all="ignore"):  # the gain shows whether it went well
        beta, iterations = interior_point(part, K, diagonal[movable], tol / 2, gram.job)
    new = dual._replace(beta=dual.beta.copy(), g=dual.g.copy())
    new.beta[movable] = beta
    moved = np.flatnonzero(new.beta != dual.beta)
    subtract_rows(gram, moved, (new.beta - dual.beta)[moved], new.g)
    if not gain(dual, new) > 0:
        return 0
    dual.beta[:], dual.g[:] = new.beta, new.g
    return iterations * len(movable)
