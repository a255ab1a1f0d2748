"""The score of each held-out row under naive Bayes without it, by the formulas of `left_out`.

Each row has variances of its own, so the work is passes over the cells. Taking the rows class by
class makes those few: a row lies at d + e from each class, and the e are the same for them all.
"""

from collections.abc import Iterator
from itertools import groupby, pairwise
from operator import itemgetter

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import on_host, reciprocal, to_host, total
from discrim.core.blocks import HOST_CELLS, spans
from discrim.core.rows import class_order
from discrim.core.threads import map_shares
from discrim.gaussian.learning.held_out import HeldOut
from discrim.gaussian.learning.left_out import (
    LeftOut,
    class_means_of,
    evidence_of,
    log_of_positive,
    trace_of,
)
from discrim.gaussian.learning.sample import Sample
from discrim.moments.moments import Moments

_LONG, _FEW = 1000, 6  # columns, and classes
_MANY_BLOCKS = 6  # fewer are not worth threads


def diagonal(
    moments: Moments, variances: np.ndarray, least: np.ndarray, sample: Sample, damped: bool
) -> LeftOut:
    """Score the rows under naive Bayes, whose `variances`, (..., G, p), are at least `least`."""
    held = sample.held
    shared = variances.shape[-2] == 1
    means, precisions = to_host(moments.centred_means), reciprocal(variances)
    *batch, K, _ = means.shape
    n = len(held.codes)
    distances = np.empty((*batch, K, n))
    own, own_logdet = np.empty((2, *batch, n))
    without = _PrecisionsWithout(moments, held, least, shared)

    def under_shared(k: int, parts: Iterator[tuple[int, np.ndarray, np.ndarray]]) -> None:
        rivals = np.flatnonzero(np.arange(K) != k)
        e = means[..., k, None, :] - means[..., rivals, :]
        squared_gaps = e * e
        for _, rows, d in parts:
            H = without(d * d, k, rows, overwrite=True)
            apart = _dots(squared_gaps, H)
            Hd = np.multiply(H, d, out=H)
            own[..., rows] = length = _row_dots(Hd, d)
            distances[..., rivals[:, None], rows] = length[..., None, :] + 2 * _dots(e, Hd) + apart

    def under_own(k: int, parts: Iterator[tuple[int, np.ndarray, np.ndarray]]) -> None:
        e = means[..., k, None, :] - means
        slopes = precisions * e
        apart = np.vecdot(slopes, e)[..., None]
        for _, rows, d in parts:
            squares = d * d
            distances[..., rows] = _dots(precisions, squares) + 2 * _dots(slopes, d) + apart
            H = without(squares, k, rows)
            own[..., rows] = _row_dots(squares, H)
            own_logdet[..., rows] = -np.log(H, out=H).sum(axis=-1)

    def score(blocks: Iterator[np.ndarray]) -> None:
        for k, parts in groupby(_by_class(sample, blocks), itemgetter(0)):
            (under_shared if shared else under_own)(k, parts)

    order = class_order(held.codes, K)
    blocks = [order[some] for some in spans(n, 1 + HOST_CELLS // (2 * least.size))]
    if len(blocks) >= _MANY_BLOCKS and on_host(moments.origin):
        map_shares(score, blocks)
    else:
        score(iter(blocks))
    own *= held.stretch**2
    if shared:
        logdet, trace = np.zeros(1), trace_of(own, held)
    else:
        logdet = total(log_of_positive(variances), -1)
        trace = _trace_by_class(own + own_logdet - held.own(distances + logdet), variances, held)
        logdet = np.where(held.member, own_logdet[..., None, :], logdet)
    distances = np.where(held.member, own[..., None, :], distances)
    return evidence_of(distances[None], logdet if damped else None, trace[None], held)


def _by_class(
    sample: Sample, blocks: Iterator[np.ndarray]
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Cut blocks of rows where their class changes, and yield it, the rows and their residuals."""
    for rows in blocks:
        d, codes = to_host(sample.residuals(rows)), sample.held.codes[rows]
        changes = np.flatnonzero(codes[1:] != codes[:-1]) + 1
        for start, stop in pairwise([0, *changes.tolist(), len(rows)]):
            yield int(codes[start]), rows[start:stop], d[..., start:stop, :]


def _dots(A: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Return AX'. Of a few long rows, `@` would first copy them, and keep other threads waiting."""
    if X.shape[-1] < _LONG or X.size > X.shape[-2] * X.shape[-1]:
        return A @ X.mT
    shape = *X.shape[:-2], -1, X.shape[-2]
    A, X = A.reshape(A.shape[-2:]), X.reshape(X.shape[-2:])
    return np.reshape(np.dot(A, X.T) if len(A) > _FEW else [np.dot(X, a) for a in A], shape)


def _row_dots(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Return what `vecdot` does, without keeping other threads waiting."""
    return np.asarray(np.einsum("...j,...j->...", A, B))


class _PrecisionsWithout:
    """One over the variances of each row's class, without that row."""

    def __init__(self, moments: Moments, held: HeldOut, least: np.ndarray, shared: bool) -> None:
        self.shared = shared
        pooled = to_host(moments.squares)[..., None, :]
        self.before = pooled if shared else to_host(moments.scatter.squares)
        v = moments.degrees_of_freedom()
        freedom = v if shared else moments.counts[held.codes] - 1
        self.shares = reciprocal(freedom - held.removed)[..., None]
        self.losses = (held.removed * held.stretch)[..., None]
        self.least = least + (least == 0)
        if not shared:
            self.rounding, self.pooled = tolerances.LOADING * self.before, pooled / v

    def __call__(
        self, squares: np.ndarray, k: int, rows: np.ndarray, overwrite: bool = False
    ) -> np.ndarray:
        """Take the squared residuals of rows of class k. One array serves every step."""
        own = ..., slice(None) if self.shared else slice(k, k + 1), slice(None)
        after = np.multiply(squares, -self.losses[..., rows, :], out=squares if overwrite else None)
        after += self.before[own]
        # A class in which a column is then constant takes the pooled variance.
        constant = np.False_ if self.shared else after <= self.rounding[own]
        variances = np.multiply(after, self.shares[..., rows, :], out=after)
        if constant.any():
            np.copyto(variances, self.pooled, where=constant)
        np.maximum(variances, self.least, out=variances)
        return np.divide(1, variances, out=variances)


def _trace_by_class(optimism: np.ndarray, variances: np.ndarray, held: HeldOut) -> np.ndarray:
    """Allow for noisy variances too: the bias is half of what a row gains by being fitted."""
    traces = optimism / 2 * held.effective[..., held.codes]
    return class_means_of(traces, held, default=np.count_nonzero(variances, axis=-1))
