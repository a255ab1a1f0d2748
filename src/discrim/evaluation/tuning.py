"""`DiscriminantCV`: a classifier that chooses its own parameters by cross-validation."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from discrim.core import tolerances
from discrim.core.arrays import Array, to_host
from discrim.core.notes import warn, warning_once
from discrim.core.progress import progress
from discrim.estimators.base import Classifier
from discrim.evaluation import scores
from discrim.evaluation.folds import make_folds, read_groups
from discrim.evaluation.grids import default_grid
from discrim.evaluation.routes.choice import is_timed, naming_cell, read
from discrim.evaluation.routes.refit import fit_parameters
from discrim.evaluation.routes.search import Search

# With more folds, `cv_results_` lists no scores of single folds.
_MOST_LISTED = 100


def _tuned_has(method: str) -> Any:
    return available_if(lambda self: hasattr(getattr(self, "best_estimator_", self.model), method))


class DiscriminantCV(Classifier):
    """Tune a classifier by cross-validation, then fit the best candidate on all the rows.

    The scores are those of refitting every candidate in every fold. The Gaussian models get them
    from one pass over the rows, and all values of the shrinkage or rank from one factorisation.

    Parameters
    ----------
    model : classifier
        Any scikit-learn classifier or Pipeline.
    grid : mapping from parameter names to lists of values, or a list of such, optional
        By default `shrinkage` for LDA and QDA, with `pooling` for RDA; `pooled` for NaiveBayes;
        `threshold` for ShrunkenCentroids; `C` or `shrinkage`, and `gamma`, for the kernel models.
    cv : int, "loo", splitter or list of (train, test) pairs, default=5
        As in `evaluate`.
    scoring : {"accuracy", "balanced_accuracy", "kappa", "auc"}, default="accuracy"

    Attributes
    ----------
    best_params_ : dict
        Of equally good candidates, the first; the default grids begin with the smoothest.
    best_score_ : float
        Its mean score. Having been chosen, it is optimistic: `evaluate` this estimator instead.
    best_index_ : int
    best_estimator_ : classifier
    cv_results_ : dict of arrays
        As in `GridSearchCV`: `params`, `param_<name>`, `split<i>_test_score`, `mean_test_score`,
        `std_test_score` and `rank_test_score`. Where a fold lacks a class, as with "loo", the mean
        is replaced by the score of all the folds' predictions together.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from discrim import LDA, DiscriminantCV
    >>> X, y = load_wine(return_X_y=True)
    >>> DiscriminantCV(LDA(), {"rank": [1, 2]}).fit(X, y).best_params_
    {'rank': 2}
    """

    def __init__(
        self, model: Any, grid: Any = None, cv: Any = 5, scoring: str = "accuracy"
    ) -> None:
        self.model = model
        self.grid = grid
        self.cv = cv
        self.scoring = scoring

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score every candidate, and fit the best.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, p)
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional
            Frequencies, for fitting and for scoring.
        groups : array-like of shape (n,), optional
            Rows that must be held out together.

        Returns
        -------
        self
        """
        scores.check_scoring(self.scoring)
        rows = read(self.model, X, y, sample_weight)
        if is_timed(rows):
            raise ValueError("X must be 2D. To tune at each time point, pass this to `evaluate`.")
        groups = read_groups(groups, rows.codes.shape[0])
        folds = make_folds(self.cv, rows, groups)
        with warning_once():
            with naming_cell(self.model, rows), progress("Tuning", 1) as advance:
                grid = _listed(default_grid(self.model, rows) if self.grid is None else self.grid)
                candidates = _candidates(self.model, grid)
                search = Search(candidates, rows, folds, groups, self.scoring)
                results = _results(search, grid, lambda done: advance(done / len(grid)))
            best = int(results["rank_test_score"].argmin())
            weights = None if rows.weights is None else to_host(rows.weights)
            model = clone(candidates[best])
            model.fit(X, y, **fit_parameters(model, weights, groups))
        self.cv_results_, self.best_index_, self.best_params_ = results, best, grid[best]
        self.best_estimator_, self.best_score_ = model, float(results["mean_test_score"][best])
        self.classes_ = model.classes_
        self._remember_columns(
            getattr(model, "n_features_in_", 0), getattr(model, "feature_names_in_", None)
        )
        return self

    def predict(self, X: Any) -> Array:
        """Return the best candidate's class for each row."""
        return self._best.predict(X)

    @_tuned_has("predict_proba")
    def predict_proba(self, X: Any) -> Array:
        """Return the best candidate's posterior probabilities."""
        return self._best.predict_proba(X)

    @_tuned_has("predict_log_proba")
    def predict_log_proba(self, X: Any) -> Array:
        """Return the best candidate's log posteriors."""
        return self._best.predict_log_proba(X)

    @_tuned_has("decision_function")
    def decision_function(self, X: Any) -> Array:
        """Return the best candidate's decision values."""
        return self._best.decision_function(X)

    @_tuned_has("transform")
    def transform(self, X: Any) -> Array:
        """Return the best candidate's canonical scores."""
        return self._best.transform(X)

    @_tuned_has("transform")
    def fit_transform(self, X: Any, y: Any, **parameters: Any) -> Array:
        """Tune, and return the best candidate's canonical scores of the same rows."""
        return self.fit(X, y, **parameters).transform(X)

    @property
    def _best(self) -> Any:
        self._require_fitted()
        return self.best_estimator_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(self.model)
        tags.input_tags, tags.transformer_tags = inner.input_tags, inner.transformer_tags
        return tags


