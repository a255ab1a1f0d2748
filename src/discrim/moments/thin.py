"""The scatter of fewer rows than columns, kept as the rows themselves: W = Z'Z."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from math import prod
from operator import iadd
from typing import Self

import numpy as np
from scipy import sparse

from discrim.core import arrays, tolerances
from discrim.core.arrays import (
    dense,
    is_sparse,
    largest,
    like,
    namespace,
    reciprocal,
    to_host,
    total,
    zeros,
)
from discrim.core.blocks import block_size, spans
from discrim.core.linalg import eigen, outer_scaled
from discrim.core.memory import require_memory
from discrim.core.rows import Rows, class_counts, class_sums
from discrim.core.types import Array, Caching
from discrim.moments.accumulate import deviations
from discrim.moments.growing import appended
from discrim.moments.scatter import WORKING_COPIES, Dense, Scatter, Spectrum, measure

# With so few columns, a p x p matrix is the cheaper form however few the rows.
_NARROW = 24


def is_wide(rows: int, columns: int) -> bool:
    """Tell whether the rows themselves are the smaller form of their scatter."""
    return columns > max(rows, _NARROW)


@dataclass(frozen=True, eq=False)
class Residuals(Caching):
    """Z: m rows less their class means, times the roots of their weights."""

    rows: Array  # (..., m, p), dense or CSR: each row minus the origin of its class
    codes: np.ndarray  # (m,)
    weights: np.ndarray  # (m,)
    classes: int

    @classmethod
    def of(cls, rows: Rows, origin: Array) -> Self:
        """Keep the rows that have weight."""
        if rows.weights is not None:
            rows = rows.take(rows.weighted())
        codes = np.array(to_host(rows.codes))
        D = deviations(rows.X, origin, rows.codes)
        return cls(D, codes, rows.frequencies, len(rows.classes))

    def _sums(self, rows: Array) -> Array:
        return class_sums(rows, like(self.codes, rows), self.classes, like(self.weights, rows))

    @cached_property
    def counts(self) -> Array:
        """The weight of each class as a column, with 1 for an empty class."""
        counts = class_counts(self.codes, self.classes, self.weights)
        return like(np.where(counts > 0, counts, 1.0)[:, None], self.rows)

    @cached_property
    def offset(self) -> Array:
        """The mean of each class's rows."""
        return self._sums(self.rows) / self.counts

    @cached_property
    def squares(self) -> Array:
        """Each class's sums of squares."""
        parts = [self._sums(part * part) for part in _column_blocks(self.rows)]
        return namespace(self.offset).concat(parts, axis=-1) - self.counts * self.offset**2

    @cached_property
    def factors(self) -> list[Array]:
        """Matrices whose product is Z. Sparse rows are centred by a factor, and stay sparse."""
        roots = np.sqrt(self.weights)[:, None]
        if not is_sparse(self.rows):
            Z = deviations(self.rows, self.offset, self.codes)
            if (roots != 1).any():
                Z *= like(roots, Z)
            return [Z[..., None, :, :]]
        used = np.flatnonzero(np.bincount(self.rows.indices))
        if 8 * self.rows.nnz > len(roots) * len(used):  # well filled, as rotated rows are
            Z = (self.rows[:, used].toarray() - self.offset[:, used][self.codes]) * roots
            return [Z, sparse.eye_array(self.rows.shape[1], format="csr")[used]]
        member = sparse.eye_array(self.classes, format="csr")[self.codes]
        centring = sparse.hstack([sparse.eye_array(len(roots)), -member], format="csr") * roots
        return [centring.tocsr(), sparse.vstack([self.rows, sparse.csr_array(self.offset)], "csr")]

    def plus(self, other: "Residuals", squares: Array) -> "Residuals":
        """Join rows of the same origins, given the squares of all. The earlier are not read."""
        rows, store = appended(self.rows, other.rows, self._give_up_store())
        codes = np.concatenate([self.codes, other.codes])
        weights = np.concatenate([self.weights, other.weights])
        joined = Residuals(rows, codes, weights, self.classes)
        vars(joined).update(squares=squares, _store=store)
        return joined

    def faded(self, factors: np.ndarray) -> "Residuals":
        """Multiply the weights of each class by a factor."""
        faded = replace(self, weights=self.weights * factors[self.codes])
        squares = self.squares * like(factors[:, None], self.squares)
        vars(faded).update(squares=squares, _store=self._give_up_store())
        return faded

    def _give_up_store(self) -> Array | None:
        """Hand on the room after the rows. Only one heir gets it, so none overwrites another."""
        return vars(self).pop("_store", None)

    def gram(self, scale: Array) -> Array:
        """Return ZZ' with the columns of Z scaled by (..., G, p), of shape (..., G, m, m)."""
        m, p = self.rows.shape[-2:]
        require_memory(
            8 * WORKING_COPIES * prod(scale.shape[:-1]) * m * m,
            f"A model of {m:,} rows and {p:,} columns",
            "Use NaiveBayes or ShrunkenCentroids, which need the variances alone.",
        )
        if is_sparse(self.rows):
            left, right = self.factors
            scaled = ((right * each).tocsr() for each in scale.reshape(-1, p))
            inner = (dense(R @ R.T) if is_sparse(left) else R @ R.T for R in scaled)
            grams = [left @ each @ left.T for each in inner]
            return np.reshape(grams, (*scale.shape[:-1], m, m))
        xp, Z = namespace(scale), self.factors[0]
        if (multiples := _multiples(scale)) is not None:  # as where the classes share a target
            return gram_of(Z, scale[..., :1, None, :]) * multiples[..., None, None] ** 2
        grams = [gram_of(Z, each[..., None, None, :]) for each in xp.unstack(scale, axis=-2)]
        return xp.concat(grams, axis=-3)


