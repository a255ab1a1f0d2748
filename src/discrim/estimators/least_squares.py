"""Linear regression on class indicators."""

import numpy as np

from discrim.core.notes import Note, warn
from discrim.core.rows import Rows
from discrim.estimators.linear_base import LinearClassifier
from discrim.gaussian import fisher
from discrim.gaussian.forms import Polynomial
from discrim.gaussian.learning.sample import Source
from discrim.gaussian.model import Model
from discrim.gaussian.recipe import Recipe
from discrim.gaussian.screening import screen, screen_together
from discrim.gaussian.shortcuts.regressions import Regressions, Ridges
from discrim.moments.moments import Moments

_PLAIN = Recipe(shrinkage="gcv", ddof=0, enough=0)  # it shrinks only where it must
_RIDGE = Recipe(ddof=0, calibrate="auto")


class LeastSquaresClassifier(LinearClassifier):
    """Linear regression on class indicators; a row goes to the class with the largest fit.

    For two classes, `decision_function` is the regression on the targets -1 and +1. With three or
    more in a line, the middle ones are masked: prefer `LDA`. Where the rows are too few to
    determine the regression, it is a ridge regression, with a warning.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from discrim import LeastSquaresClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> round(LeastSquaresClassifier().fit(X, y).score(X, y), 3)
    0.847
    """

    def _recipe_for(self, moments: Moments) -> Recipe:
        if (
            moments.degrees_of_freedom() < moments.n_features
            and screen_together(moments, screen(moments)).too_few_rows
        ):
            return _RIDGE
        return _PLAIN

    def _stand_in(self, counts: np.ndarray) -> "LeastSquaresClassifier | None":
        if len(counts) > fisher.MOST_CLASSES:
            return None
        twin = _Relabelling()
        twin._held_proportions = counts / counts.sum()
        return twin

    def _from_products(
        self, products: np.ndarray, counts: np.ndarray, factor: float = 1
    ) -> np.ndarray:
        return fisher.fitted_indicators(products, counts)

    def _notes(self, of_lda: list[Note], moments: Moments, shrunk: bool) -> list[Note]:
        text = (
            f"{moments.counts.sum():.10g} rows do not determine a regression on "
            f"{moments.n_features} columns, so a ridge penalty was chosen from the data."
        )
        return [Note("shrinkage", text)] if shrunk else []

    def _fit_knowing(self, moments: Moments, source: Source) -> None:
        self.moments_ = moments = moments.pooled()
        model = Model.solved(moments, self._recipe_for(moments), source)
        form = fisher.least_squares(model, self._proportions(moments.counts))
        for note in self._notes([], moments, bool(model.estimate.shrinkage.any())):
            warn(*note)
        self._form = form.difference(Polynomial) if len(moments.classes) == 2 else form


class _Relabelling(LeastSquaresClassifier):
    """One that knows the proportions of the whole sample, and so can serve all its shuffles."""

    def _relabelled(self, train: Rows, test: np.ndarray) -> Regressions | Ridges | None:
        proportions = self._proportions(train.counts)
        plain = Regressions.of(train, test, _PLAIN, proportions)
        return plain or Ridges.of(train, test, _RIDGE, proportions)
