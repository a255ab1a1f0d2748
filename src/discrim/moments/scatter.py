"""Within-class sums of squares and products, W, in the three forms that models need.

A scatter has G groups: one if it is pooled, else one for each class.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Self, TypeAlias

import numpy as np
from scipy import sparse

from discrim.core.arrays import (
    Array,
    class_counts,
    class_sums,
    dense,
    like,
    namespace,
    take,
    total,
    zeros,
)
from discrim.core.linalg import diagonal, outer_scaled
from discrim.core.memory import require_memory
from discrim.core.rows import Rows
from discrim.moments.accumulate import accumulate

# With so few columns, a p x p matrix is the cheaper form however few the rows.
_NARROW = 24
# Accumulators on each thread, the scatter, the covariance, its factor and their temporaries.
_WORKING_COPIES = 6


def is_wide(rows: int, columns: int) -> bool:
    """Tell whether the rows themselves are the smaller form of their scatter."""
    return columns > max(rows, _NARROW)


def spread_out(values: Array, positions: np.ndarray, count: int, axis: int) -> Array:
    """Move the entries along an axis to `positions` among `count`, with zeros between them."""
    shape = list(values.shape)
    length, shape[axis] = shape[axis], 1
    source = np.full(count, length)
    source[positions] = np.arange(length)
    padded = namespace(values).concat([values, zeros(tuple(shape), values)], axis=axis)
    return take(padded, source, axis)


@dataclass(frozen=True, eq=False)
class Diagonal:
    """Each class's sums of squares, of shape (..., K, p)."""

    squares: Array

    def plus(self, other: Self, rows: Array) -> Self:
        """Add another scatter, and that of one further row for each class."""
        return replace(self, squares=self.squares + other.squares + rows * rows)

    def select(self, columns: np.ndarray) -> Self:
        """Keep some columns."""
        return replace(self, squares=take(self.squares, columns, -1))

    def widened(self, positions: np.ndarray, count: int) -> Self:
        """Move the columns to `positions` among `count`; the others are zero."""
        return replace(self, squares=spread_out(self.squares, positions, count, -1))

    def regrouped(self, positions: np.ndarray, count: int) -> Self:
        """Move the classes to `positions` among `count`; the others are empty."""
        return replace(self, squares=spread_out(self.squares, positions, count, -2))


@dataclass(frozen=True, eq=False)
class Dense:
    """Whole matrices, of shape (..., G, p, p)."""

    matrices: Array
    pooled: bool

    @cached_property
    def squares(self) -> Array:
        """The diagonals, of shape (..., G, p)."""
        return diagonal(self.matrices)

    def as_pooled(self) -> "Dense":
        """Sum over the classes."""
        if self.pooled:
            return self
        return Dense(total(self.matrices, -3), True)

    def plus(self, other: Self, rows: Array) -> Self:
        """Add another scatter, and that of one further row for each class."""
        matrices = _products(rows, self.pooled)
        matrices += self.matrices
        matrices += other.matrices
        return replace(self, matrices=matrices)

    def select(self, columns: np.ndarray) -> Self:
        """Keep some columns."""
        return replace(self, matrices=take(take(self.matrices, columns, -1), columns, -2))

    def widened(self, positions: np.ndarray, count: int) -> Self:
        """Move the columns to `positions` among `count`; the others are zero."""
        require_room((*self.matrices.shape[:-2], count, count))
        half = spread_out(self.matrices, positions, count, -1)
        return replace(self, matrices=spread_out(half, positions, count, -2))

    def regrouped(self, positions: np.ndarray, count: int) -> Self:
        """Move the classes to `positions` among `count`; the others are empty."""
        if self.pooled:
            return self
        require_room((*self.matrices.shape[:-3], count, *self.matrices.shape[-2:]))
        return replace(self, matrices=spread_out(self.matrices, positions, count, -3))

    def squared_norms(self, scale: Array) -> Array:
        """Sum the squared entries of each group's matrix, with columns scaled by (..., G, p)."""
        return namespace(scale).sum(outer_scaled(self.matrices, scale) ** 2, axis=(-2, -1))


