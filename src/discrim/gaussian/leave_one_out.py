"""Leave-one-out without refitting.

Taking weight u of a row x out of its class j, whose mean is m and whose weight is n, gives

    m' = m - u d / (n - u)        W' = W - c dd'        where d = x - m and c = u n / (n - u)

That is a subtraction, so each function also returns the share of the scatter that is left in the
direction that loses most. Where next to nothing is left, the row must be refitted instead.
"""

from collections.abc import Callable

import numpy as np

from discrim.core.arrays import Array, like, namespace, squared_norms, take
from discrim.gaussian.estimate import HAND_SIZED
from discrim.gaussian.model import Model

# (X, codes, u) -> (log densities of shape (n, K), the share left of shape (n,))
Formula = Callable[[Array, Array, Array], tuple[Array, Array]]


def closed_form(model: Model) -> Formula | None:
    """Return the formula for textbook LDA or QDA, if every fold's model is that too."""
    moments, recipe, estimate = model.moments, model.recipe, model.estimate
    plain = model.rank is None and not estimate.shrinkage.any() and recipe.pooling in (0, 1)
    if not (plain and (estimate.pooling == recipe.pooling).all()):
        return None
    p = estimate.columns.keep.sum()
    least = moments.degrees_of_freedom() if recipe.pooling else moments.counts.min() - 1
    if recipe.method == "auto" and p > HAND_SIZED and least - 1 < recipe.enough * p:
        return None
    return _linear(model) if recipe.pooling else _quadratic(model)


def _linear(model: Model) -> Formula:
    """By Sherman-Morrison, from the distances D_k = (x - m_k)' S^-1 (x - m_k) alone."""
    gaussians, xp = model.gaussians, namespace(model.moments.origin)
    counts = like(model.moments.counts, gaussians.means)
    v, means = model.moments.degrees_of_freedom(model.recipe.ddof), gaussians.whitened_means
    apart = xp.stack([squared_norms(means - mean) for mean in xp.unstack(means)])

    def formula(X: Array, codes: Array, u: Array) -> tuple[Array, Array]:
        D, own, n = gaussians.mahalanobis(X).mT, _membership(codes, counts), take(counts, codes, -1)
        length, stretch = xp.sum(xp.where(own, D, 0.0), axis=0), n / (n - u)
        left = 1 - u * stretch * length / v
        cross = (D + length - take(apart, codes, -1)) / 2  # d' S^-1 (x - m_k)
        D = xp.where(own, stretch**2 * length / left, D + u * stretch / (v * left) * cross**2)
        return (D * ((u - v) / (2 * v))).mT, left

    return formula


def _quadratic(model: Model) -> Formula:
    """Only the row's own class changes: its distance as above, and its determinant."""
    gaussians, xp = model.gaussians, namespace(model.moments.origin)
    counts, p = like(model.moments.counts, gaussians.means), int(gaussians.rank)

    def formula(X: Array, codes: Array, u: Array) -> tuple[Array, Array]:
        D, own, n = gaussians.mahalanobis(X).mT, _membership(codes, counts), take(counts, codes, -1)
        length, stretch = xp.sum(xp.where(own, D, 0.0), axis=0), n / (n - u)
        v = n - model.recipe.ddof
        left, kept = 1 - u * stretch * length / v, 1 - u / v
        changed = kept * stretch**2 * length / left + xp.log(left) - p * xp.log(kept)
        return -(xp.where(own, changed, D).mT + gaussians.logdet) / 2, left

    return formula


def _membership(codes: Array, counts: Array) -> Array:
    return codes == like(np.arange(counts.shape[0])[:, None], codes)
