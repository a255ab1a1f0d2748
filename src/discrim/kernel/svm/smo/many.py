"""Many fits on the rows of one matrix, each at a rising series of C, and many to a call.

The matrix holds distances or products, which depend on neither gamma nor the fold nor the labels.
Its rows become kernel values as they are read.
"""

import math
from typing import NamedTuple

import numpy as np

from discrim.kernel.svm.gram.simd import exp2
from discrim.kernel.svm.gram.tiles import LINEAR, POLY, RBF
from discrim.kernel.svm.jit import compiled, helper, inlined
from discrim.kernel.svm.primitives import smaller
from discrim.kernel.svm.smo.dual import Dual, Moves, intercept, optimise, select, settle, stretch
from discrim.kernel.svm.smo.newton.active_set import ActiveSet, count_free, enlist, pivot
from discrim.kernel.svm.smo.rounds import plan

_WHOLE_ROWS = 512  # a pair of so few rows is one working set
_WORKING_ROWS = 128  # the working set of a larger pair
_CRAWLING = 4  # steps of SMO for each row, after which the active-set method may take over
_CALL_WORK = 3e8  # return to Python, for Ctrl-C and progress, after reading so many values


class Matrix(NamedTuple):
    """Squared distances for the RBF kernel and otherwise products, with the kernel to apply."""

    values: np.ndarray
    kind: int
    degree: int
    coef0: float


class Path(NamedTuple):
    """What every fit solves: each pair of classes, at each value of C."""

    pairs: np.ndarray  # (pairs, 2)
    prices: np.ndarray  # the values of C, rising
    tols: np.ndarray  # the gap at which each is solved
    patience: int  # the steps for each row, after which it is given up


class Fits(NamedTuple):
    """J fits on the n rows of a matrix, and what they find."""

    codes: np.ndarray  # (J, n)
    weights: np.ndarray  # (J, n): what multiplies each row's C; zero where the fit lacks the row
    gammas: np.ndarray  # (J,)
    longest: np.ndarray  # (J,): the beta'beta at which rounding would show
    held: np.ndarray  # (J, m): some rows
    values: np.ndarray  # (pairs, prices, J, m): their decision values
    reached: np.ndarray  # (J,): how many prices to solve; it falls to those that were solved


class Start(NamedTuple):
    """One fit's solution at each C, from which fits on nearly the same rows can start."""

    beta: np.ndarray  # (prices, K - 1, n), laid out as in `Machine`; no prices, for no start
    g: np.ndarray
    gamma: float  # NaN if g is that of another matrix
    is_known: bool  # or else the fit is to write it


class Room(NamedTuple):
    """Working space, in which each row has one use."""

    positions: np.ndarray
    numbers: np.ndarray
    block: np.ndarray
    strip: np.ndarray


def room_for(matrix: Matrix, fits: Fits) -> Room:
    """Return the working space of one thread."""
    n, dtype = len(matrix.values), matrix.values.dtype
    width = max(n, fits.held.shape[1])
    block = np.empty(min(n, _WHOLE_ROWS) ** 2, dtype)
    positions = np.tile(np.arange(width), (5, 1))
    return Room(positions, np.empty((7, width)), block, np.empty(width, dtype))