def _listed(grid: Any) -> list[dict[str, Any]]:
    """Return every combination of the values."""
    grids = [grid] if isinstance(grid, Mapping) or not isinstance(grid, Iterable) else list(grid)
    if not grids or not all(isinstance(each, Mapping) for each in grids):
        raise ValueError(f"grid must map parameter names to lists of values; got {grid!r}.")
    return list(ParameterGrid(grids))


def _candidates(model: Any, grid: list[dict[str, Any]]) -> list[Any]:
    return [clone(model).set_params(**clone(values, safe=False)) for values in grid]


def _results(search: Search, grid: list[dict[str, Any]], advance: Any) -> dict[str, Any]:
    """Score the candidates, in the table that `GridSearchCV` makes."""
    rows, folds, scoring, K = search.rows, search.folds, search.scoring, len(search.rows.classes)
    truth = to_host(rows.codes)[folds.rows]
    weights = None if rows.weights is None else to_host(rows.weights)[folds.rows]
    listed = folds.count if folds.count <= _MOST_LISTED else 0
    pooled = folds.single_rows or not folds.class_counts(rows).all()
    (mean, spread), splits = np.full((2, len(grid)), np.nan), np.full((listed, len(grid)), np.nan)
    for i, outcome in search.outcomes(advance):
        if listed or not pooled:
            each = scores.by_fold(scoring, truth, outcome, K, weights, folds)
            mean[i], spread[i], splits[:, i] = each.mean(), each.std(), each[:listed]
        if pooled:
            mean[i] = scores.score(scoring, truth, outcome, K, weights)
    if search.failures:
        first, error = min(search.failures.items())
        if len(search.failures) == len(grid):
            raise error
        warn(
            __name__,
            f"{len(search.failures)} of {len(grid)} candidates could not be fitted and score NaN, "
            f"such as {grid[first]}. {error}",
        )
    ordered = np.nan_to_num(mean, nan=-np.inf)
    better = len(grid) - np.sort(ordered).searchsorted(ordered + tolerances.TIE, side="right")
    names = sorted({name for values in grid for name in values})
    return {
        "params": grid,
        **{f"param_{name}": _column([values.get(name) for values in grid]) for name in names},
        **{f"split{f}_test_score": each for f, each in enumerate(splits)},
        "mean_test_score": mean,
        "std_test_score": spread,
        "rank_test_score": 1 + better,
    }


def _column(values: list[Any]) -> np.ndarray:
    numeric = all(isinstance(value, int | float | np.number) for value in values)
    return np.array(values) if numeric else np.fromiter(values, object, len(values))
