"""The models for many values of the shrinkage, rank or threshold, from one factorisation.

In units where the target T is the identity, (1-g) C + g T has the eigenvectors of C, and the
eigenvalues (1-g) l + g.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from discrim.core.arrays import as_float, like, namespace, reciprocal, squared_norms, total
from discrim.core.blocks import block_size, spans
from discrim.core.linalg import diagonal
from discrim.core.types import Array
from discrim.gaussian.calibration import peaks_of
from discrim.gaussian.canonical import Canonical
from discrim.gaussian.categories.rare import rare_dummies
from discrim.gaussian.centroids import Centroids
from discrim.gaussian.densities import Gaussians
from discrim.gaussian.estimate import examine
from discrim.gaussian.forms import Polynomial, after_ones
from discrim.gaussian.learning.choice import spectral_of, with_units
from discrim.gaussian.learning.sample import Sample, Source
from discrim.gaussian.learning.temperature import calibration_of
from discrim.gaussian.model import Model
from discrim.gaussian.recipe import Recipe
from discrim.moments.moments import Moments
from discrim.moments.scatter import Spectrum

# Under this shrinkage, the rounding of the eigenvalues would show.
LEAST_SHRINKAGE = 1e-6

# From rows (1, n, p) to their log densities under each value: (values, n, K).
PathScores: TypeAlias = Callable[[Array], Array]


def shrinkage_path(model: Model, values: np.ndarray) -> PathScores | None:
    """Return the path along the shrinkage, where there is an accurate one.

    `model` has a shrinkage of one half, so that its blend is C / 2 + T / 2.
    """
    blend, gaussians = model.estimate.blend, model.gaussians
    if model.estimate.columns.floor.any() or (blend.scatter.kept_as_rows and not gaussians.shared):
        return None
    xp = namespace(blend.ridge)
    g = like(values[:, None, None], blend.ridge)
    scale = reciprocal(xp.sqrt(2 * blend.ridge)) * like(1.0 * blend.keep, g)
    spectrum = blend.mixed.spectrum(scale)
    precisions = 1 / ((1 - g) * 2 * spectrum.values + g)
    if not gaussians.shared:
        return _quadratic(gaussians, scale, spectrum, precisions)
    means = (gaussians.means * scale)[None, ...]
    weights = spectrum.combine(spectrum.along(means) * precisions) + spectrum.outside(means) / g
    constant = -total(weights * means, -1).mT / 2
    form = Polynomial(gaussians.centre, gaussians.spread, weights * scale, constant)
    return form.for_dtype(xp.float64) if form.is_accurate() else None


def calibrated_path(
    moments: Moments, recipe: Recipe, values: np.ndarray, source: Source
) -> PathScores | None:
    """Return that path with each value calibrated. `recipe` has a shrinkage of one half."""
    if rare_dummies(moments, recipe).any():
        return None
    moments = moments.pooled() if recipe.pooling == 1 else moments
    sample = Sample.of(moments, examine(moments, recipe), source)
    if not sample.held.weights.any():
        return None
    recipe = replace(with_units(recipe, sample), calibrate=False)
    model = Model(moments, recipe)
    path = shrinkage_path(model, values)
    if path is None:
        return None
    spectral = spectral_of(moments, recipe, model.estimate.columns, model.estimate.pooling, sample)
    calibration = calibration_of(spectral.left_out(values[:, None]), sample.held)
    peaks = peaks_of(diagonal(path(moments.means[None, ...]))[:, None, :], moments.counts)
    return lambda X: calibration(path(X), peaks)


def rank_path(canonical: Canonical, ranks: Sequence[int]) -> PathScores:
    """Return the path along the number of canonical dimensions."""
    projection, centroids = canonical.projection, canonical.centroids
    used = np.arange(centroids.shape[-1]) < np.array(ranks)[:, None, None]
    centroids = centroids * like(1.0 * used, centroids)
    constant = -squared_norms(centroids)[..., None] / 2
    return lambda X: (centroids @ projection(X).mT + constant).mT


def threshold_path(centroids: Centroids, thresholds: ArrayLike) -> PathScores:
    """Return the path along the threshold of the shrunken centroids."""
    return centroids.gaussians(np.reshape(thresholds, (-1, 1, 1))).linear.for_dtype(np.float64)


def _quadratic(
    gaussians: Gaussians, scale: Array, spectrum: Spectrum, precisions: Array
) -> PathScores:
    """Rotate the rows once for each class; each value is then a weighted sum of their squares."""
    xp = namespace(scale)
    maps = spectrum.along(like(np.eye(scale.shape[-1]), scale) * scale[:, None, :])
    maps = xp.concat([-gaussians.means[:, None, :] @ maps, maps], axis=-2).mT  # of (1, x - centre)
    precisions = xp.permute_dims(precisions, (1, 0, 2))
    units = total(xp.log(xp.where(scale > 0, scale, 1.0)), -1)
    constant = (xp.sum(xp.log(precisions), axis=-1) / 2 + units)[..., None]
    weights = -precisions / 2

    def log_densities(X: Array) -> Array:
        D = after_ones(as_float(X[0, ...]), gaussians.centre)
        scores = xp.empty((*weights.shape[:2], D.shape[1]), dtype=D.dtype, device=D.device)
        for some in spans(maps.shape[0], block_size(D, prod(D.shape))):
            Z = maps[some, ...] @ D
            Z *= Z
            scores[some, ...] = weights[some, ...] @ Z
        scores += constant
        return xp.permute_dims(scores, (1, 2, 0))

    return log_densities
