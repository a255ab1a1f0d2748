"""The rows that are left out, one at a time, to see how a model does on rows that are new to it.

Copies of a row leave together. No choice depends on the order of rows or columns, or on units.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import as_float, is_sparse, like, reciprocal, take, to_host, total
from discrim.core.blocks import block, block_size, spans
from discrim.core.rows import Rows, class_sums
from discrim.core.types import Array
from discrim.gaussian.screening import screen
from discrim.moments.moments import Moments

# More rows than this would change no choice. With many classes or columns, fewer must do.
_MOST_ROWS, _FEWEST_ROWS = 1000, 200
_MOST_SCORES, _MOST_CELLS = 2**15, 2**22
# Rows that differ from the most usual one in so few columns often coincide by chance.
_ALIKE = 5
# Rows whose standardised values project this close together are equal.
_SAME = 1e-11


@dataclass(frozen=True, eq=False)
class HeldOut:
    """n training rows. Arrays are on the host, and may have the batch axes of the moments."""

    positions: np.ndarray  # (n,): among all the rows
    codes: np.ndarray  # (n,)
    weights: np.ndarray  # (..., n): as evidence, of which a distinct row is worth about one
    removed: np.ndarray  # (..., n): the weight that leaves with each row
    counts: np.ndarray  # (K,): of all the rows
    effective: np.ndarray  # (..., K): so many independent rows would give as noisy a mean
    distinct: np.ndarray  # (..., 1): the number of rows that differ
    complete: bool  # these are all the rows, and not a sample
    # (..., 1): some column tells the classes apart without any spread, as a 0/1 one may by chance
    flagged: Array = np.False_

    @classmethod
    def of(cls, rows: Rows, profile: "Profile") -> Self:
        """Take rows that all have weight: every one, or a sample of many."""
        codes, weights, counts = to_host(rows.codes), rows.frequencies, rows.counts
        removed = _weight_of_equals(profile.keys, codes, weights)
        distinct = np.sum(weights / removed, axis=-1, keepdims=True)
        if removed.max() > 1:
            removed = np.where(_coincide(rows, profile), np.minimum(removed, 1), removed)
        squares = class_sums((weights * removed)[..., None], codes, len(counts))[..., 0]
        effective = counts**2 * reciprocal(squares)
        share = most_rows(len(counts), rows.X.shape[-1]) / distinct
        used = (profile.lengths * 1e3) % 1 < share  # a lottery that equal rows win together
        used &= removed < (1 - tolerances.LOADING) * counts[codes]  # the class must remain
        at = np.flatnonzero(used.reshape(-1, len(codes)).any(axis=0))
        worth = used * weights * counts.sum() / total(squares, -1)
        complete = bool(share.min() >= 1)
        return cls(
            at,
            codes[at],
            worth[..., at],
            (used * removed)[..., at],
            counts,
            effective,
            distinct,
            complete,
        )

    @classmethod
    def among(cls, rows: Rows, moments: Moments) -> Self:
        """Do the same, given the moments of the rows."""
        variances = moments.variances * screen(moments).keep
        return cls.of(rows, Profile.of(rows, moments.grand_mean, variances[..., None, :]))

    @classmethod
    def by_class(cls, counts: np.ndarray) -> Self:
        """Take distinct rows without weights, all of them, sorted by class."""
        codes = np.arange(len(counts)).repeat(counts.astype(np.intp))
        ones, counts = np.ones(len(codes)), counts.astype(float)
        return cls(
            np.arange(len(codes)), codes, ones, ones, counts, counts, total(counts, -1), True
        )

    @cached_property
    def single(self) -> Self:
        """The same in single precision, which a choice among candidates can make do with."""
        numbers = "weights", "removed", "counts", "effective"
        return replace(self, **{name: getattr(self, name).astype(np.float32) for name in numbers})

    def pick(self, X: Array) -> Array:
        """Take these rows from all."""
        return X if len(self.positions) == X.shape[-2] else take(X, self.positions, -2)

    @property
    def size(self) -> np.ndarray:
        """The number of independent rows in all, of shape (..., 1)."""
        return total(self.effective, -1)

    @cached_property
    def member(self) -> np.ndarray:
        """The class indicators, of shape (K, n)."""
        return self.codes == np.arange(len(self.counts))[:, None]

    @cached_property
    def stretch(self) -> np.ndarray:
        """A row lies so many times farther from the mean of the others than from that of all."""
        n = self.counts[self.codes]
        return n / (n - self.removed)

    @cached_property
    def noise(self) -> np.ndarray:
        """The variance of each class mean that a row meets, over that of a row: (..., K, n)."""
        whole = reciprocal(self.effective)
        share = self.removed / self.counts[self.codes]
        own = np.maximum(whole[..., self.codes] - share**2, 0) * self.stretch**2
        return np.where(self.member, own[..., None, :], whole[..., None])

    def own(self, values: np.ndarray) -> np.ndarray:
        """Take each row's value for its own class: (..., K, n) to (..., n)."""
        return values[..., self.codes, np.arange(len(self.codes))]

    @cached_property
    def one_rival(self) -> bool:
        """Whether there are just two classes, so that one gap says all about a row."""
        return len(self.counts) == 2 and bool(self.counts.all())

    def gaps(self, values: np.ndarray) -> np.ndarray:
        """Subtract each row's value for its own class. With `one_rival`, keep the other alone."""
        if self.one_rival:
            return (values[..., 1:, :] - values[..., :1, :]) * self._signs.astype(values.dtype)
        return values - self.own(values)[..., None, :]

    @cached_property
    def _signs(self) -> np.ndarray:
        return 1 - 2 * self.codes

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Sum over the last axis, which is kept."""
        return np.vecdot(values, self.weights)[..., None]

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Average over the last axis, which is kept."""
        return self.sum(values) * self._share

    @cached_property
    def _share(self) -> np.ndarray:
        return reciprocal(total(self.weights, -1))


