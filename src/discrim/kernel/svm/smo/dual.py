"""The dual problem, and sequential minimal optimisation (SMO) on a working set.

With beta = y alpha, the dual is: maximise y'beta - beta'K beta / 2 subject to sum(beta) = 0 and
lower <= beta <= upper. Its gradient is g = y - K beta. At the optimum no variable that can rise
has a larger g than one that can fall; the largest such difference is the gap.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from discrim.kernel.svm.jit import compiled, helper
from discrim.kernel.svm.primitives import larger, scratch, smaller

_INDEX = 1023  # the bits of a key that hold the index; no working set is larger
_EPS_32, _EPS_64 = 2.0**-23, 2.0**-52


class Dual(NamedTuple):
    """The variables of the dual problem, their gradient and their bounds."""

    beta: np.ndarray
    g: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


class Moves(NamedTuple):
    """Room for the variables that a round has moved, and for their changes."""

    moved: np.ndarray
    delta: np.ndarray


@compiled
def extremes(dual: Dual) -> tuple[float, float]:
    """Return the largest g that can rise and the smallest that can fall."""
    beta, g, lower, upper = dual
    high, low = -np.inf, np.inf
    for t in range(len(g)):
        high = larger(high, g[t] if beta[t] < upper[t] else -np.inf)
        low = smaller(low, g[t] if beta[t] > lower[t] else np.inf)
    return high, low


ON_BOUND = 1e-10  # of a bound: a variable that is closer to it is off only by rounding


@compiled
def intercept(dual: Dual) -> float:
    """Return b: the g that the free variables share, or else the middle of the range allowed.

    A variable that only rounding keeps from its bound is not free. It would put b at one end of
    the range, where a small C gives every row the same class.
    """
    beta, g, lower, upper = dual
    largest = 0.0
    for t in range(len(g)):
        largest = abs(beta[t]) if abs(beta[t]) > largest else largest
    total, count, high, low = 0.0, 0, -np.inf, np.inf
    for t in range(len(g)):
        C = upper[t] - lower[t]
        near = ON_BOUND * (C if largest > C else largest)
        rises, falls = beta[t] < upper[t] - near, beta[t] > lower[t] + near
        if rises and falls:
            total, count = total + g[t], count + 1
        elif rises and g[t] > high:
            high = g[t]
        elif falls and g[t] < low:
            low = g[t]
    return total / count if count else (high + low) / 2


@compiled
def settle(dual: Dual) -> float:
    """Put on its bound each variable that rounding has left beside it; return beta'beta."""
    beta, _, lower, upper = dual
    total = 0.0
    for t in range(len(beta)):
        total += beta[t] * beta[t]
    length = math.sqrt(total)
    for t in range(len(beta)):
        C = upper[t] - lower[t]
        near = ON_BOUND * (C if length > C else length)
        beta[t] = lower[t] if beta[t] < lower[t] + near else beta[t]
        beta[t] = upper[t] if beta[t] > upper[t] - near else beta[t]
    return total


@compiled
def stretch(dual: Dual, y: np.ndarray, most: float, keep_bounds: bool) -> None:
    """Scale a solution to its best multiple, for bounds that are now `most` times as wide.

    With `keep_bounds`, variables stay on their bounds unless that is far from the best.
    """
    beta, g = dual.beta, dual.g
    slope = curvature = 0.0
    for t in range(len(g)):
        slope += beta[t] * y[t]
        curvature += beta[t] * (y[t] - g[t])
    enough = smaller(most, 2.0) if keep_bounds else most
    factor = most if slope >= enough * curvature else slope / curvature
    for t in range(len(g)):
        beta[t] *= factor
        g[t] = y[t] - factor * (y[t] - g[t])


