"""What other layers ask of a model, answered also for a Pipeline or any scikit-learn classifier."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.validation import has_fit_parameter

from discrim.core.arrays import take
from discrim.core.decision import Decision
from discrim.core.inputs import Matrix, as_matrix
from discrim.core.labels import decode, positions_in
from discrim.core.rows import Rows
from discrim.core.types import Array, Data, Grid, Kind, Names, Weights
from discrim.estimators.base import Estimator, Projection, fitted_names, is_customized
from discrim.estimators.classifier import BayesRuleClassifier
from discrim.estimators.fitting import declines, fit_model, prefixed
from discrim.estimators.from_moments import FromMoments
from discrim.estimators.kernel_base import PENALTIES, kernel_grid
from discrim.estimators.linear_base import LinearClassifier
from discrim.estimators.wrapper import Wrapper
from discrim.gaussian.model import Model
from discrim.gaussian.recipe import Recipe

# These ignore the labels, draw nothing at random, and treat each row alone.
_SCALERS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)


def layers(model: BaseEstimator) -> list[BaseEstimator]:
    """Return a model and, in turn, the classifier inside each Pipeline, wrapper or search."""
    if isinstance(model, Pipeline):
        return [model, *layers(model[-1])]
    inner = model.inner if isinstance(model, Wrapper) else vars(model).get("best_estimator_")
    return [model] if inner is None else [model, *layers(inner)]


def tuned(model: BaseEstimator) -> BaseEstimator:
    """Return the model that a search chose, or else the model itself. Both read the same X."""
    return next(layer for layer in layers(model) if "best_estimator_" not in vars(layer))


def required_scatter(model: BaseEstimator) -> Kind | None:
    """Return the least scatter from which the fit follows, or None if it needs the rows."""
    return model.required_scatter() if isinstance(model, Estimator) else None


def gaussian_model(model: BaseEstimator) -> Model | None:
    """Return the Gaussians by which a fitted model describes the columns of X, if it has any."""
    model = tuned(model)
    return getattr(model, "_model", None) if isinstance(model, Estimator) else None


def plain_recipe(model: BaseEstimator) -> Recipe | None:
    """Return the recipe of a Gaussian model whose fit is just that, on rows in any order."""
    if type(model) is Pipeline and len(model) == 1:
        model = model[0]
    if not isinstance(model, FromMoments) or is_customized(model):
        return None
    if declines(model, "sample_weight"):
        return None
    model._check_parameters()
    return model._plain_recipe()


def require_fitting_shape(model: BaseEstimator, rows: Rows) -> None:
    """Refuse a Gaussian model's parameters, as its fit would, if they suit no table like this."""
    if plain_recipe(model) is not None:
        with copy(layers(model)[-1])._fitting(rows.X.shape[-1], None) as draft:
            draft._fit_classes(rows.classes, rows.counts)


def forgets(model: BaseEstimator) -> bool:
    """Tell whether a model of ours weighs its rows by their age, or may be tuned to."""
    *outer, final = layers(model)
    if not isinstance(final, Estimator):
        return False
    grids = [getattr(layer, "grid", None) for layer in outer]
    grids += [each for grid in grids if isinstance(grid, list | tuple) for each in grid]
    tried = [name for grid in grids if isinstance(grid, Mapping) for name in grid]
    is_tuned = any(name.endswith("half_life") for name in tried)
    return is_tuned or getattr(final, "half_life", None) is not None


def relabelling(model: BaseEstimator) -> Callable[[Rows, np.ndarray], Any] | None:
    """Return a model's `_relabelled(train, test)`, if it has one that nothing overrides.

    It gets one fold on the host, with a leading axis of tables, and returns None or an object
    with the method `log_densities` of `Relabelled`. If the model `has_inner_folds`, a third
    argument holds any groups of the training rows.
    """
    if type(model) is Pipeline and len(model) == 1:
        return relabelling(model[0])
    return getattr(model, "_relabelled", None) if takes_matrix(model) else None


def stand_in(model: BaseEstimator, counts: np.ndarray) -> BaseEstimator:
    """Return a model with more shortcuts, if any predicts the same classes in a sample's folds."""
    if not hasattr(type(model), "_stand_in") or declines(model, "sample_weight"):
        return model
    return (model._stand_in(counts) or model) if required_scatter(model) and counts.all() else model


