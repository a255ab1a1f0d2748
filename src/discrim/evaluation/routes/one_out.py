"""Leave-one-out by formula, with a real refit for each row that a formula cannot be sure of."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import TypeAlias, cast

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import as_float, like, namespace, result_dtype, take, to_host
from discrim.core.blocks import block, block_size, over_blocks, spans
from discrim.core.decision import Decision
from discrim.core.rows import Rows
from discrim.core.threads import parallel_map
from discrim.core.types import Advance, Array, Kind
from discrim.estimators.classifier import best_class
from discrim.estimators.linear_base import LinearClassifier
from discrim.estimators.protocol import gaussian_model, whole_decision
from discrim.evaluation.folds import Folds, naming_fold
from discrim.evaluation.predictions import Predictions
from discrim.evaluation.routes.learner import Learner
from discrim.evaluation.routes.merging import moments_of
from discrim.evaluation.routes.threaded import fold_size, map_folds
from discrim.gaussian.fisher import MOST_CLASSES
from discrim.gaussian.model import Model
from discrim.gaussian.shortcuts.leave_one_out import (
    Scored,
    closed_form,
    deviation_products,
    rank_one,
    shares_left,
    shrunk_products,
    without,
)
from discrim.moments.gather import all_but_each
from discrim.moments.moments import Moments

# Some rows, and their predictions.
Found: TypeAlias = tuple[np.ndarray, Predictions]


def by_leaving_out(learner: Learner, rows: Rows, folds: Folds, advance: Advance) -> Predictions:
    """Predict each row from all the others."""
    n = rows.X.shape[-2]
    decision = whole_decision(learner.classifier, rows.classes, rows.counts)
    removed = np.minimum(rows.frequencies, 1) if folds.one_copy else rows.frequencies
    found: list[Found] = []
    done = np.zeros(n, bool)
    for some, predictions in _by_shortcuts(learner, rows, removed, decision):
        advance(len(some) / n)
        if len(some) == n:
            return predictions
        found.append((some, predictions))
        done[some] = True
    rest = np.flatnonzero(~done)

    def refit(turn: int, training: Moments) -> Found:
        i = int(rest[turn])
        f = int(folds.fold[i])  # groups or a splitter may number the folds in another order
        with naming_fold(f):
            rule = learner.rule(training, decision, partial(folds.training_rows, f, rows))
            advance(1 / n)
            return np.array([i]), rule(block(rows.X, slice(i, i + 1)))

    trainings = _without_each(rows, rest, removed, learner.kind)
    found += map_folds(refit, trainings, len(rest), fold_size(learner, rows))
    places, parts = zip(*(each for each in found if len(each[0])), strict=True)
    return Predictions.gathered(parts, places)


def _by_shortcuts(
    learner: Learner, rows: Rows, removed: np.ndarray, decision: Decision | None
) -> Iterator[Found]:
    """Predict the rows that leave enough of the scatter for a subtraction to be accurate."""
    if not (learner.recipe or learner.follows_lda) or decision is None:
        return
    moments = Moments.of(rows, learner.kind)
    recipe = learner.recipe or learner.classifier._recipe_for(moments)
    varying = int(np.count_nonzero(moments.variances))
    if moments.scatter.kept_as_rows or recipe.learns(rows.counts, varying, removed.max()):
        return
    codes = to_host(rows.codes)
    class_remains = removed < (1 - tolerances.REMAINDER) * moments.counts[codes]
    if learner.follows_lda:
        with suppress(ValueError):  # a refit will name the fold that fails
            model = Model(moments, recipe)
            yield from _by_products(learner.classifier, model, rows, removed, class_remains)
        return
    model = cast(Model, gaussian_model(copy(learner.classifier).fit_moments(moments)))
    if formula := closed_form(model, removed.max()):
        predictions, left = _by_formula(formula, rows, like(removed, rows.X), decision)
        sure = np.flatnonzero(class_remains & (left > tolerances.REMAINDER))
        yield sure, predictions if len(sure) == len(codes) else predictions.take(sure)
        return
    for some in _alike(np.flatnonzero(class_remains), codes, removed):
        with suppress(ValueError):  # a refit will name the fold that fails
            yield from _by_class(learner, model, decision, rows, some, float(removed[some[0]]))


def _by_formula(
    formula: Callable[[Array, Array, Array], Scored], rows: Rows, removed: Array, decision: Decision
) -> tuple[Predictions, np.ndarray]:
    """Return the predictions, and the share of the scatter that each row leaves."""
    xp = namespace(removed)
    (n, p), K = rows.X.shape, len(rows.classes)
    log_odds = xp.empty((K, n), dtype=result_dtype(rows.X), device=removed.device).mT
    left = xp.empty_like(removed)
    codes = xp.empty_like(rows.codes)

    def work(blocks: Iterator[slice]) -> None:
        for span in blocks:
            scores, left[span] = formula(block(rows.X, span), rows.codes[span], removed[span])
            found = Predictions.decided(decision.log_odds(scores), decision)
            log_odds[span, :] = as_float(found.evidence, log_odds.dtype)
            codes[span] = found.codes

    over_blocks(work, rows.X, block_size(rows.X, p + 4 * K, least=min(p, 256)))
    return Predictions(codes, log_odds), to_host(left)


def _by_products(
    classifier: LinearClassifier, model: Model, rows: Rows, removed: np.ndarray, able: np.ndarray
) -> Iterator[Found]:
    """Predict the `able` rows by a rule that follows from a textbook LDA, or a shrunk one."""
    counts, codes = model.moments.counts, to_host(rows.codes)
    copy(classifier)._fit_classes(rows.classes, counts)  # it may refuse so many classes
    if len(counts) > MOST_CLASSES or not counts.all() or model.notes:
        return
    p, K = rows.X.shape[1], len(counts)
    at = np.flatnonzero(able)
    if closed_form(model, removed.max()):
        measure, groups, cells = deviation_products, [at], p + 2 * K * K
    elif model.recipe.method is None:
        measure, groups, cells = shrunk_products, _alike(at, codes, removed), p * p
    else:
        return

    @np.errstate(all="ignore")
    def work(some: np.ndarray) -> Found:
        u = removed[some]
        products, left = measure(model, as_float(take(rows.X, some, -2)), codes[some], u)
        sure = left > tolerances.REMAINDER
        products[~sure] = 0
        scores = classifier._from_products(products, np.outer(1 - u / counts.sum(), counts))
        sure &= np.isfinite(scores[:, 0])
        values = as_float(classifier._decision_values(scores), result_dtype(rows.X))
        return some[sure], Predictions.ranked(best_class(scores), values).take(np.flatnonzero(sure))

    size = block_size(rows.X, cells)
    yield from parallel_map(
        work, [some[span] for some in groups for span in spans(len(some), size)]
    )


def _alike(some: np.ndarray, codes: np.ndarray, removed: np.ndarray) -> list[np.ndarray]:
    """Put together the rows whose folds have the same class counts."""
    some = some[np.lexsort((removed[some], codes[some]))]
    changes = (np.diff(codes[some]) != 0) | (np.diff(removed[some]) != 0)
    return [alike for alike in np.split(some, np.flatnonzero(changes) + 1) if len(alike) > 1]


def _by_class(
    learner: Learner, model: Model, decision: Decision, rows: Rows, some: np.ndarray, u: float
) -> list[Found]:
    """Predict rows of one class that each take weight u with them: by formula, or in batches."""
    moments = model.moments
    k = int(rows.codes[int(some[0])])
    formula = rank_one(model, k, u)

    def work(span: slice) -> Found | None:
        X = as_float(take(rows.X, some[span], -2))
        with np.errstate(all="ignore"):
            scores, left = formula(X) if formula else (None, shares_left(moments, X, k, u))
        sure = np.flatnonzero(to_host(left) > tolerances.REMAINDER)
        if len(sure) == 0:
            return None
        if formula:
            found = Predictions.decided(decision.log_odds(take(scores, sure, -2)), decision)
        else:
            X = take(X, sure, -2)
            found = learner.rule(without(moments, X, k, u), decision)(X[:, None, :])
            found = found.map(lambda x: x[:, 0, ...])
        evidence = as_float(found.evidence, result_dtype(rows.X))
        return some[span][sure], replace(found, evidence=evidence)

    K, p = moments.origin.shape
    matrices = 0 if formula else {"diagonal": 0, "pooled": 1, "class": K}[learner.kind]
    size = block_size(rows.X, p * (K + matrices * p) // 2)
    return [found for found in parallel_map(work, spans(len(some), size)) if found]


def _without_each(
    rows: Rows, some: np.ndarray, removed: np.ndarray, kind: Kind
) -> Iterator[Moments]:
    """Yield for each of some rows the moments of the others, and of what stays of its weight."""
    if len(some) == 0:
        return
    staying = rows.frequencies - removed
    others = np.delete(np.arange(len(removed)), some)
    outside = moments_of(rows, others, kind) if len(others) else None
    trainings = all_but_each(some.tolist(), lambda part: moments_of(rows, part, kind), outside)
    for i, training in zip(some.tolist(), trainings, strict=True):
        if staying[i] > 0:
            rest = replace(rows.take(slice(i, i + 1)), weights=like(staying[i : i + 1], rows.X))
            training = training + Moments.of(rest, kind)
        yield training
