"""The textbook linear analysis: canonical functions, coefficients and distances."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial.distance import pdist

from discrim.core.arrays import squared_norms
from discrim.core.errors import name_columns
from discrim.gaussian.model import Model
from discrim.gaussian.recipe import Recipe
from discrim.gaussian.screening import Columns, screen, screen_together
from discrim.moments.moments import Moments
from discrim.stats.significance import ChiSquareTest, FTest, UndefinedError


@dataclass(frozen=True, eq=False)
class Textbook:
    """What follows from the class means and the unshrunk pooled covariance, S = W / v."""

    model: Model  # the linear model of the columns kept
    kept: np.ndarray  # False for a constant column, and for one that earlier columns determine

    @classmethod
    def of(cls, moments: Moments) -> Self:
        """Leave out the columns that add nothing. Raise UndefinedError if W is still singular."""
        columns = screen_together(moments.pooled(), screen(moments))
        cause = _why_singular(moments, columns)
        if cause:
            raise UndefinedError(f"The within-group covariance is singular: {cause}.")
        kept = moments if columns.keep.all() else moments.select(columns.keep)
        return cls(Model(kept, Recipe(shrinkage=0.0)), columns.keep)

    @property
    def moments(self) -> Moments:
        """The moments of the columns kept."""
        return self.model.moments

    @property
    def sizes(self) -> tuple[int, int, float]:
        """p, q = K - 1 and v = N - K."""
        moments = self.moments
        return moments.n_features, len(moments.classes) - 1, moments.degrees_of_freedom()

    @property
    def deviations(self) -> np.ndarray:
        """The pooled standard deviations."""
        return np.sqrt(self.moments.squares / self.moments.degrees_of_freedom())

    @cached_property
    def tolerances(self) -> np.ndarray:
        """1 - R^2 of each column on all the others, within classes."""
        return 1 / squared_norms(self._whiten(np.diag(self.deviations)))

    @property
    def eigenvalues(self) -> np.ndarray:
        """The eigenvalues of W^-1 B, largest first."""
        return self.model.canonical.between / self.moments.degrees_of_freedom()

    @property
    def correlations(self) -> np.ndarray:
        """The canonical correlations."""
        return np.sqrt(self.eigenvalues / (1 + self.eigenvalues))

    def partial(self) -> FTest[np.ndarray]:
        """Test what each column adds to all the others: Wilks' partial lambda, and F to remove."""
        p, q, v = self.sizes
        # lambda_j = (T^-1)_jj / (W^-1)_jj, and T^-1 = W^-1 - A diag(correlations^2) A' / v.
        explained = self.tolerances * squared_norms(self.standardized * self.correlations)
        rest = np.maximum(1 - explained, 1 / (1 + self.eigenvalues[0]))
        return FTest(rest, explained / rest * (v - p + 1) / q, q, v - p + 1)

    def partial_wilks(self, columns: list[int]) -> float:
        """Return Wilks' lambda with some columns over that without them."""
        # As in `partial`, with determinants of blocks in place of diagonal elements.
        units = np.zeros((len(columns), len(self.deviations)))
        units[range(len(columns)), columns] = self.deviations[columns]
        whitened = self._whiten(units)
        loadings = (self.standardized * self.correlations)[columns]
        explained = loadings.T @ np.linalg.solve(whitened @ whitened.T, loadings)
        rest = np.linalg.det(np.eye(len(explained)) - explained)
        return float(max(rest, np.prod(1 / (1 + self.eigenvalues))))

    def bartlett(self) -> ChiSquareTest[np.ndarray]:
        """Test, for each j, that functions j onward separate nothing, by Wilks' lambda."""
        p, q, v = self.sizes
        j = np.arange(len(self.eigenvalues))
        logs = np.log1p(self.eigenvalues)[::-1].cumsum()[::-1]
        return ChiSquareTest(np.exp(-logs), (v - (p - q + 1) / 2) * logs, (p - j) * (q - j))

    @property
    def raw(self) -> np.ndarray:
        """The canonical coefficients A, of shape (p, r), scaled so that A'SA = I."""
        return self.model.canonical.projection.linear.T

    @property
    def constants(self) -> np.ndarray:
        """The constants that give the canonical scores a mean of zero."""
        return -self.moments.grand_mean[0] @ self.raw

    @property
    def standardized(self) -> np.ndarray:
        """The coefficients of the columns when these have a pooled standard deviation of 1."""
        return self.raw * self.deviations[:, None]

    @cached_property
    def structure(self) -> np.ndarray:
        """The within-class correlations of the columns with the scores: SA over the deviations."""
        covariances = self.moments.within @ self.raw / self.moments.degrees_of_freedom()
        return covariances / self.deviations[:, None]

    @property
    def total_deviations(self) -> np.ndarray:
        """The standard deviations of all the rows together."""
        N = self.moments.counts.sum()
        return np.sqrt(self.moments.variances * N / (N - 1))

    @property
    def total_structure(self) -> np.ndarray:
        """The correlations of the columns with the scores over all rows. TA = WA (1 + roots)."""
        N, v = self.moments.counts.sum(), self.moments.degrees_of_freedom()
        ratios = self.deviations / self.total_deviations
        return self.structure * ratios[:, None] * np.sqrt((1 + self.eigenvalues) * v / (N - 1))

    @property
    def between_structure(self) -> np.ndarray:
        """The correlations of the class means with the centroids; NaN where either are equal."""
        roots = np.sqrt(self.moments.counts)[:, None]
        means, centroids = roots * self.moments.centred_means, roots * self.centroids
        lengths = np.sqrt(np.outer(squared_norms(means.T), squared_norms(centroids.T)))
        return means.T @ centroids / np.where(lengths > 0, lengths, np.nan)

    @property
    def centroids(self) -> np.ndarray:
        """The scores of the class means, of shape (K, r)."""
        return self.model.canonical.centroids

    def classification_functions(self) -> tuple[np.ndarray, np.ndarray]:
        """Return S^-1 m_k, of shape (K, p), and -m_k' S^-1 m_k / 2, which lacks the log prior."""
        whitened = self._whiten(self.moments.means)
        coefficients = self.model.estimate.covariance.pull_back(whitened[None])[0]
        return coefficients, -squared_norms(whitened) / 2

    def distances(self) -> FTest[np.ndarray]:
        """Test each pair of means by Hotelling's T^2, in the order of `numpy.triu_indices`.

        The value is the squared Mahalanobis distance.
        """
        p, q, v = self.sizes
        a, b = (self.moments.counts[k] for k in np.triu_indices(q + 1, 1))
        squared = pdist(self.centroids, "sqeuclidean")
        return FTest(squared, squared * a * b / (a + b) * (v - p + 1) / (v * p), p, v - p + 1)

    def _whiten(self, rows: np.ndarray) -> np.ndarray:
        return self.model.estimate.covariance.whiten(rows[None])[0]


def _why_singular(moments: Moments, columns: Columns) -> str | None:
    """Say why W is singular even without the constant and redundant columns, if it is."""
    N, K = moments.counts.sum(), len(moments.classes)
    p = columns.keep.sum()
    if p == 0:
        return "no column varies"
    if columns.too_few_rows or p > N - K:
        return f"{N:,.10g} rows in {K:,} groups are too few for {p:,} variables"
    if columns.floor.any():
        where = name_columns(np.flatnonzero(columns.floor), moments.names)
        return f"the groups differ along {where} with no variance within them"
    return None
