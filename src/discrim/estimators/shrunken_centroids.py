"""Nearest shrunken centroids."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import numpy as np

from discrim.core.arrays import Array, off_device
from discrim.core.decision import Decision
from discrim.core.parameters import check_number
from discrim.core.rows import Rows, require_two_classes
from discrim.estimators.base import RULES, BayesRuleClassifier
from discrim.gaussian.centroids import Centroids
from discrim.gaussian.densities import Form, evaluate
from discrim.gaussian.shrinkage.brier import brier_scores, largest_good
from discrim.moments.gather import summarize
from discrim.moments.moments import Moments, require_moments


class ShrunkenCentroids(BayesRuleClassifier):
    """Diagonal LDA whose class means are shrunk to the grand mean, which drops most columns.

    It suits data with far more columns than rows, of which few tell the classes apart. The columns
    should share a unit, as gene expressions do: the median standard deviation is added to each.

    Parameters
    ----------
    threshold : float or "auto", default="auto"
        How many standard errors each class mean moves towards the grand mean. "auto" takes the
        best of 30 values by the Brier score in five-fold cross-validation.
    priors : None, "equal", sequence or mapping by label, default=None
    costs : array of shape (K, K) or mapping by (true, predicted) pair, optional
        Both as in `LDA`.

    Attributes
    ----------
    threshold_ : float
        The threshold in use.
    thresholds_, cv_scores_ : ndarray of shape (30,)
        The thresholds that "auto" tried, and their Brier scores; lower is better.
    moments_ : Moments

    Examples
    --------
    >>> import numpy as np
    >>> from discrim import ShrunkenCentroids
    >>> X, y = np.random.default_rng(0).normal(size=(40, 1000)), np.arange(40) % 2
    >>> X[:, :3] += 3 * y[:, None]
    >>> ShrunkenCentroids(threshold=2).fit(X, y).get_support(indices=True)
    array([0, 1, 2])
    """

    def __init__(
        self, threshold: float | str = "auto", priors: Any = None, costs: Any = None
    ) -> None:
        self.threshold = threshold
        self.priors = priors
        self.costs = costs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit, and choose the threshold if asked to. The arguments are those of `LDA.fit`."""
        check_number("threshold", self.threshold, 0.0, others=["auto"])
        if self.threshold != "auto":
            return self.fit_moments(summarize(off_device(X), y, sample_weight, "diagonal"))
        rows = Rows.read(off_device(X), y, sample_weight).without_weightless_classes()
        require_two_classes(rows.classes)
        moments = Moments.of(rows, "diagonal")
        thresholds = Centroids.of(moments).thresholds()

        def path(training: Moments) -> Iterator[Form]:
            centroids = Centroids.of(training)
            return (centroids.gaussians(threshold).linear for threshold in thresholds)

        scores = brier_scores(rows, moments, path, sharpness=(1, 3, 9, 27))
        self._solve(moments, float(largest_good(thresholds, scores)))
        self.thresholds_, self.cv_scores_ = thresholds, scores
        return self

    def fit_moments(self, moments: Moments) -> Self:
        """Fit from the result of `summarize`, at a given threshold: "auto" needs the rows."""
        check_number("threshold", self.threshold, 0.0, others=["auto"])
        if isinstance(self.threshold, str):
            raise ValueError(
                "threshold='auto' needs the rows, so only fit takes it. Give a number."
            )
        require_moments(moments)
        return self._solve(moments, float(self.threshold))

    def _solve(self, moments: Moments, threshold: float) -> Self:
        centroids = Centroids.of(moments)
        self._decision = Decision.resolve(self.priors, self.costs, moments.classes, moments.counts)
        self._gaussians, self._support = (
            centroids.gaussians(threshold),
            centroids.support(threshold),
        )
        self.moments_, self.classes_, self.threshold_ = moments, moments.classes, threshold
        for name in ("thresholds_", "cv_scores_"):
            self.__dict__.pop(name, None)
        self._remember_columns(moments.n_features, moments.names)
        return self

    def _decide_again(self) -> None:
        self._decision = Decision.resolve(
            self.priors, self.costs, self.classes_, self.moments_.counts
        )

    def _apply(self, X: Any, method: str) -> Array:
        X, names = self._read(off_device(X))
        return evaluate(
            self._gaussians.discriminants, X, names, partial(RULES[method], self._decision)
        )

    def get_support(self, indices: bool = False) -> np.ndarray:
        """Return a mask of the columns that the model still uses, or their positions."""
        self._require_fitted()
        return np.flatnonzero(self._support) if indices else self._support.copy()

    @property
    def selected_features_(self) -> np.ndarray:
        """The columns that the model still uses: their names if known, else their positions."""
        positions = self.get_support(indices=True)
        return self.feature_names_in_[positions] if self.moments_.names else positions

    @property
    def centroids_(self) -> np.ndarray:
        """The shrunken class means, of shape (K, p)."""
        self._require_fitted()
        return self._gaussians.centre + self._gaussians.means

    @property
    def priors_(self) -> np.ndarray:
        """The priors in use, of shape (K,)."""
        self._require_fitted()
        return self._decision.priors
