"""Shrunk LDA in a kernel's feature space: on the features, or else on the kernel matrix alone."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from discrim.core.blocks import spans
from discrim.core.errors import SingularError
from discrim.core.progress import progress
from discrim.core.rows import Rows
from discrim.gaussian.calibration import Calibration
from discrim.gaussian.learning.choice import learned
from discrim.gaussian.learning.held_out import HeldOut
from discrim.gaussian.learning.sample import Sample, residuals_of
from discrim.gaussian.model import Model
from discrim.gaussian.recipe import Recipe
from discrim.gaussian.shortcuts.dual import Dual, has_neighbours
from discrim.kernel.features import FeatureMap, has_full_rank
from discrim.kernel.functions import Kernel
from discrim.moments.gather import plus
from discrim.moments.moments import Moments
from discrim.moments.scatter import Dense

FEATURE_CELLS = 2**23  # features held at a time
# With so many rows for each landmark, it is quicker to map their moments than the rows.
_MANY_ROWS = 3
# That multiplies their rounding by the condition number of k(L, L), which must be under this.
_MOST_CONDITION = 1e8


class Fisher(NamedTuple):
    """A fitted kernel discriminant."""

    projection: FeatureMap  # to the canonical scores
    centroids: np.ndarray  # (K, r)
    calibration: Calibration | None


@dataclass(frozen=True, eq=False)
class Features:
    """The moments of the rows' features."""

    map: FeatureMap
    moments: Moments
    sample: Sample | None  # the rows to calibrate on

    def fisher(self, recipe: Recipe) -> Fisher:
        """Fit with the recipe's shrinkage."""
        recipe = replace(recipe, calibrate=False)
        if recipe.shrinkage:  # a settled recipe spares the search for redundant features
            recipe = replace(recipe, chosen=np.full(1, recipe.shrinkage), borrowed=np.ones(1))
        model = Model(self.moments, recipe)
        try:
            canonical = model.canonical
        except SingularError:  # its advice is for LDA
            raise SingularError(
                f"With shrinkage={recipe.shrinkage:g} the within-class covariance of the kernel's "
                "features is singular. Use a larger, positive shrinkage."
            ) from None
        if self.sample and model.estimate.columns.squares.any():
            recipe = replace(recipe, calibrate=True)
            recipe = learned(self.moments, recipe, model.estimate, self.sample)
        axes, mean = canonical.projection.linear.T, self.moments.grand_mean[0]
        if self.map.landmarks is None:  # the linear kernel's features are the columns themselves
            projection = replace(self.map, matrix=axes, constant=(self.map.centre - mean) @ axes)
        else:
            projection = self.map.then(axes, -mean @ axes)
        return Fisher(projection, canonical.centroids, recipe.calibration)


@dataclass(frozen=True, eq=False)
class Gram:
    """The kernel matrix of rows that are all landmarks, in the order of those."""

    map: FeatureMap
    matrix: np.ndarray
    codes: np.ndarray
    held: HeldOut | None  # the rows to calibrate on

    def fisher(self, recipe: Recipe) -> Fisher:
        """Fit with the recipe's shrinkage."""
        dual, held = Dual.of_matrix(self.matrix, self.codes, recipe), self.held
        axes, centroids = dual.canonical(np.bincount(self.codes))
        projection = replace(self.map, matrix=axes, constant=-self.matrix.mean(axis=0) @ axes)
        calibration = dual.calibration(held, held.positions[None]).pick(0) if held else None
        return Fisher(projection, centroids, calibration)


def feature_space(
    rows: Rows,
    kernel: Kernel,
    centre: np.ndarray,
    landmarks: np.ndarray | None,
    calibrates: bool,
    moderate: bool,
) -> Features | Gram:
    """Do the part of a fit that the shrinkage does not change, as long as it stays `moderate`."""
    held = HeldOut.among(rows, Moments.of(rows, "diagonal")) if calibrates else None
    held = held if held and held.weights.any() else None
    positions = held.positions if held else np.arange(0)
    if landmarks is None:
        features = FeatureMap(kernel, centre, None, np.empty(0), np.empty(0))
        moments, kept = Moments.of(rows, "pooled"), rows.X[positions]
    else:
        values = FeatureMap.against(rows.X, landmarks, kernel, centre)
        gram = values.kernel_values(rows.X[landmarks])
        is_plain = rows.weights is None and rows.counts.min() > 1
        is_exact = len(landmarks) == len(rows.codes)
        if moderate and is_plain and is_exact and has_neighbours(gram) and has_full_rank(gram):
            held = held and replace(held, positions=landmarks.argsort()[positions])
            return Gram(values, gram, rows.codes[landmarks], held)
        features = values.spanning(gram)
        is_many = moderate and len(rows.codes) >= _MANY_ROWS * len(landmarks)
        if is_many and np.linalg.norm(gram) * np.sum(features.matrix**2) < _MOST_CONDITION:
            moments, kept = _times(*_mapped(values, rows, positions), features.matrix)
        else:
            moments, kept = _mapped(features, rows, positions)
    if held is None:
        return Features(features, moments, None)
    residuals = residuals_of(kept, held, moments)
    in_scatter = moments.scatter.real_rows() is not None
    return Features(features, moments, Sample(held, residuals, np.ones(1), in_scatter=in_scatter))


def _mapped(features: FeatureMap, rows: Rows, positions: np.ndarray) -> tuple[Moments, np.ndarray]:
    """Return the class moments of the mapped rows, and those rows at some `positions`."""
    n, r = len(rows.codes), features.matrix.shape[1] or len(features.matrix)
    moments, kept = None, np.empty((len(positions), r))
    with progress("Mapping rows to features", n) as advance:
        for span in spans(n, max(FEATURE_CELLS // r, 4 * r)):
            part = rows.take(span)
            mapped = features.apply(part.X, lambda phi: phi, lambda: None)
            moments = plus(moments, Moments.of(replace(part, X=mapped, names=None), "pooled"))
            within = slice(*positions.searchsorted([span.start, span.stop]))
            kept[within] = mapped[positions[within] - span.start]
            advance(len(mapped))
    assert moments is not None
    return moments, kept


def _times(moments: Moments, X: np.ndarray, M: np.ndarray) -> tuple[Moments, np.ndarray]:
    """Return the moments, and some of their rows, once all the rows are multiplied by M."""
    within = M.T @ moments.within @ M
    scatter = Dense((within + within.T)[None] / 2, pooled=True)
    origin, offset = moments.origin @ M, moments.offset @ M
    return replace(moments, origin=origin, offset=offset, scatter=scatter), X @ M
