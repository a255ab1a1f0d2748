"""Known Gaussians: as the moments of an endless sample, and as a source of random rows."""

import sys

import numpy as np
from numpy.typing import ArrayLike

from discrim.core.arrays import like, to_host
from discrim.core.errors import name_classes
from discrim.core.inputs import finite_numbers
from discrim.core.linalg import outer_scaled
from discrim.core.types import Array, Names
from discrim.gaussian.model import Model
from discrim.gaussian.recipe import Recipe
from discrim.moments.moments import Moments
from discrim.moments.scatter import Dense, Diagonal, Scatter, require_room

# So many rows that no estimation error is left.
_ENDLESS = 2.0**60


def require_estimated(moments: Moments) -> None:
    """Refuse to add rows to known moments, beside whose endless sample they would be nothing."""
    if abs(moments.counts.sum() / _ENDLESS - 1) < 0.01 and not to_host(moments.offset).any():
        raise ValueError(
            "A model from from_parameters has known means and covariances, which no rows can "
            "change. Fit a new model on the rows."
        )


def known_moments(
    means: np.ndarray,
    covariance: ArrayLike,
    codes: np.ndarray,
    shares: np.ndarray,
    classes: np.ndarray,
    names: Names,
    recipe: Recipe,
) -> Moments:
    """Return moments from which `recipe` estimates exactly these means and covariances.

    `codes` gives the class of each mean.
    """
    counts = _ENDLESS * np.maximum(shares, 2.0**-20)
    given = _stacked(covariance, len(means), means.shape[1], recipe)
    means = means[codes.argsort()]
    if len(given) > 1:
        given = given[codes.argsort()]
    for k, each in enumerate(given):
        if not _is_covariance(each):
            whose = f" of {name_classes(classes[k : k + 1])}" if len(given) > 1 else ""
            raise ValueError(f"The covariance{whose} must be symmetric and positive definite.")
    if given.max() > sys.float_info.max / (2 * counts.sum()):
        raise ValueError(f"The variance {given.max():g} is too large. Rescale the features.")
    if recipe.pooling == 1 and (given != given[0]).any():
        raise ValueError("This model shares one covariance between the classes; use QDA.")
    scatter: Scatter
    if recipe.diagonal:
        if given.ndim == 3 and np.triu(given, 1).any():
            raise ValueError("The covariance of NaiveBayes must be diagonal; use LDA or QDA.")
        variances = given if given.ndim == 2 else np.linalg.diagonal(given)
        scatter = Diagonal(counts[:, None] * variances)
    else:
        pooled = recipe.pooling == 1
        p = means.shape[1]
        sizes = counts.sum(keepdims=True) if pooled else counts
        require_room((len(sizes), p, p))
        given = given[: len(sizes)]
        matrices = given if given.ndim == 3 else given[..., None] * np.eye(p)
        scatter = Dense(sizes[:, None, None] * matrices, pooled)
    return Moments(classes, counts, means, np.zeros(means.shape), scatter, names)


def _stacked(covariance: ArrayLike, K: int, p: int, recipe: Recipe) -> np.ndarray:
    """Return matrices (G, p, p) or variances (G, p), where G is 1 or K."""
    given = finite_numbers("covariance", covariance)
    if given.shape == (K, p, p):
        return given
    # Variances are positive, which tells them from a diagonal matrix of the same shape.
    if given.shape == (p, p) and not (recipe.diagonal and p == K and (given > 0).all()):
        return given[None]
    if given.shape in ((), (p,), (K, p)) or (p == 1 and given.shape == (K,)):
        return given.reshape(-1, p) if given.ndim else np.full((1, p), given)
    raise ValueError(
        f"covariance has shape {given.shape}; with {K} classes and {p} feature(s) it must be "
        f"({p}, {p}) or ({K}, {p}, {p}), or variances of shape ({p},) or ({K}, {p})."
    )


def _is_covariance(matrix: np.ndarray) -> bool:
    if matrix.ndim == 1:
        return bool((matrix > 0).all())
    if not (matrix.diagonal() > 0).all():
        return False
    R = outer_scaled(matrix, 1 / np.sqrt(matrix.diagonal()))
    return bool(np.allclose(R, R.T) and np.linalg.eigvalsh(R)[0] > 0)


def draw(model: Model, codes: np.ndarray, rng: np.random.Generator) -> Array:
    """Draw one row from each of the classes `codes`.

    Pulled back, white noise has the covariance Sigma^-1; times Sigma, it has the covariance Sigma.
    """
    covariance, means = model.estimate.covariance, model.moments.means
    width = covariance.whiten(means[None, :1, :]).shape[-1]
    X = to_host(means)[codes]
    which = np.zeros_like(codes) if model.gaussians.shared else codes
    for k in np.unique(which).tolist():
        some = slice(k, k + 1)
        noise = like(rng.standard_normal((1, np.sum(which == k), width)), means)
        noise = model.estimate.blend.times(covariance.part(some).pull_back(noise), some)
        X[which == k] += to_host(noise)[0]
    return like(X, means)