def gram_of(X: Array, scale: Array, centre: Array = None) -> Array:
    """Return ZZ' for Z = (X - centre) scale, without ever holding all of Z."""

    def part(some: slice) -> Array:
        Z = X[..., some] if centre is None else X[..., some] - centre[..., some]
        Z = Z * scale[..., some]
        return Z @ Z.mT

    return reduce(iadd, map(part, _column_spans(X)))


def _column_spans(X: Array) -> list[slice]:
    m, p = X.shape[-2:]
    return spans(p, block_size(X, 2 * m, least=4 * m))


def _column_blocks(X: Array) -> list[Array]:
    return [X] if is_sparse(X) else [X[..., some] for some in _column_spans(X)]


def _multiples(scale: Array) -> Array | None:
    """Return each of several scales over the first, (..., G), if they are in proportion."""
    if scale.shape[-2] == 1:
        return None
    sizes = largest(scale, -1)
    multiples = sizes * reciprocal(sizes[..., :1, :])
    errors = abs(scale - multiples * scale[..., :1, :])
    in_proportion = namespace(scale).all(errors <= 2 * tolerances.CONSTANT * scale)
    return multiples[..., 0] if in_proportion else None


@dataclass(frozen=True, eq=False)
class Thin(Caching, Scatter):
    """Matrices R'R, where R is Z with each row weighted by its part in that matrix.

    `parts`, of shape (..., G, m), is given only by `mixed` and `part`. Such a scatter serves for
    products and decompositions, and cannot be merged or cut any further.

    If it is `rotated`, as after loading, some or all of the rows are stand-ins. They have the
    right counts, means and scatter, but none of them is a training row that could be held out.
    """

    residuals: Residuals
    pooled: bool
    parts: Array | None = None
    rotated: bool = False
    fixed_signs: bool = True  # of the axes; False keeps the typicality of a version 1 file
    kept_as_rows = True

    @cached_property
    def squares(self) -> Array:
        return total(self.residuals.squares, -2) if self.pooled else self.residuals.squares

    @property
    def height(self) -> int:
        return len(self.residuals.codes)

    @cached_property
    def _parts(self) -> Array:
        Z = self.residuals
        if self.parts is not None:
            return self.parts
        member = Z.codes == (Z.codes[None] if self.pooled else np.arange(Z.classes)[:, None])
        return like(1.0 * member, Z.rows)

    @cached_property
    def _roots(self) -> Array:
        return namespace(self._parts).sqrt(self._parts)

    def project(self, A: Array) -> Array:
        """Return AR', for A of shape (..., G, q, p)."""
        for factor in reversed(self.residuals.factors):
            A = _times(A, factor.T if is_sparse(factor) else factor.mT)
        return A * self._roots[..., None, :]

    def combine(self, A: Array) -> Array:
        """Return AR, for A of shape (..., G, q, m)."""
        return reduce(_times, self.residuals.factors, A * self._roots[..., None, :])

    def gram(self, scale: Array) -> Array:
        """Return RR', with the columns of R scaled by (..., G, p)."""
        return outer_scaled(self.residuals.gram(scale), self._roots)

    def times(self, A: Array) -> Array:
        return self.combine(self.project(A))

    def spectrum(self, scale: Array) -> Spectrum:
        values, vectors = eigen(self.gram(scale))
        vectors = vectors * arrays.reciprocal(namespace(values).sqrt(values))[..., None, :]

        def along(A: Array) -> Array:
            return self.project(A * scale[..., None, :]) @ vectors

        if self.fixed_signs:  # or what is simulated along the axes would change with a rotation
            direction = np.random.default_rng(0).standard_normal((1, scale.shape[-1]))
            vectors = namespace(values).where(along(like(direction, scale)) < 0, -vectors, vectors)

        def combine(B: Array) -> Array:
            return self.combine(B @ vectors.mT) * scale[..., None, :]

        def rows() -> Array:
            roots = self._roots * like(np.sqrt(self.residuals.weights), values)
            return vectors * values[..., None, :] * reciprocal(roots)[..., None]

        return Spectrum(values, along, combine, lambda A: A - combine(along(A)), rows)

    def real_rows(self) -> Rows | None:
        return None if self.rotated else self._as_rows()

    def _as_rows(self) -> Rows:
        Z = self.residuals
        return Rows(Z.rows, like(Z.codes, Z.rows), like(Z.weights, Z.rows), np.arange(Z.classes))

    def squared_norms(self, scale: Array) -> Array:
        return namespace(scale).sum(self.gram(scale) ** 2, axis=(-2, -1))

    def mixed(self, own: np.ndarray, shared: np.ndarray) -> "Thin":
        own, shared = (like(factor[..., None], self._parts) for factor in (own, shared))
        return replace(self, parts=own * self._parts + shared)

    def faded(self, factors: np.ndarray) -> "Thin":
        return replace(self, residuals=self.residuals.faded(factors))

    def part(self, some: slice) -> "Thin":
        return replace(self, parts=self._parts[..., some, :])

    def stays_thin(self, columns: int) -> bool:
        return is_wide(len(self.residuals.codes), columns)

    def as_pooled(self) -> Self:
        return self if self.pooled else replace(self, pooled=True)

    def as_dense(self) -> Dense:
        origin = zeros(self.residuals.offset.shape, self.residuals.offset)
        return measure(self._as_rows(), origin, self.kind)[1].as_dense()

    def to_device(self, example: Array) -> Scatter:
        moved = self._with(rows=like(dense(self.residuals.rows), example))
        return moved if self.parts is None else replace(moved, parts=like(self.parts, example))

    def shifted(self, shift: Array) -> "Thin":
        Z = self.residuals
        return self._with(rows=deviations(Z.rows, -shift, Z.codes))

    def select(self, columns: np.ndarray) -> Scatter:
        return self._with(rows=arrays.take_or_zero(self.residuals.rows, columns, -1))._smallest()

    def select_classes(self, codes: np.ndarray) -> Scatter:
        new_code = np.zeros(self.residuals.classes, np.intp)
        new_code[codes[codes >= 0]] = np.flatnonzero(codes >= 0)
        return self._with(codes=new_code[self.residuals.codes], classes=len(codes))

    def plus(self, other: Scatter, between: Array, shift: Array) -> Scatter:
        if not isinstance(other, Thin):
            return other.plus(self, between, -shift)
        squares = self.residuals.squares + other.residuals.squares + between**2
        joined = self.residuals.plus(other.shifted(shift).residuals, squares)
        return replace(self, residuals=joined, rotated=self.rotated or other.rotated)._smallest()

    def with_complement(self, dummies: np.ndarray, squares: np.ndarray) -> Scatter:
        rows = dense(self.residuals.rows)
        varies = squares.any() if self.pooled else squares[self.residuals.codes] > 0
        column = -rows[:, dummies].sum(axis=1) * varies
        return self._with(rows=np.column_stack([rows, column]))

    def _with(self, **changes: Array) -> "Thin":
        assert self.parts is None or changes.keys() == {"rows"}
        return replace(self, residuals=replace(self.residuals, **changes))

    def _smallest(self) -> Scatter:
        return self if self.stays_thin(self.residuals.rows.shape[-1]) else self.as_dense()


def _times(A: Array, B: Array) -> Array:
    if is_sparse(B):
        return (A.reshape(-1, A.shape[-1]) @ B).reshape(*A.shape[:-1], B.shape[1])
    return A @ B
