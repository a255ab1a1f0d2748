"""Leave-one-out by formula, with a real refit for each row that the formula cannot be sure of."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import Array, as_float, like, namespace, result_dtype, to_host
from discrim.core.blocks import block, block_size, over_blocks
from discrim.core.decision import Decision
from discrim.core.rows import Rows
from discrim.evaluation.folds import Folds
from discrim.evaluation.guards import naming_fold
from discrim.evaluation.learner import Learner
from discrim.evaluation.merging import summarise
from discrim.evaluation.predictions import Predictions
from discrim.gaussian.leave_one_out import Formula, closed_form
from discrim.gaussian.moments import Moments


def by_leaving_out(
    learner: Learner, rows: Rows, folds: Folds, advance: Callable[[float], None]
) -> Predictions:
    """Predict each row from all the others."""
    xp, n = namespace(rows.X), rows.X.shape[-2]
    moments = Moments.of(rows, learner.kind)
    decision = learner.decision(rows.classes, moments.counts)
    weights = np.ones(n) if rows.weights is None else to_host(rows.weights)
    removed = np.minimum(weights, 1) if folds.one_copy else weights
    posterior = xp.empty(
        (len(rows.classes), n), dtype=result_dtype(rows.X), device=rows.codes.device
    ).mT
    doubtful = np.arange(n)
    if learner.plain and (formula := closed_form(learner.model(moments))):
        left = _apply(formula, rows, like(removed, rows.X), decision, posterior)
        stays = moments.counts[to_host(rows.codes)] - removed
        sure = (left > tolerances.REMAINDER) & (stays > tolerances.REMAINDER * removed)
        doubtful = np.flatnonzero(~sure)
    codes = Predictions.decided(posterior, decision).codes if len(doubtful) < n else rows.codes * 0
    advance(1 - len(doubtful) / n)
    for i, training in _without_each(rows, doubtful, weights - removed, learner.kind):
        with naming_fold(i):
            one = learner.rule(training, decision)(block(rows.X, slice(i, i + 1)))
        posterior[i : i + 1, :], codes[i : i + 1] = one.evidence, one.codes
        advance(1 / n)
    return Predictions(codes, posterior)


def _apply(
    formula: Formula, rows: Rows, removed: Array, decision: Decision, posterior: Array
) -> np.ndarray:
    """Fill in the posteriors, and return the share of the scatter that each row leaves."""
    left = namespace(removed).empty_like(removed)

    def work(hand: Iterator[slice]) -> None:
        for span in hand:
            scores, left[span] = formula(block(rows.X, span), rows.codes[span], removed[span])
            posterior[span, :] = as_float(decision.posterior(scores), posterior.dtype)

    p = rows.X.shape[-1]
    over_blocks(work, rows.X, block_size(rows.X, p // 4 + len(rows.classes), least=min(p, 256)))
    return to_host(left)


def _without_each(
    rows: Rows, some: np.ndarray, staying: np.ndarray, kind: str, outside: Moments | None = None
) -> Iterator[tuple[int, Moments]]:
    """Yield each of some rows, with the moments of the others and of what stays of its weight."""
    if outside is None and 0 < len(some) < len(staying):
        outside = summarise(rows, np.delete(np.arange(len(staying)), some), kind)
    if len(some) == 1:
        assert outside is not None
        if staying[some[0]] > 0:
            rest = replace(rows.take(some), weights=like(staying[some], rows.X))
            outside = outside + Moments.of(rest, kind)
        yield int(some[0]), outside
    elif len(some):
        left, right = np.array_split(some, 2)
        for held, others in ((left, right), (right, left)):
            more = summarise(rows, others, kind)
            more = more if outside is None else outside + more
            yield from _without_each(rows, held, staying, kind, more)
