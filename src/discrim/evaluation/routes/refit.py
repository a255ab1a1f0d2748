"""Cross-validation by refitting, which serves any scikit-learn classifier or Pipeline."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from itertools import repeat

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from discrim.core.arrays import like, namespace, off_device, take, to_host
from discrim.core.coding import CodedNames
from discrim.core.inputs import Matrix
from discrim.core.rows import Rows, take_weights
from discrim.core.types import Advance, Array, Data
from discrim.estimators.fitting import fit_model
from discrim.estimators.protocol import hold, is_held_by_rows, takes_matrix, whole_decision
from discrim.evaluation.data import each_table, take_rows
from discrim.evaluation.folds import Folds, naming_fold, require_trainable
from discrim.evaluation.predictions import Predictions, at_every_time
from discrim.evaluation.proportions import in_proportion, lean_against
from discrim.evaluation.routes.threaded import map_folds, refit_size
from discrim.evaluation.scoring import call_scorer


def by_refitting(
    model: BaseEstimator,
    data: Rows,
    folds: Folds,
    advance: Advance,
    across: Array | None = None,
    models: list[list[BaseEstimator]] | None = None,
) -> Predictions:
    """Predict every fold from a fresh clone. `data.X` may be as the caller passed it."""
    kept: dict[int, BaseEstimator] = {}

    def fold(f: int, fits: Iterator[tuple[BaseEstimator, Data]]) -> Predictions:
        fitted, test = next(fits)
        if models is not None:
            kept[f] = fitted
        advance(1 / folds.count)
        with naming_fold(f):
            if across is None:
                return Predictions.of(fitted, test, data.classes)
            test = at_every_time(across, folds.rows[folds.places[f]])
            return Predictions.of(fitted, test, data.classes).by_time(across.shape[0])

    fits, size = partial(_fits, model, data, folds, takes_matrix(model)), refit_size(model, data)
    # Folds in turn share one run of fits, and its preparation.
    runs = (fits([f]) for f in range(folds.count)) if size else repeat(fits(), folds.count)
    parts = map_folds(fold, runs, folds.count, size)
    if models is not None:
        models.append([kept[f] for f in range(folds.count)])
    return Predictions.gathered(parts, folds.places).map(lambda x: like(x, data.X))


def refit_fold(model: BaseEstimator, data: Rows, folds: Folds, f: int) -> Predictions:
    """Predict one fold from a fresh clone."""
    fitted, test = next(_fits(model, data, folds, takes_matrix(model), only=[f]))
    with naming_fold(f):
        return Predictions.of(fitted, test, data.classes)


def scores_by_refitting(
    scorer: Callable[..., float],
    model: BaseEstimator,
    data: Rows,
    folds: Folds,
    advance: Advance,
    across: Array | None = None,
) -> np.ndarray:
    """Give a scorer each fold's model and held-out rows: (folds, [tables], [test times])."""
    if data.axes:
        T = data.X.shape[0]
        each = [
            scores_by_refitting(scorer, model, table, folds, lambda done: advance(done / T), across)
            for table in each_table(data)
        ]
        return np.stack(each, axis=1)
    labels = data.classes[to_host(data.codes)]
    found: list[float | list[float]] = []
    fits = _fits(model, data, folds, named=isinstance(data.names, CodedNames))
    for place, (fitted, test) in zip(folds.places, fits, strict=True):
        held = folds.rows[place]
        weights = take_weights(off_device(data.weights), held)
        if across is None:
            found.append(call_scorer(scorer, fitted, test, labels[held], weights))
        else:
            tests = namespace(across).unstack(take(across, held, -2))
            found.append([call_scorer(scorer, fitted, X, labels[held], weights) for X in tests])
        advance(1 / folds.count)
    return np.array(found, float)


def _fits(
    model: BaseEstimator, data: Rows, folds: Folds, named: bool, only: list[int] | None = None
) -> Iterator[tuple[BaseEstimator, Data]]:
    """Yield each fold's fitted model and held-out rows, which are a `Matrix` if `named`."""
    codes, classes = to_host(data.codes), data.classes
    frozen = isinstance(model, FrozenEstimator)
    model = deepcopy(model) if frozen else clone(model)
    inner = model.estimator if frozen else model
    shapes = [name for name in inner.get_params() if name.endswith("decision_function_shape")]
    inner.set_params(**dict.fromkeys(shapes, "ovr"))  # one value for each class
    pairwise = get_tags(model).input_tags.pairwise
    decision = whole_decision(model, classes, data.counts)
    all_weights = off_device(data.weights)
    trimmed = is_held_by_rows(model) and lean_against(folds, data)
    for f in range(folds.count) if only is None else only:
        place = folds.places[f]
        train, weights = folds.training(f, all_weights)
        if trimmed:
            trained = np.bincount(train, minlength=len(codes)) > 0
            kept = in_proportion(data, trained[None], folds.rows[place[:1]])[0, train].nonzero()[0]
            train, weights = train[kept], take_weights(weights, kept)
        X, test = take_rows(data.X, train), take_rows(data.X, folds.rows[place])
        if pairwise:
            X, test = take_rows(X, train, axis=1), take_rows(test, train, axis=1)
        elif named:
            X, test = Matrix(X, data.names), Matrix(test, data.names)
        present = np.bincount(codes[train], minlength=len(classes)) > 0
        groups = None if folds.groups is None else folds.groups[train]
        with naming_fold(f):
            require_trainable(classes, present)
            fresh = clone(model)
            hold(fresh, decision, present)
            fit_model(fresh, X, classes[codes[train]], weights, groups)
        yield fresh, test
