"""Within-class sums of squares and products, W: the interface, and the diagonal and dense forms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from discrim.core.arrays import like, namespace, take_or_zero, total, zeros
from discrim.core.linalg import add_diagonal, diagonal, eigen, outer_scaled
from discrim.core.memory import require_memory
from discrim.core.rows import Rows
from discrim.core.types import Array, Caching, Kind
from discrim.moments.accumulate import accumulate

# Accumulators on each thread, the scatter, the covariance, its factor and their temporaries.
WORKING_COPIES = 6


class Spectrum(NamedTuple):
    """The eigenvalues of a scatter, of shape (..., G, r), and its orthonormal axes as functions.

    `along` gives the coordinates of rows on the axes, and `combine` the rows with those
    coordinates. `outside` gives the part of rows that the axes do not span.
    """

    values: Array
    along: Callable[[Array], Array]
    combine: Callable[[Array], Array]
    outside: Callable[[Array], Array]
    rows: Callable[[], Array] | None = None  # the coordinates of the rows that the scatter keeps


class Scatter(Protocol):
    """G matrices of p x p, in some form. G is 1 if they are pooled, else the number of classes."""

    pooled: bool
    squares: Array  # the diagonals, of shape (..., G, p)
    kept_as_rows: ClassVar[bool] = False

    @property
    def kind(self) -> Kind:
        """Which models this scatter serves."""
        return "pooled" if self.pooled else "class"

    @property
    def height(self) -> int:
        """The rows of the matrices that a model factors, whatever their weights."""
        return self.squares.shape[-1]

    def as_pooled(self) -> "Scatter":
        """Sum over the classes."""

    def as_dense(self) -> "Dense":
        """Write out the matrices."""

    def to_device(self, example: Array) -> "Scatter":
        """Move to the library and device of `example`."""

    def select(self, columns: np.ndarray) -> "Scatter":
        """Keep some columns. The position -1 gives a column of zeros."""

    def select_classes(self, codes: np.ndarray) -> "Scatter":
        """Keep some classes, which include all that have rows. The code -1 gives an empty one."""

    def plus(self, other: "Scatter", between: Array, shift: Array) -> "Scatter":
        """Add a scatter whose origins lie `shift` away, and one row `between` for each class."""

    def mixed(self, own: np.ndarray, shared: np.ndarray) -> "Scatter":
        """Return own_k W_k + shared_k W, for factors of shape (..., G)."""

    def faded(self, factors: np.ndarray) -> "Scatter":
        """Multiply the weights of each class by a factor; if pooled, all by the least of them."""
        return self.mixed(factors, factors.min(keepdims=True) * self.pooled)

    def part(self, some: slice) -> "Scatter":
        """Return some of the G matrices."""

    def times(self, A: Array) -> Array:
        """Return AW, for A of shape (..., G, q, p)."""

    def with_complement(self, dummies: np.ndarray, squares: np.ndarray) -> "Scatter":
        """Append the column 1 - sum(dummies), given its sum of squares in each class."""

    def stays_thin(self, columns: int) -> bool:
        """Tell whether so many of the columns would still be kept as rows."""
        return False

    def real_rows(self) -> Rows | None:
        """Return the training rows less the origins of their classes, if the scatter keeps them."""
        return None

    def shifted(self, shift: Array) -> "Scatter":
        """Add a vector to the rows of each class, as a change of origin does."""
        return self

    def minus(self, rows: Array) -> "Scatter":
        """Subtract the scatter of one row for each class."""
        return self.as_dense().minus(rows)

    def spectrum(self, scale: Array) -> Spectrum:
        """Decompose each matrix, with its columns scaled by (..., G, p)."""
        values, axes = eigen(outer_scaled(self.as_dense().matrices, scale))
        return Spectrum(values, lambda A: A @ axes, lambda B: B @ axes.mT, lambda A: 0 * A)

    def squared_norms(self, scale: Array) -> Array:
        """Sum the squared entries of each matrix, with its columns scaled by (..., G, p)."""
        scaled = outer_scaled(self.as_dense().matrices, scale)
        return namespace(scale).sum(scaled**2, axis=(-2, -1))


@dataclass(frozen=True, eq=False)
class Diagonal(Caching, Scatter):
    """Each class's sums of squares alone. They are so few that they are never pooled."""

    squares: Array
    pooled = False
    kind: ClassVar[Kind] = "diagonal"

    def as_pooled(self) -> Self:
        return self

    def as_dense(self) -> "Dense":
        p = self.squares.shape[-1]
        return Dense(add_diagonal(zeros((p, p), self.squares), self.squares), pooled=False)

    def to_device(self, example: Array) -> Scatter:
        return Diagonal(like(self.squares, example))

    def select(self, columns: np.ndarray) -> Scatter:
        return Diagonal(take_or_zero(self.squares, columns, -1))

    def select_classes(self, codes: np.ndarray) -> Scatter:
        return Diagonal(take_or_zero(self.squares, codes, -2))

    def plus(self, other: Scatter, between: Array, shift: Array) -> Scatter:
        return Diagonal(self.squares + other.squares + between * between)

    def minus(self, rows: Array) -> Scatter:
        return Diagonal(self.squares - rows * rows)

    def mixed(self, own: np.ndarray, shared: np.ndarray) -> Scatter:
        own, shared = (like(factor[..., None], self.squares) for factor in (own, shared))
        return Diagonal(own * self.squares + shared * total(self.squares, -2))

    def part(self, some: slice) -> Scatter:
        return Diagonal(self.squares[..., some, :])

    def times(self, A: Array) -> Array:
        return A * self.squares[..., None, :]

    def with_complement(self, dummies: np.ndarray, squares: np.ndarray) -> Scatter:
        return Diagonal(np.column_stack([self.squares, squares]))


