"""Priors and costs that are taken from the whole sample, and held in every fold.

Priors taken from each fold would lean against its held-out rows, and score noise below chance.
"""

import numpy as np
from sklearn.base import BaseEstimator

from discrim.core.decision import Decision
from discrim.estimators.classifier import BayesRuleClassifier
from discrim.estimators.protocol import layers


def whole_decision(
    model: BaseEstimator, classes: np.ndarray, counts: np.ndarray
) -> Decision | None:
    """Return the decision of the whole sample; None for a model that does not use Bayes' rule."""
    final = layers(model)[-1]
    if not isinstance(final, BayesRuleClassifier):
        return None
    return Decision.resolve(final.priors, final.costs, classes, counts)


def hold(model: BaseEstimator, decision: Decision | None, present: np.ndarray) -> Decision | None:
    """Give a copy of the model that decision among the classes of a fold, and return it."""
    if decision is not None:
        decision = decision.among(present)
        final = layers(model)[-1]
        final.priors, final.costs = decision.priors, decision.costs
    return decision
