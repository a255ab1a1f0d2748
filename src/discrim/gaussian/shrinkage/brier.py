"""Cross-validation inside `fit`, for a parameter that a model chooses for itself."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import as_float, like, namespace, reciprocal, squared_norms, take, to_host
from discrim.core.blocks import block, block_size, spans
from discrim.core.decision import Decision
from discrim.core.rows import Rows, class_order
from discrim.gaussian.densities import Form, apply_form
from discrim.gaussian.learning.held_out import HeldOut
from discrim.gaussian.recipe import is_textbook
from discrim.gaussian.shrinkage.risk import GRID
from discrim.moments.gather import add_up, all_but_each
from discrim.moments.moments import Moments

# The candidates of `shrinkage="cv"`, rising.
SHRINKAGES = GRID[::-2][::-1]
FOLDS = 5
# More held-out rows than this, in a fold, would not change the choice.
_MOST_SCORED = 4000
# Brier scores this close count as equal.
_CLOSE = 1e-3
# With so many separate cases for each distinct row, no case has much of a part in its own score.
_CASES = 3


def brier_scores(
    rows: Rows, moments: Moments, path: Callable[[Moments], Iterable[Form]]
) -> np.ndarray:
    """Return the cross-validated Brier score of each model that `path` makes of given moments."""
    losses = []
    weight = 0.0
    for fold, training in inner_folds(rows, moments):
        held = rows.take(fold[:: 1 + len(fold) // _MOST_SCORED])
        counts = moments.counts * (training.counts > 0)
        decision = Decision(counts / counts.sum())
        truth = to_host(held.codes)[:, None] == np.arange(len(rows.classes))
        scores = (to_host(apply_form(form, held.X, None, lambda s: s)) for form in path(training))
        losses.append([row_losses(decision, each, truth) @ held.frequencies for each in scores])
        weight += held.frequencies.sum()
    return np.sum(losses, axis=0) / weight


def row_losses(decision: Decision, scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return each row's Brier score, from log densities (..., n, K) and class indicators (n, K)."""
    return np.asarray(squared_norms(decision.posterior(scores) - truth) / 2)


def inner_folds(rows: Rows, moments: Moments) -> Iterator[tuple[np.ndarray, Moments]]:
    """Yield the positions of each fold's rows, and the moments of the other rows."""
    order, distinct = in_order(rows, moments)
    if moments.counts.sum() > _CASES * distinct[-1]:
        held = HeldOut.among(rows.with_weight(), moments)
        if held.size > _CASES * held.distinct:  # a fold would take a category's every case with it
            return iter([(order, moments)])
    folds = [order[distinct % FOLDS == f] for f in np.unique(distinct % FOLDS)]
    parts = [Moments.of(rows.take(np.sort(fold)), moments.kind) for fold in folds]
    return zip(folds, all_but_each(parts, add_up) if len(parts) > 1 else parts, strict=True)


def largest_good(grid: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """Return the largest value of a rising grid whose risk is about the least."""
    good = risk <= risk.min(axis=-1, keepdims=True) + _CLOSE
    return (good * grid).max(axis=-1)


def in_order(rows: Rows, moments: Moments) -> tuple[np.ndarray, np.ndarray]:
    """Order each class's rows by a key made of their values, and count the distinct ones so far.

    Folds dealt in turn then depend on neither the order nor the units of the data, and equal rows
    share a fold, so weights still equal repeats. Where rows are few the choice of folds shows, so
    the key is then a row's distance from a point, which ignores the order of the columns too.
    """
    xp = namespace(moments.origin)
    n, p = rows.X.shape
    scale = reciprocal(xp.sqrt(xp.abs(moments.squares)))
    direction = like(np.random.default_rng(0).normal(size=p), moments.origin) * scale
    many = is_textbook(moments.counts, p)
    # All 0/1 rows may be equally far from the grand mean, and two rows are from their own.
    points = moments.centred_means / np.pi

    def keys(span: slice) -> np.ndarray:
        D = as_float(block(rows.X, span)) - moments.grand_mean
        if many:
            return to_host(xp.sum(D * direction, axis=-1))
        D -= take(points, rows.codes[span], -2)
        D *= scale
        return to_host(squared_norms(D))

    with np.errstate(all="ignore"):  # a row without weight may hold anything
        key = np.concatenate([keys(span) for span in spans(n, block_size(rows.X, 2 * p))])
    order = to_host(rows.weighted())
    order = order[key[order].argsort()]
    order = order[class_order(to_host(rows.codes)[order], len(rows.classes))]
    gaps = np.abs(np.diff(key[order], prepend=np.inf))
    return order, np.cumsum(gaps > (0 if many else tolerances.TIE * key[order]))
