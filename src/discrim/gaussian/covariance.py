"""Covariance: one formula, the `Blend`, factored once so that whitening is the one primitive.

There are G covariances, one if it is shared, which act on arrays of shape (..., G, n, p).
`whiten` is x -> xF for a matrix with FF' = Sigma^-1, and `pull_back` is z -> zF'. A column that
is left out has a zero row in F: rank is a mask, not a slice.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self, cast

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from discrim.core.arrays import (
    like,
    namespace,
    reciprocal,
    squared_norms,
    take,
    take_or_zero,
    to_host,
    total,
)
from discrim.core.linalg import (
    add_diagonal,
    diagonal,
    inverse_cholesky,
    invert_blocks,
    outer_scaled,
    times_lower,
)
from discrim.core.types import Array
from discrim.moments.scatter import Scatter
from discrim.moments.thin import Thin


class Covariance(Protocol):
    """G factored covariances."""

    @property
    def logdet(self) -> Array:
        """The log determinant over the columns kept, of shape (..., G)."""

    def whiten(self, X: Array) -> Array:
        """Return rows whose squared lengths are the squared Mahalanobis lengths of X."""

    def pull_back(self, Z: Array) -> Array:
        """Turn weights on whitened coordinates into weights on the columns."""

    def part(self, some: slice) -> Self:
        """Return some of the G covariances."""

    def solve(self, X: Array) -> Array:
        """Return X Sigma^-1."""
        return self.pull_back(self.whiten(X))

    def times_precision(self, X: np.ndarray) -> np.ndarray:
        """Return XP for rows (n, p) and one covariance on the host, by the quickest way."""
        return self.solve(X[None])[0]

    def solve_block(self, columns: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (P_MM)^-1 b and log det P_MM, where P = Sigma^-1, of one covariance on the host.

        There are n sets M of `columns`, of shape (m, n). b has the shape (q, m, n).
        """

    def is_singular(self, tolerance: np.ndarray) -> np.ndarray:
        """Tell which have a direction of rounding alone, given each column's share of rounding."""
        return np.isnan(to_host(self.logdet))


def is_singular(inverse_root: Array, tolerance: np.ndarray) -> np.ndarray:
    """Tell, from L^-1, whether a correlation matrix has a direction of rounding alone."""
    inflation = to_host(squared_norms(inverse_root, axis=-2))
    return ~((inflation * tolerance).sum(axis=-1) < 1)


def _logdet(inverse_diagonal: Array) -> Array:
    xp = namespace(inverse_diagonal)
    return -2 * xp.sum(xp.log(xp.where(inverse_diagonal == 0, 1.0, inverse_diagonal)), axis=-1)


