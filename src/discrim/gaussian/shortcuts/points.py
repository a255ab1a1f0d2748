"""The n rows of a wide table as n points, which lie to each other as the rows do.

They come from the rows' products ZZ' in the units of a target, and serve any multiple of it too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from discrim.core import tolerances
from discrim.core.arrays import reciprocal
from discrim.moments.thin import gram_of

# The rounding of the rows' products may be this share of the least variance, and no more.
_ROUNDING = 1e-7
_SAME = 1e-12  # targets that differ by a smaller share do so by rounding


class Points(NamedTuple):
    """The rows in the units of a target, on axes within their span."""

    X: np.ndarray  # (..., n, r)
    least: float  # about their least variance, along any direction that n rows can span
    rounding: float  # the error in that

    @classmethod
    def of(cls, X: np.ndarray, centre: np.ndarray, target: np.ndarray) -> Self:
        """Multiply the rows with each other."""
        n = len(X)
        gram = gram_of(X, reciprocal(np.sqrt(target)), centre)
        lower, order, rank, _ = lapack.dpstrf(gram, lower=True)  # Cholesky's factor, of any rank
        least = lower[n - 2, n - 2] ** 2 if rank >= n - 1 else 0.0  # the centre takes one
        rounding = tolerances.EPSILON * float(np.linalg.norm(gram))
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
    """The points under one target."""

    target: np.ndarray
    own: Points

    def points(self, target: np.ndarray) -> Points | None:
        """Return those under another, or None unless that is a multiple of this one."""
        c = float(self.target.max() / target.max())
        if not (np.abs(c * target - self.target) <= _SAME * self.target).all():
            return None
        return Points(self.own.X * np.sqrt(c), c * self.own.least, c * self.own.rounding)
