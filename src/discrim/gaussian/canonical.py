"""Fisher's canonical axes: the solutions of B w = lambda W w, found without inverting W."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from discrim.core.arrays import like, namespace, squared_norms, take_or_zero, zeros
from discrim.core.types import Array
from discrim.gaussian.densities import Gaussians
from discrim.gaussian.forms import Polynomial


@dataclass(frozen=True, eq=False)
class Canonical:
    """The directions that best separate the classes, best first."""

    projection: Polynomial  # rows to scores, which have mean 0, and variance 1 within classes
    centroids: Array  # (..., K, r): the scores of the class means
    between: Array  # (..., r): their sums of squares; over N - K, the eigenvalues of W^-1 B

    @classmethod
    def of(cls, gaussians: Gaussians, counts: np.ndarray) -> Self:
        """Find the principal axes of the whitened class means, weighted by their counts."""
        means = gaussians.whitened_means
        r = max(1, min(np.count_nonzero(counts) - 1, int(gaussians.rank.max())))
        weighted = means * like(np.sqrt(counts)[:, None], means)
        _, lengths, axes = namespace(means).linalg.svd(weighted, full_matrices=False)
        lengths, axes = lengths[..., :r], axes[..., :r, :]
        weights = gaussians.covariance.pull_back(axes[..., None, :, :])[..., 0, :, :]
        centroids = means @ axes.mT
        signs = signs_of(centroids)
        constant = zeros(signs.shape, signs)
        projection = Polynomial(gaussians.centre, gaussians.spread, weights * signs.mT, constant)
        return cls(projection, centroids * signs, lengths**2)

    def first(self, count: int | None) -> Polynomial:
        """Return the projection onto the first axes. Those that the data lack score zero."""
        r = self.between.shape[-1]
        if count is None or count == r:
            return self.projection
        axes = np.arange(count)
        linear = take_or_zero(self.projection.linear, np.where(axes < r, axes, -1), -2)
        return replace(self.projection, linear=linear, constant=zeros((1, count), linear))

    def discriminants(self, rank: int) -> Polynomial:
        """Return the linear discriminant functions inside the first `rank` dimensions."""
        rank = min(rank, self.between.shape[-1])
        projection = self.first(rank)
        centroids = self.centroids[..., :rank]
        constant = -squared_norms(centroids)[..., None, :] / 2
        return replace(projection, linear=centroids @ projection.linear, constant=constant)


def signs_of(centroids: Array) -> Array:
    """Point each axis so that the first class clearly off its centre lies on the negative side.

    The rule ignores the units, signs and order of the columns, and with two classes it gives the
    second the high scores, as `decision_function` does.
    """
    xp = namespace(centroids)
    size = abs(centroids)
    clear = xp.astype(size >= 0.001 * xp.max(size, axis=-2, keepdims=True), xp.int8)
    deciding = xp.take_along_axis(centroids, xp.argmax(clear, axis=-2, keepdims=True), axis=-2)
    return 1 - 2 * xp.astype(deciding > 0, xp.float64)
