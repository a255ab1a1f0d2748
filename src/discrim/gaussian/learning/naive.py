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
_RUN = 8  # so many numbers are multiplied, and share one logarithm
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
    without = _VariancesWithout(moments, held, least, shared)

    def under_shared(k: int, parts: Iterator[tuple[int, np.ndarray, np.ndarray]]) -> None:
        rivals = np.flatnonzero(np.arange(K) != k)
        e = means[..., k, None, :] - means[..., rivals, :]
        squared_gaps = e * e
        for _, rows, d in parts:
            left, share = without(d * d, k, rows, overwrite=True)
            H = np.divide(1, left, out=left)
            apart = _dots(squared_gaps, H)
            Hd = np.multiply(H, d, out=H)
            length = _row_dots(Hd, d)
            apart += length[..., None, :] + 2 * _dots(e, Hd)
            own[..., rows] = length / share
            distances[..., rivals[:, None], rows] = apart / share[..., None, :]

    def under_own(k: int, parts: Iterator[tuple[int, np.ndarray, np.ndarray]]) -> None:
        e = means[..., k, None, :] - means
        slopes = precisions * e
        apart = np.vecdot(slopes, e)[..., None]
        for _, rows, d in parts:
            squares = d * d
            distances[..., rows] = _dots(precisions, squares) + 2 * _dots(slopes, d) + apart
            left, share = without(squares, k, rows)
            own[..., rows] = np.einsum("...j->...", np.divide(squares, left, out=squares)) / share
            own_logdet[..., rows] = without.logdet(left, share)

    def score(blocks: Iterator[np.ndarray]) -> None:
        for k, parts in groupby(_by_class(sample, blocks), itemgetter(0)):
            (under_shared if shared else under_own)(k, parts)

    order = class_order(held.codes, K)
    blocks = [order[some] for some in spans(n, 1 + HOST_CELLS * K // means.size)]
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


def log_densities(
    Z: np.ndarray, means: np.ndarray, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Score new rows, (..., m, p), centred as the means are. Return the peaks too, (..., 1, G).

    The scores lack a term that the classes share. The variances must have their least values, or
    the terms might cancel.
    """
    precisions = reciprocal(variances)
    slopes = precisions * means
    scores = _dots(slopes, Z) - np.vecdot(slopes, means)[..., None] / 2
    peaks = -total(log_of_positive(variances), -1) / 2
    if variances.shape[-2] > 1:
        scores += peaks - _dots(precisions, Z * Z) / 2
    return scores.mT, peaks.mT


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


class _VariancesWithout:
    """The variances of each row's class, without that row."""

    def __init__(self, moments: Moments, held: HeldOut, least: np.ndarray, shared: bool) -> None:
        self.shared = shared
        pooled = to_host(moments.squares)[..., None, :]
        self.before = pooled if shared else to_host(moments.scatter.squares)
        v = moments.degrees_of_freedom()
        freedom = v if shared else moments.counts[held.codes] - 1
        self.shares = reciprocal(freedom - held.removed)
        self.losses = (held.removed * held.stretch)[..., None]
        self.least = least + (least == 0)
        # Larger sums of squares need neither of the bounds.
        self.ample = self.least * (freedom if shared else moments.counts[:, None])
        if not shared:
            self.rounding, self.pooled = tolerances.LOADING * self.before, pooled / v
            self.ample = np.maximum(self.ample, self.rounding)
            self.scale, self.log_least = 1 / self.least, np.log(self.least).sum(axis=-1)

    def __call__(
        self, squares: np.ndarray, k: int, rows: np.ndarray, overwrite: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take the squared residuals of rows of class k. One array serves every step.

        Return the variances as a product of two factors, of shapes (..., n, p) and (..., n).
        """
        own = ..., slice(None) if self.shared else slice(k, k + 1), slice(None)
        after = np.multiply(squares, -self.losses[..., rows, :], out=squares if overwrite else None)
        after += self.before[own]
        shares = self.shares[..., rows]
        if shares.all() and (after.min(axis=-2, keepdims=True) > self.ample[own]).all():
            return after, shares
        # A class in which a column is then constant takes the pooled variance.
        constant = np.False_ if self.shared else after <= self.rounding[own]
        variances = np.multiply(after, shares[..., None], out=after)
        if constant.any():
            np.copyto(variances, self.pooled, where=constant)
        return np.maximum(variances, self.least, out=variances), np.ones(shares.shape)

    def logdet(self, left: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Sum the logarithms of such variances. `left` is overwritten."""
        p = left.shape[-1]
        left *= self.scale  # so that a product of a few cannot overflow
        runs = left[..., : p - p % _RUN].reshape(*left.shape[:-1], _RUN, p // _RUN)
        logs = np.log(runs.prod(axis=-2)).sum(axis=-1) + np.log(left[..., p - p % _RUN :]).sum(-1)
        return np.asarray(logs + p * np.log(shares) + self.log_least)


def _trace_by_class(optimism: np.ndarray, variances: np.ndarray, held: HeldOut) -> np.ndarray:
    """Allow for noisy variances too: the bias is half of what a row gains by being fitted."""
    traces = optimism / 2 * held.effective[..., held.codes]
    return class_means_of(traces, held, default=np.count_nonzero(variances, axis=-1))
