"""Leave-one-out by formula, with a real refit for each row that a formula cannot be sure of."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import Array, as_float, like, namespace, result_dtype, take, to_host
from discrim.core.blocks import block, block_size, over_blocks, spans
from discrim.core.decision import Decision
from discrim.core.rows import Rows
from discrim.core.threads import parallel_map
from discrim.evaluation.folds import Folds
from discrim.evaluation.guards import naming_fold
from discrim.evaluation.predictions import Predictions
from discrim.evaluation.routes.learner import Learner
from discrim.evaluation.routes.merging import summarise
from discrim.gaussian.model import Model
from discrim.gaussian.shortcuts.leave_one_out import closed_form, rank_one, shares_left, without
from discrim.moments.moments import Moments
from discrim.moments.scatter import Thin


def by_leaving_out(
    learner: Learner, rows: Rows, folds: Folds, advance: Callable[[float], None]
) -> Predictions:
    """Predict each row from all the others."""
    n, codes, moments = rows.X.shape[-2], to_host(rows.codes), Moments.of(rows, learner.kind)
    decision = learner.decision(rows.classes, moments.counts)
    weights = np.ones(n) if rows.weights is None else to_host(rows.weights)
    removed = np.minimum(weights, 1) if folds.one_copy else weights
    done, parts = np.zeros(n, bool), []

    def collect(some: np.ndarray, predictions: Predictions) -> None:
        parts.append((some, predictions))
        done[some] = True
        advance(len(some) / n)

    if learner.plain and not isinstance(moments.scatter, Thin):
        model, lasting = (
            learner.model(moments),
            removed < (1 - tolerances.REMAINDER) * moments.counts[codes],
        )
        if formula := closed_form(model):
            predictions, left = _by_formula(formula, rows, like(removed, rows.X), decision)
            if (sure := lasting & (left > tolerances.REMAINDER)).all():
                advance(1)
                return predictions
            collect(np.flatnonzero(sure), predictions.take(np.flatnonzero(sure)))
        else:
            for some in _alike(np.flatnonzero(lasting), codes, removed):
                with suppress(ValueError):  # a refit will name the fold that fails
                    k, u = int(codes[some[0]]), float(removed[some[0]])
                    _by_class(learner, model, decision, rows, some, k, u, collect)
    for i, training in _without_each(rows, np.flatnonzero(~done), weights - removed, learner.kind):
        with naming_fold(i):
            collect(np.array([i]), learner.rule(training, decision)(block(rows.X, slice(i, i + 1))))
    places, found = zip(*(part for part in parts if len(part[0])), strict=True)
    return Predictions.gathered(found, places)


def _by_formula(
    formula: Callable, rows: Rows, removed: Array, decision: Decision
) -> tuple[Predictions, np.ndarray]:
    """Return the predictions, and the share of the scatter that each row leaves."""
    xp, (n, p), K = namespace(removed), rows.X.shape, len(rows.classes)
    posterior = xp.empty((K, n), dtype=result_dtype(rows.X), device=removed.device).mT
    left, codes = xp.empty_like(removed), xp.empty_like(rows.codes)

    def work(hand: Iterator[slice]) -> None:
        for span in hand:
            scores, left[span] = formula(block(rows.X, span), rows.codes[span], removed[span])
            found = Predictions.decided(decision.posterior(scores), decision)
            posterior[span, :], codes[span] = as_float(found.evidence, posterior.dtype), found.codes

    over_blocks(work, rows.X, block_size(rows.X, p + 4 * K, least=min(p, 256)))
    return Predictions(codes, posterior), to_host(left)


def _alike(some: np.ndarray, codes: np.ndarray, removed: np.ndarray) -> list[np.ndarray]:
    """Group the rows whose folds have the same class counts."""
    some = some[np.lexsort((removed[some], codes[some]))]
    changes = (np.diff(codes[some]) != 0) | (np.diff(removed[some]) != 0)
    return [group for group in np.split(some, np.flatnonzero(changes) + 1) if len(group) > 1]


def _by_class(
    learner: Learner,
    model: Model,
    decision: Decision,
    rows: Rows,
    some: np.ndarray,
    k: int,
    u: float,
    collect: Callable[[np.ndarray, Predictions], None],
) -> None:
    """Predict rows of class k that each take weight u with them: by formula, or in batches."""
    moments, formula, dtype = model.moments, rank_one(model, k, u), result_dtype(rows.X)

    def work(span: slice) -> None:
        X = as_float(take(rows.X, some[span], -2))
        with np.errstate(all="ignore"):
            scores, left = formula(X) if formula else (None, shares_left(moments, X, k, u))
        if not len(sure := np.flatnonzero(to_host(left) > tolerances.REMAINDER)):
            return
        if formula:
            found = Predictions.decided(decision.posterior(take(scores, sure, -2)), decision)
        else:
            X = take(X, sure, -2)
            found = learner.rule(without(moments, X, k, u), decision)(X[:, None, :])
            found = Predictions(found.codes[:, 0], found.evidence[:, 0, :])
        collect(some[span][sure], replace(found, evidence=as_float(found.evidence, dtype)))

    K, p = moments.origin.shape
    matrices = 0 if formula else {"diagonal": 0, "pooled": 1, "class": K}[learner.kind]
    parallel_map(work, spans(len(some), block_size(rows.X, p * (K + matrices * p) // 2)))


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