def sharing_matrix(model: BaseEstimator) -> tuple[BaseEstimator | None, Any] | None:
    """Return any scaler and the SVM after it, if that can take its kernel from a shared matrix."""
    scaler, final = None, model
    if type(model) is Pipeline and len(model) == 2 and type(model[0]) in _SCALERS:
        scaler, final = model[0], model[1]
    elif hasattr(type(model), "_scaled"):
        scaler, final = model, model.model
    if not hasattr(type(final), "_shares_matrix") or is_customized(model) or is_customized(final):
        return None
    if declines(model, "sample_weight") or declines(final, "sample_weight"):
        return None
    return (scaler, final) if final._shares_matrix() else None


def scaled_by(scaler: BaseEstimator, train: Rows, X: Array) -> Array:
    """Return X as the scaler from `sharing_matrix` gives it, once fitted on some rows."""
    if hasattr(type(scaler), "_scaled"):
        return scaler._scaled(train, X)
    fitted = fit_model(clone(scaler), train.X, train.codes, train.weights)
    return as_matrix(fitted.transform(X.copy())).values


def chosen_columns(model: BaseEstimator) -> np.ndarray | None:
    """Mark the columns that a fitted model chose; None if it does not choose among those of X."""
    if isinstance(model, Pipeline):
        return _chosen_by_steps(
            [step for _, step in model.steps if isinstance(step, BaseEstimator)]
        )
    inner = layers(model)[1:]
    if inner:
        return chosen_columns(inner[0])
    return model.get_support() if hasattr(model, "get_support") else None


def has_scores(model: BaseEstimator) -> bool:
    """Tell whether `transform` gives scores, rather than the columns that the model has chosen."""
    final = layers(model)[-1]
    if isinstance(final, FrozenEstimator):
        return has_scores(final.estimator) and hasattr(model, "transform")
    only_selects = isinstance(final, Estimator) and hasattr(final, "get_support")
    return hasattr(model, "transform") and (isinstance(final, Projection) or not only_selects)


def _chosen_by_steps(steps: list[BaseEstimator]) -> np.ndarray | None:
    chosen = None
    for step in reversed(steps):
        own = chosen_columns(step)
        if own is not None and chosen is not None:
            own = own.copy()
            own[own] = chosen
        if own is not None:
            chosen = own
        elif chosen is not None and not _keeps_columns(step):
            return None
    return chosen


def _keeps_columns(step: BaseEstimator) -> bool:
    """Tell whether a transformer returns each column in its place, as a scaler does."""
    if not hasattr(step, "get_feature_names_out"):
        return False
    names = fitted_names(step) or [f"x{j}" for j in range(step.n_features_in_)]
    return list(step.get_feature_names_out()) == list(names)


def make_robust(model: BaseEstimator) -> None:
    """Set `robust` on the classifier, inside whatever wraps it, or refuse one that lacks it."""
    final = layers(model)[-1]
    if "robust" not in final.get_params():
        raise ValueError(f"{type(final).__name__} has no robust fit; LDA, QDA and RDA have.")
    final.robust = True


def set_aside(model: BaseEstimator) -> np.ndarray | None:
    """Mark the training rows that a robust fit left out; None for any other fit."""
    final = layers(model)[-1]
    return getattr(final, "outliers_", None) if isinstance(final, Estimator) else None


def has_inner_folds(model: BaseEstimator) -> bool:
    """Tell whether a classifier of ours holds out rows in its fit, and so wants their groups."""
    final = layers(model)[-1]
    return isinstance(final, Estimator) and has_fit_parameter(final, "groups")


def fits_on_any_thread(model: BaseEstimator) -> bool:
    """Tell whether copies of a model can be fitted side by side, each in a few copies of X."""
    return isinstance(model, FromMoments) and not is_customized(model)


def reads_numbers(model: BaseEstimator) -> bool:
    """Tell whether X must be a real matrix. Another library's model may want text or NaN."""
    if isinstance(model, Pipeline):
        return reads_numbers(model[0])
    return isinstance(model, Estimator) and model.reads_numbers


def takes_incomplete(model: BaseEstimator) -> bool:
    """Tell whether a model of ours, or the first step of a Pipeline, reads NaN as missing."""
    if isinstance(model, Pipeline):
        return takes_incomplete(model[0])
    return isinstance(model, Estimator) and model.takes_incomplete


def needs_finite(model: BaseEstimator) -> bool:
    """Tell whether NaN in X is known to be a fault."""
    return reads_numbers(model) and not takes_incomplete(model)


def ignores_origin(model: BaseEstimator) -> bool:
    """Tell whether adding a number to a column is known to change no prediction."""
    return isinstance(model, Estimator) and model.ignores_origin


def takes_matrix(model: BaseEstimator) -> bool:
    """Tell whether X may be a `Matrix`, which a Pipeline or a user's own method cannot read."""
    others = (isinstance(each, Pipeline) or is_customized(each) for each in layers(model))
    return reads_numbers(model) and not any(others)


