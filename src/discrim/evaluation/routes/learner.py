"""Learner: an estimator whose fit is a function of the moments alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline

from discrim.core.arrays import Array, take
from discrim.core.decision import Decision
from discrim.core.notes import warn
from discrim.core.parameters import check_number
from discrim.estimators.gaussian import NEED_ROWS
from discrim.estimators.lda import LDA
from discrim.estimators.naive_bayes import NaiveBayes
from discrim.estimators.qda import QDA, RDA
from discrim.estimators.shrunken_centroids import ShrunkenCentroids
from discrim.evaluation.folds import require_trainable
from discrim.evaluation.predictions import Predictions
from discrim.gaussian.centroids import Centroids
from discrim.gaussian.densities import evaluate
from discrim.gaussian.estimate import Recipe
from discrim.gaussian.model import Model
from discrim.moments.moments import Moments
from discrim.stats.stepwise import Stepwise


@dataclass(frozen=True, eq=False)
class Learner:
    """A Gaussian classifier or shrunken centroids, alone or after a stepwise selection."""

    estimator: Any
    recipe: Recipe
    rank: int | None = None
    threshold: float | None = None
    stepwise: Stepwise | None = None

    @classmethod
    def of(cls, model: Any) -> Self | None:
        """Return None for a model that needs the rows, or that a subclass may have changed."""
        stepwise = None
        if type(model) is Pipeline and len(model) == 2:
            from discrim.estimators.selection import StepwiseSelector  # its import is slow

            if type(model[0]) is StepwiseSelector:
                stepwise, model = model[0]._stepwise(), model[1]
        if type(model) is ShrunkenCentroids and not isinstance(model.threshold, str):
            check_number("threshold", model.threshold, 0.0, others=["auto"])
            return cls(model, Recipe(diagonal=True), None, float(model.threshold), stepwise)
        if type(model) not in (LDA, QDA, RDA, NaiveBayes):
            return None
        recipe = model._recipe()
        return (
            None
            if recipe.method in NEED_ROWS
            else cls(model, recipe, model._rank(), None, stepwise)
        )

    @property
    def kind(self) -> str:
        """The least scatter that it needs."""
        if self.stepwise is None:
            return self.recipe.kind
        return "pooled" if self.recipe.pooling == 1 else "class"

    @property
    def plain(self) -> bool:
        """Whether it is one `Model` of all the columns, which batches and formulas can serve."""
        return self.stepwise is None and self.threshold is None

    def decision(self, classes: np.ndarray, counts: np.ndarray) -> Decision:
        """Return the priors and costs of the whole sample, which every fold shares."""
        return Decision.resolve(self.estimator.priors, self.estimator.costs, classes, counts)

    def model(self, training: Moments) -> Model:
        """Fit the Gaussian classifier."""
        self.estimator._check_size(training)
        return noted(Model(training, self.recipe, self.rank))

    def rule(self, training: Moments, decision: Decision) -> Callable[[Array], Predictions]:
        """Fit one fold, and return the function that classifies its held-out rows."""
        decision = among(decision, training)
        chosen = self.stepwise.run(training)[0] if self.stepwise else None
        training = training if chosen is None else training.select(chosen)
        if self.threshold is None:
            form = self.model(training).discriminants
        else:
            form = Centroids.of(training).gaussians(self.threshold).discriminants

        def classify(X: Array) -> Predictions:
            X = X if chosen is None else take(X, chosen, -1)
            return Predictions.decided(evaluate(form, X, None, decision.posterior), decision)

        return classify


def noted(model: Model) -> Model:
    """Solve a model, and warn of whatever departs from the textbook."""
    for note in model.estimate.notes:
        warn(note[-40:], note)
    return model


def among(decision: Decision, training: Moments) -> Decision:
    """Return the decision between the classes that have training rows."""
    require_trainable(training.classes, training.counts)
    if (present := training.counts > 0).all():
        return decision
    costs = decision.costs
    costs = None if costs is None else np.where(present, costs, 2 * costs.max() + 1)
    return Decision.resolve(None, costs, training.classes, decision.priors * present)