@compiled
def select(dual: Dual, working: np.ndarray, q: int, keep: int) -> tuple[int, float]:
    """Replace working[:q] by the next working set, newest first; return its size and the gap.

    Up to `keep` are the newest free variables of the last one. For the rest the variables are
    dealt into hands, and each hand gives its worst violator on either side. That needs no sorting
    and always includes the worst pair.
    """
    beta, g, lower, upper = dual
    n, size = len(g), len(working)
    if n <= size:
        for t in range(n):
            working[t] = t
        high, low = extremes(dual)
        return n, high - low
    kept, kept_g, n_kept = scratch(keep, np.intp), scratch(keep, np.float64), 0
    high, low = -np.inf, np.inf
    for k in range(q):
        t = working[k]
        if n_kept < keep and lower[t] < beta[t] < upper[t]:
            kept[n_kept], kept_g[n_kept], n_kept = t, g[t], n_kept + 1
            high, low = larger(high, g[t]), smaller(low, g[t])
            g[t] = np.nan  # for the moment, so that it wins no hand

    hands = (size - n_kept) // 2
    highs, lows = scratch(hands, np.float64), scratch(hands, np.float64)
    risers, fallers = scratch(hands, np.intp), scratch(hands, np.intp)
    for h in range(hands):
        highs[h], lows[h], risers[h], fallers[h] = -np.inf, np.inf, 0, 0
    for start in range(0, n, hands):
        for h in range(smaller(hands, n - start)):  # no branch and no negative index: it vectorises
            at = np.uintp(start + h)
            g_t = g[at]
            rising = g_t if beta[at] < upper[at] else -np.inf
            falling = g_t if beta[at] > lower[at] else np.inf
            risers[h] = larger(risers[h], (start + h) * (rising > highs[h]))
            fallers[h] = larger(fallers[h], (start + h) * (falling < lows[h]))
            highs[h], lows[h] = larger(highs[h], rising), smaller(lows[h], falling)
    for h in range(hands):
        high, low = larger(high, highs[h]), smaller(low, lows[h])

    count = 0
    for h in range(hands):
        rises = highs[h] > low
        if rises:
            working[count], count = risers[h], count + 1
        if lows[h] < high and not (rises and fallers[h] == risers[h]):
            working[count], count = fallers[h], count + 1
    for k in range(n_kept):
        working[count + k], g[kept[k]] = kept[k], kept_g[k]
    return count + n_kept, high - low


@helper
def _key(value: float, index: int, allowed: bool) -> Any:
    """Order as a positive value does, with the index in the low bits: a max is then an argmax."""
    return (np.float64(value).view(np.int64) & ~_INDEX) | index | -np.int64(not allowed)


@compiled
def optimise(
    dual: Dual, working: np.ndarray, K: np.ndarray, tol: float, max_steps: int, moves: Moves
) -> tuple[int, int]:
    """Move pairs of working variables until their gap is under tol; K is their kernel matrix.

    The second of each pair is chosen by the gain that it promises (Fan, Chen and Lin, 2005).
    Updates beta but not g, fills `moves`, and returns their number and the steps taken.
    """
    q = len(working)
    beta, g = scratch(q, np.float64), scratch(q, np.float64)
    lower, upper = scratch(q, np.float64), scratch(q, np.float64)
    diagonal, i = scratch(q, np.float64), -1
    for t in range(q):
        w = working[t]
        beta[t], g[t], lower[t], upper[t] = dual.beta[w], dual.g[w], dual.lower[w], dual.upper[w]
        diagonal[t] = K[t, t]
        if beta[t] < upper[t] and (i < 0 or g[t] > g[i]):
            i = t
    rounding, steps = 4 * (_EPS_32 if K.itemsize == 4 else _EPS_64), 0

    while steps < max_steps and i >= 0:
        g_i, K_ii = g[i], diagonal[i]
        flat = rounding * abs(K_ii) + 1e-100  # a smaller curvature cannot be told from zero
        best, violated = -1, 0
        for t in range(q):
            slope = (g_i - g[t]) * (beta[t] > lower[t])
            gain = slope * slope / larger(K_ii + diagonal[t] - 2 * K[i, t], flat)
            best = larger(best, _key(gain, t, slope > tol / 4))
            violated |= slope >= tol
        if not violated:
            break
        j = best & _INDEX
        rise, fall = upper[i] - beta[i], beta[j] - lower[j]
        curvature = larger(K_ii + diagonal[j] - 2 * K[i, j], flat)
        step = smaller((g_i - g[j]) / curvature, smaller(rise, fall))
        beta[i] = upper[i] if step == rise else beta[i] + step
        beta[j] = lower[j] if step == fall else beta[j] - step
        steps += 1

        floor, best = g[j] - step * (np.float64(K[i, j]) - K[j, j]) - tol, -1
        for t in range(q):
            g[t] -= step * (np.float64(K[i, t]) - K[j, t])
            best = larger(best, _key(g[t] - floor, t, beta[t] < upper[t]))
        i = best & _INDEX if best >= 0 else -1

    (moved, delta), count = moves, 0
    for t in range(q):
        w = working[t]
        if beta[t] != dual.beta[w]:
            moved[count], delta[count], count = w, beta[t] - dual.beta[w], count + 1
            dual.beta[w] = beta[t]
    return count, steps
