"""Known Gaussians: as the moments of an endless sample, and as a source of random rows."""

from typing import Any

import numpy as np

from discrim.core.arrays import Array, like, to_host
from discrim.core.errors import name_classes
from discrim.core.inputs import Names
from discrim.gaussian.estimate import Recipe
from discrim.gaussian.model import Model
from discrim.gaussian.moments import Moments
from discrim.gaussian.scatter import Dense, Diagonal

# So many rows that no estimation error is left.
_ENDLESS = 2.0**60


def known_moments(
    means: np.ndarray,
    covariance: Any,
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
    matrices = _as_matrices(covariance, len(means), means.shape[1], recipe)
    order = codes.argsort()
    means, matrices = means[order], matrices[order] if len(matrices) > 1 else matrices
    for k, matrix in enumerate(matrices):
        if not _is_covariance(matrix):
            whose = f" of {name_classes(classes[k : k + 1])}" if len(matrices) > 1 else ""
            raise ValueError(f"The covariance{whose} must be symmetric and positive definite.")
    if recipe.pooling == 1 and (matrices != matrices[0]).any():
        raise ValueError("This model shares one covariance between the classes; use QDA.")
    scatter: Dense | Diagonal
    if recipe.diagonal:
        if np.triu(matrices, 1).any():
            raise ValueError("The covariance of NaiveBayes must be diagonal; use LDA or QDA.")
        scatter = Diagonal(counts[:, None] * np.linalg.diagonal(matrices))
    elif recipe.pooling == 1:
        scatter = Dense(counts.sum() * matrices[:1], pooled=True)
    else:
        scatter = Dense(counts[:, None, None] * matrices, pooled=False)
    return Moments(classes, counts, means, np.zeros(means.shape), scatter, names)


def _as_matrices(covariance: Any, K: int, p: int, recipe: Recipe) -> np.ndarray:
    """Return one matrix, or K of them."""
    given = np.asarray(covariance, dtype=float)
    if given.shape == (K, p, p):
        return given
    # Variances are positive, which tells them from a diagonal matrix of the same shape.
    if given.shape == (p, p) and not (recipe.diagonal and p == K and (given > 0).all()):
        return given[None]
    if given.shape in ((), (p,), (K, p)) or (p == 1 and given.shape == (K,)):
        return (given.reshape(-1, p) if given.ndim else np.full((1, p), given))[..., None] * np.eye(
            p
        )
    raise ValueError(
        f"covariance has shape {given.shape}; with {K} classes and {p} feature(s) it must be "
        f"({p}, {p}) or ({K}, {p}, {p}), or variances of shape ({p},) or ({K}, {p})."
    )


def _is_covariance(matrix: np.ndarray) -> bool:
    if not (np.isfinite(matrix).all() and (matrix.diagonal() > 0).all()):
        return False
    R = matrix / np.outer(*[np.sqrt(matrix.diagonal())] * 2)
    return bool(np.allclose(R, R.T) and np.linalg.eigvalsh(R)[0] > 0)


def draw(model: Model, codes: np.ndarray, rng: np.random.Generator) -> Array:
    """Draw one row from each of the classes `codes`.

    Pulled back, white noise has the covariance Sigma^-1; times Sigma, it has the covariance Sigma.
    """
    gaussians, blend, means = model.gaussians, model.estimate.blend, model.moments.means
    width = gaussians.covariance.whiten(means[None, :1, :]).shape[-1]
    X = to_host(means)[codes]
    groups = np.zeros_like(codes) if gaussians.shared else codes
    for k in np.unique(groups).tolist():
        some, members = slice(k, k + 1), groups == k
        noise = like(rng.standard_normal((1, members.sum(), width)), means)
        X[members] += to_host(
            blend.times(gaussians.covariance.groups(some).pull_back(noise), some)
        )[0]
    return like(X, means)