@dataclass(frozen=True, eq=False)
class Thin:
    """The rows themselves, for p > n: W = Z'Z, where Z holds the weighted residuals.

    Attributes
    ----------
    rows : array or CSR array of shape (..., m, p)
        Each row minus the origin of its class.
    codes, weights : ndarray of shape (m,)
    classes : int
    pooled : bool
    """

    rows: Array
    codes: np.ndarray
    weights: np.ndarray
    classes: int
    pooled: bool

    def _sums(self, rows: Array) -> Array:
        return class_sums(rows, like(self.codes, rows), self.classes, like(self.weights, rows))

    @cached_property
    def _counts(self) -> Array:
        counts = class_counts(self.codes, self.classes, self.weights)
        return like(np.where(counts > 0, counts, 1.0)[:, None], self.rows)

    @cached_property
    def offset(self) -> Array:
        """The mean of each class's rows."""
        return self._sums(self.rows) / self._counts

    @cached_property
    def squares(self) -> Array:
        """The diagonals, of shape (..., G, p)."""
        squares = self._sums(self.rows * self.rows) - self._counts * self.offset**2
        return namespace(squares).sum(squares, axis=-2, keepdims=True) if self.pooled else squares

    @cached_property
    def _factors(self) -> list[Array]:
        """Matrices whose product is Z. Sparse rows are centred by a factor, and stay sparse."""
        roots, m = np.sqrt(self.weights)[:, None], len(self.codes)
        if not sparse.issparse(self.rows):
            Z = (self.rows - take(self.offset, self.codes, -2)) * like(roots, self.rows)
            return [Z[..., None, :, :]]
        member = sparse.eye_array(self.classes, format="csr")[self.codes]
        centring = sparse.hstack([sparse.eye_array(m), -member], format="csr") * roots
        return [centring.tocsr(), sparse.vstack([self.rows, sparse.csr_array(self.offset)], "csr")]

    def project(self, A: Array) -> Array:
        """Return AZ', for A of shape (..., G, q, p)."""
        for factor in reversed(self._factors):
            A = _times(A, factor.T if sparse.issparse(factor) else factor.mT)
        return A

    def combine(self, A: Array) -> Array:
        """Return AZ, for A of shape (..., G, q, m)."""
        for factor in self._factors:
            A = _times(A, factor)
        return A

    def gram(self, scale: Array) -> Array:
        """Return ZZ' with the columns of Z scaled by (..., G, p), of shape (..., G, m, m)."""
        m, groups = len(self.codes), prod(scale.shape[:-1])
        require_memory(
            8 * _WORKING_COPIES * groups * m * m,
            f"A model of {m:,} rows and {scale.shape[-1]:,} columns",
            "Use NaiveBayes or ShrunkenCentroids, which need the variances alone.",
        )
        if sparse.issparse(self.rows):
            centring, rows = self._factors
            scaled = ((rows * each).tocsr() for each in scale.reshape(groups, -1))
            grams = [centring @ dense(R @ R.T) @ centring.T for R in scaled]
            return np.reshape(grams, (*scale.shape[:-1], m, m))
        xp = namespace(scale)
        scaled = (
            self._factors[0] * each[..., None, None, :] for each in xp.unstack(scale, axis=-2)
        )
        return xp.concat([Z @ Z.mT for Z in scaled], axis=-3)

    def membership(self) -> Array:
        """Return 1 where a row belongs to a group, of shape (G, m)."""
        member = self.codes == np.arange(self.classes)[:, None]
        return like(np.ones((1, len(self.codes))) if self.pooled else 1.0 * member, self.rows)

    def squared_norms(self, scale: Array) -> Array:
        """Sum the squared entries of each group's matrix, with columns scaled by (..., G, p)."""
        own = outer_scaled(self.gram(scale), self.membership())
        return namespace(scale).sum(own**2, axis=(-2, -1))

    def as_pooled(self) -> Self:
        """Sum over the classes."""
        return self if self.pooled else replace(self, pooled=True)

    def shifted(self, shift: Array) -> Self:
        """Add a vector to the rows of each class, as a change of origin does."""
        shift = sparse.csr_array(shift) if sparse.issparse(self.rows) else shift
        return replace(self, rows=self.rows + take(shift, self.codes, -2))

    def select(self, columns: np.ndarray) -> "Thin | Dense":
        """Keep some columns."""
        return replace(self, rows=take(self.rows, columns, -1)).smallest()

    def widened(self, positions: np.ndarray, count: int) -> Self:
        """Move the columns to `positions` among `count`; the others are zero."""
        if sparse.issparse(self.rows):
            return replace(self, rows=self.rows @ sparse.eye_array(count, format="csr")[positions])
        return replace(self, rows=spread_out(self.rows, positions, count, -1))

    def regrouped(self, positions: np.ndarray, count: int) -> Self:
        """Move the classes to `positions` among `count`; the others are empty."""
        return replace(self, codes=positions[self.codes], classes=count)

    def smallest(self) -> "Thin | Dense":
        """Return the smaller of this form and the dense one."""
        return self if is_wide(*self.rows.shape[-2:]) else self.as_dense()

    def as_dense(self) -> Dense:
        """Multiply out."""
        codes, weights = like(self.codes, self.rows), like(self.weights, self.rows)
        rows = Rows(self.rows, codes, weights, np.arange(self.classes))
        origin = zeros(self.offset.shape, self.offset)
        return measure(rows, origin, self._counts, "pooled" if self.pooled else "class")[1]


