"""The shrinkage of `"cv"` for many tables at once, from one decomposition of each inner fold."""

from dataclasses import replace

import numpy as np

from discrim.core.arrays import as_float, on_host
from discrim.core.decision import Decision
from discrim.core.linalg import diagonal, eigen, outer_scaled
from discrim.core.rows import Rows
from discrim.gaussian.learning.sample import BatchError
from discrim.gaussian.recipe import Recipe
from discrim.gaussian.shortcuts.stacked import is_unusual, residuals_of
from discrim.gaussian.shrinkage.brier import FOLDS, SHRINKAGES, in_order, largest_good, row_losses
from discrim.moments.moments import Moments

# Of more rows, a single fit scores only a sample.
_MOST_ROWS = 10_000


def cross_validated(rows: Rows, recipe: Recipe) -> np.ndarray:
    """Return the choice of LDA's own fit for each of B tables, of shape (B, 1)."""
    n, p = rows.X.shape[-2:]
    is_plain = on_host(rows.X) and rows.weights is None and recipe.kind == "pooled"
    if not (is_plain and rows.counts.min() > 2 and p < 4 * n <= 4 * _MOST_ROWS):
        raise BatchError("These tables choose their shrinkage one by one.")
    X = np.stack([table[_order(replace(rows, X=table))] for table in as_float(rows.X)])
    rows = replace(rows, X=X, codes=np.sort(rows.codes))
    decision = Decision(rows.counts / n)
    fold = np.arange(1, n + 1) % FOLDS
    losses = np.zeros((len(X), len(SHRINKAGES)))
    for f in range(FOLDS):
        train, held = (rows.take(np.flatnonzero(at)) for at in (fold != f, fold == f))
        truth = held.codes[:, None] == np.arange(len(rows.classes))
        losses += row_losses(decision, _path(train, held.X, recipe), truth).sum(axis=-1)
    return largest_good(SHRINKAGES, losses / n)[:, None]


def _order(table: Rows) -> np.ndarray:
    """Return the order in which one table's rows are dealt to the folds."""
    order, distinct = in_order(table, Moments.of(table, "diagonal"))
    if distinct[-1] < len(order):
        raise BatchError("Equal rows share a fold, so the folds differ between the tables.")
    return order


def _path(train: Rows, X: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Return the log densities of rows (B, m, p) under each candidate: (B, candidates, m, K)."""
    means, Z = residuals_of(train)
    W = Z.mT @ Z
    squares = diagonal(W)
    if is_unusual(means, squares, train.counts).any():
        raise BatchError("Some table has a column that needs a closer look.")
    scale = recipe.target_of(squares, np.ones(X.shape[-1], bool)) ** -0.5
    values, axes = eigen(outer_scaled(W, scale))
    axes = axes * scale[..., None]
    centre = means.mean(axis=-2, keepdims=True)
    means = ((means - centre) @ axes)[:, None]
    g = SHRINKAGES[:, None]
    weights = means * (train.counts.sum() / ((1 - g) * values[:, None] + g))[:, :, None]
    scores = weights @ ((X - centre) @ axes).mT[:, None]
    return (scores - np.vecdot(weights, means)[..., None] / 2).mT
