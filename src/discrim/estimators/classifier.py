"""What every classifier shares: from class scores to predictions, and Bayes' rule."""

from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin

from discrim.core.arrays import argmax, as_float, is_dask, namespace, off_device, to_host
from discrim.core.blocks import block, block_size, spans
from discrim.core.decision import Decision, check_decision
from discrim.core.inputs import require_finite
from discrim.core.labels import decode
from discrim.core.types import Array, Costs, Data, Finish, Labels, Names, Priors, Weights
from discrim.estimators.base import Estimator
from discrim.estimators.lazy import piecewise

_UNCHANGED: Any = object()


class Classifier(ClassifierMixin, Estimator):
    """A classifier. A subclass gives `_scores`, or else a faster `_apply`."""

    stored: ClassVar[tuple[str, ...]] = ("classes_",)
    classes_: Array

    def _fit_classes(self, classes: np.ndarray, counts: np.ndarray) -> None:
        super()._fit_classes(classes, counts)
        self.classes_ = classes

    def _scores(self, X: np.ndarray) -> np.ndarray:
        """Score a block of finite float64 rows: (n, K), or (n, 1) for the second of two classes."""
        raise NotImplementedError

    def _apply(self, X: Array, names: Names, finish: Finish) -> Array:
        """Return `finish` of the scores of all the rows, a block at a time."""
        require_finite(X, names)
        blocks = spans(X.shape[0], block_size(X, X.shape[1] + len(self.classes_)))
        parts = [finish(self._scores(as_float(block(X, rows)))) for rows in blocks]
        return namespace(parts[0]).concat(parts)

    def _choose(self, scores: Array) -> Array:
        return best_class(scores)

    def _decision_values(self, scores: Array) -> Array:
        if scores.shape[1] > 2:
            return scores
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores[:, 0]

    @piecewise
    def predict(self, X: Data) -> Array:
        """Return the class of each row of X: under `costs`, that of least expected cost."""
        X, names = self._read(X, "predict")
        return decode(self.classes_, self._apply(X, names, self._choose))

    @piecewise
    def decision_function(self, X: Data) -> Array:
        """Return each class's score. With posteriors, it is log(prior x density) plus a constant.

        Returns
        -------
        array of shape (n, K), or (n,) for two classes
            For two classes, positive for the second; with posteriors, its log odds.
        """
        X, names = self._read(X, "decision_function")
        return self._apply(X, names, self._decision_values)

    def score(self, X: Data, y: Labels, sample_weight: Weights = None) -> float:
        """Return the share of the rows, or of their weight, that `predict` gets right."""
        from sklearn.metrics import accuracy_score

        y, predicted, weights = (
            to_host(each) if is_dask(each) else off_device(each)
            for each in (y, self.predict(X), sample_weight)
        )
        return accuracy_score(y, predicted, sample_weight=weights)


def best_class(scores: Array) -> Array:
    """Return the code of the class with the highest score."""
    return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else argmax(scores)


class BayesRuleClassifier(Classifier):
    """A classifier whose scores are log densities, to which it applies `priors` and `costs`."""

    stored: ClassVar[tuple[str, ...]] = ("class_counts_", "decision_")
    priors: Priors = None
    costs: Costs = None
    decision_: Decision | None
    _partial = False  # more classes may yet arrive

    def _check_parameters(self) -> None:
        check_decision(self.priors, self.costs)

    def _fit_classes(self, classes: np.ndarray, counts: np.ndarray) -> None:
        super()._fit_classes(classes, counts)
        self.__dict__.pop("_partial", None)
        self.class_counts_ = counts
        self.decision_ = self._decide()

    def _decide(self) -> Decision:
        classes, counts = to_host(self.classes_), to_host(self.class_counts_)
        return Decision.resolve(self.priors, self.costs, classes, counts, self._partial)

    @property
    def _decision(self) -> Decision:
        self._require_fitted()
        return self.decision_ or self._decide()  # `partial_fit` may have left it open

    def _choose(self, scores: Array) -> Array:
        return self._decision.choose(scores)

    def _decision_values(self, scores: Array) -> Array:
        return self._decision.discriminant_scores(scores)

    @piecewise
    def predict_proba(self, X: Data) -> Array:
        """Return the posterior probabilities, of shape (n, K), in the order of `classes_`."""
        X, names = self._read(X, "predict_proba")
        return self._apply(X, names, self._decision.posterior)

    @piecewise
    def predict_log_proba(self, X: Data) -> Array:
        """Return the log posteriors, which stay accurate where the posteriors round to zero."""
        X, names = self._read(X, "predict_log_proba")
        return self._apply(X, names, self._decision.log_posterior)

    @property
    def priors_(self) -> Array:
        """The priors in use, of shape (K,)."""
        return self._decision.priors

    def with_decision(self, priors: Priors = _UNCHANGED, costs: Costs = _UNCHANGED) -> Self:
        """Return a copy of this model with other priors or costs, without refitting.

        Parameters
        ----------
        priors : None, "equal", sequence or mapping by label, optional
            As in the constructor. If not given, they stay as they are.
        costs : None, array of shape (K, K) or mapping by (true, predicted) pair, optional
            Likewise.
        """
        self._require_fitted()
        model = copy(self)
        model.priors = self.priors if priors is _UNCHANGED else priors
        model.costs = self.costs if costs is _UNCHANGED else costs
        model.decision_ = model._decide()
        return model
