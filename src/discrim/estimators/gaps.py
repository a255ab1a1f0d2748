"""Which models can take the incomplete rows of a table, and the form in which they do."""

from copy import copy

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags

from discrim.estimators.base import Estimator
from discrim.estimators.fitting import is_search
from discrim.estimators.protocol import layers, needs_finite
from discrim.estimators.wrapper import Wrapper
from discrim.tables.incomplete import Policy


def reads_gaps(model: BaseEstimator) -> bool:
    """Tell whether a model, as it stands, is known to take NaN for a missing cell."""
    if isinstance(model, Pipeline):
        for _, step in model.steps[:-1]:
            if _imputes(step):
                return True
            if not _lets_nan_through(step):
                return False
        return reads_gaps(model[-1])
    if isinstance(model, Estimator):
        return model.takes_incomplete if model.reads_numbers else reads_gaps(model.inner)
    if is_search(model) or "best_estimator_" in vars(model):
        return reads_gaps(model.estimator)
    return hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.allow_nan


def _lets_nan_through(step: object) -> bool:
    if not isinstance(step, BaseEstimator):  # "passthrough"
        return True
    return isinstance(step, FunctionTransformer) or get_tags(step).input_tags.allow_nan


def _imputes(step: object) -> bool:
    parts = step.get_params().values() if isinstance(step, BaseEstimator) else ()
    return any(type(part).__name__.endswith("Imputer") for part in [step, *parts])


def taking_gaps(model: BaseEstimator) -> BaseEstimator | None:
    """Return the model, or a copy with `incomplete="use"`, that takes NaN; None if neither does.

    Give the copy its rows in the form that `as_fitted` makes for the original.
    """
    if reads_gaps(model):
        return model
    changed = _with_use(model)
    return changed if reads_gaps(changed) else None


def _with_use(model: BaseEstimator) -> BaseEstimator:
    model = copy(model)
    if isinstance(model, Pipeline):
        before = [(name, _passing_gaps(step)) for name, step in model.steps[:-1]]
        model.steps = [*before, (model.steps[-1][0], _with_use(model[-1]))]
    elif isinstance(model, Wrapper):
        for name in {"model", model._holder} & vars(model).keys():
            setattr(model, name, _with_use(getattr(model, name)))
    elif isinstance(model, Estimator) and "incomplete" in model.get_params():
        model.incomplete = "use"
    return model


def _passing_gaps(step: BaseEstimator) -> BaseEstimator:
    """Replace a fitted stepwise selector, which refuses NaN, by its choice of columns."""
    if not (isinstance(step, Estimator) and "support_" in vars(step)):
        return step
    chosen = step.get_support(indices=True)
    return FunctionTransformer(lambda X: X[:, chosen])


def policy_for(model: BaseEstimator, mode: str, name: str | None = None) -> Policy:
    """Say what the fit of a model is to do with incomplete rows, under a user's `mode`."""
    final = layers(model)[-1]
    imputes = isinstance(model, Pipeline) and any(_imputes(step) for _, step in model.steps)
    if getattr(final, "robust", False) and not imputes:
        return Policy(mode, "--robust needs complete rows")
    if reads_gaps(model):  # The user has prepared it for them.
        return Policy("use" if mode == "auto" else mode)
    if taking_gaps(model) is not None or (mode == "use" and not needs_finite(model)):
        return Policy(mode)
    at_fault = model if "incomplete" in final.get_params() else final
    name = name or type(at_fault).__name__
    return Policy(mode, f"{name} needs complete rows, unlike lda, qda, rda, naive-bayes and pls-da")


def for_rows(model: BaseEstimator, X: np.ndarray) -> BaseEstimator:
    """Return the model in the form that takes these rows, if it has one."""
    changed = taking_gaps(model) if np.isnan(X.min(initial=0)) else None
    return model if changed is None else changed
