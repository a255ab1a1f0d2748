"""Shrunk LDA of a kernel's features, from the kernel matrix K of the rows and without the features.

The covariance is c (W + ridge I), where c = (1-g) / v. Let Y hold the class indicators, and

    R = (K + ridge I)^-1        S = (Y'RY)^-1        A = SY'R

With H the inverse of the covariance, m the class means and d_i a row less its own,

    m' H phi(x) = A k(x) / (c ridge)        m' H m = (S / ridge - 1 / counts) / c
    m' H d_i = (Y_i / counts - A_i) / c     d_i' H d_i = (1 - 1 / count_i - ridge Q_ii) / c

where Q = R - RYA. So one inverse serves a fit, and one spectrum of K all labellings of the rows.
The rows have no weights, and each class has two or more.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import reciprocal, squared_norms
from discrim.core.linalg import add_diagonal, diagonal, eigen, inverse_cholesky
from discrim.gaussian.calibration import Calibration
from discrim.gaussian.canonical import signs_of
from discrim.gaussian.learning.held_out import HeldOut
from discrim.gaussian.learning.left_out import distances_without, evidence_of, trace_of
from discrim.gaussian.learning.temperature import calibration_of
from discrim.gaussian.recipe import Recipe
from discrim.kernel.features import is_spanned

# Nearer to 0 or 1 than this, a shrinkage leaves the formulas too few digits.
_MARGIN = 1e-4

# From Y', of shape (P, K, n), and the ridges, (P, 1, 1), to Y'R and the diagonal of R, (P, 1, n).
Inverse: TypeAlias = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def is_moderate(shrinkage: float) -> bool:
    """Tell whether the formulas keep their digits."""
    return _MARGIN <= shrinkage <= 1 - _MARGIN


def has_neighbours(gram: np.ndarray) -> bool:
    """Tell whether most rows are alike to others. If not, held-out margins are mostly rounding."""
    own = diagonal(gram)
    alike = squared_norms(gram) > (1 + tolerances.CLEAR * tolerances.EPSILON) * own**2
    return bool((alike.mean(axis=-1) > 0.5).all())


class Dual(NamedTuple):
    """The models of P labellings with the same class counts."""

    weights: np.ndarray  # (P, K, n): m' H phi(x) is their product with k(x)
    means: np.ndarray  # (P, K, K): m' H m
    products: np.ndarray  # (P, K, n): m' H d
    lengths: np.ndarray  # (P, 1, n): d' H d
    share: float  # c

    @classmethod
    def of(
        cls, Y: np.ndarray, within: np.ndarray, rank: int, recipe: Recipe, inverse: Inverse
    ) -> Self:
        """Take Y', the trace of W for each labelling, and the number of features."""
        K, n = Y.shape[-2:]
        counts = Y[0].sum(axis=-1, keepdims=True)
        g = float(recipe.shrinkage)
        c = (1 - g) / (n - recipe.ddof * K)
        ridge = g / (1 - g) * within[:, None, None] / rank
        YR, R_ii = inverse(Y, ridge)
        S = np.linalg.inv(YR @ Y.mT)
        A = S @ YR
        Q_ii = R_ii - np.sum(A * YR, axis=-2, keepdims=True)
        means = (S / ridge - np.eye(K) / counts) / c
        lengths = (1 - (1 / counts.T) @ Y - ridge * Q_ii) / c
        return cls(A / (c * ridge), means, (Y / counts - A) / c, lengths, c)

    @classmethod
    def of_matrix(cls, gram: np.ndarray, codes: np.ndarray, recipe: Recipe) -> Self:
        """Fit one labelling, given a kernel matrix of full rank."""

        def inverse(Y: np.ndarray, ridge: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            root = inverse_cholesky(add_diagonal(gram, ridge.item()))
            return Y @ root.T @ root, squared_norms(root, axis=-2)[None, None]

        Y = _indicators(codes[None])
        between = np.vecdot(Y @ gram, Y) / Y.sum(axis=-1)
        return cls.of(Y, gram.trace() - between.sum(axis=-1), len(gram), recipe, inverse)

    def canonical(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the first model's axes, as weights (n, K-1) on k(x), and their centroids."""
        roots = np.sqrt(counts)[:, None]
        centring = roots * (np.eye(len(counts)) - counts / counts.sum())
        between, vectors = eigen(centring @ self.means[0] @ centring.T)
        lengths, vectors = np.sqrt(between[:0:-1]), vectors[:, :0:-1]
        centroids = vectors * lengths / roots
        axes = (centring @ self.weights[0]).T @ vectors * reciprocal(lengths)
        signs = signs_of(centroids)
        return axes * signs, centroids * signs

    def calibration(self, held: HeldOut, places: np.ndarray) -> Calibration:
        """Calibrate each model on the rows `held`, which have these `places`, (P, m), under it."""
        length = np.take_along_axis(self.lengths, places[:, None], -1)[:, 0]
        products = np.take_along_axis(self.products, places[:, None], -1)
        along = (length + held.own(products))[:, None, :] - products
        squares = diagonal(self.means)
        apart = squares[:, :, None] + squares[:, None, :] - 2 * self.means
        losses = self.share * held.removed * held.stretch
        shrunk = np.ones(1)
        distances = distances_without(length, along, apart[..., held.codes], losses, shrunk, held)
        evidence = evidence_of(distances, None, trace_of(held.own(distances), held), held)
        return calibration_of(evidence, held)


@dataclass(frozen=True, eq=False)
class DualRelabelled:
    """One fold of T tables, which serves a permutation test as `Relabelled` does."""

    values: np.ndarray  # (T, n): of K, and zero in the directions that have no feature
    vectors: np.ndarray  # (T, n, n)
    test: np.ndarray  # (T, m, n): k(x), without its part in those directions
    held: HeldOut  # the rows once they are sorted by class
    recipe: Recipe

    @classmethod
    def of(
        cls, grams: np.ndarray, test: np.ndarray, counts: np.ndarray, recipe: Recipe
    ) -> Self | None:
        """Return None unless every feature varies, as a fit does not count the others."""
        if not has_neighbours(grams):
            return None
        values, vectors = np.linalg.eigh(grams)
        spanned = is_spanned(values)
        constant = len(grams[0]) * vectors.var(axis=-2) < tolerances.RANK
        if (spanned & constant).any() or not spanned.any(axis=-1).all():
            return None
        test = (test @ vectors * spanned[:, None, :]) @ vectors.mT
        held = HeldOut.by_class(counts)
        return cls(values * spanned, vectors, test, held, recipe)

    def log_densities(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores, (T, P, rows, K), and which of the P labellings need a refit."""
        with np.errstate(all="ignore"):
            tables = zip(self.values, self.vectors, self.test, strict=True)
            scores = np.stack([self._scores(codes, *table) for table in tables])
        unsafe = ~np.isfinite(scores).all(axis=(0, 2, 3))
        scores[:, unsafe] = 0
        return scores, unsafe

    def _scores(
        self, codes: np.ndarray, values: np.ndarray, vectors: np.ndarray, test: np.ndarray
    ) -> np.ndarray:
        Y = _indicators(codes)
        along = _times(Y, vectors)
        within = values.sum() - (along**2 @ values) @ (1 / self.held.counts)
        # A labelling that all but matches the features leaves their scatter to rounding.
        within[within < tolerances.LOADING * values.sum()] = np.nan

        def inverse(_: np.ndarray, ridge: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            precisions = 1 / (values + ridge)
            return _times(along * precisions, vectors.T), _times(precisions, vectors.T**2)

        dual = Dual.of(Y, within, int(np.count_nonzero(values)), self.recipe, inverse)
        scores = _times(dual.weights, test.T).mT - diagonal(dual.means)[:, None, :] / 2
        if not self.recipe.calibrate:
            return np.asarray(scores)
        return np.asarray(dual.calibration(self.held, codes.argsort(kind="stable"))(scores))


def _indicators(codes: np.ndarray) -> np.ndarray:
    return 1.0 * (codes[:, None, :] == np.arange(codes.max() + 1)[:, None])


def _times(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Return AB for a stack A in one product, rather than many small ones."""
    return (A.reshape(-1, len(B)) @ B).reshape(*A.shape[:-1], -1)
