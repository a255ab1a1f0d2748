"""Nearest shrunken centroids (Tibshirani and others, 2002; ESL section 18.2), from moments."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from discrim.core.arrays import as_float, reciprocal, squared_norms
from discrim.core.blocks import spans
from discrim.gaussian.covariance import DiagonalCovariance
from discrim.gaussian.densities import Gaussians
from discrim.gaussian.estimate import require_freedom
from discrim.gaussian.screening import screen
from discrim.moments.moments import Moments

_PATH_LENGTH = 30
_BLOCK = 1500  # columns


@dataclass(frozen=True, eq=False)
class Centroids:
    """The standardised gaps d_kj between each class mean and the grand mean.

    d_kj = (mean_kj - mean_j) / (m_k (s_j + s_0)), with m_k^2 = 1/n_k - 1/N, the pooled standard
    deviations s_j, and their median s_0.
    """

    centre: np.ndarray  # (1, p): the grand mean
    spread: np.ndarray  # (1, p): how far from it rows usually lie
    deviations: np.ndarray  # (p,): s_j + s_0, or zero for a constant column
    errors: np.ndarray  # (K, 1): m_k
    gaps: np.ndarray  # (K, p): d_kj, or zero for a column that `most` leaves out
    noise: np.ndarray  # (p,): s_j / (s_j + s_0), the standard error of a gap
    least: float = 0.0  # the largest gap that it leaves out

    @classmethod
    def of(cls, moments: Moments, keep_dead: bool = False, most: int | None = None) -> Self:
        """Standardise the means of the `most` columns of largest gaps; of equals, the first."""
        columns = screen(moments, keep_dead)
        counts = moments.counts[:, None]
        s = np.sqrt(columns.squares / require_freedom(moments, columns, 1) + columns.floor)
        deviations = (s + _quantiles(s[columns.keep], 0.5)) * columns.keep if s.any() else s
        errors = np.sqrt(np.maximum(reciprocal(counts) - 1 / counts.sum(), 0))
        gaps = moments.centred_means * reciprocal(errors * deviations)
        spread = (s + columns.reach)[None]
        noise = s * reciprocal(deviations)
        least = 0.0
        if most:
            sizes = np.abs(gaps).max(axis=0)
            left_out = np.argsort(-sizes, kind="stable")[most:]
            gaps[:, left_out] = 0
            least = float(sizes[left_out].max(initial=0))
        return cls(moments.grand_mean, spread, deviations, errors, gaps, noise, least)

    def thresholds(self) -> np.ndarray:
        """Return thresholds from zero up to the one that leaves no column."""
        # Noise lies below 5 or so, and the steps must stay fine there however large the signal.
        return np.sinh(np.linspace(0, np.arcsinh(np.abs(self.gaps).max() / 3), _PATH_LENGTH)) * 3

    def support(self, threshold: float) -> np.ndarray:
        """Tell which columns survive the threshold."""
        return (np.abs(self.gaps) > threshold).any(axis=0)

    def bias(self, thresholds: np.ndarray) -> np.ndarray:
        """Return what the noise that survives each threshold takes from the scores: (V, K)."""
        errors = _quantiles(self.noise, (np.arange(32) + 0.5) / 32)
        z = thresholds[:, None] * reciprocal(errors)
        cut = thresholds.clip(self.least)[:, None] * reciprocal(errors)
        # The mean square of a standard normal variable, zero up to the cut and less z beyond it.
        density = np.exp(-cut * cut / 2) / np.sqrt(2 * np.pi)
        surviving = 2 * ((1 + z * z) * ndtr(-cut) + (cut - 2 * z) * density)
        squares = len(self.noise) * np.mean(errors**2 * surviving, axis=-1, keepdims=True)
        return squares * self.errors.T**2 / 2

    def scores(self, X: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """Score a few rows under each threshold: (V, K, n).

        Columns are taken in blocks of like gaps, each under only the thresholds that it survives.
        """
        (K, p), n = self.gaps.shape, len(X)
        sizes = np.abs(self.gaps).max(axis=0)
        order = np.argsort(-sizes)
        gaps = self.gaps.take(order, axis=1)
        Z = as_float(X.take(order, axis=1))
        Z -= self.centre.take(order, axis=1)
        Z *= reciprocal(self.deviations[order])
        scores = np.zeros((len(thresholds), K, n))
        for some in spans(p, _BLOCK):
            survived = np.flatnonzero(thresholds < sizes[order[some.start]])
            shrunk = _shrunk(gaps[:, some], thresholds[survived, None, None])
            along = shrunk.reshape(-1, some.stop - some.start) @ Z[:, some].T
            squares = squared_norms(shrunk)[..., None]
            scores[survived] += along.reshape(-1, K, n) - self.errors * squares / 2
        return np.asarray(self.errors * scores)

    def gaussians(self, threshold: float | np.ndarray) -> Gaussians:
        """Return the densities about the soft-thresholded means; thresholds may have batch axes."""
        covariance = DiagonalCovariance(reciprocal(self.deviations)[None])
        rank = np.asarray(np.count_nonzero(self.deviations))
        means = _shrunk(self.gaps, threshold) * self.errors * self.deviations
        return Gaussians(self.centre, means, covariance, self.spread, rank)


def _quantiles(values: np.ndarray, shares: np.ndarray | float) -> np.ndarray:
    """Return what `np.quantile` does, in a fifth of the time."""
    ordered = np.sort(values)
    places = np.multiply(shares, len(values) - 1)
    below, above = ordered[np.floor(places).astype(int)], ordered[np.ceil(places).astype(int)]
    return np.asarray(below + (above - below) * (places % 1))


def _shrunk(gaps: np.ndarray, threshold: float | np.ndarray) -> np.ndarray:
    return np.asarray(gaps - gaps.clip(-threshold, threshold))
