"""The active-set method (Scheinberg, 2006), for where a large C leaves SMO crawling.

The members of the set move together, by Newton's method, and the other variables stay still. A
member leaves when it meets a bound, and the worst violators join. Each change costs the square of
the number of members, however ill-conditioned K is, because their Cholesky factor is updated.
"""

import math
from typing import NamedTuple

import numpy as np

from discrim.kernel.svm.jit import compiled, compiled_sums, inlined
from discrim.kernel.svm.primitives import allocate, larger, release, smaller
from discrim.kernel.svm.smo.dual import Dual, Moves, intercept

_RIDGE = 1e-13  # of the diagonal. It shortens the steps a little, and does not move the optimum
_BAND = 16  # the members that join the factor in one pass over it


class ActiveSet(NamedTuple):
    """Some variables, and the upper triangle R with R'R = their K + a constant + a ridge.

    As sum(beta) is fixed, the constant changes no step. It keeps R regular where K has low rank.
    """

    members: np.ndarray
    R: np.ndarray
    vectors: np.ndarray  # (3, capacity) of working space
    size: np.ndarray  # (1,): the members that R covers
    constant: np.ndarray  # (1,)


def empty_set(capacity: int) -> ActiveSet:
    """Make room for so many members."""
    R, vectors = np.empty((capacity, capacity)), np.empty((3, capacity))
    return ActiveSet(np.empty(capacity, np.intp), R, vectors, np.zeros(1, np.intp), np.zeros(1))


@compiled
def count_free(dual: Dual) -> int:
    """Count the variables that are at neither bound."""
    beta, _, lower, upper = dual
    count = 0
    for t in range(len(beta)):
        count += (lower[t] < beta[t]) & (beta[t] < upper[t])
    return count


@compiled
def enlist(dual: Dual, active: ActiveSet, tol: float) -> int:
    """List some violators after the members; return the list's length, or 0 if it is too long.

    As in `select`, the variables are dealt into hands, and each gives its worst on either side.
    """
    beta, g, lower, upper = dual
    members, size, n = active.members, active.size[0], len(g)
    outside, count = allocate(n, np.uint8), size
    for t in range(n):
        outside[t] = 1
    # Only against the g that the members share is one of the violators sure to stay in the set.
    b, hands = 0.0 if size else intercept(dual), 4 + size // 24
    for k in range(size):
        outside[members[k]] = 0
        b += g[members[k]] / size
    for hand in range(2 * hands):
        side, bound = (1.0, upper) if hand < hands else (-1.0, lower)
        worst, most = -1, tol / 4
        for t in range(hand % hands, n, hands):
            if side * (g[t] - b) * (beta[t] != bound[t]) * outside[t] > most:
                worst, most = t, side * (g[t] - b)
        if worst >= 0:
            members[smaller(count, len(members) - 1)], count = worst, count + 1
    release(outside)
    return count if count <= len(members) else 0