@dataclass(frozen=True, eq=False)
class DiagonalCovariance(Covariance):
    """Independent columns, with `scale` = 1 / standard deviation, of shape (..., G, p)."""

    scale: Array

    @property
    def logdet(self) -> Array:
        return _logdet(self.scale)

    def whiten(self, X: Array) -> Array:
        return X * self.scale[..., None, :]

    def pull_back(self, Z: Array) -> Array:
        return self.whiten(Z)

    def part(self, some: slice) -> Self:
        return replace(self, scale=self.scale[..., some, :])

    def solve_block(self, columns: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scale = self.scale[0].take(columns)
        return b / scale / scale, 2 * np.log(scale).sum(axis=0)


@dataclass(frozen=True, eq=False)
class DenseCovariance(Covariance):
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
        return times_lower(X * self.scale[..., None, :], self.inverse_root)

    def pull_back(self, Z: Array) -> Array:
        return (Z @ self.inverse_root) * self.scale[..., None, :]

    def part(self, some: slice) -> Self:
        return type(self)(self.scale[..., some, :], self.inverse_root[..., some, :, :])

    def solve_block(self, columns: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        P = self._precision
        inverse, logdet = invert_blocks(P.take(len(P) * columns[:, None] + columns))
        return np.einsum("ijn,qjn->qin", inverse, b), logdet

    def times_precision(self, X: np.ndarray) -> np.ndarray:
        return X @ self._precision

    @cached_property
    def _precision(self) -> np.ndarray:
        root = self.inverse_root[0] * self.scale
        return root.T @ root

    def is_singular(self, tolerance: np.ndarray) -> np.ndarray:
        return is_singular(self.inverse_root, tolerance)


@dataclass(frozen=True, eq=False)
class ThinCovariance(Covariance):
    """Sigma = D (I + B'B) D, with a few rows in B = R D^-1, and I + BB' = LL'.

    The squared length of a scaled row z is min |z - aB|^2 + |a|^2 over a: a ridge regression on
    the training rows. Its residual is computed as such, not as a difference of squared norms.
    """

    basis: Thin
    scale: Array
    inverse_root: Array

    @classmethod
    def of(cls, basis: Thin, ridge: Array, keep: Array) -> Self:
        """Factor R'R + diag(ridge)."""
        scale = reciprocal(namespace(ridge).sqrt(ridge)) * keep
        return cls(basis, scale, inverse_cholesky(add_diagonal(basis.gram(scale), 1.0)))

    @property
    def logdet(self) -> Array:
        return _logdet(self.scale) + _logdet(diagonal(self.inverse_root))

    def regress(self, z: Array, target: Array = 0.0) -> tuple[Array, Array]:
        """Return the residual and the coefficients a."""
        scale = self.scale[..., None, :]
        moment = self.basis.project(z * scale) - target
        a = (moment @ self.inverse_root.mT) @ self.inverse_root
        return z - self.basis.combine(a) * scale, a

    def solve(self, X: Array) -> Array:
        scale = self.scale[..., None, :]
        return self.regress(X * scale)[0] * scale  # one regression, not two

    def whiten(self, X: Array) -> Array:
        return namespace(X).concat(self.regress(X * self.scale[..., None, :]), axis=-1)

    def pull_back(self, Z: Array) -> Array:
        p = self.scale.shape[-1]
        return self.regress(Z[..., :p], Z[..., p:])[0] * self.scale[..., None, :]

    def part(self, some: slice) -> Self:
        inverse_root = self.inverse_root[..., some, :, :]
        return type(self)(self.basis.part(some), self.scale[..., some, :], inverse_root)

    def solve_block(self, columns: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scale = self.scale[0].take(columns)
        z, logdet = b / scale, 2 * np.log(scale).sum(axis=0)
        for i, some in enumerate(columns.T):
            U = self._loadings[some]
            by_rows = U.shape[1] < len(U)  # Woodbury's identity then gives the smaller system
            root = cho_factor(add_diagonal(-(U.T @ U if by_rows else U @ U.T), 1.0))
            logdet[i] += 2 * np.log(root[0].diagonal()).sum()
            rhs = z[..., i].T
            solved = rhs + U @ cho_solve(root, U.T @ rhs) if by_rows else cho_solve(root, rhs)
            z[..., i] = solved.T
        return z / scale, logdet

    @cached_property
    def _loadings(self) -> np.ndarray:
        """U = (L^-1 B)', with which the precision of scaled rows is I - UU'."""
        return np.ascontiguousarray((self.basis.combine(self.inverse_root)[0] * self.scale).T)


@dataclass(frozen=True, eq=False)
class SubsetCovariance(Covariance):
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
        source = np.full(self.width, -1)
        source[self.columns] = np.arange(len(self.columns))
        return take_or_zero(self.inner.pull_back(Z), source, -1)

    def part(self, some: slice) -> Self:
        return replace(self, inner=self.inner.part(some))

    def solve_block(self, columns: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.inner.solve_block(self.columns.searchsorted(columns), b)

    def is_singular(self, tolerance: np.ndarray) -> np.ndarray:
        return self.inner.is_singular(tolerance[..., self.columns])


@dataclass(frozen=True, eq=False)
class Blend:
    """Sigma_k = own_k W_k + shared_k W + diag(ridge_k), over the columns in `keep`."""

    scatter: Scatter
    own: np.ndarray  # (..., G)
    shared: np.ndarray  # (..., G)
    ridge: Array  # (..., G, p)
    keep: np.ndarray  # (..., p)

    @cached_property
    def mixed(self) -> Scatter:
        """The covariances without the ridge."""
        return self.scatter.mixed(self.own, self.shared)

    def matrices(self) -> Array:
        """Return the covariances, of shape (..., G, p, p)."""
        matrices = self.scatter.as_dense().mixed(self.own, self.shared).matrices
        return add_diagonal(matrices, self.ridge) if total(self.ridge) else matrices

    def times(self, A: Array, some: slice = slice(None)) -> Array:
        """Return A Sigma for some of the covariances, without forming Sigma for wide data."""
        return self.mixed.part(some).times(A) + A * self.ridge[..., some, None, :]

    def factor(self) -> Covariance:
        """Return the factored form that suits the scatter."""
        keep = like(1.0 * self.keep[..., None, :], self.ridge)
        if self.scatter.kind == "diagonal":
            variances = self.mixed.squares + self.ridge
            return DiagonalCovariance(reciprocal(namespace(keep).sqrt(variances)) * keep)
        if not self.scatter.kept_as_rows:
            return DenseCovariance.of(self.matrices(), None if self.keep.all() else keep)
        p = self.keep.shape[-1]
        live = np.flatnonzero(self.keep.reshape(-1, p).any(axis=0))
        if self.scatter.stays_thin(len(live)):
            return ThinCovariance.of(cast(Thin, self.mixed), self.ridge, keep)
        narrow = replace(self, scatter=self.scatter.select(live), ridge=take(self.ridge, live, -1))
        inner = DenseCovariance.of(narrow.matrices(), take(keep, live, -1))
        return SubsetCovariance(inner, live, p)
