"""Rounds of the decomposition method: select a working set, optimise it, update the gradient."""

import numpy as np

from discrim.kernel.svm.gram.matrix import Gram, TiledGram
from discrim.kernel.svm.gram.row_cache import Cache, reserve
from discrim.kernel.svm.gram.sweeps import FINISH_WORK, READ_WORK, WIDE, fill_block, sweep
from discrim.kernel.svm.gram.tiles import Panels, Points
from discrim.kernel.svm.jit import compiled
from discrim.kernel.svm.primitives import allocate, larger, release, scratch, smaller
from discrim.kernel.svm.smo.dual import Dual, Moves, optimise, select

SMO_WORK = 60  # for each working variable in a step of SMO


def advance(
    gram: Gram,
    dual: Dual,
    last: np.ndarray,
    slow: bool,
    tol: float,
    max_steps: int,
    max_work: float,
) -> tuple[np.ndarray, float, int, float]:
    """Go on from the `last` working set until tol or a limit is met: (last set, gap, steps, work).

    A `slow` problem has free variables that settle only when many are moved together.
    """
    size = 256 if slow or len(gram.index) <= 256 or gram.work(1, 0) > 1e6 else 128
    working = np.resize(last, size)
    keep = size // (2 if slow else 4)
    q = min(len(last), size)
    if isinstance(gram, TiledGram) and not gram.worth_sharing(size // 2):
        limits = tol, max_steps, float(max_work)
        q, gap, steps, work = _compiled_rounds(
            gram.points, gram.panels, gram.cache, dual, working, q, keep, *limits
        )
        return working[:q], gap, steps, work
    # Python drives the rounds when it supplies the kernel values, or shares them among threads.
    n = len(dual.g)
    moves = Moves(np.empty(size, np.intp), np.empty(size))
    steps, work = 0, 0.0
    while True:
        q, gap = select(dual, working, q, keep)
        if not gap >= tol or steps >= max_steps or work >= max_work:
            return working[:q], gap, steps, work
        inner = plan(gap, tol, size, n, max_steps - steps)
        count, taken = optimise(dual, working[:q], gram.block(working[:q]), *inner, moves)
        steps += max(taken, 1)
        work += gram.subtract(moves.moved[:count], moves.delta[:count], dual.g)
        work += overhead(n, q, taken, gram.row_work)


@compiled
def plan(gap: float, tol: float, size: int, n: int, steps_left: int) -> tuple[float, int]:
    """Return the gap and the steps at which to leave a working set.

    Unless it holds all n variables it is left early, as the others' gradient has gone stale.
    """
    if size >= n:
        return 0.9 * tol, smaller(steps_left, 100 * size)
    return larger(tol / 2, gap / 5), smaller(steps_left, 20 * size)


@compiled
def overhead(n: int, q: int, steps: int, row_work: float) -> float:
    """Return the work to choose a working set of q among n, compute its block and optimise it."""
    return SMO_WORK * (n + q * steps) + q * q * smaller(row_work, WIDE)


@compiled
def _compiled_rounds(
    points: Points,
    panels: Panels,
    cache: Cache,
    dual: Dual,
    working: np.ndarray,
    q: int,
    keep: int,
    tol: float,
    max_steps: int,
    max_work: float,
) -> tuple[int, float, int, float]:
    """Run the loop of `advance` without returning to Python."""
    n, size, row_work = len(dual.g), len(working), float(panels.packed.shape[1] + FINISH_WORK)
    moves, slots = Moves(scratch(size, np.intp), scratch(size, np.float64)), scratch(size, np.intp)
    steps, work = 0, 0.0
    while True:
        q, gap = select(dual, working, q, keep)
        if not gap >= tol or steps >= max_steps or work >= max_work:
            return q, gap, steps, work
        K = allocate((q, q), points.X.dtype)
        fill_block(points, panels.rows, cache, working[:q], K)
        inner_tol, inner_steps = plan(gap, tol, size, n, max_steps - steps)
        count, taken = optimise(dual, working[:q], K, inner_tol, inner_steps, moves)
        release(K)
        moved, delta = moves.moved[:count], moves.delta[:count]
        cached = reserve(cache, moved, delta, slots)
        sweep(points, panels, cache.values, moved, delta, slots, cached, dual.g, np.intp(0), n)
        steps += larger(taken, 1)
        work += n * ((count - cached) * row_work + cached * READ_WORK)
        work += overhead(n, q, taken, row_work)
