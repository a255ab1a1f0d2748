"""What LDA, QDA, RDA and naive Bayes share: they are presets of one Gaussian model."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from discrim.core.arrays import Array, is_lazy, like, namespace
from discrim.core.decision import Decision, check_decision
from discrim.core.inputs import Names
from discrim.core.labels import encode, labels_like, union
from discrim.core.notes import warn
from discrim.core.parameters import check_choice, check_number
from discrim.core.rows import Rows, require_two_classes
from discrim.estimators.base import RULES, BayesRuleClassifier
from discrim.gaussian.densities import evaluate
from discrim.gaussian.estimate import Recipe
from discrim.gaussian.model import Model
from discrim.gaussian.screening import warn_of_false_dependence
from discrim.moments.gather import summarize
from discrim.moments.moments import Moments, require_moments

NEED_ROWS = ("cv", "ledoit-wolf")


def shrunk_recipe(model: Any, pooling: float) -> Recipe:
    """Validate the covariance parameters of LDA, QDA or RDA."""
    check_number("pooling", pooling, 0.0, 1)
    check_number("shrinkage", model.shrinkage, 0.0, 1, ("auto", "oas", *NEED_ROWS))
    check_choice("target", model.target, ("diagonal", "identity"))
    check_choice("ddof", model.ddof, (0, 1))
    return Recipe(float(pooling), False, model.shrinkage, model.target, model.ddof)


@dataclass(frozen=True, eq=False)
class Fitted:
    """A model and its decision, solved on first use, so that `partial_fit` only adds moments.

    With `partial`, more classes may yet arrive.
    """

    unsolved: Model
    priors: Any
    costs: Any
    partial: bool = False

    @cached_property
    def model(self) -> Model:
        """The model, after warning of whatever departs from the textbook."""
        for note in self.unsolved.estimate.notes:
            warn(note[-40:], note)
        return self.unsolved

    @cached_property
    def decision(self) -> Decision:
        """The priors and costs."""
        moments = self.unsolved.moments
        return Decision.resolve(
            self.priors, self.costs, moments.classes, moments.counts, self.partial
        )


class GaussianClassifier(BayesRuleClassifier):
    """Bayes' rule over Gaussian class densities.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
        The sorted labels.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (p,)
        Only after fitting a data frame.
    """

    _fitted: Fitted

    def _recipe(self) -> Recipe:
        """Validate the parameters, and return the covariance that they ask for."""
        raise NotImplementedError

    def _check_size(self, moments: Moments) -> None:
        """Refuse parameters that these data cannot meet."""

    def _rank(self) -> int | None:
        return None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit in one pass over the rows.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, p)
            Also a Dask collection, a Polars LazyFrame or an Arrow record-batch reader.
        y : array-like of shape (n,), or str
            Class labels of any type; in a lazy table, the name of their column.
        sample_weight : array-like of shape (n,), optional
            Frequencies: weight 2 is the row twice, and weight 0 is the row absent.

        Returns
        -------
        self
        """
        if is_lazy(X):
            check_decision(self.priors, self.costs)
            return self.fit_moments(summarize(X, y, sample_weight, self._recipe_for_moments().kind))
        recipe = self._recipe()
        rows = Rows.read(X, y, sample_weight).without_weightless_classes()
        require_two_classes(rows.classes)
        model = Model.of(rows, recipe, self._rank())
        warn_of_false_dependence(rows, model.estimate.columns)
        return self._solve(model)

    def fit_moments(self, moments: Moments) -> Self:
        """Fit from the moments of the rows, to the same model that `fit` gives.

        Parameters
        ----------
        moments : Moments
            From `summarize`, or a sum of such.

        Returns
        -------
        self
        """
        recipe = self._recipe_for_moments()
        require_moments(moments)
        return self._solve(Model(self._serving(moments, recipe), recipe, self._rank()))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of rows. The model then equals one `fit` on all the rows so far.

        Only the moments are updated; the model is solved when it is next used.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, p)
        y : array-like of shape (n,)
            Class labels. New classes may arrive in any batch.
        classes : sequence of labels, optional
            Labels to list in `classes_` even before they have rows. Their posterior is zero until
            then.
        sample_weight : array-like of shape (n,), optional

        Returns
        -------
        self
        """
        recipe = self._recipe_for_moments()
        check_decision(self.priors, self.costs)
        rows = Rows.read(self._coded(X), y, sample_weight)
        before = self.moments_ if self.__sklearn_is_fitted__() else None
        if before is not None:
            self._match_columns(rows.X.shape[-1], rows.names)
            if rows.weights is not None and not rows.counts.any():
                return self
        rows = rows.without_weightless_classes()
        moments = Moments.of(rows, recipe.kind if before is None else before.kind)
        if before is not None:
            moments = self._serving(before + moments, recipe)
        if classes is not None:
            declared, _ = encode(list(classes) if isinstance(classes, set) else classes)
            moments = moments.with_classes(union(moments.classes, declared))
        model = Model(moments, recipe, self._rank())
        return self._adopt(Fitted(model, *copy.deepcopy((self.priors, self.costs)), partial=True))

    def _recipe_for_moments(self) -> Recipe:
        recipe = self._recipe()
        if recipe.method in NEED_ROWS:
            raise ValueError(
                f"shrinkage={recipe.method!r} needs all the rows at once, so only fit takes it. "
                "With partial_fit, moments or streams use 'auto', 'oas' or a number."
            )
        return recipe

    def _serving(self, moments: Moments, recipe: Recipe) -> Moments:
        """Return the moments, unless their scatter is too little for the recipe."""
        if moments.kind not in (recipe.kind, "class", "pooled" if recipe.pooling == 1 else "class"):
            raise ValueError(
                f"{self!r} needs moments with scatter={recipe.kind!r}, but these have "
                f"scatter={moments.kind!r}."
            )
        return moments

    def _solve(self, model: Model) -> Self:
        self._check_size(model.moments)
        fitted = Fitted(model, *copy.deepcopy((self.priors, self.costs)))
        _ = fitted.decision, fitted.model  # any error comes now, before anything has changed
        return self._adopt(fitted)

    def _adopt(self, fitted: Fitted) -> Self:
        moments = fitted.unsolved.moments
        self._fitted, self.classes_ = fitted, labels_like(moments.classes, moments.origin)
        self._remember_columns(moments.n_features, moments.names)
        return self

    def _decide_again(self) -> None:
        priors, costs = copy.deepcopy((self.priors, self.costs))
        fitted = replace(self._fitted, priors=priors, costs=costs)
        vars(fitted)["model"], _ = self._model, fitted.decision  # solved, and warned of, already
        self._fitted = fitted

    @property
    def _model(self) -> Model:
        self._require_fitted()
        return self._fitted.model

    def _read_for(self, method: str, X: Any) -> tuple[Array, Names]:
        X, names = self._read(X)
        fitted = namespace(self._fitted.unsolved.moments.origin)
        if namespace(X) is not fitted:
            raise ValueError(
                f"X in {type(self).__name__}.{method}() must use the same namespace as the data of "
                f"the fit, {fitted.__name__}; it uses {namespace(X).__name__}."
            )
        return X, names

    def _apply(self, X: Any, method: str) -> Array:
        X, names = self._read_for(method, X)
        rule = partial(RULES[method], self._fitted.decision)
        return evaluate(self._fitted.model.discriminants, X, names, rule)

    @property
    def moments_(self) -> Moments:
        """The moments of the training rows."""
        self._require_fitted()
        return self._fitted.unsolved.moments

    @property
    def means_(self) -> Array:
        """The class means, of shape (K, p)."""
        return self.moments_.means

    @property
    def priors_(self) -> Array:
        """The priors in use, of shape (K,)."""
        origin = self.moments_.origin
        return like(self._fitted.decision.priors, origin)

    @property
    def covariance_(self) -> Array:
        """The covariance in use: (p, p) if shared, else (K, p, p). It is formed on request."""
        matrices = self._model.estimate.blend.matrices()
        return matrices[0, ...] if self._model.recipe.pooling == 1 else matrices

    @property
    def shrinkage_(self) -> float | np.ndarray:
        """The shrinkage in use; one value a class where "oas" or "ledoit-wolf" choose for each."""
        g = self._model.estimate.shrinkage
        return float(g[0]) if g.size == 1 else g

    @property
    def ignored_features_(self) -> np.ndarray:
        """The columns left out as constant or redundant: their names if known, else positions."""
        positions = np.flatnonzero(~self._model.estimate.columns.keep)
        return self.feature_names_in_[positions] if self.moments_.names else positions

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.array_api_support = True
        return tags
