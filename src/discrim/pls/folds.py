"""Folds of the rows, each centred and scaled by its own training rows, and all worked on at once.

Nothing here depends on the labels, so one set of folds serves every shuffle of them. Arrays have
the axes F of the folds, P of the labellings, A of the components and m of a fold's held-out rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import iadd
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from discrim.core import tolerances
from discrim.core.arrays import dense, is_sparse, squared_norms
from discrim.core.blocks import block_size, spans
from discrim.core.rows import Rows
from discrim.core.threads import map_shares
from discrim.core.types import Array
from discrim.pls.components import STAGES, Components, Settings
from discrim.pls.latent import Totals, most_components

# Sparse rows are written out if that takes no more than so many numbers, or this factor.
_FEW_CELLS, _MOST_GROWTH = 2**20, 4
# Up to this many columns or rows, a square matrix for each fold is cheap.
_SQUARE = 600
# A Gram matrix of so many rows costs about as much as one component's two passes over X.
_ROWS_PER_COMPONENT = 12
# So many scaled cells stay in the cache until their product is taken.
_GRAM_CELLS = 2**16


class Centred(NamedTuple):
    """Rows that all have weight, about their mean unless they are sparse."""

    X: Array
    weights: np.ndarray
    totals: Totals

    @classmethod
    def of(cls, rows: Rows, totals: Totals) -> "Centred":
        """Take the rows whose totals these are."""
        X = rows.X
        if is_sparse(X) and X.shape[0] * X.shape[1] > max(_FEW_CELLS, _MOST_GROWTH * X.nnz):
            return cls(X.astype(float), rows.frequencies, totals)
        return cls(dense(X) - totals.moments.grand_mean, rows.frequencies, totals)

    def operator(self, scale: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Return that of the totals. Wide rows are at hand here, and need no second copy."""
        X, weights, totals = self
        if is_sparse(X) or not totals.moments.scatter.kept_as_rows:
            return totals.operator(scale)
        return lambda V: ((V * scale) @ X.T * weights) @ X * scale


class FoldFits(NamedTuple):
    """The components of each fold under each labelling."""

    components: Components  # of shape (A, F, P, p)
    sums: np.ndarray  # (A, F, P, K): of the training rows' scores in each class
    counts: np.ndarray  # (F, P, K)
    scores: np.ndarray  # (A, F, P, m): of the held-out rows


@dataclass(frozen=True, eq=False)
class Folds:
    """Products with the rows as they stand, which serves any X and keeps the columns apart."""

    rows: Centred
    held: list[np.ndarray]  # the positions of each fold's rows; all others are trained on
    settings: Settings

    @staticmethod
    def of(rows: Centred, held: list[np.ndarray], settings: Settings, many: bool) -> "Folds":
        """Choose the cheaper form, for one labelling or for `many`."""
        n, p = rows.X.shape
        is_wide = n < p and n <= _SQUARE and not is_sparse(rows.X)
        pays = many or n <= _ROWS_PER_COMPONENT * (settings.count or STAGES[0])
        if not (is_wide and pays and settings.keep is None):
            return Folds(rows, held, settings)
        rotated = _Rotated(rows, held, settings)
        _ = rotated._matrices  # now, or each thread of a permutation test would make them
        return rotated

    @cached_property
    def positions(self) -> np.ndarray:
        """The held-out rows, (F, m). A short fold is filled up with -1."""
        positions = np.full((len(self.held), max(map(len, self.held))), -1)
        for f, held in enumerate(self.held):
            positions[f, : len(held)] = held
        return positions

    @cached_property
    def held_weights(self) -> np.ndarray:
        """Their weights, (F, m)."""
        return self.rows.weights[self.positions] * (self.positions >= 0)

    @cached_property
    def training(self) -> np.ndarray:
        """The weight of each row in each fold's fit, (F, n)."""
        weights = np.tile(self.rows.weights, (len(self.held), 1))
        for f, held in enumerate(self.held):
            weights[f, held] = 0
        return weights

    @cached_property
    def sizes(self) -> np.ndarray:
        """The training weight of each fold, as a column."""
        return self.training.sum(axis=1, keepdims=True)

    @cached_property
    def centre(self) -> np.ndarray:
        """Each fold's mean, (F, p)."""
        return self.training @ self.rows.X / self.sizes

    @cached_property
    def _squares(self) -> np.ndarray:
        X = self.rows.X
        blocks = spans(X.shape[0], X.shape[0] if is_sparse(X) else block_size(X, 4 * X.shape[1]))
        raw = sum(self.training[:, some] @ X[some] ** 2 for some in blocks)
        squares = raw - self.sizes * self.centre**2
        varies = (squares > tolerances.LEGIBLE * raw) & (self.rows.totals.squares > 0)
        return squares * varies

    @cached_property
    def scale(self) -> np.ndarray:
        """Each fold's multipliers, (F, p)."""
        return self.settings.multipliers(self._squares / np.maximum(self.sizes - 1, 1))

    @property
    def width(self) -> int:
        """The length of the vectors."""
        return self.rows.X.shape[1]

    def fit(self, codes: np.ndarray, count: int) -> FoldFits:
        """Extract components in each fold, under labellings of shape (P, n)."""
        K = len(self.rows.totals.moments.counts)
        member = 1.0 * (codes[:, None, :] == np.arange(K)[:, None])
        counts = np.moveaxis(member @ self.training.T, -1, 0)
        others = self._class_sums(member[:, 1:], counts[..., 1:])
        sums = np.concatenate([-others.sum(axis=2, keepdims=True), others], axis=2)  # X is centred
        count = most_components(count, *self.rows.X.shape)
        rounding = self._rounding[:, None]
        found = Components.of(self._times, sums, counts, rounding, count, self.settings.keep)
        class_sums = np.vecdot(found.rotations[..., None, :], sums)
        return FoldFits(found, class_sums, counts, self.project(found.rotations))

    def project(self, V: np.ndarray) -> np.ndarray:
        """Multiply the held-out rows by vectors (A, F, P, p)."""
        A, F, P, p = V.shape
        products = np.zeros((A, F, P, self.positions.shape[1]))
        for f, held in enumerate(self.held):
            vectors = (V[:, f] * self.scale[f]).reshape(-1, p)
            found = vectors @ self.rows.X[held].T - (vectors @ self.centre[f])[:, None]
            products[:, f, :, : len(held)] = found.reshape(A, P, -1)
        return products

    def held_lengths(self) -> np.ndarray:
        """Return the squared lengths of the held-out rows, (F, m)."""
        lengths = np.zeros(self.positions.shape)
        for f, held in enumerate(self.held):
            X, centre, scale = self.rows.X[held], self.centre[f], self.scale[f] ** 2
            offset = centre**2 @ scale - 2 * (X @ (centre * scale))
            lengths[f, : len(held)] = (X * X) @ scale + offset
        return lengths

    @property
    def _column_rounding(self) -> np.ndarray:
        return self.rows.totals.tolerance * self._squares * self.scale**2

    @cached_property
    def _rounding(self) -> np.ndarray:
        return self._column_rounding

    def _class_sums(self, member: np.ndarray, counts: np.ndarray) -> np.ndarray:
        weights = member * self.training[:, None, None, :]
        sums = _product(weights, self.rows.X) - counts[..., None] * self.centre[:, None, None]
        return sums * self.scale[:, None, None]

    def _times(self, V: np.ndarray) -> np.ndarray:
        if self._matrices is not None:
            return V @ self._matrices
        X, scale, centre = self.rows.X, self.scale[:, None], self.centre[:, None]
        V = V * scale
        T = _product(V, X.T) - np.vecdot(V, centre)[..., None]
        return _product(T * self.training[:, None], X) * scale  # T is centred, so X need not be

    @cached_property
    def _matrices(self) -> np.ndarray | None:
        """X'X of each fold, if the columns are few."""
        X, weights, _ = self.rows
        n, p = X.shape
        if is_sparse(X) or p > min(n, _SQUARE):
            return None
        never_held = np.flatnonzero(self.training.all(axis=0))
        parts = []
        for some in [*self.held, never_held]:
            part = X[some]
            part *= np.sqrt(weights[some, None])
            parts.append(part.T @ part)
        raw = np.tensordot(1 - np.eye(len(self.held), len(parts)), parts, 1)
        centred = raw - self.sizes[..., None] * self.centre[:, :, None] * self.centre[:, None]
        return centred * self.scale[:, :, None] * self.scale[:, None]