@dataclass(frozen=True, eq=False)
class Dense(Caching, Scatter):
    """Whole matrices, of shape (..., G, p, p)."""

    matrices: Array
    pooled: bool

    @cached_property
    def squares(self) -> Array:
        return diagonal(self.matrices)

    def as_pooled(self) -> "Dense":
        return self if self.pooled else Dense(total(self.matrices, -3), pooled=True)

    def as_dense(self) -> Self:
        return self

    def to_device(self, example: Array) -> Scatter:
        return Dense(like(self.matrices, example), self.pooled)

    def select(self, columns: np.ndarray) -> Scatter:
        if len(columns) > self.matrices.shape[-1]:
            require_room((*self.matrices.shape[:-2], len(columns), len(columns)))
        half = take_or_zero(self.matrices, columns, -1)
        return Dense(take_or_zero(half, columns, -2), self.pooled)

    def select_classes(self, codes: np.ndarray) -> Scatter:
        if self.pooled:
            return self
        require_room((*self.matrices.shape[:-3], len(codes), *self.matrices.shape[-2:]))
        return Dense(take_or_zero(self.matrices, codes, -3), pooled=False)

    def plus(self, other: Scatter, between: Array, shift: Array) -> Scatter:
        matrices = _products(between, self.pooled)
        matrices += self.matrices
        matrices += other.as_dense().matrices
        return Dense(matrices, self.pooled)

    def minus(self, rows: Array) -> Scatter:
        return Dense(self.matrices - _products(rows, self.pooled), self.pooled)

    def mixed(self, own: np.ndarray, shared: np.ndarray) -> "Dense":
        if self.pooled:
            return Dense(like(shared[..., None, None], self.matrices) * self.matrices, pooled=True)
        matrices = like(own[..., None, None], self.matrices) * self.matrices
        if np.count_nonzero(shared):
            matrices = matrices + self.as_pooled().mixed(own, shared).matrices
        return Dense(matrices, pooled=False)

    def part(self, some: slice) -> Scatter:
        return Dense(self.matrices[..., some, :, :], self.pooled)

    def times(self, A: Array) -> Array:
        return A @ self.matrices

    def with_complement(self, dummies: np.ndarray, squares: np.ndarray) -> Scatter:
        varies = squares.any() if self.pooled else squares[:, None] > 0
        products = -self.matrices[:, :, dummies].sum(axis=2) * varies
        matrices = np.pad(self.matrices, ((0, 0), (0, 1), (0, 1)))
        matrices[:, -1, :-1] = matrices[:, :-1, -1] = products
        matrices[:, -1, -1] = -products[:, dummies].sum(axis=1)
        return Dense(matrices, self.pooled)


def measure(rows: Rows, origin: Array, kind: Kind) -> tuple[Array, Scatter]:
    """Return the class means relative to `origin`, and the scatter about those means."""
    *batch, K, p = origin.shape
    if kind != "diagonal":
        require_room((*batch, 1 if kind == "pooled" else K, p, p))
    sums, products = accumulate(rows, origin, kind)
    counts = like(np.where(rows.counts > 0, rows.counts, 1.0)[:, None], origin)
    offset = sums / counts
    if kind == "diagonal":
        return offset, Diagonal(products - sums * offset)
    products -= _products(offset * namespace(offset).sqrt(counts), kind == "pooled")
    return offset, Dense(products, kind == "pooled")


def _products(rows: Array, pooled: bool) -> Array:
    """Return the scatter of one row for each class."""
    return (rows.mT @ rows)[..., None, :, :] if pooled else rows[..., :, None] * rows[..., None, :]


def require_room(shape: tuple[int, ...]) -> None:
    """Refuse matrices of shape (..., G, p, p) that could not be worked on in memory."""
    if prod(shape) < 2**20:  # spare small fits the wording
        return
    G, p = shape[-3], shape[-1]
    what = "One covariance matrix" if G == 1 else f"{G:,} covariance matrices"
    remedy = "LDA, which needs one matrix, or NaiveBayes" if G > 1 else "NaiveBayes"
    require_memory(
        8 * WORKING_COPIES * prod(shape),
        f"{what} of {p:,} columns",
        f"Use fewer columns, or {remedy}, which needs the variances alone.",
    )