@compiled
def solve_fits(
    matrix: Matrix,
    path: Path,
    fits: Fits,
    start: Start,
    room: Room,
    active: ActiveSet | None,
    first: int,
) -> int:
    """Solve the fits' pairs from the `first` onward, for a while; return the number then done.

    Without `active`, the active-set method is neither used nor compiled. It needs float64.
    """
    pairs, work = len(path.pairs), 0.0
    while first < len(fits.codes) * pairs and work < _CALL_WORK:
        work += _solve_pair(matrix, path, fits, start, room, active, first // pairs, first % pairs)
        first += 1
    return first


@inlined
def _solve_pair(
    matrix: Matrix,
    path: Path,
    fits: Fits,
    start: Start,
    room: Room,
    active: ActiveSet | None,
    j: int,
    pair: int,
) -> float:
    """Solve one pair of fit j, at each C from `start` or else from the last C; return the work."""
    n, gamma, a, b = len(matrix.values), fits.gammas[j], path.pairs[pair, 0], path.pairs[pair, 1]
    has_start = len(start.beta) > 0
    # Rows that the fit lacks may stay, fixed at zero, since whole rows are read faster.
    keeps_all = has_start or len(path.pairs) == 1
    rows, y, q = room.positions[0], room.numbers[0], 0
    for i in range(n):
        code = fits.codes[j, i]
        rows[q], y[q] = i, 1.0 if code == a else -1.0
        q += ((code == a) | (code == b)) & (keeps_all | (fits.weights[j, i] > 0))
    rows, numbers = rows[:q], room.numbers
    change, dual = numbers[1], Dual(numbers[2, :q], numbers[3, :q], numbers[4, :q], numbers[5, :q])
    beta, g, lower, upper = dual
    for t in range(q):
        beta[t], g[t] = 0.0, y[t]
    own, index, work = matrix, rows, float(n)
    if q <= _WHOLE_ROWS:
        own = Matrix(room.block[: q * q].reshape((q, q)), LINEAR, 1, 0.0)
        _read(matrix, gamma, rows, rows, q == n, own.values)
        index = room.positions[1, :q]

    if active is not None:
        active.size[0] = 0
    for c in range(fits.reached[j]):
        for t in range(q):
            bound = path.prices[c] * fits.weights[j, rows[t]]
            lower[t], upper[t] = (0.0, bound) if y[t] > 0 else (-bound, 0.0)
        if has_start and start.is_known:
            is_same = gamma == start.gamma  # and so g needs only the changes
            for t in range(q):
                other = b - 1 if y[t] > 0 else a
                beta[t] = start.beta[c, other, rows[t]]
                change[t] = -beta[t] if is_same else 0.0
                g[t] = start.g[c, other, rows[t]] if is_same else y[t]
            _make_feasible(dual)
            for t in range(q):
                change[t] += beta[t]
            work += _subtract(own, gamma, index, change, index, q == len(own.values), g, room)
        elif c:
            is_pivoting = np.bool_(False)
            if active is not None:
                is_pivoting = active.size[0] > 0
            stretch(dual, y, path.prices[c] / path.prices[c - 1], is_pivoting)
        limits = path.tols[c], path.patience * q, fits.longest[j]
        is_solved, spent = _descend(own, gamma, index, dual, limits, room, active)
        work += spent
        if not is_solved:
            fits.reached[j] = c
            break

        for t in range(q):
            change[t] = -beta[t]
            if has_start and not start.is_known:
                other = b - 1 if y[t] > 0 else a
                start.beta[c, other, rows[t]], start.g[c, other, rows[t]] = beta[t], g[t]
        f, held, constant = fits.values[pair, c, j], fits.held[j], intercept(dual)
        for h in range(len(held)):  # where every row has a g, K beta = y - g
            f[h] = constant + (y[held[h]] - g[held[h]] if q == n else 0.0)
        if q < n:
            work += _subtract(matrix, gamma, rows, change, held, q == n, f, room)
    return work


@inlined
def _descend(
    matrix: Matrix,
    gamma: float,
    rows: np.ndarray,
    dual: Dual,
    limits: tuple,
    room: Room,
    active: ActiveSet | None,
) -> tuple[bool, float]:
    """Improve `dual` within `limits` on gap, steps and beta'beta: (whether it is solved, the work).

    The matrix of a pair that is one working set must hold its kernel values.
    """
    n, is_all, is_whole = len(rows), len(rows) == len(matrix.values), len(rows) <= _WHOLE_ROWS
    tol, most, longest = limits
    size = n if is_whole else _WORKING_ROWS
    working, members = room.positions[2, :size], room.positions[3]
    moves = Moves(room.positions[4], room.numbers[6])
    q, steps, work = np.intp(0), 0, 0.0
    while settle(dual) < longest:
        q, gap = select(dual, working, q, size // 2)
        if not gap >= tol or steps >= most or work > 3 * _CALL_WORK:
            return gap < tol, work
        inner_tol, inner_steps = plan(gap, tol, size, n, most - steps)
        count = taken = 0
        if active is not None:
            inner_steps = smaller(inner_steps, n)
            is_crawling = steps >= _CRAWLING * n and 8 * work > count_free(dual) ** 3
            if active.size[0] or is_crawling:
                count, taken = _pivot(matrix, gamma, rows, dual, tol, active, moves, members)
                work += taken * count * count
                active.size[0] *= count > 0  # where it is stuck, SMO goes on
        if count == 0:
            K = matrix.values
            if not is_whole:
                for t in range(q):
                    members[t] = rows[working[t]]
                K = room.block[: q * q].reshape((q, q))
                _read(matrix, gamma, members[:q], members[:q], is_whole, K)
            count, taken = optimise(dual, working[:q], K, inner_tol, inner_steps, moves)
            work += q * (q + 3 * taken)
        for r in range(count):
            members[r] = rows[moves.moved[r]]
        work += _subtract(matrix, gamma, members[:count], moves.delta, rows, is_all, dual.g, room)
        steps += taken + 1
    return False, work


@helper
def _pivot(
    matrix: Matrix,
    gamma: float,
    rows: np.ndarray,
    dual: Dual,
    tol: float,
    active: ActiveSet,
    moves: Moves,
    members: np.ndarray,
) -> tuple[int, int]:
    """Take one round of the active-set method, as `pivot` reports it; `members` is scratch."""
    count = enlist(dual, active, tol)
    for k in range(count):
        members[k] = rows[active.members[k]]
    for k in range(active.size[0], count):
        K = active.R[k, : k + 1].reshape((1, k + 1))
        _read(matrix, gamma, members[k : k + 1], members[: k + 1], np.bool_(False), K)
    return pivot(dual, active, count, 0.0, moves)


@helper
def _subtract(
    matrix: Matrix,
    gamma: float,
    rows: np.ndarray,
    delta: np.ndarray,
    columns: np.ndarray,
    is_all: bool,
    g: np.ndarray,
    room: Room,
) -> int:
    """Subtract delta'K[rows][:, columns] from g, and return the number of values read."""
    K, work = room.strip[: len(g)].reshape((1, len(g))), 0
    for r in range(len(rows)):
        change = delta[r]
        if change != 0:
            _read(matrix, gamma, rows[r : r + 1], columns, is_all, K)
            for t in range(len(g)):
                g[t] -= change * K[0, t]
            work += len(g)
    return work


@helper
def _read(
    matrix: Matrix, gamma: float, rows: np.ndarray, columns: np.ndarray, is_all: bool, K: np.ndarray
) -> None:
    """Set K to the kernel values of some rows and columns; with `is_all`, every column in order."""
    values, width = matrix.values, len(columns)
    for r in range(len(rows)):
        row = rows[r]
        if is_all:
            for t in range(width):
                K[r, t] = values[row, t]
        else:
            for t in range(width):
                K[r, t] = values[row, np.uintp(columns[t])]
    k = K.flat  # one long loop leaves fewer values over for its slow, scalar end
    if matrix.kind == RBF:
        rate = K.dtype.type(-gamma / math.log(2))
        for t in range(K.size):
            k[t] = exp2(rate * k[t])
    elif matrix.kind == POLY:
        for t in range(K.size):
            k[t] = (gamma * k[t] + matrix.coef0) ** matrix.degree


@helper
def _make_feasible(dual: Dual) -> None:
    """Clip beta to its bounds, and shrink some of it so that the sum is zero again."""
    beta, _, lower, upper = dual
    excess = 0.0
    for t in range(len(beta)):
        clipped = lower[t] if beta[t] < lower[t] else upper[t] if beta[t] > upper[t] else beta[t]
        excess += clipped - beta[t]
        beta[t] = clipped
    for t in range(len(beta)):
        if beta[t] * excess > 0:
            cut = beta[t] if abs(beta[t]) < abs(excess) else excess
            beta[t] -= cut
            excess -= cut
