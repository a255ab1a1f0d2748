"""The n rows of a wide table as n points, which lie to each other as the rows do.

They come from the rows' products ZZ' in the units of a target. Under another target that is

    c (ZZ' + Z diag(e) Z')

Shuffled labels change only the factor c. A fold that lacks one row has e of about 1 / n, so that
single precision has digits enough for the second product, and halves its cost.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from discrim.core import tolerances
from discrim.core.arrays import reciprocal
from discrim.moments.thin import gram_of

# The rounding of the rows' products may be this share of the least variance, and no more.
_ROUNDING = 1e-7
_SINGLE = float(np.finfo(np.float32).eps)
_SAME = 1e-12  # a smaller e is the rounding of the variances
_SMALL = 0.25  # a column with a larger e is multiplied in double precision
_STRAYS = 0.01  # and so is this share of the columns, whose e may be negative
_MOST_IN_DOUBLE = 0.15  # of the columns; with more, nothing would be saved


class Points(NamedTuple):
    """The rows in the units of a target, on axes within their span."""

    X: np.ndarray  # (..., n, r)
    least: float  # about their least variance, along any direction that n rows can span
    rounding: float  # the error in that

    @classmethod
    def of(cls, X: np.ndarray, centre: np.ndarray, target: np.ndarray) -> Self:
        """Multiply the rows with each other."""
        return cls.of_gram(gram_of(X, reciprocal(np.sqrt(target)), centre))

    @classmethod
    def of_gram(cls, gram: np.ndarray, error: float = 0.0) -> Self:
        """Take their products, and any `error` in those beyond that of double precision."""
        n = len(gram)
        lower, order, rank, _ = lapack.dpstrf(gram, lower=True)  # Cholesky's factor, of any rank
        least = lower[n - 2, n - 2] ** 2 if rank >= n - 1 else 0.0  # the centre takes one
        rounding = tolerances.EPSILON * float(np.linalg.norm(gram)) + error
        return cls(np.tril(lower)[order.argsort(), :rank], least / n, rounding / n)

    @classmethod
    def stacked(cls, each: Sequence["Points"]) -> Self:
        """Make one batch of the points under several targets, with the worst of their errors."""
        least, rounding = min(one.least for one in each), max(one.rounding for one in each)
        return cls(np.stack([one.X for one in each]), least, rounding)

    def serve(self, g: float) -> bool:
        """Tell whether they have digits enough for a shrinkage of g."""
        return self.rounding < _ROUNDING * (self.least + g)


@dataclass(frozen=True, eq=False)
class Reference:
    """The products under one target, from which those under a similar one follow."""

    X: np.ndarray
    centre: np.ndarray
    target: np.ndarray
    gram: np.ndarray
    own: Points

    @classmethod
    def of(cls, X: np.ndarray, centre: np.ndarray, target: np.ndarray) -> Self:
        """Multiply the rows with each other."""
        gram = gram_of(X, reciprocal(np.sqrt(target)), centre)
        return cls(X, centre, target, gram, Points.of_gram(gram))

    def points(self, target: np.ndarray) -> Points | None:
        """Return the points under another target, or None if that is too different."""
        used = self.target > 0
        if target[~used].any():
            return None
        ratios = self.target * reciprocal(target)
        c = float(np.sort(ratios[used])[int(_STRAYS * np.count_nonzero(used))])
        if not c > 0:
            return None
        e = (ratios / c - 1) * used
        if np.abs(e).max() < _SAME:
            return Points(self.own.X * np.sqrt(c), c * self.own.least, c * self.own.rounding)

        large = np.flatnonzero((e < -_SAME) | (e > _SMALL))
        small = e.clip(0)
        small[large] = 0
        # The rounding of n x n entries is independent, so its norm is that of root n of them.
        error = _SINGLE * np.sqrt(len(self.gram)) * small.mean() * self.gram.diagonal().max()
        foreseen = self.own._replace(rounding=self.own.rounding + error / len(self.gram))
        if len(large) > _MOST_IN_DOUBLE * len(e) or not foreseen.serve(0):
            return None
        Z = self._scaled(large)
        gram = self.gram + (Z * e[large]) @ Z.T
        gram += gram_of(self._single, np.sqrt(small, dtype=np.float32))
        points = Points.of_gram(c * gram, c * error)
        return points if points.serve(0) else None

    def _scaled(self, columns: np.ndarray | slice) -> np.ndarray:
        Z = self.X[:, columns] - self.centre[:, columns]
        Z *= reciprocal(np.sqrt(self.target[columns]))
        return np.asarray(Z)

    @cached_property
    def _single(self) -> np.ndarray:
        return self._scaled(slice(None)).astype(np.float32)
