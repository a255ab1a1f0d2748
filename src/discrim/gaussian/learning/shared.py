"""Leaving rows out of one large covariance that the classes share, without its eigenvectors.

With H the inverse of the covariance, the scores need only d'Hd for each row d, and Hm for each
class mean m. Any factor of the covariance gives those.
"""

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal, solveh_banded

from discrim.core import tolerances
from discrim.core.arrays import on_host, reciprocal, squared_norms
from discrim.core.linalg import outer_scaled, tridiagonalize
from discrim.gaussian.covariance import Blend
from discrim.gaussian.estimate import Estimate
from discrim.gaussian.learning.held_out import HeldOut
from discrim.gaussian.learning.left_out import LeftOut, distances_without, evidence_of, trace_of
from discrim.gaussian.learning.sample import Sample
from discrim.moments.moments import Moments

LARGE = 800  # columns; with fewer, eigenvectors cost less than the solves that replace them


def is_one_matrix(moments: Moments) -> bool:
    """Tell whether the scatter is a single dense matrix, on the host."""
    is_dense = moments.kind == "pooled" and not moments.scatter.kept_as_rows
    return is_dense and on_host(moments.origin) and moments.origin.ndim == 2


def by_whitening(moments: Moments, estimate: Estimate, sample: Sample) -> LeftOut:
    """Score the rows under a covariance that is factored already. Its target must ignore them."""
    whiten = estimate.covariance.whiten
    rows = whiten(sample.residuals(slice(None))[None])[0]
    means = whiten(moments.centred_means[None])[0]
    g, share = estimate.shrinkage[None], estimate.blend.shared[None]
    length = squared_norms(rows)[None]
    return _left_out(rows, means, length, means[None], share, g, sample.held).pick(0)


class Tridiagonal:
    """Covariances (1-g) C + g T for any g, on axes where T is the identity and C is tridiagonal."""

    def __init__(self, moments: Moments, plain: Blend, target: np.ndarray, sample: Sample) -> None:
        """Take C as `plain`, and the diagonal of T, of shape (1, p)."""
        self.held, self.share = sample.held, plain.shared
        scale = reciprocal(np.sqrt(target[0]))
        C = outer_scaled(moments.within, scale * np.sqrt(self.share))
        unused = np.flatnonzero(scale == 0)
        C[unused, unused] = 1
        points = np.concatenate([moments.centred_means, sample.residuals(slice(None))]) * scale
        self.diagonal, self.beside, points = tridiagonalize(C, points)
        self.means, self.rows = np.split(points, [len(moments.counts)])
        least, most = self._eigenvalue(0), self._eigenvalue(len(scale) - 1)
        self.invertible = np.asarray(least > tolerances.RANK * most)
        self.diagonal -= min(least, 0)  # rounding must not leave a variance below zero

    def _eigenvalue(self, i: int) -> float:
        return float(eigvalsh_tridiagonal(self.diagonal, self.beside, "i", (i, i))[0])

    def left_out(self, g: np.ndarray) -> LeftOut:
        """Score the rows under V values of the shrinkage, of shape (V, 1).

        Unless C is `invertible`, a shrinkage of 0 has no scores, and gets those of 1.
        """
        g = np.where((g > 0) | self.invertible, g, 1.0)
        diagonal = (1 - g) * self.diagonal + g
        beside = (1 - g) * np.append(0, self.beside)
        bands = np.stack([beside, diagonal], axis=1)
        slopes = np.stack([solveh_banded(band, self.means.T).T for band in bands])
        length = _squared_lengths(diagonal, beside, self.rows)
        share = (1 - g) * self.share
        return _left_out(self.rows, self.means, length, slopes, share, g, self.held)


def _squared_lengths(diagonal: np.ndarray, beside: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return d'(LDL')^-1 d for V tridiagonal matrices and n rows d, by solving Lz = d."""
    length, z = np.zeros((2, len(diagonal), len(rows)))
    pivot = np.ones((len(diagonal), 1))
    for a, b, d in zip(diagonal.T[..., None], beside.T[..., None], rows.T, strict=True):
        multiplier = b / pivot
        pivot = a - multiplier * b
        z = d - multiplier * z
        length += z * z / pivot
    return length


def _left_out(
    rows: np.ndarray,
    means: np.ndarray,
    length: np.ndarray,
    slopes: np.ndarray,
    share: np.ndarray,
    g: np.ndarray,
    held: HeldOut,
) -> LeftOut:
    """Take d'Hd as `length`, (V, n), and Hm as `slopes`, (V, K, p).

    `share`, (V, 1), is the multiple of the scatter in each covariance.
    """
    V, K, p = slopes.shape
    products = (slopes.reshape(V * K, p) @ rows.T).reshape(V, K, -1)
    along = (length + held.own(products))[:, None, :] - products
    # m_k'H(m_k - m_a) and its mirror image add up to the distance between the two means.
    half = np.stack([slopes[:, k] @ (means[k] - means).T for k in range(K)], axis=1)
    apart = (half + half.mT).take(held.codes, axis=-1)
    c = share * held.removed * held.stretch
    distances = distances_without(length, along, apart, c, g, held)
    return evidence_of(distances, None, trace_of(held.own(distances), held), held)
