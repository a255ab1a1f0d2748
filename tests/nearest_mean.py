"""The nearest class mean."""

import numpy as np

from discrim.core.inputs import check_number
from discrim.estimators.classifier import BayesRuleClassifier
from discrim.estimators.from_moments import FromMoments


class NearestMean(FromMoments, BayesRuleClassifier):
    """Round Gaussian classes, whose variance is `width` times that of the rows."""

    stored = ("moments_", "variance_")
    _scatter = "diagonal"

    def __init__(self, width=1.0, priors=None, costs=None):
        self.width = width
        self.priors = priors
        self.costs = costs

    def default_grid(self, rows):
        return {"width": [100.0, 1.0]}

    def _check_parameters(self):
        super()._check_parameters()
        check_number("width", self.width, 1e-9)

    def _fit_moments(self, moments):
        self.variance_ = self.width * moments.squares.mean() / moments.degrees_of_freedom()

    def _scores(self, X):
        distances = np.square(X[:, None, :] - self.moments_.means).sum(axis=-1)
        return -distances / (2 * self.variance_)
