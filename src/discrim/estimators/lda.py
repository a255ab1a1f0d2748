"""Linear discriminant analysis."""

from copy import copy
from typing import Any

import numpy as np

from discrim.core.arrays import as_float, like, namespace, reciprocal, result_dtype
from discrim.core.inputs import check_number
from discrim.core.types import Array, Costs, Data, Priors
from discrim.estimators.base import Projection
from discrim.estimators.generative import GaussianDensities
from discrim.estimators.lazy import piecewise
from discrim.estimators.linear_base import constants_of, weights_of
from discrim.estimators.with_shrinkage import WithShrinkage
from discrim.gaussian.densities import apply_form
from discrim.gaussian.forms import Polynomial
from discrim.gaussian.incomplete.gaps import with_gaps
from discrim.gaussian.learning.sample import Source
from discrim.gaussian.recipe import Recipe
from discrim.gaussian.shortcuts.paths import PathScores, rank_path
from discrim.moments.moments import Moments


class LDA(Projection, WithShrinkage, GaussianDensities):
    """Linear discriminant analysis: Gaussian classes that share one covariance.

    It is also Fisher's projection: `transform` gives the canonical scores.

    Parameters
    ----------
    priors : None, "equal", sequence or mapping by label, default=None
        None takes the class proportions. Priors move neither the covariance nor the axes.
    shrinkage : float, "auto", "cv", "gcv", "oas" or "ledoit-wolf", default="auto"
        g in (1-g) S + g T. "auto" is the textbook estimator when rows are many: 20 for each
        column, or three for each of up to 20 columns. With fewer it chooses g on held-out rows.
        0 is always the textbook estimator, and raises an error where that is undefined.
    target : {"diagonal", "identity"}, default="diagonal"
        T: a variance for each column, so that units don't matter, or their mean times the identity.
    n_components : int, optional
        The columns that `transform` returns; by default all min(p, K-1).
    rank : int, optional
        The canonical dimensions that `predict` uses; by default all.
    costs : array of shape (K, K) or mapping by (true, predicted) pair, optional
        `predict` then minimises the expected cost. The posteriors do not change. Pairs that a
        mapping leaves out cost 1 for an error, and 0 otherwise.
    ddof : {1, 0}, default=1
        1 divides the scatter by N-K, as R, SAS and SPSS do; 0 divides by N, as scikit-learn does.
    calibrate : {"auto", True, False}, default="auto"
        Fit a temperature and class offsets on held-out rows, so that the posteriors are as sure as
        they should be, and a small class is not overlooked. "auto" does so when rows are few,
        unless `shrinkage` is a number or a formula. False gives the plain formula.
    incomplete : {"error", "use"}, default="error"
        With "use", NaN marks a missing cell. The fit is then by maximum likelihood on every cell
        that there is, and a row is classified on the columns that it has.
    robust : bool, default=False
        Find the gross outliers by the reweighted minimum covariance determinant, mark them in
        `outliers_`, and fit on the other rows. The class proportions still count every row.
    half_life : float, optional
        Forget old rows, in `fit` and `partial_fit`: a row's weight halves with every so many rows
        that follow it. "auto" is then the formula "oas", which is quick enough for every new row.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from discrim import LDA
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LDA().fit(X, y)
    >>> model.score(X, y)
    0.98
    >>> model.eigenvalues_.round(3)
    array([32.192,  0.285])
    """

    _prefix = "lda"
    _reads_blocks = True

    def __init__(
        self,
        priors: Priors = None,
        shrinkage: float | str = "auto",
        target: str = "diagonal",
        n_components: int | None = None,
        rank: int | None = None,
        costs: Costs = None,
        ddof: int = 1,
        calibrate: bool | str = "auto",
        incomplete: str = "error",
        robust: bool = False,
        half_life: float | None = None,
    ) -> None:
        self.priors = priors
        self.shrinkage = shrinkage
        self.target = target
        self.n_components = n_components
        self.rank = rank
        self.costs = costs
        self.ddof = ddof
        self.calibrate = calibrate
        self.incomplete = incomplete
        self.robust = robust
        self.half_life = half_life

    def _check_parameters(self) -> None:
        check_number("n_components", self.n_components, 1, others=[None])
        check_number("rank", self.rank, 1, others=[None])
        super()._check_parameters()

    def _recipe(self) -> Recipe:
        return self._recipe_with(pooling=1.0, rank=self.rank)

    def _path_parameter(self) -> str | None:
        return super()._path_parameter() if self.rank is None else "rank"

    def _path(self, moments: Moments, values: list[Any], source: Source) -> PathScores | None:
        if self.rank is None:
            return super()._path(moments, values, source)
        if max(values) > min(moments.n_features, len(moments.classes) - 1):
            return None  # each rank then fits, or fails, by itself
        model = copy(self)._fit_summary(moments, source)._model
        return None if model.calibration else rank_path(model.canonical, values)

    def _fit_classes(self, classes: np.ndarray, counts: np.ndarray) -> None:
        super()._fit_classes(classes, counts)
        K, p = len(classes), self.n_features_in_
        for name, value in (("n_components", self.n_components), ("rank", self.rank)):
            if value is not None and value > min(p, K - 1):
                raise ValueError(
                    f"{name}={value} is too large: {K} classes and {p} feature(s) have at most "
                    f"min(n_features, n_classes - 1) = {min(p, K - 1)} canonical components."
                )

    @piecewise
    def transform(self, X: Data) -> Array:
        """Return the `n_components` canonical scores: of mean 0, and variance 1 within classes."""
        X, names = self._read(X, "transform")
        projection = self._model.beside(X).canonical.first(self.n_components)
        with self._unless_incomplete():
            return apply_form(projection, X, names, lambda scores: scores)
        expected = self._model.marginals.completed(with_gaps(X, names), self._decision.log_priors)
        return as_float(projection(like(expected, X)), result_dtype(X))

    @property
    def _projection(self) -> Polynomial:
        return self._model.canonical.first(self.n_components)

    @property
    def _n_scores(self) -> int:
        return self.n_components or self.scalings_.shape[1]

    @property
    def coef_(self) -> Array:
        """The weights of `decision_function`: (K, p), or (1, p) for two classes."""
        return weights_of(self._model.linear)

    @property
    def intercept_(self) -> Array:
        """The constants of `decision_function`, with the log priors: (K,), or (1,)."""
        return constants_of(self._model.linear, self._decision)

    @property
    def scalings_(self) -> Array:
        """The canonical axes, of shape (p, r): `transform` is `(X - xbar_) @ scalings_`."""
        return self._model.canonical.projection.linear.mT

    @property
    def xbar_(self) -> Array:
        """The mean of all rows, of shape (p,)."""
        self._require_fitted()
        return self.moments_.grand_mean[0, :]

    @property
    def eigenvalues_(self) -> Array:
        """The between-class to within-class ratio along each axis: the eigenvalues of W^-1 B."""
        model = self._model
        return model.canonical.between / max(model.moments.degrees_of_freedom(model.recipe.ddof), 1)

    @property
    def explained_variance_ratio_(self) -> Array:
        """Each returned component's share of the between-class variance."""
        between = self._model.canonical.between
        shares = between * reciprocal(namespace(between).sum(between, keepdims=True))
        return shares[: min(self._n_scores, shares.shape[0])]

    @property
    def patterns_(self) -> Array:
        """The activation patterns, of shape (p, r): how each canonical score shows in the columns.

        Weights also serve to cancel noise, so a large one need not mark an informative column.
        A pattern is the covariance times the weights, and can be read that way.
        """
        return self._model.estimate.blend.times(self.scalings_.mT[None, ...])[0, ...].mT
