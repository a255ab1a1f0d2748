"""The one formula behind LDA, QDA, RDA and naive Bayes, and the choice of its factored form."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from discrim.core.arrays import like, namespace, reciprocal, take, total
from discrim.core.linalg import add_diagonal
from discrim.core.types import Array
from discrim.gaussian.covariance import (
    Covariance,
    DenseCovariance,
    DiagonalCovariance,
    SubsetCovariance,
    ThinCovariance,
)
from discrim.moments.scatter import Scatter
from discrim.moments.thin import Thin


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
