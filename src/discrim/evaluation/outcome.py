"""Outcome: labelled rows, what was predicted for them, and the scores that follow."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from discrim.core.arrays import namespace, to_host
from discrim.core.labels import decode
from discrim.core.rows import take_weights
from discrim.core.types import Array
from discrim.evaluation import scores
from discrim.evaluation.predictions import Predictions

# A float, or an array with one for each entry of the batch.
Score: TypeAlias = Any


@dataclass(frozen=True, eq=False, repr=False)
class Outcome:
    """The predictions for m rows. Evaluation, the report and the plots all score through this."""

    classes: np.ndarray
    true_codes: np.ndarray  # (m,): each row's position in `classes`
    predictions: Predictions
    weights: np.ndarray | None
    axes: tuple[str, ...] = field(default=(), kw_only=True)  # of the batch, such as ("time",)

    @property
    def truth(self) -> np.ndarray:
        """The true labels, of shape (m,)."""
        return self.classes[self.true_codes]

    @cached_property
    def predicted(self) -> Array:
        """The predicted labels, of shape (m, [T])."""
        return decode(self.classes, self._rows_first(self.predictions.codes))

    @property
    def posterior(self) -> Array | None:
        """The posteriors, of shape (m, [T], K); None for a model without `predict_proba`."""
        if not self.predictions.probabilistic:
            return None
        return self._rows_first(self.predictions.evidence)

    @cached_property
    def confusion(self) -> np.ndarray:
        """The count or weight of the rows by true class and predicted class: ([T], K, K)."""
        codes = to_host(self.predictions.codes)
        return scores.confusion(self.true_codes, codes, len(self.classes), self.weights)

    @property
    def count(self) -> Score:
        """The number of predictions, or their weight."""
        return plain(self.confusion.sum(axis=(-2, -1)))

    @property
    def correct(self) -> Score:
        """The number of them that are right."""
        return plain(np.linalg.trace(self.confusion))

    @property
    def chance(self) -> Score:
        """The accuracy of always naming the largest class."""
        return plain(self.confusion.sum(axis=-1).max(axis=-1) / self.count)

    @property
    def accuracy(self) -> Score:
        """The share of the rows that are classified correctly."""
        return plain(scores.accuracy(self.confusion))

    @property
    def recall(self) -> np.ndarray:
        """The share of each class that is classified correctly, of shape ([T], K)."""
        return scores.recall(self.confusion)

    @property
    def balanced_accuracy(self) -> Score:
        """The mean recall of the classes."""
        return plain(scores.balanced_accuracy(self.confusion))

    @property
    def kappa(self) -> Score:
        """Cohen's kappa: 0 at chance, and 1 without errors."""
        return plain(scores.kappa(self.confusion))

    @cached_property
    def auc(self) -> Score:
        """The area under the ROC curve; with more classes, the mean of each against the rest."""
        return plain(scores.auc(self.true_codes, to_host(self.predictions.evidence), self.weights))

    def _take(self, rows: np.ndarray) -> "Outcome":
        weights = take_weights(self.weights, rows)
        predictions = self.predictions.take(rows)
        return Outcome(self.classes, self.true_codes[rows], predictions, weights, axes=self.axes)

    def _in_memory(self) -> "Outcome":
        return self

    def _rows_first(self, values: Array) -> Array:
        return namespace(values).moveaxis(values, len(self.axes), 0) if self.axes else values


def plain(score: np.ndarray) -> Score:
    """Return a single score as a float."""
    return score if score.ndim else float(score)
