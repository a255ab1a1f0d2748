"""Coordinates in a kernel's feature space, from the kernel values with some landmark rows.

With MM' the inverse of k(L, L), the map phi(x) = k(x, L) M gives the projection of x on the span of
the landmarks L. It is exact if they are all the rows, and else Nystroem's.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from discrim.core.arrays import as_float
from discrim.core.blocks import block_size, spans
from discrim.core.linalg import add_diagonal, inverse_cholesky, times_lower
from discrim.core.types import Array, Caching, Finish
from discrim.kernel.functions import Kernel, against_fitted, score_in_blocks, shifted

RANK_TOLERANCE = 1e-10  # an eigenvalue below this share of the largest is mostly rounding


@dataclass(frozen=True, eq=False)
class FeatureMap(Caching):
    """x -> k(x - centre, landmarks - centre) matrix + constant.

    For a precomputed kernel the landmarks are positions of rows. The linear kernel has none, as
    its features are the columns themselves.
    """

    kernel: Kernel
    centre: np.ndarray  # (p,)
    landmarks: Array | None  # (m, p), or (m,) positions
    matrix: np.ndarray  # (m, r)
    constant: np.ndarray  # (r,)

    @classmethod
    def against(cls, X: Array, rows: np.ndarray, kernel: Kernel, centre: np.ndarray) -> Self:
        """Return the map to the kernel values with some rows of X, which has no matrix yet."""
        landmarks = rows if kernel.name == "precomputed" else X[rows].astype(float, copy=False)
        return cls(kernel, centre, landmarks, np.empty((len(rows), 0)), np.empty(0))

    def spanning(self, gram: np.ndarray) -> Self:
        """Return the map to orthonormal coordinates in the landmarks' span, given k(L, L)."""
        matrix = _inverse_root(gram)
        return replace(self, matrix=matrix, constant=np.zeros(matrix.shape[1]))

    def then(self, matrix: np.ndarray, constant: np.ndarray) -> Self:
        """Return this map followed by an affine one."""
        constant = self.constant @ matrix + constant
        return replace(self, matrix=self.matrix @ matrix, constant=constant)

    def apply(self, X: Array, finish: Finish, check: Callable[[], None]) -> np.ndarray:
        """Return `finish` of the mapped rows; `check` raises if X is not finite."""
        size = block_size(X, len(self.matrix), least=256)
        return score_in_blocks(self.kernel, X, size, [self._of_block], finish, check)

    def _of_block(self, X: Array) -> np.ndarray:
        values = self.kernel_values(X)
        if not self.matrix.size:
            return values
        mapped = times_lower(values, self.matrix.T) if self._is_triangle else values @ self.matrix
        return np.asarray(mapped + self.constant)

    @cached_property
    def _is_triangle(self) -> bool:
        m, r = self.matrix.shape
        return m == r and not np.tril(self.matrix, -1).any()

    @cached_property
    def kernel_values(self) -> Callable[[Array], Array]:
        """The function from rows to their kernel values with the landmarks."""
        if self.landmarks is None:
            return lambda X: shifted(X, self.centre)
        return against_fitted(self.kernel, self.landmarks, self.centre)


def is_spanned(values: np.ndarray) -> np.ndarray:
    """Tell which of a kernel matrix's ascending eigenvalues are more than rounding."""
    return values > RANK_TOLERANCE * values[..., -1:].clip(0)


def has_full_rank(K: np.ndarray) -> bool:
    """Tell whether all surely are, without finding them."""
    try:
        lower = np.linalg.cholesky(add_diagonal(K, -RANK_TOLERANCE * np.linalg.norm(K)))
    except np.linalg.LinAlgError:
        return False
    return bool(np.isfinite(lower[-1, -1]))


def _inverse_root(K: np.ndarray) -> np.ndarray:
    """Return M such that M'KM = I, in the directions whose eigenvalues are more than rounding."""
    with np.errstate(all="ignore"):
        triangle = inverse_cholesky(K).T
        most_condition = np.linalg.norm(K) * np.sum(triangle**2)
    if most_condition < 1 / RANK_TOLERANCE:  # no direction is lost, so no eigenvector is needed
        return triangle
    values, vectors = np.linalg.eigh(K)
    kept = is_spanned(values)
    return vectors[:, kept] / np.sqrt(values[kept]) if kept.any() else np.zeros((len(K), 1))


def choose_landmarks(
    X: Array, codes: np.ndarray, weights: np.ndarray, most: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the positions of the distinct rows, or of a sample of `most` of them.

    Rows are told apart and ordered by a fixed projection, so their order does not matter and
    weights equal repeats. The sample leans towards small classes, which could otherwise be missed.
    """
    direction = np.random.default_rng(0).normal(size=X.shape[1])
    if sparse.issparse(X):
        keys = X @ direction
    else:  # BLAS would round equal rows differently, by their position
        parts = spans(len(X), block_size(X, X.shape[1]))
        keys = np.concatenate([((X[part] - as_float(X[0])) * direction).sum(1) for part in parts])
    _, rows, which_row = np.unique(keys, return_index=True, return_inverse=True)
    if len(rows) <= most:
        return rows
    class_weights = np.bincount(codes, weights)
    chances = np.bincount(which_row, weights / np.sqrt(class_weights)[codes])
    # The first to arrive, at exponential times, are a weighted sample without replacement.
    arrivals = rng.exponential(size=len(rows)) / chances
    return rows[np.sort(np.argpartition(arrivals, most)[:most])]
