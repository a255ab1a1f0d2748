"""Rows that have labels, and what a model makes of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from discrim.core.labels import encode
from discrim.core.notes import collecting_notes
from discrim.evaluation import scores


def call(model: Any, method: str, *arguments: Any) -> Any:
    """Call a fitted model on rows whose columns the schema has matched already."""
    with collecting_notes():  # The model would note that the rows have no column names.
        return getattr(model, method)(*arguments)


def positions(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Give the position of each label among the sorted classes."""
    seen, codes = encode(labels)
    return classes.searchsorted(seen)[codes]


@dataclass(frozen=True, eq=False)
class Outcome:
    """The classes predicted for some rows."""

    groups: list[str]  # the model's classes, then any that only these rows have
    truth: np.ndarray  # (n,): positions in `groups`, or -1 for a row without a label
    predicted: np.ndarray  # (n,): positions in `groups`
    posterior: np.ndarray | None  # (n, K), for a model that has any
    weights: np.ndarray | None

    @classmethod
    def of(cls, model: Any, X: Any, groups: list[str], truth: np.ndarray, weights: Any) -> Self:
        """Classify rows with a fitted model."""
        posterior = call(model, "predict_proba", X) if hasattr(model, "predict_proba") else None
        predicted = positions(call(model, "predict", X), model.classes_)
        return cls(groups, truth, predicted, posterior, weights)

    def take(self, rows: np.ndarray) -> Self:
        """Keep some rows."""
        arrays = self.truth, self.predicted, self.posterior, self.weights
        return type(self)(self.groups, *(x if x is None else x[rows] for x in arrays))  # type: ignore[arg-type]

    @cached_property
    def scored(self) -> np.ndarray | slice:
        """The rows that have a label, and a weight if any row has one."""
        scored = (self.truth >= 0) & (True if self.weights is None else self.weights > 0)
        return slice(None) if scored.all() else scored

    @cached_property
    def confusion(self) -> np.ndarray:
        """The count of the rows by true and predicted group."""
        truth, predicted = self.truth[self.scored], self.predicted[self.scored]
        return scores.confusion(truth, predicted, len(self.groups), self._weights)

    @property
    def count(self) -> float:
        """The number of rows scored."""
        return float(self.confusion.sum())

    @property
    def correct(self) -> float:
        """The number classified correctly."""
        return float(self.confusion.trace())

    @property
    def accuracy(self) -> float:
        """Their share."""
        return float(scores.accuracy(self.confusion))

    @property
    def chance(self) -> float:
        """The accuracy of always naming the largest group."""
        return float(self.confusion.sum(axis=1).max()) / self.count

    @cached_property
    def auc(self) -> float:
        """The area under the ROC curve, for two groups."""
        if self.posterior is None or len(self.groups) > 2:
            return np.nan
        return float(
            scores.auc(self.truth[self.scored], self.posterior[self.scored], self._weights)
        )

    @property
    def _weights(self) -> np.ndarray | None:
        return None if self.weights is None else self.weights[self.scored]
