"""Cross-validation inside `fit`, for a parameter that a model chooses for itself."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from discrim.core.arrays import (
    as_float,
    class_order,
    like,
    namespace,
    reciprocal,
    squared_norms,
    to_host,
)
from discrim.core.blocks import block, block_size, spans
from discrim.core.decision import Decision
from discrim.core.rows import Rows
from discrim.gaussian.densities import Form, evaluate
from discrim.moments.moments import Moments

FOLDS = 5
# More held-out rows than this, in a fold, would not change the choice.
_MOST_SCORED = 4000
# Brier scores this close count as equal.
_CLOSE = 1e-3


def brier_scores(
    rows: Rows,
    moments: Moments,
    path: Callable[[Moments], Iterable[Form]],
    sharpness: Sequence[float] = (1,),
) -> np.ndarray:
    """Return the cross-validated Brier score of each model that `path` makes of given moments.

    Each model's scores are first multiplied by whichever `sharpness` serves it best, which judges
    a model by how it ranks the classes and forgives it for being too timid.
    """
    order, folds = _deal(rows, moments)
    members = [order[folds == fold] for fold in np.unique(folds)]
    summaries = [Moments.of(rows.take(np.sort(each)), moments.kind) for each in members]
    losses, weight = [], 0.0
    for held, each in enumerate(members):
        first, *others = summaries[:held] + summaries[held + 1 :] or summaries
        training, part = sum(others, start=first), rows.take(each[:: 1 + len(each) // _MOST_SCORED])
        decision = Decision.resolve(
            None, None, rows.classes, moments.counts * (training.counts > 0)
        )
        weights = np.ones(part.X.shape[0]) if part.weights is None else to_host(part.weights)
        truth = to_host(part.codes)[:, None] == np.arange(len(rows.classes))
        factors = np.reshape(sharpness, (-1, 1, 1))
        scores = (to_host(evaluate(form, part.X, None, lambda s: s)) for form in path(training))
        errors = (decision.posterior(factors * each) - truth for each in scores)
        losses.append([squared_norms(error) @ weights for error in errors])
        weight += weights.sum()
    return np.sum(losses, axis=0).min(axis=-1) / (2 * weight)


def largest_good(grid: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """Return the largest value of a rising grid whose risk is about the least."""
    good = risk <= risk.min(axis=-1, keepdims=True) + _CLOSE
    return (good * grid).max(axis=-1)


def _deal(rows: Rows, moments: Moments) -> tuple[np.ndarray, np.ndarray]:
    """Order each class's rows by a fixed random projection, and deal them out to the folds.

    The folds then depend on neither the order nor the units of the data, and equal rows share a
    fold, so weights still equal repeats.
    """
    xp, (n, p) = namespace(moments.origin), rows.X.shape
    direction = like(np.random.default_rng(0).normal(size=p), moments.origin)
    direction = direction * reciprocal(xp.sqrt(xp.abs(moments.squares)))
    blocks = (as_float(block(rows.X, span)) for span in spans(n, block_size(rows.X, p)))
    with np.errstate(all="ignore"):  # a row without weight may hold anything
        keys = [to_host(xp.sum((X - moments.grand_mean) * direction, axis=-1)) for X in blocks]
    key, order = np.concatenate(keys), to_host(rows.weighted())
    order = order[key[order].argsort()]
    order = order[class_order(to_host(rows.codes)[order], len(rows.classes))]
    return order, np.cumsum(np.diff(key[order], prepend=np.inf) != 0) % FOLDS
