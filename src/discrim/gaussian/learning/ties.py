"""Columns in which most rows hold one value, such as dummies, counts and the rim of an image."""

import numpy as np

from discrim.core.arrays import as_float, is_sparse, to_host
from discrim.core.blocks import block_size, spans
from discrim.core.rows import Rows
from discrim.core.threads import parallel_map
from discrim.core.types import Array

_TIED = 1e-8  # values so many standard deviations apart are equal
_MOST = 0.501  # of the rows; clear of a half, so that rounding cannot decide


def mostly_one_value(rows: Rows, variances: np.ndarray) -> np.ndarray:
    """Tell in which columns most rows hold the least value, or the largest: (..., 1, p)."""
    shares = rows.frequencies / rows.counts.sum()
    close = _TIED * np.sqrt(variances)
    if is_sparse(rows.X):
        ends = rows.X.min(axis=0).toarray().ravel(), rows.X.max(axis=0).toarray().ravel()
        tied = [_sparse_share(rows.X, shares, end, close[0])[None] for end in ends]
    else:
        X = to_host(as_float(rows.X))
        ends = X.min(axis=-2, keepdims=True), X.max(axis=-2, keepdims=True)
        mean = shares[None] @ X
        # A value that most rows hold is the median, which is within one deviation of the mean.
        if not any(((end - mean) ** 2 < variances).any() for end in ends):
            return np.zeros(mean.shape, bool)
        tied = [shares[None] @ (np.abs(X - end) <= close) for end in ends]
    return np.maximum(*tied) > _MOST


def may_be_one_value(X: np.ndarray, fewest: int, close: float = _TIED) -> np.ndarray:
    """Tell in which columns that can be so for some choice of the `fewest` rows, or of more.

    Values are equal if they differ by no more than the share `close` of the column's range.
    """
    n, p = X.shape
    half = fewest // 2

    def has_long_run(columns: slice) -> np.ndarray:
        ordered = np.array(X[:, columns].T, float, order="C")
        ordered.sort()
        runs = ordered[:, half:] - ordered[:, : n - half]
        return np.asarray(runs.min(axis=1) <= close * (ordered[:, -1] - ordered[:, 0]))

    return np.concatenate(parallel_map(has_long_run, spans(p, block_size(X, 4 * n))))


def _sparse_share(X: Array, shares: np.ndarray, values: np.ndarray, close: np.ndarray) -> Array:
    """Return the share of each column at some value: that of zero, and what the entries change."""
    at_zero = 1.0 * (np.abs(values) <= close)
    at_value = np.abs(X.data - values[X.indices]) <= close[X.indices]
    change = type(X)((at_value - at_zero[X.indices], X.indices, X.indptr), shape=X.shape)
    return at_zero + shares @ change
