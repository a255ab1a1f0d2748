"""Scores of held-out predictions. Arrays are on the host, and may have leading batch axes."""

from collections.abc import Callable
from math import prod

import numpy as np

from discrim.core.decision import Decision
from discrim.core.inputs import check_choice
from discrim.core.rows import take_weights
from discrim.core.types import Array
from discrim.evaluation.folds import Folds


def confusion(
    truth: np.ndarray, predicted: np.ndarray, classes: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Count the rows by true and predicted code: (..., m) to (..., K, K)."""
    cells = truth * classes + predicted
    batch = cells.shape[:-1]
    size = classes * classes
    if batch:
        cells += np.arange(prod(batch)).reshape(*batch, 1) * size
    if weights is not None:
        weights = np.broadcast_to(weights, cells.shape).ravel()
    return np.bincount(cells.ravel(), weights, prod(batch) * size).reshape(*batch, classes, classes)


def accuracy(counts: np.ndarray) -> np.ndarray:
    """Return the share of the rows that are classified correctly."""
    return ratio(np.linalg.trace(counts), counts.sum(axis=(-2, -1)))


def recall(counts: np.ndarray) -> np.ndarray:
    """Return the share of each class that is classified correctly; NaN for one without rows."""
    return ratio(np.linalg.diagonal(counts), counts.sum(axis=-1))


def balanced_accuracy(counts: np.ndarray) -> np.ndarray:
    """Return the mean recall of the classes."""
    return _mean_where_defined(recall(counts))


def kappa(counts: np.ndarray) -> np.ndarray:
    """Return Cohen's kappa: the share of the way from chance agreement to full agreement."""
    shares = ratio(counts, counts.sum(axis=(-2, -1), keepdims=True))
    chance = (shares.sum(axis=-1) * shares.sum(axis=-2)).sum(axis=-1)
    return ratio(np.linalg.trace(shares) - chance, 1 - chance)


def auc(truth: np.ndarray, evidence: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Return the area under the ROC curve, averaged over each class against the rest.

    `evidence`, of shape (..., m, K), rises with the belief in each class.
    """
    classes = evidence.shape[-1]
    judged = [1] if classes == 2 else range(classes)
    areas = np.stack([area(truth == k, evidence[..., k], weights) for k in judged], axis=-1)
    unranked = np.isnan(evidence[..., 0, :]).any(axis=-1)
    return np.where(unranked, np.nan, _mean_where_defined(areas))


def area(positive: np.ndarray, values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Return the chance that a positive row outranks a negative one; a tie counts half."""
    order = values.argsort(axis=-1)
    values = np.take_along_axis(values, order, -1)
    positive = np.take_along_axis(np.broadcast_to(positive, order.shape), order, -1)
    weight = 1.0 if weights is None else weights[order]
    ones = positive * weight
    others = ~positive * weight
    below = upto = others.cumsum(axis=-1)
    tied = values[..., 1:] == values[..., :-1]
    if tied.any():
        edge = np.zeros((*tied.shape[:-1], 1), bool)
        starts = np.where(np.concatenate([edge, tied], -1), 0, upto - others)
        ends = np.where(np.concatenate([tied, edge], -1), upto[..., -1:], upto)
        below = np.maximum.accumulate(starts, axis=-1)
        upto = np.minimum.accumulate(ends[..., ::-1], axis=-1)[..., ::-1]
    return ratio(np.vecdot(ones, below + upto) / 2, ones.sum(axis=-1) * others.sum(axis=-1))


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Divide, with NaN where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.nan)


def _mean_where_defined(values: np.ndarray) -> np.ndarray:
    return ratio(np.nansum(values, axis=-1), np.sum(~np.isnan(values), axis=-1))


FROM_CONFUSION: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "accuracy": accuracy,
    "balanced_accuracy": balanced_accuracy,
    "kappa": kappa,
}


def score(
    scoring: str, truth: np.ndarray, predicted: np.ndarray, classes: int, weights: np.ndarray | None
) -> np.ndarray:
    """Return the named score of what was `predicted`: the codes, or for AUC the evidence."""
    if scoring not in FROM_CONFUSION:
        return auc(truth, predicted, weights)
    return FROM_CONFUSION[scoring](confusion(truth, predicted, classes, weights))


def by_fold(
    scoring: str,
    truth: np.ndarray,
    predicted: np.ndarray,
    classes: int,
    weights: np.ndarray | None,
    folds: Folds,
) -> np.ndarray:
    """Return the named score in each fold, of shape (folds, ...)."""
    if scoring == "accuracy":  # without a loop, as there may be a fold for every row
        weights = np.ones(len(truth)) if weights is None else weights
        hits = [np.bincount(folds.fold, row) for row in np.atleast_2d(predicted == truth) * weights]
        shares = ratio(np.array(hits), np.bincount(folds.fold, weights))
        return shares.T.reshape(folds.count, *predicted.shape[:-1])
    axis = -1 if scoring in FROM_CONFUSION else -2
    parts = ((at, predicted.take(at, axis), take_weights(weights, at)) for at in folds.places)
    return np.array([score(scoring, truth[at], said, classes, w) for at, said, w in parts])


def needed_for(scoring: str, decision: Decision) -> Callable[[Array], Array]:
    """Return the function from log densities to what a score needs: codes or posteriors."""
    return decision.choose if scoring in FROM_CONFUSION else decision.posterior


def check_scoring(scoring: str) -> None:
    """Refuse the name of a score that does not exist. "roc_auc" is scikit-learn's for "auc"."""
    check_choice("scoring", scoring, (*FROM_CONFUSION, "auc", "roc_auc"))
