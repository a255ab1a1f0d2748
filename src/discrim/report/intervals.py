"""95% intervals for how a model does on new rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from discrim.evaluation.result import Evaluation, Outcome
from discrim.evaluation.scores import wilson
from discrim.stats.clusters import effective_rows
from discrim.stats.roc import delong_variance


class Interval(NamedTuple):
    """An estimate and its bounds."""

    value: float
    low: float
    high: float


UNKNOWN = Interval(np.nan, np.nan, np.nan)


@dataclass(frozen=True, eq=False)
class Sampled:
    """Predictions as a sample. The rows of one subject err together."""

    outcome: Outcome
    subjects: np.ndarray | None  # of each row of the table, or of the outcome if that is a test

    @property
    def weights(self) -> np.ndarray:
        """The weight of each prediction."""
        outcome = self.outcome
        return np.ones(len(outcome.true_codes)) if outcome.weights is None else outcome.weights

    def among(self, classes: np.ndarray) -> "Sampled":
        """Keep the rows of the model's classes. A test table has them as text, and first."""
        if len(classes) == len(self.outcome.classes):
            return replace(self, outcome=replace(self.outcome, classes=classes))
        known = np.flatnonzero(self.outcome.true_codes < len(classes))
        outcome = replace(self.outcome._take(known), classes=classes)
        return Sampled(outcome, None if self.subjects is None else self.subjects[known])

    @property
    def _subjects(self) -> np.ndarray | None:
        if self.subjects is not None and isinstance(self.outcome, Evaluation):
            return self.subjects[self.outcome.rows]
        return self.subjects

    @property
    def _inflation(self) -> int:
        """In cross-validation any two rows help to classify each other, doubling the variance."""
        return 2 if isinstance(self.outcome, Evaluation) else 1

    def share(self, values: np.ndarray, parts: np.ndarray | float = 1.0) -> Interval:
        """Give Wilson's interval for a mean of values from 0 to 1. A row counts for its `parts`."""
        weights = self.weights * parts
        if not weights.any():
            return UNKNOWN
        mean = float(np.average(values, weights=weights))
        values = np.asarray(values, float)
        case_weights = parts if self.outcome._counted else weights
        trials = weights.sum() ** 2 / np.sum(weights * case_weights) / self._inflation  # Kish's
        # Values between 0 and 1 vary less than trials do. Two more at 1 stand for those unseen.
        variance = np.average((values - mean) ** 2, weights=weights)
        variance = (trials * variance + 2 * (1 - mean) ** 2) / (trials + 2)
        if np.any(values % 1):
            trials *= max(mean * (1 - mean) / variance, 1)
        if self._subjects is not None:
            some = weights > 0
            trials = min(trials, effective_rows(values[some], weights[some], self._subjects[some]))
        return Interval(mean, *wilson(mean, trials))

    def accuracy(self) -> Interval:
        """Give that of the accuracy."""
        return self.share(self.outcome.predictions.codes == self.outcome.true_codes)

    def cost(self, costs: np.ndarray, priors: np.ndarray | None) -> Interval:
        """Give that of the expected cost, as of a share of the largest."""
        truth = self.outcome.true_codes
        parts = 1.0 if priors is None else priors[truth] / np.bincount(truth, self.weights)[truth]
        largest = costs.max() or 1.0
        found = self.share(costs[truth, self.outcome.predictions.codes] / largest, parts)
        return Interval(*(largest * each for each in found))

    def auc(self) -> Interval:
        """Give the wider of DeLong's interval, and Wilson's for the same variance."""
        outcome, weights = self.outcome, self.weights
        area = outcome.auc
        if np.isnan(area):
            return UNKNOWN
        positive = outcome.true_codes == 1
        ranked = positive, outcome.predictions.ranking()[:, 1], weights
        rows = None if outcome._counted or outcome.weights is None else np.arange(len(weights))
        variance = self._inflation * delong_variance(*ranked, rows)
        if self._subjects is not None:
            variance = max(variance, delong_variance(*ranked, self._subjects))
        if 0 < area < 1 and variance:
            low, high = wilson(area, area * (1 - area) / variance)
        else:  # A perfect ranking shows no variance, and is as good as its smaller class is large.
            low = min(self.share(np.full(len(weights), area), k).low for k in (positive, ~positive))
            high = max(
                self.share(np.full(len(weights), area), k).high for k in (positive, ~positive)
            )
        half = ndtri(0.975) * np.sqrt(variance)
        return Interval(area, max(min(low, area - half), 0), min(max(high, area + half), 1))
