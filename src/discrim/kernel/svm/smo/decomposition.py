"""Solve a dual problem in slices of work, setting aside the variables that have settled."""

import math
from dataclasses import dataclass

import numpy as np

from discrim.kernel.svm.gram.matrix import SLICE_WORK, Gram, subtract_rows
from discrim.kernel.svm.smo.dual import Dual, extremes
from discrim.kernel.svm.smo.newton.rescue import rescue
from discrim.kernel.svm.smo.rounds import advance

SHRINK_ROWS = 1000  # fewer variables are not worth shrinking
PATIENCE = 10  # steps for each variable, after which SMO may be crawling


@dataclass
class Budget:
    """The steps of SMO that a problem has left, and its work so far against a limit."""

    steps: int
    max_work: float = math.inf
    work: float = 0.0

    @property
    def spent(self) -> bool:
        """Whether either has run out."""
        return self.steps <= 0 or self.work >= self.max_work


def descend(gram: Gram, dual: Dual, tol: float, budget: Budget) -> float:
    """Improve `dual` in place until its gap is under tol or the budget is spent; return the gap.

    Each time that SMO has doubled its steps, Newton's method is offered the problem.
    """
    stretch = PATIENCE * len(dual.g) if budget.max_work == math.inf else math.inf
    last_gap = 2.0  # as at beta = 0
    while True:
        part = Budget(int(min(stretch, budget.steps)), budget.max_work - budget.work)
        budget.steps -= part.steps
        gap = _smo(gram, dual, tol, part)
        budget.steps += part.steps
        budget.work += part.work
        if not gap >= tol or budget.spent or gram.needs_float64(dual.beta):
            return gap
        stretch *= 2
        last_chance = stretch >= budget.steps
        offer = math.inf if last_chance else part.work * _stretches_left(last_gap, gap, tol)
        last_gap = gap
        steps = rescue(gram, dual, tol, offer, budget.steps)
        if steps is None:
            stretch = math.inf
        else:
            budget.steps = max(budget.steps - steps, 0)
        high, low = extremes(dual)
        if gram.is_hopeless(dual.beta, 0.0 if steps is None else high - low):
            return high - low


def _stretches_left(last_gap: float, gap: float, tol: float) -> float:
    """Guess how many times its last stretch of work SMO still needs, with caution."""
    rate = math.log(last_gap / gap)
    return min(math.log(gap / tol) / rate / 2, 8.0) if rate > 0 else 8.0


def _smo(gram: Gram, dual: Dual, tol: float, budget: Budget) -> float:
    n = len(dual.g)
    beta_at_start, steps_at_start = dual.beta.copy(), budget.steps
    working = np.empty(0, np.intp)
    work_done = 0.0
    work_slice = min(max(0.05 * n * n * gram.row_work, 1e8), SLICE_WORK)
    while True:
        slow = steps_at_start - budget.steps > 3 * n
        max_work = min(work_slice, budget.max_work - budget.work)
        working, gap, steps, work = advance(gram, dual, working, slow, tol, budget.steps, max_work)
        budget.steps -= steps
        budget.work += work
        work_done += work
        if not gap >= tol or budget.spent or gram.needs_float64(dual.beta):
            return gap
        gram.job.checkpoint(gap)
        if n < SHRINK_ROWS or not gram.job.shrinking:
            continue
        active, n_free = _unsettled(dual)
        # Each variable that moves needs its kernel row once, whatever we do. Shrinking saves on
        # the repeats, but coming back costs a new row for each free variable.
        repeats = work_done / (n * gram.row_work) - np.count_nonzero(dual.beta != beta_at_start)
        if len(active) <= n / 2 and repeats >= 1.5 * n_free:
            _descend_on(active, gram, dual, max(tol, gap / 1000), budget)


def _unsettled(dual: Dual) -> tuple[np.ndarray, int]:
    """Return the variables that are free or part of a violating pair, and how many are free."""
    high, low = extremes(dual)
    rises, falls = dual.beta < dual.upper, dual.beta > dual.lower
    active = (rises & (dual.g >= low)) | (falls & (dual.g <= high))
    return np.flatnonzero(active), int(np.count_nonzero(rises & falls))


def _descend_on(active: np.ndarray, gram: Gram, dual: Dual, tol: float, budget: Budget) -> None:
    """Solve for the active variables alone, then bring the whole gradient up to date."""
    part = Dual(*(values[active] for values in dual))
    _smo(gram.subset(active), part, tol, budget)
    gram.cache.forget()
    change = part.beta - dual.beta[active]
    dual.beta[active] = part.beta
    budget.work += subtract_rows(gram, active[change != 0], change[change != 0], dual.g)
