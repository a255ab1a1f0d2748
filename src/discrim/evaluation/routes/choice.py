"""The choice of the fastest route whose predictions equal those of refitting."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, is_regressor
from sklearn.pipeline import Pipeline

from discrim.core.arrays import like, namespace, on_host
from discrim.core.blocks import spans
from discrim.core.inputs import as_matrix, as_weights, require_finite, require_same_rows
from discrim.core.labels import encode
from discrim.core.memory import require_memory
from discrim.core.rows import Rows, require_two_classes
from discrim.core.threads import parallel_map
from discrim.estimators.base import Estimator
from discrim.evaluation.folds import Folds
from discrim.evaluation.predictions import Predictions
from discrim.evaluation.routes.learner import Learner
from discrim.evaluation.routes.merging import by_merging
from discrim.evaluation.routes.one_out import by_leaving_out
from discrim.evaluation.routes.refit import by_refitting

# The numbers that one batch of time points or permutations may hold.
BATCH_CELLS = 2**19


def read(model: Any, X: Any, y: Any, sample_weight: Any = None) -> Rows:
    """Validate the data. Time points become a leading axis: X has shape (n, p) or (T, n, p).

    For a model that is to be refitted, a table stays as it is: a Pipeline may want its text.
    """
    if not (isinstance(model, BaseEstimator) and hasattr(model, "predict")) or is_regressor(model):
        raise TypeError(f"model must be a classifier, such as LDA(); got {model!r}.")
    if not hasattr(X, "shape") and _reads_numbers(model):
        X = as_matrix(X, batched=True)[0]
    names, shape = None, X.shape if hasattr(X, "shape") else (len(X),)
    if (axes := len(shape)) > 3:
        raise ValueError(f"X has shape {X.shape}, but must be rows x features [x time points].")
    if axes == 3:
        X = as_matrix(X, batched=True)[0]
        X = namespace(X).moveaxis(X, 2, 0)
    elif Learner.of(model):
        X, names = as_matrix(X)
    elif sparse.issparse(X):
        X = X.tocsr()
    classes, codes = encode(y)
    require_same_rows(shape, codes.shape[0])
    codes = like(codes, X)
    rows = Rows(X, codes, as_weights(sample_weight, codes[:, None]), classes, names)
    rows = rows.without_weightless_classes()
    require_two_classes(rows.classes)
    return rows


def is_timed(rows: Rows) -> bool:
    """Tell whether X has a leading axis of time points."""
    return len(getattr(rows.X, "shape", ())) == 3


def held_out(
    model: Any,
    rows: Rows,
    folds: Folds,
    groups: np.ndarray | None,
    advance: Callable[[float], None],
) -> Predictions:
    """Predict every fold at every time point. The amounts passed to `advance` sum to one."""
    count, K = len(folds.rows) * (rows.X.shape[0] if is_timed(rows) else 1), len(rows.classes)
    require_memory(
        2 * 8 * count * (K + 1),
        f"{count:,} predictions among {K:,} classes",
        "Evaluate on fewer rows, and check that y holds class labels.",
    )
    with naming_cell(model, rows):
        if not is_timed(rows):
            return _one_table(model, rows, folds, groups, advance)
        return _over_time(model, rows, folds, groups, lambda done: advance(done / rows.X.shape[0]))


@contextmanager
def naming_cell(model: Any, rows: Rows) -> Iterator[None]:
    """Name a missing value by its row in X, where a fit could only name its row in a fold."""
    try:
        yield
    except ValueError as error:
        if _reads_numbers(model):
            try:
                X, names = as_matrix(rows.X, batched=True)
                require_finite(X, names or rows.names)
            except ValueError as cause:
                error.args = cause.args
        raise


def _reads_numbers(model: Any) -> bool:
    if isinstance(model, Pipeline):
        return _reads_numbers(model[0])
    if isinstance(model, Estimator) and hasattr(model, "model"):  # one that tunes another
        return _reads_numbers(model.model)
    return isinstance(model, Estimator)


def _one_table(
    model: Any,
    rows: Rows,
    folds: Folds,
    groups: np.ndarray | None,
    advance: Callable[[float], None],
) -> Predictions:
    if (learner := Learner.of(model)) is None:
        return by_refitting(model, rows, folds, groups, advance)
    return (by_leaving_out if folds.single_rows else by_merging)(learner, rows, folds, advance)


def _over_time(
    model: Any,
    rows: Rows,
    folds: Folds,
    groups: np.ndarray | None,
    advance: Callable[[float], None],
) -> Predictions:
    T, n, p = rows.X.shape
    if (learner := Learner.of(model)) is None or not learner.plain or folds.single_rows:
        tables = (replace(rows, X=_compact(rows.X[t, ...])) for t in range(T))
        each = [_one_table(model, table, folds, groups, advance).as_batch() for table in tables]
        return Predictions.stacked(each)

    def batch(span: slice) -> Predictions:
        part = replace(rows, X=_compact(rows.X[span, ...]))
        return by_merging(learner, part, folds, lambda done: advance(done * part.X.shape[0]))

    matrices = folds.count * (len(rows.classes) if learner.kind == "class" else 1)
    cells = BATCH_CELLS if on_host(rows.X) else 64 * BATCH_CELLS
    batches = spans(T, max(1, cells // (p * (n + matrices * min(n, p)))))
    return Predictions.stacked(
        parallel_map(batch, batches) if on_host(rows.X) else [*map(batch, batches)]
    )


def _compact(X: Any) -> Any:
    return np.ascontiguousarray(X) if on_host(X) else X
