"""Missing cells, filled with what the leading principal components expect of them.

This is probabilistic PCA of the standardised columns. It ignores the labels, so a filled cell can
carry no label into a fold, and it serves wide rows without a p x p matrix.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from discrim.core.arrays import reciprocal, squared_norms
from discrim.core.blocks import block_size, spans
from discrim.core.rows import Rows
from discrim.gaussian.incomplete.gaps import with_gaps
from discrim.moments.moments import Moments
from discrim.pls.latent import Totals

_MOST_FACTORS = 20
_POWER_STEPS = 4
_MOST_ROUNDS = 20
_SETTLED = 2e-3  # the usual change of a filled cell, in standard deviations
_LEAST_NOISE = 1e-9
_LONG_ROW = 300  # with more columns, a row is worth a product of its own


@dataclass(frozen=True, eq=False)
class Filler:
    """z = factors' u + noise, for standardised rows z and standard normal u."""

    centre: np.ndarray  # (p,)
    deviations: np.ndarray  # (p,)
    factors: np.ndarray  # (k, p)
    noise: float  # its variance

    @classmethod
    def of(cls, totals: Totals) -> Self:
        """Find the leading axes by subspace iteration."""
        rows = round(totals.moments.counts.sum())
        deviations = np.sqrt(totals.variances)
        p = max(int(np.count_nonzero(deviations)), 1)
        k = max(0, min(_MOST_FACTORS, p - 1, rows // 4))
        times = totals.operator(reciprocal(np.sqrt(totals.squares)))
        axes = np.random.default_rng(0).standard_normal((min(k + 10, p), len(deviations)))
        for _ in range(_POWER_STEPS):
            axes = np.linalg.qr(times(axes).T).Q.T
        values, vectors = np.linalg.eigh(times(axes) @ axes.T)
        values, vectors = values[::-1][:k], vectors[:, ::-1][:, :k]
        # Wide rows put all the noise into fewer axes than columns, so each has more of it.
        rest = max(p - values.sum(), 0)
        level = rest / max(min(p, rows - 1) - k, 1)
        strengths = (values - level).clip(0)
        noise = max((p - strengths.sum()) / p, _LEAST_NOISE)
        factors = np.sqrt(strengths)[:, None] * (vectors.T @ axes)
        return cls(totals.moments.grand_mean[0], deviations, factors, noise)

    def __call__(
        self, X: np.ndarray, linear: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fill the gaps. Also return the variance that they leave in `linear` functions, summed."""
        X, variances = X.copy(), np.zeros(len(X))
        L = self.factors
        B = np.zeros((0, X.shape[1])) if linear is None else linear * self.deviations
        incomplete = np.flatnonzero(np.isnan(X).any(axis=1))
        copies = 4 + len(B) + (0 if X.shape[1] > _LONG_ROW else len(L))
        size = block_size(X, X.shape[1] * copies)
        for some in spans(len(incomplete), size) if len(incomplete) else ():
            rows = incomplete[some]
            missing = np.isnan(X[rows])
            Z = np.where(missing, 0, X[rows] - self.centre) * reciprocal(self.deviations)
            precision = self._observed_products(missing) + self.noise * np.eye(len(L))
            unknown = B * missing[:, None]
            along = L @ unknown.mT
            solved = np.linalg.solve(precision, np.concatenate([(Z @ L.T)[..., None], along], -1))
            expected = self.centre + solved[..., 0] @ L * self.deviations
            X[rows] = np.where(missing, expected, X[rows])
            shared = np.sum(along * solved[..., 1:], axis=(1, 2))
            variances[rows] = self.noise * (squared_norms(unknown).sum(axis=1) + shared)
        return X, variances

    def _observed_products(self, missing: np.ndarray) -> np.ndarray:
        """Return LL' over the columns that each row has, for the factors L."""
        L = self.factors
        if L.shape[1] <= _LONG_ROW:
            return (L * ~missing[:, None]) @ L.T

        def of_row(gaps: np.ndarray) -> np.ndarray:
            if 2 * np.count_nonzero(gaps) > len(gaps):
                return L[:, ~gaps] @ L[:, ~gaps].T
            return self._products - L[:, gaps] @ L[:, gaps].T

        return np.array([of_row(gaps) for gaps in missing])

    @cached_property
    def _products(self) -> np.ndarray:
        return self.factors @ self.factors.T


def filled(rows: Rows) -> Rows:
    """Fill the gaps of rows that all have weight, and refine the components in turn."""
    X = with_gaps(rows.X, rows.names)
    missing = np.isnan(X)
    weights = rows.frequencies
    origin = np.nan_to_num(np.fmin.reduce(X))  # this leaves a constant column no rounding
    means = origin + weights @ np.where(missing, 0, X - origin) * reciprocal(weights @ ~missing)
    unlabelled = replace(rows, codes=np.zeros_like(rows.codes), classes=rows.classes[:1])
    guess = np.where(missing, means, X)
    for _ in range(_MOST_ROUNDS):
        moments = Moments.of(replace(unlabelled, X=guess), "pooled")
        filler = Filler.of(Totals.of(moments))
        before, guess = guess, filler(X)[0]
        change = weights @ squared_norms((guess - before) * reciprocal(filler.deviations))
        if change <= _SETTLED**2 * (weights @ missing.sum(axis=1)):
            break
    return replace(rows, X=guess)
