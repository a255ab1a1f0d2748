"""SciPy's distributions, whose conventions differ, as log densities of rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Known:
    """A SciPy distribution with no parameter left to fit."""

    distribution: Any
    n_features: int
    discrete: bool  # it gives probabilities rather than densities

    @staticmethod
    def accepts(candidate: object) -> bool:
        """Tell a distribution from an estimator."""
        return hasattr(candidate, "logpdf") or hasattr(candidate, "logpmf")

    @classmethod
    def of(cls, distribution: Any) -> Self:
        """Learn the dimension from one draw, since SciPy would broadcast a wrong one in silence."""
        discrete = hasattr(distribution, "logpmf")
        if hasattr(distribution, "rvs"):
            draw = distribution.rvs(random_state=0)
        elif hasattr(distribution, "resample"):  # gaussian_kde
            draw = distribution.resample(1, seed=0)
        else:  # Normal, Binomial and their like have both methods
            draw = distribution.sample(rng=0)
            discrete = hasattr(distribution, "pmf") and bool(np.all(distribution.pmf(draw) > 0))
        return cls(distribution, np.size(draw), discrete)

    def score_samples(self, X: np.ndarray) -> np.ndarray:
        """Return the log density, or log probability, of each row."""
        law = self.distribution
        log = law.logpmf if self.discrete else law.logpdf
        if hasattr(law, "support"):  # univariate; with array parameters, independent columns
            values = log(X)
            return np.where(np.isneginf(values).any(axis=1), -np.inf, values.sum(axis=1))
        by_columns = type(law).__name__ in ("dirichlet_frozen", "gaussian_kde")
        return np.reshape(log(X.T if by_columns else X), len(X))
