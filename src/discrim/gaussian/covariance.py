"""Covariance: factored once, so that whitening is the one primitive.

A covariance has G groups, one if it is shared, and acts on arrays of shape (..., G, n, p).
`whiten` is x -> xF for a matrix with FF' = Sigma^-1, and `pull_back` is z -> zF'. A column that
is left out has a zero row in F: rank is a mask, not a slice.
"""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from discrim.core.arrays import Array, namespace, reciprocal, take
from discrim.core.linalg import add_diagonal, diagonal, inverse_cholesky, outer_scaled
from discrim.moments.scatter import Thin, spread_out


class Covariance(Protocol):
    """A factored covariance."""

    @property
    def logdet(self) -> Array:
        """The log determinant over the columns kept, of shape (..., G)."""

    def whiten(self, X: Array) -> Array:
        """Return rows whose squared lengths are the squared Mahalanobis lengths of X."""

    def pull_back(self, Z: Array) -> Array:
        """Turn weights on whitened coordinates into weights on the columns."""

    def groups(self, some: slice) -> Self:
        """Return the covariances of some groups."""


def solve(covariance: Covariance, X: Array) -> Array:
    """Return X Sigma^-1."""
    if isinstance(covariance, ThinCovariance):  # one regression, not two
        scale = covariance.scale[..., None, :]
        return covariance.regress(X * scale)[0] * scale
    return covariance.pull_back(covariance.whiten(X))


def _logdet(inverse_diagonal: Array) -> Array:
    xp = namespace(inverse_diagonal)
    return -2 * xp.sum(xp.log(xp.where(inverse_diagonal == 0, 1.0, inverse_diagonal)), axis=-1)


@dataclass(frozen=True, eq=False)
class DiagonalCovariance:
    """Independent columns, with `scale` = 1 / standard deviation, of shape (..., G, p)."""

    scale: Array

    @property
    def logdet(self) -> Array:
        return _logdet(self.scale)

    def whiten(self, X: Array) -> Array:
        return X * self.scale[..., None, :]

    def pull_back(self, Z: Array) -> Array:
        return self.whiten(Z)

    def groups(self, some: slice) -> Self:
        return replace(self, scale=self.scale[..., some, :])


@dataclass(frozen=True, eq=False)
class DenseCovariance:
    """Sigma = D LL' D, held as `scale` = D^-1 and the lower triangle `inverse_root` = L^-1."""

    scale: Array
    inverse_root: Array

    @classmethod
    def of(cls, matrices: Array, keep: Array | None = None) -> Self:
        """Factor on the correlation scale. A singular matrix gives NaN."""
        scale = reciprocal(abs(diagonal(matrices)) ** 0.5)
        if keep is None:
            return cls(scale, inverse_cholesky(outer_scaled(matrices, scale)))
        scale = scale * keep
        return cls(scale, inverse_cholesky(add_diagonal(outer_scaled(matrices, scale), 1 - keep)))

    @property
    def logdet(self) -> Array:
        return _logdet(self.scale) + _logdet(diagonal(self.inverse_root))

    def whiten(self, X: Array) -> Array:
        return (X * self.scale[..., None, :]) @ self.inverse_root.mT

    def pull_back(self, Z: Array) -> Array:
        return (Z @ self.inverse_root) * self.scale[..., None, :]

    def groups(self, some: slice) -> Self:
        return type(self)(self.scale[..., some, :], self.inverse_root[..., some, :, :])


@dataclass(frozen=True, eq=False)
class ThinCovariance:
    """Sigma = D (I + B'B) D, with a few rows in B = diag(`roots`) Z D^-1, and I + BB' = LL'.

    The squared length of a scaled row z is min |z - aB|^2 + |a|^2 over a: a ridge regression on
    the training rows. Its residual is computed as such, not as a difference of squared norms.
    """

    basis: Thin
    scale: Array
    roots: Array
    inverse_root: Array

    @classmethod
    def of(cls, basis: Thin, row_weights: Array, ridge: Array, keep: Array) -> Self:
        """Factor Z' diag(row_weights) Z + diag(ridge)."""
        xp = namespace(ridge)
        scale, roots = reciprocal(xp.sqrt(ridge)) * keep, xp.sqrt(row_weights)
        inner = add_diagonal(outer_scaled(basis.gram(scale), roots), 1.0)
        return cls(basis, scale, roots, inverse_cholesky(inner))

    @property
    def logdet(self) -> Array:
        return _logdet(self.scale) + _logdet(diagonal(self.inverse_root))

    def regress(self, z: Array, target: Array = 0.0) -> tuple[Array, Array]:
        scale, roots = self.scale[..., None, :], self.roots[..., None, :]
        moment = self.basis.project(z * scale) * roots - target
        a = (moment @ self.inverse_root.mT) @ self.inverse_root
        return z - self.basis.combine(a * roots) * scale, a

    def whiten(self, X: Array) -> Array:
        return namespace(X).concat(self.regress(X * self.scale[..., None, :]), axis=-1)

    def pull_back(self, Z: Array) -> Array:
        p = self.scale.shape[-1]
        return self.regress(Z[..., :p], Z[..., p:])[0] * self.scale[..., None, :]

    def groups(self, some: slice) -> Self:
        parts = self.scale[..., some, :], self.roots[..., some, :]
        return type(self)(self.basis, *parts, self.inverse_root[..., some, :, :])


@dataclass(frozen=True, eq=False)
class SubsetCovariance:
    """The covariance of the few `columns` that vary, in a wide table of `width` columns."""

    inner: DenseCovariance
    columns: np.ndarray
    width: int

    @property
    def logdet(self) -> Array:
        return self.inner.logdet

    def whiten(self, X: Array) -> Array:
        return self.inner.whiten(take(X, self.columns, -1))

    def pull_back(self, Z: Array) -> Array:
        return spread_out(self.inner.pull_back(Z), self.columns, self.width, -1)

    def groups(self, some: slice) -> Self:
        return replace(self, inner=self.inner.groups(some))
