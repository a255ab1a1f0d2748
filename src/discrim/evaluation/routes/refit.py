"""Cross-validation by refitting, which serves any scikit-learn classifier or Pipeline."""

from collections.abc import Callable
from dataclasses import replace
from inspect import getfullargspec, unwrap
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.validation import has_fit_parameter

from discrim.core.arrays import Array, like, on_host, take, to_host
from discrim.core.decision import Decision
from discrim.core.rows import Rows
from discrim.estimators.base import BayesRuleClassifier, Classifier
from discrim.evaluation.folds import Folds, require_trainable
from discrim.evaluation.guards import naming_fold
from discrim.evaluation.predictions import Predictions


def by_refitting(
    model: Any,
    data: Rows,
    folds: Folds,
    groups: np.ndarray | None,
    advance: Callable[[float], None],
) -> Predictions:
    """Predict every fold from a fresh clone. `data.X` is as the caller passed it."""
    codes, classes, counts = to_host(data.codes), data.classes, data.counts
    all_weights, parts = None if data.weights is None else to_host(data.weights), []
    shapes = [name for name in model.get_params() if name.endswith("decision_function_shape")]
    model = clone(model).set_params(**dict.fromkeys(shapes, "ovr"))  # one value for each class
    pairwise = get_tags(model).input_tags.pairwise
    for f, place in enumerate(folds.places):
        train, weights = folds.training(f, all_weights)
        X, held_out = _rows(data.X, train), _rows(data.X, folds.rows[place])
        if pairwise:
            X, held_out = (_safe_indexing(kernel, train, axis=1) for kernel in (X, held_out))
        present = np.bincount(codes[train], minlength=len(classes)) > 0
        with naming_fold(f):
            require_trainable(classes, present)
            fresh = _hold_priors(clone(model), classes, counts, present)
            inner = None if groups is None else groups[train]
            fresh.fit(X, classes[codes[train]], **fit_parameters(fresh, weights, inner))
            parts.append(_predict(fresh, held_out, classes, present))
        advance(1 / folds.count)
    whole = Predictions.gathered(parts, folds.places)
    if on_host(data.X):
        return whole
    return replace(whole, codes=like(whole.codes, data.X), evidence=like(whole.evidence, data.X))


def fit_parameters(
    model: Any, weights: np.ndarray | None, groups: np.ndarray | None, final: bool = True
) -> dict[str, np.ndarray]:
    """Address the weights and the groups to every step that takes them."""
    if isinstance(model, Pipeline):
        return {
            f"{name}__{key}": value
            for i, (name, step) in enumerate(model.steps, 1)
            if hasattr(step, "fit")
            for key, value in fit_parameters(
                step, weights, groups, final and i == len(model)
            ).items()
        }
    offered = {"sample_weight": weights, "groups": groups}
    taken = {k: v for k, v in offered.items() if v is not None and has_fit_parameter(model, k)}
    if final and weights is not None:
        if "sample_weight" not in taken and not getfullargspec(unwrap(model.fit)).varkw:
            raise ValueError(f"{type(model).__name__}.fit takes no sample_weight.")
        taken["sample_weight"] = weights
    return taken


def _rows(X: Any, positions: np.ndarray) -> Any:
    return _safe_indexing(X, positions) if on_host(X) else take(X, positions, -2)


def _hold_priors(model: Any, classes: np.ndarray, counts: np.ndarray, present: np.ndarray) -> Any:
    """Give our own classifiers the whole sample's priors, over the classes that a fold has.

    Priors taken from each fold lean against its held-out rows, and score noise below chance.
    """
    if isinstance(model, Pipeline):
        _hold_priors(model[-1], classes, counts, present)
    elif isinstance(model, Classifier) and "model" in model.get_params(deep=False):
        _hold_priors(model.get_params(deep=False)["model"], classes, counts, present)
    elif isinstance(model, BayesRuleClassifier) and "priors" in model.get_params():
        whole = Decision.resolve(model.priors, model.costs, classes, counts)
        model.priors = Decision.resolve(None, None, classes[present], whole.priors[present]).priors
        if whole.costs is not None:
            model.costs = whole.costs[np.ix_(present, present)]
    return model


def _predict(model: Any, X: Array, classes: np.ndarray, present: np.ndarray) -> Predictions:
    labels = to_host(model.predict(X))
    codes = classes.searchsorted(labels).clip(max=len(classes) - 1)
    if labels.ndim != 1 or (classes[codes] != labels).any():
        raise ValueError(f"{type(model).__name__} is not a classifier: it predicts other labels.")
    if probabilistic := hasattr(model, "predict_proba"):
        values = to_host(model.predict_proba(X))
    elif hasattr(model, "decision_function"):
        values = to_host(model.decision_function(X))
        values = np.column_stack([-values, values]) if values.ndim == 1 else values
    else:
        values = np.full((1, 1), np.nan)
    evidence = np.full((len(codes), len(classes)), 0.0 if probabilistic else -np.inf, values.dtype)
    evidence[:, present] = values
    return Predictions(codes, evidence, probabilistic)
