"""The scatter of some of a wide table's rows, which are left where they are."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from discrim.core.rows import Rows, class_sums
from discrim.moments.accumulate import origins
from discrim.moments.moments import Moments
from discrim.moments.scatter import Scatter, measure


@dataclass(frozen=True, eq=False)
class InPlace(Scatter):
    """It serves to choose a few columns, and no model: products take one pass, and no copy.

    The table is dense, on the host, and has no weights.
    """

    table: Rows  # less any one point of each class, so that no offset costs digits
    chosen: np.ndarray  # the positions of the rows
    squares: np.ndarray
    pooled: bool

    @classmethod
    def within(cls, diagonal: Moments, table: Rows, chosen: np.ndarray, pooled: bool) -> Moments:
        """Give the diagonal moments of some rows their products."""
        scatter = cls(table, chosen, diagonal.scatter.squares, pooled=False)
        return replace(diagonal, scatter=scatter.as_pooled() if pooled else scatter)

    def as_pooled(self) -> Self:
        return replace(self, squares=self.squares.sum(axis=0, keepdims=True), pooled=True)

    def select(self, columns: np.ndarray) -> Scatter:
        narrow = self._narrow(columns)
        return measure(narrow, origins(narrow, narrow.counts), self.kind)[1]

    def times(self, A: np.ndarray) -> np.ndarray:
        assert self.pooled
        columns = np.flatnonzero(A.any(axis=(0, 1)))
        narrow = self._narrow(columns)
        means = class_sums(narrow.X, narrow.codes, len(narrow.classes)) / narrow.counts[:, None]
        # These sum to zero in each class, so it does not matter where the table is centred.
        scores = np.zeros((*A.shape[:-1], len(self.table.codes)))
        scores[..., self.chosen] = A[..., columns] @ (narrow.X - means[narrow.codes]).T
        return np.asarray(scores @ self.table.X)

    def _narrow(self, columns: np.ndarray) -> Rows:
        return replace(self.table, X=self.table.X[:, columns]).take(self.chosen)