@compiled_sums
def pivot(dual: Dual, active: ActiveSet, count: int, noise: float, moves: Moves) -> tuple[int, int]:
    """Take in the `count` that `enlist` listed, and move to the optimum over those that remain.

    R[size:count, :count] must hold the newcomers' kernel values, and `noise` bound their error.
    Updates beta but not g, fills `moves`, and returns their number and the changes to the set.
    Nothing moves if K is not positive.
    """
    beta, g, lower, upper = dual
    members, R, joined = active.members, active.R, count - active.size[0]
    if not _extend(active, count, noise):
        return 0, 0
    slope, ones, step = active.vectors[0], active.vectors[1], active.vectors[2]
    for k in range(count):
        moves.moved[k], moves.delta[k] = members[k], beta[members[k]]
        slope[k], ones[k] = g[members[k]] - g[members[0]], 1.0
    for k in range(count):  # both are kept multiplied by the inverse of R'
        x, y = slope[k] / R[k, k], ones[k] / R[k, k]
        slope[k], ones[k] = x, y
        for j in range(np.uintp(k + 1), np.uintp(count)):
            slope[j] -= x * R[k, j]
            ones[j] -= y * R[k, j]

    size = count
    while size > 1:
        _newton_step(R, slope, ones, step, size)
        length, blocked = 1.0, -1
        for k in range(size):
            t = members[k]
            room = (upper[t] if step[k] > 0 else lower[t]) - beta[t]
            if step[k] != 0 and abs(room) <= length * abs(step[k]):
                length, blocked = room / step[k], k
        for k in range(size):
            t = members[k]
            beta[t] = smaller(larger(beta[t] + length * step[k], lower[t]), upper[t])
            slope[k] *= 1 - length
        if blocked < 0:
            break
        t = members[blocked]
        beta[t] = upper[t] if step[blocked] > 0 else lower[t]
        size -= 1
        _remove(active, blocked, size)
    active.size[0] = size

    moved = 0
    for k in range(count):
        t = moves.moved[k]
        if beta[t] != moves.delta[k]:
            moves.moved[moved], moves.delta[moved], moved = t, beta[t] - moves.delta[k], moved + 1
    return moved, joined + count - size


@inlined
def _extend(active: ActiveSet, count: int, noise: float) -> bool:
    """Go on with Cholesky's method as far as `count`; tell whether the matrix is positive."""
    R, size, constant = active.R, active.size[0], active.constant
    if size == 0:
        constant[0] = 0.0
        for r in range(count):
            constant[0] += R[r, r] / count
    for r in range(size, count):
        for j in range(r + 1):
            R[r, j] += constant[0]
        R[r, r] += _RIDGE * R[r, r] + noise
    for first in range(size, count, _BAND):
        end = smaller(first + _BAND, count)
        for k in range(end):
            if k >= first:
                if not 0 < R[k, k] < math.inf:
                    return False
                R[k, k] = math.sqrt(R[k, k])
            for r in range(larger(first, k + 1), end):
                x = R[k, r] = R[r, k] / R[k, k]
                for j in range(np.uintp(k + 1), np.uintp(r + 1)):
                    R[r, j] -= x * R[k, j]
    return True


@inlined
def _newton_step(
    R: np.ndarray, slope: np.ndarray, ones: np.ndarray, step: np.ndarray, size: int
) -> None:
    """Solve R'R step = g - b, with the b for which the steps sum to zero."""
    along = length = total = 0.0
    for k in range(size):
        along += ones[k] * slope[k]
        length += ones[k] * ones[k]
    for k in range(size - 1, -1, -1):
        slope[k] -= along / length * ones[k]
        known = 0.0
        for j in range(np.uintp(k + 1), np.uintp(size)):
            known += R[k, j] * step[j]
        step[k] = (slope[k] - known) / R[k, k]
        total += step[k]
    for k in range(size):  # or else rounding would add up in sum(beta)
        step[k] -= total / size


@inlined
def _remove(active: ActiveSet, gone: int, size: int) -> None:
    """Take a member's column out of R, leaving `size`, and rotate R back to a triangle."""
    members, R, vectors, one = active.members, active.R, active.vectors, np.uintp(1)
    below = vectors[2]
    for k in range(gone + 1):
        for j in range(np.uintp(gone), np.uintp(size)):
            R[k, j] = R[k, j + one]
    for k in range(gone, size):
        members[k] = members[k + 1]
        for j in range(np.uintp(k), np.uintp(size)):
            below[j] = R[k + 1, j + one]
        radius = math.sqrt(R[k, k] * R[k, k] + below[k] * below[k])
        cos, sin = R[k, k] / radius, below[k] / radius
        for j in range(np.uintp(k), np.uintp(size)):
            x, y = R[k, j], below[j]
            R[k, j], R[k + 1, j] = cos * x + sin * y, cos * y - sin * x
        for v in range(2):
            x, y = vectors[v, k], vectors[v, k + 1]
            vectors[v, k], vectors[v, k + 1] = cos * x + sin * y, cos * y - sin * x
