"""The choice of the fastest route whose predictions equal those of refitting."""

from dataclasses import replace
from math import prod
from typing import cast

import numpy as np
from sklearn.base import BaseEstimator

from discrim.core.arrays import like, namespace, on_host, take
from discrim.core.blocks import map_beside, spans
from discrim.core.coding import CodedNames
from discrim.core.decision import Decision
from discrim.core.memory import require_memory
from discrim.core.progress import attempting
from discrim.core.rows import Rows
from discrim.core.types import Advance, Array
from discrim.estimators.protocol import plain_recipe, whole_decision
from discrim.evaluation.data import each_table, naming_cell
from discrim.evaluation.folds import Folds
from discrim.evaluation.predictions import Predictions
from discrim.evaluation.routes.following import by_following
from discrim.evaluation.routes.in_step import alone
from discrim.evaluation.routes.learner import Learner
from discrim.evaluation.routes.merging import by_merging
from discrim.evaluation.routes.one_out import by_leaving_out
from discrim.evaluation.routes.refit import by_refitting
from discrim.evaluation.routes.selecting import by_selecting, selects_in_place
from discrim.evaluation.routes.sharing import by_sharing
from discrim.evaluation.routes.spanning import by_spanning
from discrim.evaluation.routes.stacking import by_stacking, stacks
from discrim.gaussian.learning.sample import BatchError

# The numbers that one batch of time points or permutations may hold.
BATCH_CELLS = 2**19
# Those of a stack of tables, which is worked on within the cache.
_STACK_CELLS = 2**17
# A table with more numbers gains more from merging its folds than from a stack.
_LARGEST_STACKED = 2**16
# With more rows than this, leave-one-out is quicker by formula than by a stack for each row.
_FEW_ROWS = 48


def held_out(
    model: BaseEstimator,
    rows: Rows,
    folds: Folds,
    advance: Advance,
    across: Array | None = None,
    models: list[list[BaseEstimator]] | None = None,
) -> Predictions:
    """Predict every fold of every table. The amounts passed to `advance` sum to one.

    `across`, of shape (T, n, p), holds the rows at every time point. Each model is then tested at
    them all, which is one more axis. `models` receives the fitted models of each table in turn.
    """
    batch = tuple(rows.X.shape[:-2]) if rows.axes else ()
    tables, K = prod(batch), len(rows.classes)
    count = tables * len(folds.rows) * (1 if across is None else across.shape[0])
    require_memory(
        2 * 8 * count * (K + 1),
        f"{count:,} predictions among {K:,} classes",
        "Evaluate on fewer rows, and check that y holds class labels.",
    )

    def advance_tables(done: float) -> None:
        advance(done / tables)

    with naming_cell(model, rows):
        if not batch:
            return _one_table(model, rows, folds, advance, across, models)
        xp = namespace(rows.X)
        flat = replace(rows, X=xp.reshape(rows.X, (tables, *rows.X.shape[-2:])))
        if models is None:
            found = _in_stacks(model, flat, folds, advance_tables, across)
        else:
            found = _one_by_one(model, flat, folds, advance_tables, across, models)
    return found.map(lambda x: xp.reshape(x, (*batch, *x.shape[1:])))


def _one_table(
    model: BaseEstimator,
    rows: Rows,
    folds: Folds,
    advance: Advance,
    across: Array | None,
    models: list[list[BaseEstimator]] | None,
) -> Predictions:
    if models is None and across is None:
        if shared := by_sharing([model], rows, folds, advance):
            return shared[0].at(0)
        if stepped := alone(model, rows, folds, advance):
            return stepped
    learner = Learner.of(model, rows.X, folds.groups)
    if learner is None or models is not None:
        return by_refitting(model, rows, folds, advance, across, models)
    if not (learner.classifier.on_device or on_host(rows.X)):
        across = None if across is None else like(across, folds.rows)
        found = _one_table(model, rows.off_device(), folds, advance, across, None)
        return found.map(lambda x: like(x, rows.X))
    if across is None and (spanned := by_spanning([learner], rows, folds, advance)):
        return spanned[0]
    if across is None and (followed := by_following(learner, rows, folds, advance)):
        return followed
    if selects_in_place(learner, rows, folds):
        return by_selecting(learner, rows, folds, advance, across)
    if folds.single_rows and across is None:
        return by_leaving_out(learner, rows, folds, advance)
    return by_merging(learner, rows, folds, advance, across)


def _one_by_one(
    model: BaseEstimator,
    rows: Rows,
    folds: Folds,
    advance: Advance,
    across: Array | None,
    models: list[list[BaseEstimator]] | None = None,
) -> Predictions:
    each = (_one_table(model, one, folds, advance, across, models) for one in each_table(rows))
    return Predictions.stacked([one.map(lambda x: x[None, ...]) for one in each])


def _in_batches(
    model: BaseEstimator, rows: Rows, folds: Folds, advance: Advance, across: Array | None
) -> Predictions:
    """Merge the folds of many tables at once, if the model is Gaussian."""
    T, n, p = rows.X.shape
    learner = Learner.of_batch(model, rows.X)
    if learner is None or (folds.single_rows and across is None and Learner.of(model)):
        return _one_by_one(model, rows, folds, advance, across)

    def batch(span: slice) -> Predictions:
        part = replace(rows, X=_compact(rows.X[span, ...]))
        size = part.X.shape[0]
        try:
            with attempting(lambda done: advance(done * size)) as step:
                return by_merging(learner, part, folds, step, across)
        except BatchError:
            return _one_by_one(model, part, folds, advance, across)

    matrices = folds.count * (len(rows.classes) if learner.kind == "class" else 1)
    cells = BATCH_CELLS if on_host(rows.X) else 64 * BATCH_CELLS
    batches = spans(T, max(1, cells // (p * (n + matrices * min(n, p)))))
    return Predictions.stacked(map_beside(rows.X, batch, batches))


def _in_stacks(
    model: BaseEstimator, rows: Rows, folds: Folds, advance: Advance, across: Array | None
) -> Predictions:
    """Solve many small tables at once if the model is LDA, and pass on those that are unusual."""
    T, n, p = rows.X.shape
    is_plain = on_host(rows.X) and not isinstance(rows.names, CodedNames)
    recipe = plain_recipe(model) if is_plain else None
    if recipe is None or not stacks(recipe, rows, folds):
        return _in_batches(model, rows, folds, advance, across)
    by_formula = folds.single_rows and n > _FEW_ROWS and across is None
    if (by_formula or n * p > _LARGEST_STACKED) and Learner.of(model):
        return _in_batches(model, rows, folds, advance, across)
    decision = cast(Decision, whole_decision(model, rows.classes, rows.counts))

    def stack(span: slice) -> Predictions:
        part = replace(rows, X=_compact(rows.X[span]))
        found, unsafe = by_stacking(recipe, decision, part, folds, across)
        advance(int(np.count_nonzero(~unsafe)))
        if unsafe.any():
            unusual = replace(part, X=take(part.X, np.flatnonzero(unsafe), 0))
            refitted = _in_batches(model, unusual, folds, advance, across)
            found.codes[unsafe], found.evidence[unsafe] = refitted.codes, refitted.evidence
        return found

    # Learning takes many more steps, whose overhead a larger stack shares.
    cells = _STACK_CELLS * (2 if recipe.learns(rows.counts, p) else 1)
    stacked = spans(T, max(1, cells // (n * p)))
    return Predictions.stacked(map_beside(rows.X, stack, stacked))


def _compact(X: Array) -> Array:
    return np.ascontiguousarray(X) if on_host(X) else X