def threads_of(model: BaseEstimator, X: Data) -> AbstractContextManager[object]:
    """Keep BLAS's threads out of many small fits. Another library's matrices may be of any size."""
    final = layers(model)[-1]
    is_known = takes_matrix(model) and isinstance(final, Estimator) and hasattr(X, "shape")
    return final._threads_for(X) if is_known and len(X.shape) > 1 else nullcontext()


def named_for(model: BaseEstimator, X: Array, names: Names, like_frame: Data = None) -> Data:
    """Give a matrix its column names, in the cheapest form that the model takes."""
    if takes_matrix(model):
        return Matrix(X, names)
    if names is None:
        return X
    import narwhals as nw

    is_frame = hasattr(like_frame, "columns")
    backend: Any = nw.get_native_namespace(like_frame) if is_frame else "polars"
    return nw.from_numpy(X, list(names), backend=backend).to_native()


def as_fitted(model: BaseEstimator, X: Array, names: Names = None, like_frame: Data = None) -> Data:
    """Give a matrix the form of a model's fit. Of named columns, take those that it uses."""
    fitted = fitted_names(model)
    if names and fitted and len(fitted) < len(names):
        X = take(X, positions_in(np.array(names), np.array(fitted)), -1)
    return named_for(model, X, fitted, like_frame)


def features_for(model: BaseEstimator, X: Data) -> Data:
    """Code a table as the one of the fit was coded, if the model has its schema."""
    return model._features(X) if isinstance(model, Estimator) else X


def coded_for(model: BaseEstimator, X: Data, weights: Weights = None) -> Data:
    """Code the categories of training rows as the fit of a model of ours would."""
    first = model[0] if isinstance(model, Pipeline) else model
    if not isinstance(first, Estimator):
        return X
    coded = replace(first._coder(), sparse=False)(X, weights)  # folds are batched only if dense
    if coded is X or not isinstance(model, Pipeline) or len(model) == 1:
        return coded
    return Matrix(coded.values, tuple(coded.names))  # later steps get dummies as plain numbers


def default_grid(model: BaseEstimator, rows: Rows) -> Grid:
    """Return the values to try for each parameter. `rows.X` is as the caller passed it."""
    if isinstance(model, Pipeline):
        if len(model) > 1:
            labels = decode(rows.classes, rows.codes)
            rows = replace(rows, X=clone(model[:-1]).fit_transform(rows.X, labels), names=None)
        return prefixed(model.steps[-1][0], default_grid(model[-1], rows))
    X, names = as_matrix(coded_for(model, rows.X, rows.weights))
    rows = replace(rows, X=X, names=names or rows.names).off_device()
    grid = model.default_grid(rows) if isinstance(model, Estimator) else None
    if grid is None and {"kernel", "C"} <= model.get_params().keys():  # scikit-learn's SVC
        grid = kernel_grid(model.kernel, rows, C=PENALTIES)
    if grid is None:
        raise ValueError(
            f"There is no default grid for {type(model).__name__}. Pass grid, a mapping from "
            "parameter names to lists of values."
        )
    return grid


def whole_decision(
    model: BaseEstimator, classes: np.ndarray, counts: np.ndarray
) -> Decision | None:
    """Return the priors and costs of a whole sample; None for a model that can hold none."""
    final = layers(model)[-1]
    if isinstance(final, BayesRuleClassifier):
        return Decision.resolve(final.priors, final.costs, classes, counts)
    return Decision(counts / counts.sum()) if isinstance(final, LinearClassifier) else None


def hold(model: BaseEstimator, decision: Decision | None, present: np.ndarray) -> None:
    """Set a fold's model to the whole sample's decision among the classes `present`.

    Priors taken from each fold would lean against its held-out rows, and score noise below chance.
    But a model that forgets is meant to follow the proportions of its latest rows.
    """
    if decision is None:
        return
    decision = decision.among(present)
    final = layers(model)[-1]
    if isinstance(final, LinearClassifier):
        final._held_proportions = decision.priors
    elif final.priors is None and forgets(model):
        final.costs = decision.costs
    else:
        final.priors, final.costs = decision.priors, decision.costs


def is_held_by_rows(model: BaseEstimator) -> bool:
    """Tell whether a fold can keep the class proportions of a model of ours by its rows alone.

    That is the SVM. Class weights fail it: they do not move a margin that no row violates.
    """
    final = layers(model)[-1]
    return isinstance(final, Estimator) and hasattr(final, "class_weight")