def most_rows(classes: int, columns: int) -> int:
    """Return the number of rows that are enough to hold out."""
    return max(_FEWEST_ROWS, min(_MOST_ROWS, _MOST_SCORES // classes, _MOST_CELLS // columns))


@dataclass(frozen=True, eq=False)
class Profile:
    """What one pass over the standardised rows z tells, without their labels."""

    keys: np.ndarray  # (..., n): a projection, by which equal rows are found
    lengths: np.ndarray  # (..., n): |z|^2
    kurtosis: np.ndarray  # (..., 1, p): the mean of z^4

    @classmethod
    def of(cls, rows: Rows, centre: Array, variances: np.ndarray) -> Self:
        """Take rows that all have weight. A column whose variance is given as zero is ignored."""
        p = rows.X.shape[-1]
        scale = like(reciprocal(np.sqrt(variances)), centre)
        direction = like(np.random.default_rng(0).normal(size=p) / p**0.5, centre)
        shares = like(rows.frequencies / rows.counts.sum(), centre)
        if is_sparse(rows.X):
            return cls(*_sparse_sums(rows.X, centre[0] * scale[0], scale[0], direction, shares))

        def sums() -> Iterator[tuple[Array, Array, Array]]:
            for span in spans(rows.X.shape[-2], block_size(rows.X, 4 * p)):
                Z = as_float(block(rows.X, span)) - centre
                Z *= scale
                keys = Z @ direction
                Z *= Z
                lengths = total(Z, -1)[..., 0]
                Z *= Z
                yield to_host(keys), to_host(lengths), to_host(shares[None, span] @ Z)

        keys, lengths, fourth = zip(*sums(), strict=True)
        return cls(np.concatenate(keys, -1), np.concatenate(lengths, -1), np.sum(fourth, axis=0))


def _sparse_sums(
    X: Array, centre: np.ndarray, scale: np.ndarray, direction: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sum as if every cell were zero, and then add what the others change."""
    z = X.data * scale[X.indices] - centre[X.indices]
    # A column without a zero may lie far from it, and the terms would then cancel.
    centre = centre * (np.bincount(X.indices, minlength=len(centre)) < X.shape[0])
    zero = -centre[X.indices]

    def change(power: int) -> Array:
        return type(X)((z**power - zero**power, X.indices, X.indptr), shape=X.shape)

    lengths = change(2).sum(axis=1) + centre @ centre
    return change(1) @ direction, lengths, (shares @ change(4) + centre**4)[None]


def _coincide(rows: Rows, profile: Profile) -> np.ndarray:
    """Tell whether rows are so alike, as in a few categories, that equal ones are not copies."""
    X = rows.X
    usual = profile.lengths.argmin(axis=-1, keepdims=True)
    if is_sparse(X):
        differences = np.diff((X - X[usual.repeat(X.shape[0])]).indptr)
    else:
        X = to_host(X)
        row = np.take_along_axis(X, usual[..., None], -2)
        differences = np.count_nonzero(row != X, axis=-1)
    mean = differences @ rows.frequencies / rows.counts.sum()
    return (mean <= min(_ALIKE, X.shape[-1] / 2))[..., None]


def _weight_of_equals(keys: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return, for each row, the weight of all the rows that equal it in values and class."""
    if (np.diff(np.sort(keys)) > _SAME).all():  # which is usual, and much quicker to see
        return np.broadcast_to(weights, keys.shape)
    order = np.lexsort((keys, np.broadcast_to(codes, keys.shape)))
    gaps = np.diff(np.take_along_axis(keys, order, -1), prepend=-np.inf)
    first = (gaps > _SAME) | (np.diff(codes[order], prepend=-1) != 0)
    kind = first.cumsum()
    sums = np.empty(keys.shape)
    each = np.bincount(kind, weights[order].ravel())[kind].reshape(keys.shape)
    np.put_along_axis(sums, order, each, -1)
    return sums