class _Rotated(Folds):
    """Wide rows, turned into n coordinates by one Gram matrix a fold. PLS ignores a rotation."""

    def _grams(self) -> np.ndarray:
        """Return ZZ' for each fold's scaling Z of the columns, (F, n, n)."""
        X, scales = self.rows.X, self.scale
        n, p = X.shape

        def of_columns(blocks: Iterator[slice]) -> np.ndarray:
            grams = np.zeros((len(scales), n, n))
            for some in blocks:
                columns = np.ascontiguousarray(X[:, some])
                for gram, scale in zip(grams, scales, strict=True):
                    Z = columns * scale[some]
                    gram += Z @ Z.T
            return grams

        # The threads share the columns, as seven folds would not go evenly between them.
        return reduce(iadd, map_shares(of_columns, spans(p, _GRAM_CELLS // n)))

    @cached_property
    def _coordinates(self) -> np.ndarray:
        grams, shares = self._grams(), self.training / self.sizes
        below = np.tri(grams.shape[-1])
        coordinates = np.zeros(grams.shape)
        for f, gram in enumerate(grams):
            least = tolerances.EPSILON * (shares[f] @ gram.diagonal())
            lower, order, rank, _ = lapack.dpstrf(gram, least, lower=True)
            coordinates[f, order - 1, :rank] = lower[:, :rank] * below[:, :rank]
        coordinates -= shares[:, None] @ coordinates
        return coordinates

    @cached_property
    def _weighted(self) -> np.ndarray:
        return self._coordinates * self.training[..., None]

    @cached_property
    def _held_rows(self) -> np.ndarray:
        return np.take_along_axis(self._coordinates, self.positions[..., None], 1)

    @cached_property
    def _matrices(self) -> np.ndarray:
        return self._weighted.mT @ self._coordinates

    @cached_property
    def _rounding(self) -> np.ndarray:
        # Through super(), the columns' values would be cached first, for other threads to read.
        return self._column_rounding.mean(axis=1, keepdims=True)

    @property
    def width(self) -> int:
        """The length of the vectors."""
        return self.rows.X.shape[0]

    def project(self, V: np.ndarray) -> np.ndarray:
        """Multiply the held-out rows by vectors (A, F, P, n)."""
        return V @ self._held_rows.mT

    def held_lengths(self) -> np.ndarray:
        """Return the squared lengths of the held-out rows, (F, m)."""
        return squared_norms(self._held_rows)

    def _class_sums(self, member: np.ndarray, counts: np.ndarray) -> np.ndarray:
        P, K, n = member.shape
        return (member.reshape(-1, n) @ self._weighted).reshape(-1, P, K, n)


def _product(V: np.ndarray, X: Array) -> np.ndarray:
    """Return VX in one product, which reads X once for the whole batch."""
    return (V.reshape(-1, V.shape[-1]) @ X).reshape(*V.shape[:-1], -1)
