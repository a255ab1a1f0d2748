"""Learner: a model whose fit in a fold follows from the moments of the training rows."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from math import isnan
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from discrim.core.arrays import is_sparse, like, take, total
from discrim.core.decision import Decision
from discrim.core.inputs import as_matrix
from discrim.core.rows import Rows
from discrim.core.types import Array, Data, Kind
from discrim.estimators.classifier import BayesRuleClassifier, best_class
from discrim.estimators.fitting import declines
from discrim.estimators.linear_base import LinearClassifier
from discrim.estimators.protocol import (
    has_inner_folds,
    hold,
    plain_recipe,
    required_scatter,
    takes_incomplete,
)
from discrim.evaluation.folds import require_trainable
from discrim.evaluation.predictions import Predictions
from discrim.gaussian.learning.sample import Source
from discrim.gaussian.recipe import Recipe
from discrim.moments.moments import Moments

Rule: TypeAlias = Callable[[Array], Predictions]


@dataclass(frozen=True, eq=False)
class Learner:
    """A classifier, alone or after a `selector` of columns, and the scatter that serves both."""

    classifier: Any  # both FromMoments and a Classifier, which no annotation can say
    selector: BaseEstimator | None
    kind: Kind

    @classmethod
    def of(cls, model: BaseEstimator, X: Data = None, groups: Array = None) -> Self | None:
        """Return None for a model that needs the rows, as it does where X has cells to fill."""
        steps = [step for _, step in model.steps] if type(model) is Pipeline else [model]
        *before, classifier = steps
        if len(before) > 1 or not all(map(required_scatter, steps)):
            return None
        if groups is not None and has_inner_folds(classifier):
            return None
        if any(declines(step, "sample_weight") for step in steps):
            return None
        if before and not hasattr(before[0], "_get_support_mask"):  # it does more than select
            return None
        if before and classifier._coder().listed:  # it means the columns that are selected
            return None
        if X is not None and takes_incomplete(model) and _has_nan(X):
            return None
        kinds: list[Kind] = ["diagonal", "pooled", "class"]
        kind = next(kind for kind in kinds if all(step._is_served_by(kind) for step in steps))
        return cls(classifier, before[0] if before else None, kind)

    @classmethod
    def of_batch(cls, model: BaseEstimator, X: Array) -> Self | None:
        """Return one that fits many tables at once, and may choose its shrinkage on their rows."""
        recipe = plain_recipe(model)
        if recipe is None or (takes_incomplete(model) and _has_nan(X)):
            return None
        return cls(model[0] if type(model) is Pipeline else model, None, recipe.kind)

    @cached_property
    def recipe(self) -> Recipe | None:
        """The recipe, if this is one Gaussian model of all the columns."""
        return None if self.selector else self.classifier._recipe()

    @property
    def follows_lda(self) -> bool:
        """Whether it is a rule without posteriors that follows from an LDA of all the columns."""
        return self.selector is None and isinstance(self.classifier, LinearClassifier)

    @property
    def probabilistic(self) -> bool:
        """Whether the classifier has posteriors."""
        return isinstance(self.classifier, BayesRuleClassifier)

    def rule(self, training: Moments, whole: Decision | None, source: Source = None) -> Rule:
        """Fit one fold, and return the function that classifies its held-out rows."""
        classes = training.classes
        require_trainable(classes, training.counts)
        classifier = copy(self.classifier)
        gaussian = classifier._recipe() is not None  # it can keep a class without rows
        kept = (training.counts > 0) | gaussian
        hold(classifier, whole, kept)
        if not kept.all():
            training = training.with_classes(classes[kept])
        chosen = None
        if self.selector:
            chosen = copy(self.selector).fit_moments(training).get_support(indices=True)
            training = training.select(chosen)
        classifier._fit_summary(training, source and (lambda: _narrowed(source(), kept, chosen)))
        decision = classifier.decision_ if self.probabilistic else None

        def classify(X: Array) -> Predictions:
            X = X if chosen is None else take(X, chosen, -1)
            if decision is None:
                scores = classifier._apply(X, None, lambda scores: scores)
                own = Predictions.ranked(best_class(scores), classifier._decision_values(scores))
            else:
                own = Predictions.decided(classifier._apply(X, None, decision.log_odds), decision)
            return own.among(training.classes, classes)

        return classify


def _has_nan(X: Data) -> bool:
    values = as_matrix(X, batched=True).values
    with np.errstate(all="ignore"):
        return isnan(total(values.data if is_sparse(values) else values))


def _narrowed(rows: Rows, kept: np.ndarray, columns: np.ndarray | None) -> Rows:
    """Keep the classes and the columns of a fold's model."""
    X = rows.X if columns is None else take(rows.X, columns, -1)
    codes = take(like(kept.cumsum() - 1, rows.codes), rows.codes, -1)
    return Rows(X, codes, rows.weights, rows.classes[kept])
