"""Leave-one-out without going back to the rows.

Taking weight u of a row x out of its class, whose mean is m and whose weight is n, gives

    m' = m - u d / (n - u)        W' = W - c dd'        where d = x - m and c = u n / (n - u)

That is a subtraction, so each function also returns the share of the scatter that is left in the
direction that loses most. Where next to nothing is left, the row must be refitted instead.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import (
    as_float,
    like,
    namespace,
    reciprocal,
    squared_norms,
    take,
    to_host,
    total,
)
from discrim.core.types import Array
from discrim.gaussian.categories.rare import rare_dummies
from discrim.gaussian.covariance import DiagonalCovariance
from discrim.gaussian.model import Model
from discrim.moments.moments import Moments

# The log densities, of shape (n, K), and the share left, of shape (n,).
Scored = tuple[Array, Array]
# Products of deviations are differences of squared distances, so larger ones leave too few digits.
_FARTHEST = 1e6


def closed_form(model: Model, most: float = 1) -> Callable[[Array, Array, Array], Scored] | None:
    """Return the formula in (X, codes, u <= most), if every fold's model is a textbook one."""
    moments, recipe, estimate = model.moments, model.recipe, model.estimate
    if recipe.rank is not None or (estimate.pooling != recipe.pooling).any():
        return None
    columns = int(model.gaussians.rank + (model.frequencies.freedom if model.frequencies else 0))
    if model.calibration or recipe.learns(moments.counts, columns, without=1):
        return None
    if rare_dummies(moments, recipe, without=most).any():
        return None
    if recipe.diagonal:
        return _naive(model) if recipe.pooling == 0 and _own_variances(model) else None
    v = moments.degrees_of_freedom() if recipe.pooling else moments.counts.min() - 1
    shrunk = estimate.shrinkage.any() or recipe.too_few_rows(v - 1, estimate.columns.keep.sum())
    if shrunk or recipe.pooling not in (0, 1):
        return None
    return _linear(model) if recipe.pooling else _quadratic(model)


def _linear(model: Model) -> Callable[[Array, Array, Array], Scored]:
    """By Sherman-Morrison, from the distances D_k = (x - m_k)' S^-1 (x - m_k) alone."""
    xp = namespace(model.moments.origin)
    means = model.gaussians.whitened_means
    counts = like(model.moments.counts, means)
    v = model.moments.degrees_of_freedom(model.recipe.ddof)
    apart = xp.stack([squared_norms(means - mean) for mean in xp.unstack(means)])

    def formula(X: Array, codes: Array, u: Array) -> Scored:
        D = model.gaussians.mahalanobis(X).mT
        own = _membership(codes, counts)
        n = take(counts, codes, -1)
        length = xp.sum(xp.where(own, D, 0.0), axis=0)
        stretch = n / (n - u)
        left = 1 - u * stretch * length / v
        cross = (D + length - take(apart, codes, -1)) / 2  # d' S^-1 (x - m_k)
        D = xp.where(own, stretch**2 * length / left, D + u * stretch / (v * left) * cross**2)
        return (D * ((u - v) / (2 * v))).mT, left

    return formula


def deviation_products(model: Model, X: np.ndarray, codes: np.ndarray, u: np.ndarray) -> Scored:
    """Return (x - m_j)' W^-1 (x - m_k), of shape (n, K, K), under the model without each row x.

    That model must be LDA, and have a `closed_form`.
    """
    counts, means = model.moments.counts, model.gaussians.whitened_means
    v = model.moments.degrees_of_freedom(model.recipe.ddof)
    rows = np.arange(len(codes))
    D = as_float(model.gaussians.mahalanobis(X))
    apart = np.stack([squared_norms(means - mean) for mean in means])
    products = (D[:, :, None] + D[:, None, :] - apart) / (2 * v)
    cross = products[rows, codes]  # d' W^-1 (x - m_k)
    stretch = counts[codes] / (counts[codes] - u)
    left = 1 - u * stretch * cross[rows, codes]
    products += (cross * (u * stretch / left)[:, None])[:, :, None] * cross[:, None, :]
    products[rows, codes, :] *= stretch[:, None]
    products[rows, :, codes] *= stretch[:, None]
    return products, np.where(total(D.T, 0)[0] < _FARTHEST, left, 0)


def shrunk_products(model: Model, X: np.ndarray, codes: np.ndarray, u: np.ndarray) -> Scored:
    """Return the same under a given shrinkage, for rows of one class and one weight."""
    k, weight = int(codes[0]), float(u[0])
    left = shares_left(model.moments, X, k, weight)
    X = np.where(left[:, None] > tolerances.REMAINDER, X, model.moments.means[k])
    moments = without(model.moments, X, k, weight)
    deviations = (X[:, None] - moments.origin) - moments.offset
    Z = Model(moments, model.recipe).estimate.covariance.whiten(deviations[:, None])[:, 0]
    return Z @ Z.mT / moments.degrees_of_freedom(model.recipe.ddof), left


