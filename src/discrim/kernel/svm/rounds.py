"""The compiled loop of the decomposition method, for dense rows and precomputed kernels.

Work is counted in the multiply-adds of the tile, of which a core does some 5e10 a second.
"""

import numpy as np

from discrim.kernel.svm.cache import Cache, reserve, subtract_cached
from discrim.kernel.svm.jit import compiled
from discrim.kernel.svm.simd import HEIGHT, LANES
from discrim.kernel.svm.smo import Dual, Moves, optimise, select
from discrim.kernel.svm.tiles import (
    PRECOMPUTED,
    STRIP,
    Panels,
    Points,
    add_strip,
    fill_panels,
    fill_strip,
    new_strip,
)

READ_WORK = 12  # to add one cached kernel value to the gradient
FINISH_WORK = 20  # to finish one new kernel value and add it
SMO_WORK = 60  # for each working variable in a step of SMO
WIDE = 128  # past this many columns, picking a value out of the cache beats computing it


@compiled
def plan(gap: float, tol: float, size: int, n: int, steps_left: int) -> tuple[float, int]:
    """Return the gap and the steps at which to leave a working set.

    Unless it holds all n variables it is left early, as the others' gradient has gone stale.
    """
    if size >= n:
        return 0.9 * tol, min(steps_left, 100 * size)
    return max(tol / 2, gap / 5), min(steps_left, 20 * size)


@compiled
def overhead(n: int, q: int, steps: int, row_work: float) -> float:
    """Return the work to choose a working set of q among n, compute its block and optimise it."""
    return SMO_WORK * (n + q * steps) + q * q * min(row_work, WIDE)


@compiled
def block(
    points: Points, index: np.ndarray, cache: Cache, working: np.ndarray, K: np.ndarray
) -> None:
    """Set K to the kernel matrix of the working set."""
    q, p = len(working), 0 if points.kind == PRECOMPUTED else points.X.shape[1]
    members, missing, count = np.empty(q, np.intp), np.empty(q, np.intp), 0
    for t in range(q):
        members[t], slot = index[working[t]], cache.slot[working[t]]
        if p > WIDE and slot >= 0:
            for c in range(q):
                K[t, c] = cache.values[slot, working[c]]
        else:
            missing[count], count = t, count + 1
    if count == 0:
        return
    panels = Panels(members, np.empty((-(-q // LANES), p, LANES), K.dtype))
    fill_panels(points.X, panels)
    rows, strip = new_strip(points.X)
    for start in range(0, q, STRIP):
        width = min(STRIP, q - start)
        for first in range(0, count, HEIGHT):
            for r in range(HEIGHT):
                rows[r] = members[missing[min(first + r, count - 1)]]
            fill_strip(points, rows, panels, start, width, strip)
            for r in range(min(HEIGHT, count - first)):
                t = missing[first + r]
                for c in range(width):
                    K[t, np.uintp(start + c)] = strip[r, c]


@compiled
def sweep(
    points: Points,
    panels: Panels,
    values: np.ndarray,
    moved: np.ndarray,
    delta: np.ndarray,
    slots: np.ndarray,
    cached: int,
    g: np.ndarray,
    begin: int,
    end: int,
) -> None:
    """Subtract delta'K[moved] from g[begin:end], reading and filling the slots from `reserve`."""
    subtract_cached(values, slots[:cached], delta, g, begin, end)
    rows, strip = new_strip(points.X)
    weights = np.empty(HEIGHT)
    for start in range(begin, end, STRIP):
        width = min(STRIP, end - start)
        for first in range(cached, len(moved), HEIGHT):
            height = min(HEIGHT, len(moved) - first)
            for r in range(HEIGHT):
                rows[r] = panels.rows[moved[first + min(r, height - 1)]]
                weights[r] = -delta[first + r] if r < height else 0.0
            fill_strip(points, rows, panels, start, width, strip)
            add_strip(weights, strip, width, g, start)
            for r in range(height):
                slot = slots[first + r]
                for c in range(width if slot >= 0 else 0):
                    values[slot, np.uintp(start + c)] = strip[r, c]


@compiled
def run_rounds(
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
    """Run `Gram.advance` without returning to Python."""
    n, size, row_work = len(dual.g), len(working), float(panels.packed.shape[1] + FINISH_WORK)
    moves, slots = Moves(np.empty(size, np.intp), np.empty(size)), np.empty(size, np.intp)
    steps, work = 0, 0.0
    while True:
        q, gap = select(dual, working, q, keep)
        if not gap >= tol or steps >= max_steps or work >= max_work:
            return q, gap, steps, work
        K = np.empty((q, q), points.X.dtype)
        block(points, panels.rows, cache, working[:q], K)
        inner_tol, inner_steps = plan(gap, tol, size, n, max_steps - steps)
        count, taken = optimise(dual, working[:q], K, inner_tol, inner_steps, moves)
        moved, delta = moves.moved[:count], moves.delta[:count]
        cached = reserve(cache, moved, delta, slots)
        sweep(points, panels, cache.values, moved, delta, slots, cached, dual.g, np.intp(0), n)
        steps += max(taken, 1)
        work += n * ((count - cached) * row_work + cached * READ_WORK)
        work += overhead(n, q, taken, row_work)
