"""The one formula behind LDA, QDA, RDA and naive Bayes, and the choice of its factored form."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from discrim.core.arrays import Array, like, namespace, reciprocal, take, zeros
from discrim.core.linalg import add_diagonal
from discrim.gaussian.covariance import (
    Covariance,
    DenseCovariance,
    DiagonalCovariance,
    SubsetCovariance,
    ThinCovariance,
)
from discrim.moments.scatter import Dense, Thin, is_wide


@dataclass(frozen=True, eq=False)
class Blend:
    """Sigma_k = own_k W_k + shared_k W + diag(ridge_k), over the columns in `keep`.

    Attributes
    ----------
    scatter : Dense, Thin or None
        None for a diagonal covariance, which is the ridge alone.
    own, shared : ndarray of shape (..., G)
    ridge : array of shape (..., G, p)
    keep : ndarray of bool, of shape (..., p)
    """

    scatter: Dense | Thin | None
    own: np.ndarray
    shared: np.ndarray
    ridge: Array
    keep: np.ndarray

    def matrices(self) -> Array:
        """Return the covariances, of shape (..., G, p, p)."""
        if self.scatter is None:
            return add_diagonal(zeros(2 * self.ridge.shape[-1:], self.ridge), self.ridge)
        scatter = self.scatter.as_dense() if isinstance(self.scatter, Thin) else self.scatter
        mixed = like(self.shared[..., None, None], self.ridge) * scatter.as_pooled().matrices
        if not scatter.pooled:
            mixed = mixed + like(self.own[..., None, None], self.ridge) * scatter.matrices
        return add_diagonal(mixed, self.ridge)

    def times(self, A: Array, some: slice = slice(None)) -> Array:
        """Return A Sigma for some groups, without forming Sigma for wide data."""
        if isinstance(self.scatter, Dense):
            return A @ self._dense[..., some, :, :]
        product = A * self.ridge[..., some, None, :]
        if self.scatter is None:
            return product
        weights = self._row_weights(self.scatter)[..., some, None, :]
        return product + self.scatter.combine(self.scatter.project(A) * weights)

    @cached_property
    def _dense(self) -> Array:
        return self.matrices()

    def factor(self) -> Covariance:
        """Return the factored form that suits the scatter."""
        keep = like(1.0 * self.keep[..., None, :], self.ridge)
        if self.scatter is None:
            return DiagonalCovariance(reciprocal(namespace(keep).sqrt(self.ridge)) * keep)
        if isinstance(self.scatter, Dense):
            return DenseCovariance.of(self.matrices(), keep)
        p = self.keep.shape[-1]
        live = np.flatnonzero(self.keep.reshape(-1, p).any(axis=0))
        if is_wide(len(self.scatter.codes), len(live)):
            return ThinCovariance.of(
                self.scatter, self._row_weights(self.scatter), self.ridge, keep
            )
        narrow = replace(self, scatter=self.scatter.select(live), ridge=take(self.ridge, live, -1))
        return SubsetCovariance(
            DenseCovariance.of(narrow.matrices(), take(keep, live, -1)), live, p
        )

    def _row_weights(self, scatter: Thin) -> Array:
        own, shared = (like(part[..., None], self.ridge) for part in (self.own, self.shared))
        return own * scatter.membership() + shared
