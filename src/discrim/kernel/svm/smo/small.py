"""Pairs of few rows, solved whole and many to a call: Python would take longer than they do."""

from typing import NamedTuple

import numpy as np

from discrim.kernel.svm.gram.row_cache import Cache
from discrim.kernel.svm.gram.sweeps import fill_block
from discrim.kernel.svm.gram.tiles import LINEAR, Points
from discrim.kernel.svm.jit import compiled, helper
from discrim.kernel.svm.primitives import allocate, release, scratch, smaller
from discrim.kernel.svm.smo.dual import Dual, Moves, extremes, intercept, optimise

FEW_ROWS = 256
EXACT_GAP, EXACT_WORK = 1e-11, 50_000  # polishing aims for this gap, within so many variable-steps


class Results(NamedTuple):
    """The solutions of all pairs, laid out as in `Machine` but with a coefficient for every row.

    A pair that has not been solved has an infinite gap.
    """

    coefficients: np.ndarray
    intercepts: np.ndarray
    gaps: np.ndarray
    steps: np.ndarray


@compiled
def solve_small(
    points: Points,
    errors: np.ndarray,
    order: np.ndarray,
    edges: np.ndarray,
    C: np.ndarray,
    pairs: np.ndarray,
    tol: float,
    max_steps: int,
    polish: bool,
    results: Results,
) -> None:
    """Solve each (number, a, b) of `pairs`, where class k is the rows order[edges[k]:edges[k + 1]].

    A pair is left alone if it is slow to converge, or if `errors` say that rounding would show.
    With `polish` it is taken on to the exact optimum if that is quick, so that weights equal
    repeated rows to many digits and not just to the tolerance.
    """
    no_cache = Cache(scratch((0, 0), points.X.dtype), scratch(FEW_ROWS, np.intp), edges)
    index, numbers = scratch(FEW_ROWS, np.intp), scratch(FEW_ROWS, np.intp)
    room = scratch((4, FEW_ROWS), np.float64)
    for t in range(FEW_ROWS):
        no_cache.slot[t], numbers[t] = -1, t
    for pair in range(len(pairs)):
        number, a, b = pairs[pair, 0], pairs[pair, 1], pairs[pair, 2]
        m = edges[a + 1] - edges[a]
        n = m + edges[b + 1] - edges[b]
        everyone = numbers[:n]
        dual = Dual(room[0, :n], room[1, :n], room[2, :n], room[3, :n])
        for t in range(n):
            row = index[t] = order[edges[a] + t if t < m else edges[b] + t - m]
            dual.beta[t], dual.g[t] = 0.0, 1.0 if t < m else -1.0
            dual.lower[t], dual.upper[t] = (0.0, C[row]) if t < m else (-C[row], 0.0)
        K = allocate((n, n), points.X.dtype)
        fill_block(points, index, no_cache, everyone, K)

        aim, most = 0.9 * tol, smaller((20 if points.kind == LINEAR else 300) * n, max_steps)
        for _ in range(1 + polish):
            gap, steps = _descend(dual, everyone, K, aim, most)
            rounding = 0.0
            for t in range(n):
                rounding += (dual.beta[t] * errors[index[t]]) ** 2
            if not (gap < smaller(tol, results.gaps[number]) and rounding < (tol / 4) ** 2):
                break
            for t in range(n):
                results.coefficients[b - 1 if t < m else a, index[t]] = dual.beta[t]
            results.intercepts[number], results.gaps[number] = intercept(dual), gap
            results.steps[number] += steps
            aim, most = EXACT_GAP, smaller(EXACT_WORK // (n + 20), max_steps - steps)
        release(K)


@helper
def _descend(
    dual: Dual, everyone: np.ndarray, K: np.ndarray, tol: float, max_steps: int
) -> tuple[float, int]:
    moves = Moves(scratch(len(K), np.intp), scratch(len(K), np.float64))
    count, steps = optimise(dual, everyone, K, tol, max_steps, moves)
    for r in range(count):
        row, change = moves.moved[r], moves.delta[r]
        for t in range(len(K)):
            dual.g[t] -= change * K[row, t]
    high, low = extremes(dual)
    return high - low, steps
