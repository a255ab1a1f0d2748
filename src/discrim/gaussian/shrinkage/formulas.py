"""Shrinkage by formula: the values that bring the estimate nearest to the true covariance."""

from collections.abc import Iterator

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import (
    Array,
    class_counts,
    dense,
    like,
    namespace,
    reciprocal,
    squared_norms,
    take,
    to_host,
)
from discrim.core.blocks import block, block_size, over_blocks
from discrim.core.rows import Rows
from discrim.gaussian.shrinkage.risk import GRID
from discrim.moments.accumulate import deviations
from discrim.moments.moments import Moments
from discrim.moments.scatter import Diagonal


def by_formula(
    method: str, moments: Moments, used: np.ndarray, target: str, ddof: float, rows: Rows | None
) -> np.ndarray:
    """Return the "oas" or "ledoit-wolf" value for each group of the scatter, of shape (..., G).

    Both shrink towards a multiple of the identity, here that of the columns in `used`, which are
    standardised for the diagonal target.
    """
    scatter = moments.scatter
    assert not isinstance(scatter, Diagonal)
    squares = np.maximum(to_host(scatter.squares), 0) * used[..., None, :]
    unit = squares if target == "diagonal" else squares.max(axis=-1, keepdims=True)
    scale = reciprocal(np.sqrt(unit)) * used[..., None, :]
    p = np.maximum((scale > 0).sum(axis=-1), 1)
    trace = (squares * scale * scale).sum(axis=-1)
    norm = to_host(scatter.squared_norms(like(scale, moments.origin)))
    dispersion = np.maximum(norm - trace**2 / p, tolerances.EPSILON)

    if method == "oas":
        n = moments.degrees_of_freedom(ddof) if scatter.pooled else moments.counts - ddof
        error = (norm + trace**2) / (np.maximum(n, 0) + 1)
    else:
        assert rows is not None
        fourth, counts = _fourth_powers(rows, moments, like(scale, moments.origin)), moments.counts
        if scatter.pooled:
            fourth, counts = fourth.sum(keepdims=True), counts.sum(keepdims=True)
        error = fourth - norm * reciprocal(counts)
    return np.clip(error / dispersion, GRID[0], 1)


def _fourth_powers(rows: Rows, moments: Moments, scale: Array) -> np.ndarray:
    """Sum, over each class, the fourth power of the length of each scaled residual."""
    xp, means = namespace(scale), moments.means

    def work(hand: Iterator[slice]) -> np.ndarray:
        total = np.zeros(len(moments.counts))
        for span in hand:
            codes = rows.codes[span]
            D = deviations(dense(block(rows.X, span)), means, codes)
            D *= scale if scale.shape[-2] == 1 else take(scale, codes, -2)
            powers = squared_norms(D) ** 2
            if rows.weights is not None:
                powers = xp.where(rows.weights[span] > 0, powers * rows.weights[span], 0.0)
            total += class_counts(codes, len(total), powers)
        return total

    return np.sum(over_blocks(work, rows.X, block_size(rows.X, moments.n_features)), axis=0)
