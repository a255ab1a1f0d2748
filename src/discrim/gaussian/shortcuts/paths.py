"""The models for many values of the shrinkage, rank or threshold, from one factorisation.

In units where the target T is the identity, (1-g) C + g T has the eigenvectors of C, and the
eigenvalues (1-g) l + g.
"""

from collections.abc import Callable

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import Array, as_float, like, namespace, reciprocal, squared_norms
from discrim.core.linalg import outer_scaled
from discrim.gaussian.canonical import Canonical
from discrim.gaussian.centroids import Centroids
from discrim.gaussian.forms import Polynomial
from discrim.gaussian.model import Model
from discrim.moments.scatter import Thin

# Under this shrinkage, the rounding of the eigenvalues would show.
LEAST = 1e-6


def shrinkage_path(model: Model, values: np.ndarray) -> Callable[[Array], Array] | None:
    """Return the map from rows (1, n, p) to log densities (values, n, K), where there is one.

    `model` has any shrinkage strictly between 0 and 1: only its C and T are used.
    """
    blend, gaussians, known = model.estimate.blend, model.gaussians, model.recipe.shrinkage
    thin = isinstance(blend.scatter, Thin)
    if model.estimate.columns.floor.any() or (thin and not gaussians.shared):
        return None
    xp, g = namespace(blend.ridge), like(values[:, None, None], blend.ridge)
    scale = reciprocal(xp.sqrt(blend.ridge / known)) * like(1.0 * blend.keep, g)
    means = gaussians.means * scale
    if isinstance(Z := blend.scatter, Thin):  # C = a Z'Z, inverted by Woodbury's identity
        a = (1 - g) * float(blend.shared[0] / (1 - known))
        spectrum, axes = xp.linalg.eigh(Z.gram(scale))
        along = Z.project((means * scale)[None, ...]) @ axes
        along = along * (a / (a * xp.clip(spectrum, 0.0, None) + g))
        weights = (means - Z.combine(along @ axes.mT) * scale) / g
    else:
        spectrum, axes = xp.linalg.eigh(outer_scaled(blend.matrices(), scale))
        precisions = 1 / ((1 - g) * xp.clip((spectrum - known) / (1 - known), 0.0, None) + g)
        if not gaussians.shared:
            return _quadratic(
                gaussians.centre, gaussians.means, scale[..., None] * axes, precisions
            )
        weights = ((means @ axes) * precisions) @ axes.mT
    constant = -xp.sum(weights * means, axis=-1)[:, None, :] / 2
    form = Polynomial(gaussians.centre, gaussians.spread, weights * scale, constant)
    accurate = form.magnitude() * tolerances.EPSILON < tolerances.EXPANSION_ERROR
    return form.for_dtype(xp.float64) if accurate else None


def rank_path(canonical: Canonical, ranks: list[int]) -> Callable[[Array], Array]:
    """Return the map from rows (1, n, p) to log densities (ranks, n, K) in the first dimensions."""
    projection, centroids = canonical.projection, canonical.centroids
    used = np.arange(centroids.shape[-1]) < np.array(ranks)[:, None, None]
    centroids = centroids * like(1.0 * used, centroids)
    constant = -squared_norms(centroids)[..., None] / 2
    return lambda X: (centroids @ projection(X).mT + constant).mT


def threshold_path(centroids: Centroids, thresholds: list[float]) -> Polynomial:
    """Return the map from rows (1, n, p) to log densities (thresholds, n, K)."""
    return centroids.gaussians(np.reshape(thresholds, (-1, 1, 1))).linear.for_dtype(np.float64)


def _quadratic(
    centre: Array, means: Array, maps: Array, precisions: Array
) -> Callable[[Array], Array]:
    """Rotate the rows once for each class; each value is then a weighted sum of their squares."""
    xp = namespace(means)
    precisions = xp.permute_dims(precisions, (1, 0, 2))
    lengths = xp.linalg.vector_norm(maps, axis=-1)  # T^-1/2, as the axes are orthonormal
    units = xp.sum(xp.log(xp.where(lengths > 0, lengths, 1.0)), axis=-1)[:, None]
    constant = (xp.sum(xp.log(precisions), axis=-1) / 2 + units)[..., None]

    def log_densities(X: Array) -> Array:
        Z = ((as_float(X) - centre) - means[:, None, :]) @ maps
        Z *= Z
        return xp.permute_dims(constant - (precisions @ Z.mT) / 2, (1, 2, 0))

    return log_densities