def _quadratic(model: Model) -> Callable[[Array, Array, Array], Scored]:
    """Only the row's own class changes: along d, or for naive Bayes along each column."""
    xp = namespace(model.moments.origin)
    gaussians = model.gaussians
    counts = like(model.moments.counts, gaussians.means)

    def formula(X: Array, codes: Array, u: Array) -> Scored:
        D = gaussians.mahalanobis(X).mT
        own = _membership(codes, counts)
        if model.recipe.diagonal:
            d = (as_float(X) - gaussians.centre) - take(gaussians.means, codes, -2)
            scale = cast(DiagonalCovariance, gaussians.covariance).scale
            lengths = (d * take(scale, codes, -2)) ** 2
        else:
            lengths = xp.sum(xp.where(own, D, 0.0), axis=0)[:, None]
        n = take(counts, codes, -1)
        v = n - model.recipe.ddof
        stretch = n / (n - u)
        left = 1 - (u * stretch / v)[:, None] * lengths
        kept = 1 - u / v
        distance = kept * stretch**2 * xp.sum(lengths / left, axis=-1)
        changed = distance + xp.sum(xp.log(left), axis=-1) - int(gaussians.rank) * xp.log(kept)
        least = xp.minimum(kept, xp.min(left, axis=-1))
        return -(xp.where(own, changed, D).mT + gaussians.logdet) / 2, least

    return formula


def _naive(model: Model) -> Callable[[Array, Array, Array], Scored]:
    """Take a row's weight from the counts of its levels too."""
    gaussian, frequencies = _quadratic(model), model.frequencies
    if frequencies is None:
        return gaussian

    def formula(X: Array, codes: Array, u: Array) -> Scored:
        scores, left = gaussian(X, codes, u)
        found = frequencies.levels.in_rows(X)
        return scores + like(frequencies.left_out(found, to_host(codes), to_host(u)), X), left

    return formula


def _own_variances(model: Model) -> bool:
    """Tell whether no class takes a variance from the others."""
    variances = model.estimate.blend.ridge
    implied = variances * like(model.moments.counts[:, None] - model.recipe.ddof, variances)
    own = abs(implied - model.moments.scatter.squares) < tolerances.TIE * implied
    return bool(namespace(own).all(own | like(~model.estimate.columns.keep, own)))


def _membership(codes: Array, counts: Array) -> Array:
    return codes == like(np.arange(counts.shape[0])[:, None], codes)


def rank_one(model: Model, k: int, u: float) -> Callable[[Array], Scored] | None:
    """Return the formula for rows of class k, if the classes share scatter without shrinkage.

    The model with the smaller count but the whole scatter differs from a fold's by a multiple of
    dd' in each class.
    """
    moments, recipe, gaussians = model.moments, model.recipe, model.gaussians
    if recipe.kind != "class" or recipe.method == "oas" or model.estimate.shrinkage.any():
        return None
    if rare_dummies(moments, recipe, without=u).any():
        return None
    own = np.arange(len(moments.counts)) == k
    base = Model(replace(moments, counts=moments.counts - u * own), recipe).estimate
    if base.shrinkage.any():
        return None
    xp = namespace(moments.origin)
    stretch = moments.counts[k] / (moments.counts[k] - u)
    mean = gaussians.means[k : k + 1, :]
    c = like(u * stretch * (base.blend.own * own + base.blend.shared)[:, None], mean)
    growth = like(np.where(own, stretch**2, 1)[:, None], mean)
    gaps = base.covariance.whiten((mean - gaussians.means)[:, None, :])

    def formula(X: Array) -> Scored:
        z = base.covariance.whiten(((as_float(X) - gaussians.centre) - mean)[None, ...])
        length = squared_norms(z)
        along = (z @ gaps.mT)[..., 0]
        left = 1 - c * length
        D = length + 2 * along + squared_norms(gaps) + c * (length + along) ** 2 / left
        logdet = xp.log(left) + base.covariance.logdet[:, None]
        return -(growth * D + logdet).mT / 2, xp.min(left, axis=0)

    return formula


def shares_left(moments: Moments, X: Array, k: int, u: float) -> Array:
    """Return, for rows of class k, the least share of a sum of squares that `without` leaves."""
    squares = moments.scatter.squares
    squares = squares[k if squares.shape[0] > 1 else 0, :]
    return 1 - namespace(squares).max(_lost(moments, X, k, u) ** 2 * reciprocal(squares), axis=-1)


def without(moments: Moments, X: Array, k: int, u: float) -> Moments:
    """Return a batch of moments: for each row of class k, those of all the other rows."""
    n = float(moments.counts[k])
    own = np.arange(len(moments.counts)) == k
    lost = _lost(moments, X, k, u)[:, None, :] * like(1.0 * own[:, None], X)
    offset = moments.offset - lost * (u / (n * (n - u))) ** 0.5
    origin = namespace(offset).broadcast_to(moments.origin, offset.shape)
    counts = moments.counts - u * own
    scatter = moments.scatter.minus(lost)
    return replace(moments, counts=counts, origin=origin, offset=offset, scatter=scatter)


def _lost(moments: Moments, X: Array, k: int, u: float) -> Array:
    """Return sqrt(c) d."""
    n = float(moments.counts[k])
    return ((as_float(X) - moments.origin[k, :]) - moments.offset[k, :]) * (u * n / (n - u)) ** 0.5
