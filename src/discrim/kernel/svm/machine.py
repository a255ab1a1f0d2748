"""The fitted machine: its support vectors, and the decision values of new rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from discrim.core.arrays import as_float
from discrim.core.blocks import block_size
from discrim.core.types import Array, Caching, Finish
from discrim.kernel.functions import Kernel, RowFunction, against_fitted, score_in_blocks
from discrim.kernel.svm.gram.sparse_rows import SparseSpace
from discrim.kernel.svm.gram.sweeps import add_decision_values
from discrim.kernel.svm.gram.tiles import STRIP, embed, pack, worth_tiling
from discrim.kernel.svm.jit import compiled

TILED = ("rbf", "poly", "sigmoid")


@dataclass(frozen=True, eq=False)
class Machine(Caching):
    """A two-class machine for each pair (a, b) of classes, a < b, positive for a.

    Its s support vectors are sorted by class. There are K classes, and K (K - 1) / 2 pairs.
    """

    kernel: Kernel
    centre: np.ndarray  # (p,) subtracted from rows; zero where that would change the kernel
    support: np.ndarray  # (s,) the support vectors' row numbers
    vectors: Array  # (s, p) their values
    counts: np.ndarray  # (K,) their number in each class
    coefficients: np.ndarray  # (K - 1, s) their beta against each of the other classes, in order
    intercepts: np.ndarray  # (pairs,)
    w: np.ndarray | None  # (pairs, p) the normals of the linear kernel
    precise: bool  # whether the kernel needs float64

    def apply(self, X: Array, finish: Finish, check: Callable[[], None]) -> np.ndarray:
        """Return `finish` of the (n, pairs) decision values; `check` raises if X is not finite."""
        dtypes = [np.float64] if self.precise else [np.float32, np.float64]
        scores = [partial(self._values, dtype=dtype) for dtype in dtypes]
        return score_in_blocks(self.kernel, X, self._block_size(X), scores, finish, check)

    def _block_size(self, X: Array) -> int:
        n, p = X.shape
        s = max(len(self.support), 1)
        pairs = len(self.intercepts)
        if self.w is not None:
            return block_size(X, pairs + (0 if sparse.issparse(X) else p // 8))
        if not self._tiled:
            return 1 + 2 ** (20 if callable(self.kernel.name) else 18) // (s + pairs)
        # An eighth of the rows, but enough to pay for a thread and few enough to stay in cache.
        size = int(min(max(n / 8, 3e7 / (s * (p + 50))), 2**18 / (p + pairs), 3e9 / (s * p)))
        return max(size, min(STRIP, 1 + 2**24 // pairs))

    def _values(self, X: Array, dtype: type) -> np.ndarray:
        if self.w is not None:
            products = X @ self.w.T if sparse.issparse(X) else (self.w @ as_float(X).T).T
            return products + self.intercepts
        values = np.empty((len(self.intercepts), X.shape[0]))
        values[:] = self.intercepts[:, None]
        numbers = self._pair_numbers
        if self._tiled:
            points = embed(X, self.kernel, self.centre, dtype)
            panels = pack(points, np.arange(X.shape[0]))
            if dtype not in self._copies:
                self._copies[dtype] = embed(self.vectors, self.kernel, self.centre, dtype)
            vectors = self._copies[dtype]
            add_decision_values(vectors, self.counts, self.coefficients, numbers, panels, values)
            return values.T
        K = self._kernel_values(X)
        for pairs, count, end in zip(numbers, self.counts, self.counts.cumsum(), strict=True):
            own = slice(end - count, end)
            values[pairs] += self.coefficients[:, own] @ K[:, own].T
        return values.T

    @cached_property
    def _tiled(self) -> bool:
        return self.kernel.name in TILED and worth_tiling(self.vectors)

    @cached_property
    def _kernel_values(self) -> RowFunction:
        if self.kernel.name in TILED:  # of wide sparse rows, where float32 would save little
            return SparseSpace(self.vectors, self.kernel, self.centre).against_all()
        kept = self.support if self.kernel.name == "precomputed" else self.vectors
        return against_fitted(self.kernel, kept, self.centre)

    @cached_property
    def _pair_numbers(self) -> np.ndarray:
        return pair_numbers(len(self.counts))


def pair_numbers(K: int) -> np.ndarray:
    """Return the number of the pair that each of K classes forms with each other: (K, K - 1)."""
    k, other = np.arange(K)[:, None], np.arange(K - 1)
    a, b = np.minimum(k, other), np.where(other < k, k, other + 1)
    return a * (2 * K - a - 3) // 2 + b - 1


def by_class(values: np.ndarray, classes: int) -> np.ndarray:
    """Turn the pairs' values into a score for each class: its votes, and a tie-breaker."""
    votes, confidence = np.zeros((2, classes, len(values)))
    _count_votes(np.ascontiguousarray(values.T), votes, confidence)
    return votes.T


@compiled
def _count_votes(values: np.ndarray, votes: np.ndarray, confidence: np.ndarray) -> None:
    """Add up votes + c / (3 |c| + 3), where c sums a class's values, as scikit-learn does."""
    (classes, n), pair = votes.shape, 0
    for a in range(classes):
        for b in range(a + 1, classes):
            for i in range(n):
                value = values[pair, i]
                votes[a, i] += value >= 0
                votes[b, i] += not value >= 0
                confidence[a, i] += value
                confidence[b, i] -= value
            pair += 1
    for k in range(classes):
        for i in range(n):
            votes[k, i] += confidence[k, i] / (3 * (abs(confidence[k, i]) + 1))
