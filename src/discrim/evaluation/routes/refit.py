"""Cross-validation by refitting, which serves any scikit-learn classifier or Pipeline."""

from copy import deepcopy

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import _safe_indexing, get_tags

from discrim.core.arrays import like, off_device, on_host, take, to_host
from discrim.core.inputs import Matrix
from discrim.core.rows import Rows
from discrim.core.types import Advance, Data
from discrim.estimators.protocol import fit_model, hold, takes_matrix, whole_decision
from discrim.evaluation.folds import Folds, naming_fold, require_trainable
from discrim.evaluation.predictions import Predictions


def by_refitting(model: BaseEstimator, data: Rows, folds: Folds, advance: Advance) -> Predictions:
    """Predict every fold from a fresh clone. `data.X` may be as the caller passed it."""
    codes, classes = to_host(data.codes), data.classes
    frozen = isinstance(model, FrozenEstimator)
    model = deepcopy(model) if frozen else clone(model)
    inner = model.estimator if frozen else model
    shapes = [name for name in inner.get_params() if name.endswith("decision_function_shape")]
    inner.set_params(**dict.fromkeys(shapes, "ovr"))  # one value for each class
    pairwise = get_tags(model).input_tags.pairwise
    named = takes_matrix(model)
    decision = whole_decision(model, classes, data.counts)
    all_weights = off_device(data.weights)
    parts = []
    for f, place in enumerate(folds.places):
        train, weights = folds.training(f, all_weights)
        X, test = _take(data.X, train, -2), _take(data.X, folds.rows[place], -2)
        if pairwise:
            X, test = _take(X, train, -1), _take(test, train, -1)
        elif named:
            X, test = Matrix(X, data.names), Matrix(test, data.names)
        present = np.bincount(codes[train], minlength=len(classes)) > 0
        groups = None if folds.groups is None else folds.groups[train]
        with naming_fold(f):
            require_trainable(classes, present)
            fresh = clone(model)
            hold(fresh, decision, present)
            fit_model(fresh, X, classes[codes[train]], weights, groups)
            parts.append(Predictions.of(fresh, test, classes))
        advance(1 / folds.count)
    return Predictions.gathered(parts, folds.places).map(lambda x: like(x, data.X))


def _take(X: Data, positions: np.ndarray, axis: int) -> Data:
    return _safe_indexing(X, positions, axis=axis + 2) if on_host(X) else take(X, positions, axis)
