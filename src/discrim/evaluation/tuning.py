"""`DiscriminantCV`: a classifier that chooses its own parameters by cross-validation."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import ParameterGrid
from sklearn.utils import Tags, get_tags

from discrim.core import tolerances
from discrim.core.arrays import off_device, to_host
from discrim.core.notes import warn, warning_once
from discrim.core.progress import progress
from discrim.core.rows import take_weights
from discrim.core.types import Advance, Array, Data, Grid, Labels, Weights
from discrim.estimators.base import Estimator, fitted_names, is_fitted_name
from discrim.estimators.fitting import fit_model
from discrim.estimators.protocol import (
    default_grid,
    ignores_origin,
    layers,
    reads_numbers,
    takes_incomplete,
    threads_of,
)
from discrim.estimators.wrapper import Wrapper
from discrim.evaluation.data import in_folds, naming_cell, read_rows
from discrim.evaluation.folds import CV
from discrim.evaluation.routes.search import Search
from discrim.evaluation.scoring import LOSSES, Scorer, Scoring, cost_for, needs_models

# With more folds, `cv_results_` lists no scores of single folds.
_MOST_LISTED = 100


class DiscriminantCV(Wrapper):
    """Tune a classifier by cross-validation, then fit the best candidate on all the rows.

    The scores are those of refitting every candidate in every fold. The Gaussian models get them
    from one pass over the rows, and all values of the shrinkage or rank from one factorisation.
    `SVC` gets them, to within its `tol`, from one matrix of distances. Once fitted, this has the
    methods and fitted attributes of the best candidate.

    Parameters
    ----------
    model : classifier
        Any scikit-learn classifier or Pipeline.
    grid : mapping from parameter names to lists of values, or a list of such, optional
        By default `shrinkage` for LDA and QDA, with `pooling` for RDA; `pooled` for NaiveBayes;
        `threshold` for ShrunkenCentroids; `C` or `shrinkage`, and `gamma`, for the kernel models.
    cv : int, "loo", splitter or list of (train, test) pairs, default=5
        As in `evaluate`.
    scoring : str or scorer, optional
        As in `permutation_test`. By default "cost" for a model with `costs`, and else "accuracy".

    Attributes
    ----------
    best_params_ : dict
        Of equally good candidates, the first; the default grids begin with the smoothest.
    best_score_ : float
        Its mean score, or loss. Having been chosen, it is optimistic: `evaluate` this estimator
        instead.
    scoring_ : str
        The name of that score; "score" for a scorer without one.
    best_index_ : int
    best_estimator_ : classifier
    cv_results_ : dict of arrays
        As in `GridSearchCV`: `params`, `param_<name>`, `split<i>_test_score`, `mean_test_score`,
        `std_test_score` and `rank_test_score`. Where a fold lacks a class, as with "loo", the mean
        is replaced by the score that `evaluate` gives.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from discrim import LDA, DiscriminantCV
    >>> X, y = load_wine(return_X_y=True)
    >>> DiscriminantCV(LDA(), {"rank": [1, 2]}).fit(X, y).best_params_
    {'rank': 2}
    """

    stored = ("best_estimator_", "best_params_", "best_score_", "best_index_", "cv_results_")
    optional = ("scoring_",)  # older model files lack it
    _holder = "best_estimator_"

    def __init__(
        self,
        model: BaseEstimator,
        grid: Grid | list[Grid] | None = None,
        cv: CV = 5,
        scoring: Scorer | None = None,
    ) -> None:
        self.model = model
        self.grid = grid
        self.cv = cv
        self.scoring = scoring

    @property
    def reads_numbers(self) -> bool:  # type: ignore[override]
        return reads_numbers(self.model)

    @property
    def takes_incomplete(self) -> bool:  # type: ignore[override]
        return takes_incomplete(self.model)

    @property
    def ignores_origin(self) -> bool:  # type: ignore[override]
        grid = _listed(self.grid or {})
        return all(ignores_origin(clone(self.model).set_params(**each)) for each in grid)

    def fit(
        self, X: Data, y: Labels, sample_weight: Weights = None, groups: Labels | None = None
    ) -> Self:
        """Score every candidate, and fit the best.

        Parameters
        ----------
        X, y, sample_weight, groups
            As in `evaluate`.
        """
        scorer = _default_scoring(self.model) if self.scoring is None else self.scoring
        rows = read_rows(self.model, X, y, sample_weight, as_passed=needs_models(scorer))
        if rows.axes:
            raise ValueError("X must be 2D. To tune at each time point, pass this to `evaluate`.")
        cost = cost_for(self.model, rows.classes, rows.counts)
        scoring = Scoring.of(scorer, rows.classes, cost)
        split, folds = in_folds(self.model, rows, self.cv, groups)
        with threads_of(self.model, rows.X), warning_once():
            with naming_cell(self.model, rows), progress("Tuning", 1) as advance:
                grid = _listed(default_grid(self.model, rows) if self.grid is None else self.grid)
                _require_same_categories(self.model, grid)
                search = Search(self.model, grid, split, folds, scoring)
                results = _results(search, lambda done: advance(done / len(grid)))
            index = int(results["rank_test_score"].argmin())
            best = search.candidate(index)
            fit_model(best, X, y, off_device(rows.weights), folds.groups)
        with self._fitting(getattr(best, "n_features_in_", 0), fitted_names(best)) as draft:
            draft.best_estimator_ = best
            draft.best_index_ = index
            draft.best_params_ = grid[index]
            draft.best_score_ = float(results["mean_test_score"][index])
            draft.cv_results_ = results
            draft.scoring_ = scoring.name
            draft.classes_ = best.classes_
        return self

    def _call(self, method: str, X: Data, *args: object) -> Array:
        self._require_fitted()
        return getattr(self.best_estimator_, method)(self._features(X), *args)

    def _forwards(self, name: str) -> bool:
        return is_fitted_name(name) or name in ("get_support", "sample", "boundary", "criterion")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.model).input_tags
        return tags


def _default_scoring(model: BaseEstimator) -> str:
    return "accuracy" if getattr(layers(model)[-1], "costs", None) is None else "cost"


def _require_same_categories(model: BaseEstimator, grid: list[dict[str, Any]]) -> None:
    """Refuse a grid over the columns that are categories, since X is coded once for all."""
    if not isinstance(model, Estimator):
        return
    for values in grid:
        if any(name.endswith("categorical") for name in values):
            candidate = clone(model).set_params(**values)
            if candidate._coder().listed != model._coder().listed:
                raise ValueError("grid cannot vary the columns of categorical. Use GridSearchCV.")


def _listed(grid: object) -> list[dict[str, Any]]:
    """Return every combination of the values."""
    grids = [grid] if isinstance(grid, Mapping) or not isinstance(grid, Iterable) else list(grid)
    if not grids or not all(isinstance(each, Mapping) for each in grids):
        raise ValueError(f"grid must map parameter names to lists of values; got {grid!r}.")
    return list(ParameterGrid(grids))


def _scores(search: Search, listed: int, advance: Advance) -> Iterator[tuple[int, Any, Any]]:
    """Yield each candidate's position, its score in each fold if that is wanted, and overall."""
    rows, folds, scoring = search.rows, search.folds, search.scoring
    if scoring.needs_models:
        yield from ((i, each, each.mean()) for i, each in search.run_scorer(advance))
        return
    truth = to_host(rows.codes)[folds.rows]
    weights = take_weights(off_device(rows.weights), folds.rows)
    complete = not folds.single_rows and folds.class_counts(rows).all()
    for i, said in search.run(advance):
        if complete:
            each = scoring.by_fold(truth, said, weights, folds)
            yield i, each, each.mean()
        else:
            each = scoring.by_fold(truth, said, weights, folds) if listed else np.full(1, np.nan)
            yield i, each, scoring.overall(truth, said, weights, folds)


def _results(search: Search, advance: Advance) -> dict[str, Any]:
    """Score the candidates, in the table that `GridSearchCV` makes."""
    folds, grid = search.folds, search.grid
    listed = folds.count if folds.count <= _MOST_LISTED else 0
    mean, spread = np.full((2, len(grid)), np.nan)
    splits = np.full((listed, len(grid)), np.nan)
    for i, each, overall in _scores(search, listed, advance):
        mean[i] = overall
        spread[i] = each.std()
        splits[:, i] = each[:listed]
    if search.failures:
        first, error = min(search.failures.items())
        if len(search.failures) == len(grid):
            raise error
        text = f"{len(search.failures)} of {len(grid)} candidates could not be fitted and score NaN"
        warn("failed candidates", f"{text}, such as {grid[first]}. {error}")
    ordered = np.nan_to_num(-mean if search.scoring.name in LOSSES else mean, nan=-np.inf)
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


def _column(values: list[object]) -> np.ndarray:
    numeric = all(isinstance(value, int | float | np.number) for value in values)
    return np.array(values) if numeric else np.fromiter(values, object, len(values))
