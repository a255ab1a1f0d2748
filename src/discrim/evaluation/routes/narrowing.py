"""The folds of a wide table, for a model that depends on the distances between rows alone.

n rows of any width lie to each other as n points in n dimensions do, which are far quicker to fit.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sklearn.base import BaseEstimator

from discrim.core.arrays import as_float, result_dtype
from discrim.core.rows import Rows
from discrim.estimators.protocol import takes_matrix
from discrim.estimators.standardized import Standardized
from discrim.evaluation.folds import Folds
from discrim.evaluation.predictions import Predictions
from discrim.evaluation.routes.refit import refit_fold
from discrim.moments.thin import gram_of

# With fewer columns for each row, the points cost more than they save.
_COLUMNS = 4
# Each row must have this share of its squared length to itself, or rounding would blur it.
_APART = 1e-7


@dataclass(frozen=True, eq=False)
class Narrowing:
    """A table and its folds."""

    rows: Rows
    folds: Folds

    def suits(self, model: BaseEstimator) -> bool:
        """Tell whether a model gains by it."""
        X, final = self.rows.X, _unwrapped(model)
        if type(X) is not np.ndarray or X.ndim != 2 or X.shape[1] < _COLUMNS * len(X):
            return False
        if not (hasattr(final, "_needs_only_distances") and takes_matrix(model)):
            return False
        return self.rows.weights is None and final._needs_only_distances(self.rows)

    def points(self, model: BaseEstimator, f: int) -> Rows | None:
        """Return the points as a model sees them in fold f; None if it needs the rows."""
        train = self.folds.train(f)
        # Whether equal rows are copies or coincide by chance is judged from their columns.
        if not self.suits(model) or len(np.unique(train)) < len(train):
            return None
        if not isinstance(model, Standardized):
            return self._unscaled
        try:
            return self._in_units(*model._mean_and_scale(self.rows.take(train)))
        except ValueError:  # a refit will name the fold
            return None

    def predict(self, model: BaseEstimator, points: Rows, f: int) -> Predictions:
        """Predict fold f from its points."""
        found = refit_fold(_unwrapped(model), points, self.folds, f)
        if isinstance(model, Standardized):  # its model gets double precision
            return found
        return replace(found, evidence=as_float(found.evidence, result_dtype(self.rows.X)))

    @cached_property
    @np.errstate(all="ignore")
    def _unscaled(self) -> Rows | None:
        X = self.rows.X
        return self._in_units(X.mean(axis=0, dtype=float), np.ones(X.shape[1]))

    @np.errstate(all="ignore")
    def _in_units(self, centre: np.ndarray, scale: np.ndarray) -> Rows | None:
        gram = gram_of(self.rows.X, 1 / scale, centre)
        gram += gram.trace() / gram.size  # a constant column restores the rank that centring took
        try:
            points = np.linalg.cholesky(gram)
        except np.linalg.LinAlgError:
            return None
        are_apart = (points.diagonal() ** 2 > _APART * gram.diagonal()).all()
        return replace(self.rows, X=points, names=None) if are_apart else None


def _unwrapped(model: BaseEstimator) -> BaseEstimator:
    return model.model if isinstance(model, Standardized) else model
