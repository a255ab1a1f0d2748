"""The refusal of a code for missing values among rows so few that the default will shrink.

The textbook estimate keeps the contrasts of columns that share a code, but a shrinkage target made
of their variances loses them, long before rounding does.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import as_float, is_sparse, largest, take, take_or_zero, to_host
from discrim.core.rows import Rows
from discrim.core.types import Array, Names
from discrim.moments.drowning import coded_alike, drowned

LEAST = 900  # a smaller value is no code
FAR = 50  # in ranges of the column's other values
STRAYS = 2  # the most cells of a column that may lie beyond a code
_PEAKED = 4.0  # the kurtosis of a column with a code in a sixth of its rows
FEWEST = 8  # rows; fewer cannot show what is usual
_NINES = 10.0 ** np.arange(3, 16) - 1
_LONG_NINES = _NINES[4:]
# In standard deviations. Drawn rows cannot show that one row alone inflates the variances.
_FAR_NINES = 25
_REMEDY = " If they are real, give shrinkage a number."


def require_no_shared_code(rows: Rows, squares: np.ndarray, kurtosis: np.ndarray) -> None:
    """Refuse one far value in several columns of a row.

    The rows all have weight. The columns' sums of squares and kurtoses have the shape (..., 1, p).
    """
    suspect = (kurtosis > _PEAKED) & (squares > LEAST**2 / 2)
    if rows.X.shape[-2] < FEWEST:
        return
    for at in map(tuple, np.argwhere(suspect.sum(axis=(-2, -1)) > 1)):
        some = np.flatnonzero(suspect[at])
        X = to_host(as_float(take(rows.X, some, -1)))[at]
        for candidates in X, X * _is_nines(np.abs(X)):  # a stray larger value must not hide nines
            far = candidates[np.abs(candidates).argmax(axis=0), np.arange(len(some))]
            coded = _far_cells(X, far)
            for row in coded[coded.sum(axis=1) > 1]:
                if len(columns := coded_alike(row, np.abs(far))):
                    example = f", such as {far[columns[0]]:.10g},"
                    raise drowned(some[columns], rows.names, example, _REMEDY)


def _far_cells(X: np.ndarray, far: np.ndarray) -> np.ndarray:
    """Mark the cells that hold each column's value, if that is far from all the smaller ones."""
    is_far = np.isclose(X, far, rtol=1e-9)
    usual = ~is_far & (np.abs(X) <= np.abs(far))
    low = X.min(axis=0, where=usual, initial=np.inf)
    width = X.max(axis=0, where=usual, initial=-np.inf) - low
    is_stray = np.count_nonzero(~(usual | is_far), axis=0) <= STRAYS
    is_code = (np.abs(far) > LEAST) & (width > 0) & (np.abs(far - low) > FAR * width)
    return is_far & is_code & is_stray


@dataclass(frozen=True, eq=False)
class Codes:
    """Each column's largest value, where that may be a code. Arrays have the shape (p,).

    One piece of a table may be too small to show what is usual, and the moments of all the pieces
    show no cell. But they do give the spread of the other cells, once these are known. A model file
    leaves this out.
    """

    values: np.ndarray  # zero where there is none
    weights: np.ndarray  # of the cells that hold it
    shared: np.ndarray  # the part of that weight in rows that hold it in another column too

    @classmethod
    def of(cls, rows: Rows) -> Self | None:
        """Find the runs of nines, and the values that columns share, among rows that are few."""
        n, p = rows.X.shape[-2:]
        if rows.X.ndim > 2 or not rows.counts.any() or n - len(rows.counts) >= tolerances.AMPLE * p:
            return None
        rows = rows.with_weight()
        sizes = _sizes(rows.X)
        if sizes.max() <= LEAST:
            return None
        some = np.flatnonzero(_is_nines(sizes))
        if len(twins := coded_alike(sizes > LEAST, sizes)):
            some = np.union1d(some, twins)
        if not len(some):
            return None
        X = to_host(as_float(take(rows.X, some, -1)))
        far = X[np.abs(X).argmax(axis=0), np.arange(len(some))]
        coded = (far == X) & (np.abs(far) > LEAST)
        shared = np.zeros(X.shape, bool)
        for i in np.flatnonzero(coded.sum(axis=1) > 1):
            shared[i, coded_alike(coded[i], np.abs(far))] = True
        tally = np.zeros((3, p))
        tally[:, some] = far, rows.frequencies @ coded, rows.frequencies @ shared
        return cls(*tally)

    @classmethod
    def of_sum(cls, a: Self | None, b: Self | None, counts: np.ndarray) -> Self | None:
        """Return those of two pieces together, or None once the rows are too many to shrink."""
        either = a or b
        if either is None or counts.sum() - len(counts) >= tolerances.AMPLE * len(either.values):
            return None
        if a is None or b is None:
            return either
        values = np.where(np.abs(a.values) >= np.abs(b.values), a.values, b.values)
        in_a, in_b = a.values == values, b.values == values
        return cls(values, in_a * a.weights + in_b * b.weights, in_a * a.shared + in_b * b.shared)

    def select(self, columns: np.ndarray) -> Self:
        """Return those of some columns, where -1 is a new one."""
        fields = self.values, self.weights, self.shared
        return type(self)(*(take_or_zero(field, columns, -1) for field in fields))

    def require_usual(
        self, N: float, means: np.ndarray, variances: np.ndarray, names: Names
    ) -> None:
        """Refuse a shared value that is far from the others, given the moments of all N rows."""
        if N < FEWEST:
            return
        others = np.maximum(N - self.weights, 1)
        gaps = (self.values - means) * N / others  # from the mean of the other cells
        squares = N * variances - gaps**2 * self.weights * others / N  # of those about it
        # Any other value than nines must be far even by the widest range that they could have.
        is_nines = _is_nines(np.abs(self.values))
        far = gaps**2 > np.where(is_nines, _FAR_NINES**2 / others, 2 * FAR**2) * squares
        varies = squares > tolerances.ROUNDING_UNITS * tolerances.CONSTANT * N * variances
        coded = (self.shared > 0) & (self.weights < N / 6) & varies & far
        if len(columns := coded_alike(coded, np.abs(self.values))):
            raise drowned(columns, names, f", such as {self.values[columns[0]]:.10g},", _REMEDY)


def _sizes(X: Array) -> np.ndarray:
    """Return the largest magnitude in each column."""
    if is_sparse(X):
        return abs(X.astype(float)).max(axis=0).toarray().ravel()
    return to_host(largest(abs(as_float(X)), -2))[0]


def _is_nines(sizes: np.ndarray) -> np.ndarray:
    return sizes == _NINES.take(_NINES.searchsorted(sizes), mode="clip")


def require_no_long_nines(rows: Rows) -> None:
    """Refuse the first rows of a stream by their look, as nothing yet shows what is usual."""
    values = to_host(as_float(rows.X))
    for row in values:
        coded = np.flatnonzero(np.isin(np.abs(row), _LONG_NINES))
        if len(coded) > 1:
            raise drowned(coded, rows.names, f", such as {row[coded[0]]:.15g},")
