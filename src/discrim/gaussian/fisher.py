"""Two consequences of the canonical axes: Fisher's cut-point, and least squares on indicators."""

from dataclasses import replace

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import largest, total
from discrim.core.linalg import add_diagonal, diagonal
from discrim.gaussian.calibration import Calibration
from discrim.gaussian.forms import Polynomial
from discrim.gaussian.model import Model
from discrim.moments.moments import Moments

# Each row has K x K products to solve, which with more classes cost more than refits do.
MOST_CLASSES = 64


def criterion(moments: Moments, w: np.ndarray) -> np.ndarray:
    """Return J(w) = w'S_B w / w'S_W w for each row of w, with S_B = (m_1 - m_2)(m_1 - m_2)'."""
    within = np.vecdot(moments.scatter.as_pooled().times(w[None])[0], w)
    with np.errstate(divide="ignore", invalid="ignore"):
        return (w @ np.subtract(*moments.centred_means)) ** 2 / np.abs(within)


def bayes_cut(
    centroids: np.ndarray, proportions: np.ndarray, calibration: Calibration | None
) -> float:
    """Return the score at which two classes of unit variance are equally probable."""
    log_odds = np.log(proportions[0] / proportions[1])
    gap = centroids[1] - centroids[0]
    if calibration:
        log_odds -= np.diff(calibration.offsets).item()
        gap *= calibration.factor.item()
    return float(centroids.mean() + log_odds / max(gap, tolerances.EPSILON))


def least_error_cut(scores: np.ndarray, signed_weights: np.ndarray, near: float) -> float:
    """Return the cut with the least weighted error; among equals, the nearest to `near`.

    A row's weight is positive if it belongs above the cut, and negative if it belongs below.
    """
    order = scores.argsort()
    scores = scores[order]
    errors = np.append(0, signed_weights[order].cumsum())  # up to a constant
    edges = np.concatenate([[scores[0] - 1], scores, [scores[-1] + 1]])
    errors[np.diff(edges) <= tolerances.TIE * (1 + np.abs(edges[1:]))] = np.inf  # not between ties
    best = np.flatnonzero(errors <= errors.min() + tolerances.TIE * np.abs(signed_weights).max())
    cuts = (edges[best] + edges[best + 1]) / 2
    return float(cuts[np.abs(cuts - near).argmin()])


def products_from(scores: np.ndarray, codes: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """Return (x - m_j)' S^-1 (x - m_k), (..., m, K, K), but for a constant in each row.

    `scores`, (..., n + m, K), are those of a calibrated LDA: for its training rows, which have
    these `codes`, and then for the rows x. Its offsets amount to a shift of x.
    """
    n, K = codes.shape[-1], scores.shape[-1]
    distances = 2 * (scores[..., :1] - scores) / factor
    members = codes[..., None, :] == np.arange(K)[:, None]
    of_means = (members / total(members, -1)) @ distances[..., :n, :]
    further = of_means - diagonal(of_means)[..., None]
    apart = (further + further.mT)[..., None, :, :] / 2
    new = distances[..., n:, :] + largest(-distances[..., n:, :], -1)
    return np.asarray(new[..., :, None] + new[..., None, :] - apart) / 2


def cut_scores(products: np.ndarray, log_odds: np.ndarray | float) -> np.ndarray:
    """Return how far rows lie beyond the cut for these prior log odds of the second class.

    `products`, (n, 2, 2), are (x - m_j)' S^-1 (x - m_k). Where the means coincide, it is NaN.
    """
    first, second = products[:, 0, 0], products[:, 1, 1]
    apart = first + second - 2 * products[:, 0, 1]
    gap = np.sqrt(np.where(apart > tolerances.LOADING * (first + second), apart, np.nan))
    return ((first - second) / 2 + log_odds) / gap


def fitted_indicators(products: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the fits of `least_squares`, given each row's (x - m_j)' W^-1 (x - m_k) and counts.

    They are the y that sum to one and minimise |sum y_k (x - m_k)|^2 + sum y_k^2 / n_k.
    """
    M = add_diagonal(products, 1 / counts)
    rows = M[..., 1:, :] - M[..., :1, :]  # My is the same in every class
    later = np.linalg.solve(rows[..., :1] - rows[..., 1:], rows[..., :1])[..., 0]
    return np.concatenate([1 - total(later, -1), later], axis=-1)


def least_squares(model: Model, proportions: np.ndarray) -> Polynomial:
    """Return the regression of the class indicators on the columns, for classes so common.

    The canonical scores span all that the columns say of the class, and have unit variance within
    the classes. So the regression is on them.
    """
    canonical, moments = model.canonical, model.moments
    centre = proportions @ canonical.centroids
    centroids = canonical.centroids - centre
    products = moments.counts.sum() * proportions[:, None] * centroids  # with each indicator
    within = moments.degrees_of_freedom(model.recipe.ddof) * np.eye(len(centre))
    scatter = within + centroids.T @ products
    scale = np.sqrt(scatter.diagonal())  # on which the scores are all but uncorrelated
    slopes = np.linalg.solve(scatter / np.outer(scale, scale), (products / scale).T).T / scale
    linear = slopes @ canonical.projection.linear
    if model.calibration:  # its offsets amount to a shift of the scores
        offsets = model.calibration.offsets[0] / model.calibration.factor.item()
        centre = centre - np.linalg.lstsq(centroids, offsets - proportions @ offsets)[0]
    constant = proportions - slopes @ centre
    return replace(canonical.projection, linear=linear, constant=constant[None])