Scatter: TypeAlias = Diagonal | Dense | Thin


def measure(rows: Rows, origin: Array, counts: Array, kind: str) -> tuple[Array, Array]:
    """Return the class means relative to `origin`, and the scatter about those means.

    `counts` is a column, with any positive number for an empty class.
    """
    *batch, K, p = origin.shape
    if kind != "diagonal":
        require_room((*batch, 1 if kind == "pooled" else K, p, p))
    sums, products = accumulate(rows, origin, kind)
    offset = sums / counts
    if kind == "diagonal":
        return offset, Diagonal(products - sums * offset)
    products -= _products(offset * namespace(offset).sqrt(counts), kind == "pooled")
    return offset, Dense(products, kind == "pooled")


def stacked(parts: Sequence[Thin]) -> Thin | Dense:
    """Join thin scatters that share their origins."""
    rows = [part.rows for part in parts]
    if all(map(sparse.issparse, rows)):
        joined = sparse.vstack(rows, format="csr")
    else:
        joined = namespace(rows[0]).concat([dense(part) for part in rows], axis=-2)
    codes = np.concatenate([part.codes for part in parts])
    weights = np.concatenate([part.weights for part in parts])
    return replace(parts[0], rows=joined, codes=codes, weights=weights).smallest()


def _products(rows: Array, pooled: bool) -> Array:
    """Return the scatter of one row for each class."""
    return (rows.mT @ rows)[..., None, :, :] if pooled else rows[..., :, None] * rows[..., None, :]


def _times(A: Array, B: Array) -> Array:
    if sparse.issparse(B):
        return (A.reshape(-1, A.shape[-1]) @ B).reshape(*A.shape[:-1], B.shape[1])
    return A @ B


def require_room(shape: tuple[int, ...]) -> None:
    """Refuse matrices of shape (..., G, p, p) that could not be worked on in memory."""
    groups, p = shape[-3], shape[-1]
    what = "One covariance matrix" if groups == 1 else f"{groups:,} covariance matrices"
    remedy = "LDA, which needs one matrix, or NaiveBayes" if groups > 1 else "NaiveBayes"
    require_memory(
        8 * _WORKING_COPIES * prod(shape),
        f"{what} of {p:,} columns",
        f"Use fewer columns, or {remedy}, which needs the variances alone.",
    )
