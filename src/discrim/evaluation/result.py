"""Evaluation: held-out predictions, and the scores that follow from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from discrim.core.arrays import Array, like, namespace, on_host, take, to_host
from discrim.core.text import aligned
from discrim.evaluation import scores
from discrim.evaluation.folds import Folds
from discrim.evaluation.predictions import Predictions

_TITLES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "kappa": "Kappa",
    "auc": "AUC",
}
_MOST_PRINTED = 12


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """How a model does on rows that it was not trained on. `evaluate` makes it.

    There are m predictions. Where each row is held out once, as with a number of folds or "loo",
    they are the n rows in their own order. Scores pool all the predictions. Where X has T time
    points, each score is an array of shape (T,), and the other shapes gain the axis in brackets.

    Attributes
    ----------
    classes : ndarray of shape (K,)
        The sorted labels.
    """

    classes: np.ndarray
    _predictions: Predictions
    _truth: np.ndarray
    _weights: np.ndarray | None
    _folds: Folds
    _printed: ClassVar[tuple[str, ...]] = tuple(_TITLES)

    @property
    def method(self) -> str:
        """The folds in words, such as "5-fold cross-validation" or "leave-one-out"."""
        return self._folds.name

    @property
    def rows(self) -> np.ndarray:
        """The row of X that each prediction is for, of shape (m,)."""
        return self._folds.rows

    @property
    def fold(self) -> np.ndarray:
        """The fold in which each prediction was made, of shape (m,)."""
        return self._folds.fold

    @property
    def truth(self) -> np.ndarray:
        """The true labels, of shape (m,)."""
        return self.classes[self._truth]

    @cached_property
    def predicted(self) -> Array:
        """The predicted labels, of shape (m, [T])."""
        codes = self._rows_first(self._predictions.codes)
        if on_host(codes) or self.classes.dtype.kind not in "biuf":
            return self.classes[to_host(codes)]
        xp = namespace(codes)
        return xp.reshape(
            take(like(self.classes, codes), xp.reshape(codes, (-1,)), -1), codes.shape
        )

    @property
    def posterior(self) -> Array | None:
        """The posteriors, of shape (m, [T], K); None for a model without `predict_proba`."""
        held_out = self._predictions
        return self._rows_first(held_out.evidence) if held_out.probabilistic else None

    @cached_property
    def confusion(self) -> np.ndarray:
        """The count or weight of the rows by true class and predicted class: ([T], K, K)."""
        codes = to_host(self._predictions.codes)
        return scores.confusion(self._truth, codes, len(self.classes), self._weights)

    @property
    def accuracy(self) -> Any:
        """The share of the rows that are classified correctly."""
        return plain(scores.accuracy(self.confusion))

    @property
    def recall(self) -> np.ndarray:
        """The share of each class that is classified correctly, of shape ([T], K)."""
        return scores.recall(self.confusion)

    @property
    def balanced_accuracy(self) -> Any:
        """The mean recall of the classes."""
        return plain(scores.balanced_accuracy(self.confusion))

    @property
    def kappa(self) -> Any:
        """Cohen's kappa: 0 at chance, and 1 without errors."""
        return plain(scores.kappa(self.confusion))

    @cached_property
    def auc(self) -> Any:
        """The area under the ROC curve; with more classes, the mean of each against the rest."""
        return plain(scores.auc(self._truth, self._predictions.outcome("auc"), self._weights))

    @cached_property
    def fold_scores(self) -> np.ndarray:
        """The accuracy in each fold, of shape (folds, [T])."""
        return self.by_fold()

    def by_fold(self, scoring: str = "accuracy") -> np.ndarray:
        """Return a score in each fold, of shape (folds, [T]); NaN where it is undefined.

        Parameters
        ----------
        scoring : {"accuracy", "balanced_accuracy", "kappa", "auc"}, default="accuracy"
        """
        scores.check_scoring(scoring)
        outcome, K = self._predictions.outcome(scoring), len(self.classes)
        return scores.by_fold(scoring, self._truth, outcome, K, self._weights, self._folds)

    @property
    def _timed(self) -> bool:
        return self._predictions.codes.ndim > 1

    def _rows_first(self, values: Array) -> Array:
        return namespace(values).moveaxis(values, 0, 1) if self._timed else values

    def __repr__(self) -> str:
        counts = self.confusion[0] if self._timed else self.confusion
        head = (
            f"Evaluation by {self.method}: {counts.sum():,.10g} predictions, {len(counts)} classes"
        )
        lines = [head + (f", {len(self.confusion)} time points" if self._timed else ""), ""]
        for name in self._printed:
            title, value = _TITLES[name], getattr(self, name)
            if self._timed:
                peak = f"peak {value.max():.3f} at time point {value.argmax()}"
                lines.append(f"{title:<18} mean {value.mean():.3f}, {peak}")
            else:
                lines.append(f"{title:<18} {value:.3f}")
        if not (self._timed or self._folds.single_rows):
            low, high = np.nanmin(self.fold_scores), np.nanmax(self.fold_scores)
            lines[2] += f"  (folds from {low:.3f} to {high:.3f})"
        if not self._timed and len(counts) <= _MOST_PRINTED:
            labels = [str(label) for label in self.classes.tolist()]
            body = ([a, *(f"{x:.7g}" for x in row)] for a, row in zip(labels, counts, strict=True))
            lines += ["", aligned([["true \\ predicted", *labels], *body])]
        return "\n".join(lines)


def plain(score: np.ndarray) -> Any:
    """Return a single score as a float."""
    return score if score.ndim else float(score)
