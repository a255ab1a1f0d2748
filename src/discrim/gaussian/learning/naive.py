"""The score of each held-out row under naive Bayes without it, by the formulas of `left_out`.

Each row has variances of its own, so the work is passes over the cells. Large classes are taken one
at a time and measured from their own means, which spares some of those.
"""

from collections.abc import Iterator

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import reciprocal, to_host, total
from discrim.core.blocks import HOST_CELLS, spans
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
_LARGE_CLASS = 2**15  # cells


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

    def blocks(group: np.ndarray, k: int | None) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield some rows, their residuals d, and their places x: from the mean of k, if given."""
        for some in spans(len(group), 1 + HOST_CELLS * K // means.size):
            rows = group[some]
            d = to_host(sample.residuals(rows))
            yield rows, d, (d + means.take(held.codes[rows], axis=-2) if k is None else d)

    def under_shared(group: np.ndarray, k: int | None) -> None:
        rivals = np.flatnonzero(np.arange(K) != k)
        centres = means if k is None else means[..., rivals, :] - means[..., k, None, :]
        squared = centres * centres
        for rows, d, x in blocks(group, k):
            left, share = without(d * d, k, rows, overwrite=True)
            H = np.divide(1, left, out=left)
            found = _dots(squared, H)
            Hx = np.multiply(H, x, out=H if x is d else None)
            length = _row_dots(Hx, x)
            found += length[..., None, :] - 2 * _dots(centres, Hx)
            distances[..., rivals[:, None], rows] = found / share[..., None, :]
            own[..., rows] = (length if x is d else _row_dots(H * d, d)) / share

    def under_own(group: np.ndarray, k: int | None) -> None:
        centres = means if k is None else means - means[..., k, None, :]
        slopes = precisions * centres
        apart = np.vecdot(slopes, centres)[..., None]
        for rows, d, x in blocks(group, k):
            squares = d * d
            lengths = _dots(precisions, squares if x is d else x * x)
            distances[..., rows] = lengths - 2 * _dots(slopes, x) + apart
            left, share = without(squares, k, rows)
            own[..., rows] = np.einsum("...j->...", np.divide(squares, left, out=squares)) / share
            own_logdet[..., rows] = without.logdet(left, share)

    score = under_shared if shared else under_own
    if n * means.size < _LARGE_CLASS * K * K:
        score(np.arange(n), None)
    else:
        for k in np.unique(held.codes).tolist():
            score(np.flatnonzero(held.codes == k), k)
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
        self.codes, self.shared = held.codes, shared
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
        self, squares: np.ndarray, k: int | None, rows: np.ndarray, overwrite: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take the squared residuals of rows, all of class k if given. One array serves every step.

        Return the variances as a product of two factors, of shapes (..., n, p) and (..., n).
        """
        classes = self.codes[rows] if k is None else slice(k, k + 1)
        own = ..., slice(None) if self.shared else classes, slice(None)
        after = np.multiply(squares, -self.losses[..., rows, :], out=squares if overwrite else None)
        after += self.before[own]
        shares = self.shares[..., rows]
        if shares.all() and (after > self.ample[own]).all():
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
