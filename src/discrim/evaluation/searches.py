"""Searches of scikit-learn, such as `GridSearchCV`, as the model of an evaluation."""

from typing import Self

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from discrim.core.types import Data, Labels, Weights
from discrim.estimators.protocol import fit_model


def is_search(model: object) -> bool:
    """Tell whether this is a search that has yet to be fitted."""
    searches = hasattr(model, "refit") and hasattr(model, "estimator")
    return searches and not hasattr(model, "cv_results_")


def let_searches_take_weights(model: BaseEstimator) -> None:
    """Let every search of a Pipeline inside a model take `sample_weight`. This changes the model.

    A search hands that name to its estimator and to its scorer, and a Pipeline refuses it. Weights
    addressed to the steps would reach the fits, but leave the candidates' scores unweighted.
    """
    for part in [model, *model.get_params().values()]:
        if is_search(part) and type(part.estimator) is Pipeline:
            part.estimator = _WeightedPipeline(**part.estimator.get_params(deep=False))


class _WeightedPipeline(Pipeline):
    """A Pipeline that gives the weights and the groups to every step that takes them."""

    def fit(
        self, X: Data, y: Labels, sample_weight: Weights = None, groups: Labels | None = None
    ) -> Self:
        plain = Pipeline(**self.get_params(deep=False))
        self.steps = fit_model(plain, X, y, sample_weight, groups).steps
        return self
