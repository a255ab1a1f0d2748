"""Gaussians: the log density of rows under each class."""

from dataclasses import dataclass
from functools import cached_property
from math import log, pi
from typing import Protocol, Self

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import (
    as_float,
    like,
    namespace,
    product_dtype,
    result_dtype,
    squared_norms,
    total,
)
from discrim.core.blocks import block_size, map_blocks, spans
from discrim.core.inputs import require_finite
from discrim.core.types import Array, Caching, DType, Finish, Names
from discrim.gaussian.covariance import Covariance, DenseCovariance, DiagonalCovariance
from discrim.gaussian.forms import Contrast, Polynomial, Triangular


@dataclass(frozen=True, eq=False)
class Gaussians(Caching):
    """One Gaussian for each class."""

    centre: Array  # (..., 1, p): the grand mean
    means: Array  # (..., K, p): the class means minus the centre
    covariance: Covariance  # one that all classes share, or one for each
    spread: Array  # (..., 1, p): how far from the centre rows usually lie
    rank: np.ndarray  # (...): the number of columns in use

    @cached_property
    def logdet(self) -> Array:
        """The log determinants, of shape (..., 1, G)."""
        return self.covariance.logdet[..., None, :]

    @property
    def shared(self) -> bool:
        """Whether the classes share one covariance."""
        return self.logdet.shape[-1] == 1

    @cached_property
    def whitened_means(self) -> Array:
        """The means, whitened by the shared covariance."""
        return self.covariance.whiten(self.means[..., None, :, :])[..., 0, :, :]

    @cached_property
    def linear(self) -> Polynomial:
        """The linear discriminant functions: x' Sigma^-1 m_k - m_k' Sigma^-1 m_k / 2."""
        weights = self.covariance.pull_back(self.whitened_means[..., None, :, :])[..., 0, :, :]
        constant = -squared_norms(self.whitened_means)[..., None, :] / 2
        return Polynomial(self.centre, self.spread, weights, constant)

    @cached_property
    def discriminants(self) -> "Form":
        """The log densities up to a constant per row, in the fastest form that is accurate."""
        covariance = self.covariance
        if self.shared:
            form = self.linear
        elif isinstance(covariance, DiagonalCovariance):
            weights = covariance.solve(self.means[..., None, :])[..., 0, :]
            constant = -(total(weights * self.means, -1).mT + self.logdet) / 2
            square = -(covariance.scale**2) / 2
            form = Polynomial(self.centre, self.spread, weights, constant, square)
        elif isinstance(covariance, DenseCovariance):
            lower = covariance.inverse_root * covariance.scale[..., None, :]
            return Triangular.of(self.centre, self.spread, self.means, lower, -self.logdet / 2)
        else:
            return ByDistance(self.centre, self.spread, self)
        if not form.is_accurate():
            return ByDistance(self.centre, self.spread, self)
        return form.difference(Contrast) if self.shared and self.means.shape[-2] == 2 else form

    def distances(self, X: Array) -> Array:
        """Return a block's squared Mahalanobis distances, from each difference x - m_k."""
        D = (as_float(X) - self.centre)[..., None, :, :]
        means = self.means
        if self.shared:
            D, means = self.covariance.whiten(D), self.whitened_means
        parts = []
        for some in spans(means.shape[-2], block_size(X, D.shape[-2] * D.shape[-1])):
            Z = D - means[..., some, None, :]
            parts.append(squared_norms(Z if self.shared else self.covariance.part(some).whiten(Z)))
        return namespace(means).concat(parts, axis=-2).mT

    def mahalanobis(self, X: Array) -> Array:
        """Return a block's squared Mahalanobis distances, by the fastest accurate route."""
        xp = namespace(self.means)
        form = self.discriminants
        if isinstance(form, ByDistance):
            return self.distances(X)
        if self.shared:  # |z - m|^2 = |z|^2 - 2 (z'm - |m|^2 / 2)
            D = (as_float(X) - self.centre)[..., None, :, :]
            lengths = squared_norms(self.covariance.whiten(D)).mT
            return xp.clip(lengths - 2 * self.linear.for_dtype(xp.float64)(X), 0.0, None)
        return xp.clip(-2 * form.for_dtype(xp.float64)(X) - self.logdet, 0.0, None)

    @cached_property
    def _normaliser(self) -> Array:
        return self.logdet + like(self.rank[..., None, None] * log(2 * pi), self.logdet)

    def log_density(self, distances: Array) -> Array:
        """Return the log densities at given squared distances."""
        return -(distances + self._normaliser) / 2

    def map_distances(self, X: Array, names: Names, finish: Finish) -> Array:
        """Return `finish` of the squared distances of all rows, a block at a time."""

        def overflowed(rows: Array) -> Array:
            require_finite(X, names)
            xp = namespace(self.means)
            distances = self.distances(rows)
            return xp.where(xp.isnan(distances), xp.inf, distances)

        K, p = self.means.shape[-2:]
        size = block_size(X, K + p, least=min(p, 256))
        return map_blocks(X, size, self.mahalanobis, finish, overflowed)


@dataclass(frozen=True, eq=False)
class ByDistance:
    """Log densities from each difference x - m_k: slow, but right for any covariance."""

    centre: Array
    spread: Array
    gaussians: Gaussians

    def __call__(self, X: Array) -> Array:
        """Evaluate on a block of rows."""
        return -(self.gaussians.distances(X) + self.gaussians.logdet) / 2

    def block_size(self, X: Array) -> int:
        """Return the rows per block."""
        return block_size(X, sum(self.gaussians.means.shape[-2:]), least=32)

    def for_dtype(self, dtype: DType) -> Self:
        """Work in float64 whatever the input."""
        return self


class Form(Protocol):
    """The class scores as a function of a block of rows."""

    @property
    def centre(self) -> Array:
        """A point among the rows."""

    @property
    def spread(self) -> Array:
        """How far from it rows usually lie."""

    def __call__(self, X: Array) -> Array:
        """Evaluate on a block of rows."""

    def block_size(self, X: Array) -> int:
        """Return the rows per block."""

    def for_dtype(self, dtype: DType) -> Self:
        """Return the same function, to be computed in `dtype` where that costs no accuracy."""


def apply_form(form: Form, X: Array, names: Names, finish: Finish, precise: bool = False) -> Array:
    """Return `finish` of a form's values on all rows: in float32 if X is, unless `precise`."""
    xp = namespace(X)
    dtype = xp.float64 if precise else result_dtype(X)
    fast = form.for_dtype(dtype if xp is np or precise else product_dtype(X))

    def narrowed(values: Array) -> Array:
        result = finish(values)
        return as_float(result, dtype) if result.dtype == xp.float64 != dtype else result

    def overflowed(rows: Array) -> Array:
        """Draw rows in along their direction, which leaves their posteriors at 0 and 1."""
        D = as_float(rows) - form.centre
        if not xp.all(xp.isfinite(D)):
            require_finite(X, names)
        limits = tolerances.FARTHEST * xp.where(form.spread > 0, form.spread, xp.inf)
        excess = xp.max(xp.abs(D) / limits, axis=-1, keepdims=True)
        return form(xp.where(excess > 1, form.centre + D / excess, as_float(rows)))

    size = fast.block_size(X) if X.shape[-2] > 1 else 1
    return map_blocks(X, size, fast, narrowed, overflowed)
