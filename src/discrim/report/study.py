"""The study: a table, a model, and everything that is computed from the two, each once."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

import discrim
from discrim.core.rows import Rows
from discrim.estimators.base import Estimator
from discrim.estimators.gaussian import GaussianClassifier
from discrim.evaluation.cross_validation import evaluate
from discrim.evaluation.routes.learner import Learner
from discrim.gaussian.shortcuts.leave_one_out import closed_form
from discrim.moments.moments import Moments
from discrim.report.exhibit import distinct
from discrim.report.outcome import Outcome, call, positions
from discrim.stats.box import BoxM
from discrim.stats.outliers import left_out_typicality
from discrim.stats.significance import FTest, UndefinedError
from discrim.stats.textbook import Textbook
from discrim.stats.univariate import equality_of_means
from discrim.tables.table import Table

SIGNIFICANT = 0.05
# Without a formula, leave-one-out refits for each row: by default only up to this size.
_FEW_ROWS, _FEW_COLUMNS, _FOLDS = 200, 50, 10


@dataclass(frozen=True, eq=False)
class Study:
    """An analysis. Where the data do not define a part, that part is an `UndefinedError`.

    Attributes
    ----------
    table : Table
    test : Table or None
    learner : estimator
        The classifier, not fitted.
    selector : StepwiseSelector or None
        Not fitted either.
    cv : int, "loo" or None
    """

    table: Table
    test: Table | None
    learner: Any
    selector: Any
    cv: Any

    @cached_property
    def rows(self) -> Rows:
        """The rows used, in the groups that have any."""
        table, used = self.table, self.table.used
        (present,) = np.bincount(table.codes[used]).nonzero()
        X, _, weights = table.training()
        names = tuple(distinct(table.schema.feature_names))
        classes = table.classes[present]
        return Rows(X, present.searchsorted(table.codes[used]), weights, classes, names)

    @cached_property
    def groups(self) -> list[str]:
        """The labels of the groups, as text."""
        return [str(label) for label in self.rows.classes.tolist()]

    @cached_property
    def labels(self) -> np.ndarray:
        """The label of each row used."""
        return self.rows.classes[self.rows.codes]

    @cached_property
    def moments(self) -> Moments:
        """The moments of every variable."""
        return self._summarise(self.rows)

    @cached_property
    def univariate(self) -> FTest:
        """The analysis of variance of each variable."""
        return equality_of_means(self.moments)

    @cached_property
    def selection(self) -> Any:
        """The fitted selector, or None."""
        return None if self.selector is None else clone(self.selector).fit_moments(self.moments)

    @cached_property
    def selected(self) -> np.ndarray:
        """The positions of the variables in the analysis."""
        everything = np.arange(self.moments.n_features)
        return everything if self.selector is None else everything[self.selection.get_support()]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Their names."""
        assert self.rows.names
        return tuple(self.rows.names[j] for j in self.selected)

    def narrowed(self, X: np.ndarray) -> np.ndarray:
        """Keep the variables in the analysis."""
        return X if self.selector is None else X[:, self.selected]

    @cached_property
    def analysed(self) -> Rows:
        """The rows used, in the variables in the analysis."""
        return replace(self.rows, X=self.narrowed(self.rows.X), names=self.names)

    @cached_property
    def analysed_moments(self) -> Moments:
        """Their moments."""
        return self.moments if self.selector is None else self._summarise(self.analysed)

    @cached_property
    def model(self) -> Any:
        """The classifier, fitted on the variables in the analysis."""
        model, moments = clone(self.learner), self.analysed_moments
        gaussian = Learner.of(model) if isinstance(model, GaussianClassifier) else None
        if gaussian and moments.kind in ("class", gaussian.kind):  # This saves a pass.
            return model.fit_moments(moments)
        weights = fit_parameters(model, self.rows.weights, None)
        return model.fit(_named(self.analysed), self.labels, **weights)

    @property
    def model_name(self) -> str:
        """The classifier, with the parameters that differ from the defaults, other than priors."""
        learner = clone(self.learner)
        if "priors" in learner.get_params():
            learner.set_params(priors=None)
        return " ".join(repr(learner).removesuffix("()").split())

    @cached_property
    def priors(self) -> np.ndarray | None:
        """The priors, for a model that has any."""
        return getattr(self.model, "priors_", None)

    @cached_property
    def textbook(self) -> Textbook | UndefinedError:
        """The classical analysis."""
        try:
            return Textbook.of(self.analysed_moments)
        except UndefinedError as reason:
            return reason

    @cached_property
    def box(self) -> BoxM | UndefinedError:
        """The test of equal covariances."""
        if isinstance(self.textbook, UndefinedError):
            return self.textbook
        try:
            return BoxM.of(self.textbook)
        except UndefinedError as reason:
            return reason

    @cached_property
    def folds(self) -> Any:
        """The `cv` in use."""
        return self.cv or self._default_folds(self.model)

    @cached_property
    def validated(self) -> Outcome | UndefinedError:
        """The held-out predictions. Folds that the user asked for must work."""
        try:
            return self._validate(self.learner, self.folds)
        except ValueError as error:
            if self.cv or isinstance(error, MemoryError):
                raise
            return UndefinedError(str(error))

    @cached_property
    def rivals(self) -> tuple[Any, dict[str, Outcome]] | None:
        """Where Box's M is significant: some folds, and LDA's and QDA's predictions on them."""
        if isinstance(self.validated, UndefinedError) or isinstance(self.box, UndefinedError):
            return None
        if not self.box.chi_square.p < SIGNIFICANT:
            return None
        priors = getattr(self.learner, "priors", None)
        models = {"LDA": discrim.LDA(priors), "QDA": discrim.QDA(priors)}
        assert isinstance(self.textbook, Textbook)
        folds = self.cv or self._default_folds(
            clone(models["QDA"]).fit_moments(self.textbook.moments)
        )
        return folds, {
            name: self.validated
            if folds == self.folds and repr(model) == repr(self.learner)
            else self._validate(model, folds)
            for name, model in models.items()
        }

    @cached_property
    def resubstituted(self) -> Outcome:
        """The model's predictions for its own training rows."""
        X = self._for_model(self.analysed)
        return Outcome.of(self.model, X, self.groups, self.rows.codes, self.rows.weights)

    @property
    def judged(self) -> Outcome:
        """The predictions by which the rows used are judged: held out, where that worked."""
        return self.validated if isinstance(self.validated, Outcome) else self.resubstituted

    @cached_property
    def tested(self) -> Outcome | None:
        """The model's predictions for the complete rows of the test table."""
        return None if self.test is None else self.classify(self.test, self.test.complete)

    def classify(self, table: Table, which: np.ndarray) -> Outcome:
        """Classify some complete rows of a table. Their labels may be new to the model."""
        labels, codes = [str(label) for label in table.classes.tolist()], table.codes[which]
        groups = list(
            dict.fromkeys([*self.groups, *(labels[k] for k in np.unique(codes[codes >= 0]))])
        )
        position = {label: k for k, label in enumerate(groups)}
        truth = np.array([*(position.get(label, -1) for label in labels), -1])[codes]
        weights = None if table.weights is None else table.weights[which]
        X = self._for_model(replace(self.analysed, X=self.narrowed(table.X[which])))
        return Outcome.of(self.model, X, groups, truth, weights)

    def typicality(self, X: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Give the typicality of each row in one group; NaN for a model that has none."""
        if not hasattr(self.model, "typicality"):
            return np.full(len(X), np.nan)
        return call(self.model, "typicality", X, self.rows.classes[codes])

    @cached_property
    def own_typicality(self) -> np.ndarray:
        """The typicality of each row used in its own group; left out, where a formula allows."""
        X, codes, model = self.analysed.X, self.rows.codes, self.model
        if _has_formula(model):
            return left_out_typicality(model._model, X, codes)
        if hasattr(model, "shrinkage") and np.any(getattr(model, "shrinkage_", 0)):
            return np.full(len(X), np.nan)  # With so many variables, every row seen looks typical.
        return self.typicality(X, codes)

    @staticmethod
    def _summarise(rows: Rows) -> Moments:
        """Keep a scatter for each group, unless they are large and Box's M has no use for them."""
        p = rows.X.shape[1]
        return Moments.of(rows, "pooled" if p > max(rows.counts.min(), _FEW_COLUMNS) else "class")

    def _for_model(self, rows: Rows) -> Any:
        """Give a foreign model the names, by which it may pick columns. Wide frames are slow."""
        return rows.X if isinstance(self.learner, Estimator) else _named(rows)

    def _default_folds(self, fitted: Any) -> Any:
        n, p = self.rows.X.shape
        quick = self.selector is None and _has_formula(fitted)
        return "loo" if quick or n < _FOLDS or (n <= _FEW_ROWS and p <= _FEW_COLUMNS) else _FOLDS

    def _validate(self, learner: Any, folds: Any) -> Outcome:
        rows = self.rows
        if self.selector is not None:
            from sklearn.pipeline import make_pipeline

            learner = make_pipeline(self.selector, learner)
        X = self._for_model(rows)
        result = evaluate(learner, X, self.labels, cv=folds, sample_weight=rows.weights)
        predicted = positions(result.predicted, rows.classes)
        return Outcome(self.groups, rows.codes, predicted, result.posterior, rows.weights)


def _named(rows: Rows) -> pl.DataFrame:
    return pl.DataFrame(rows.X, schema=rows.names, orient="row")


def _has_formula(model: Any) -> bool:
    """Tell whether a fitted model is textbook LDA or QDA."""
    return isinstance(model, GaussianClassifier) and closed_form(model._model) is not None
