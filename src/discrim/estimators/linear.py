"""Two linear classifiers without probabilities: Fisher's discriminant and least squares."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from discrim.core.arrays import Array, argmax, off_device
from discrim.core.errors import listed
from discrim.core.notes import warn
from discrim.core.parameters import check_choice, check_number
from discrim.core.rows import Rows
from discrim.estimators.base import Classifier
from discrim.estimators.lazy import piecewise
from discrim.gaussian import fisher
from discrim.gaussian.densities import evaluate
from discrim.gaussian.estimate import Recipe
from discrim.gaussian.forms import Polynomial
from discrim.gaussian.model import Model
from discrim.moments.gather import summarize
from discrim.moments.moments import Moments, require_moments


class LinearClassifier(Classifier):
    """One linear function for each class, or one for two, from pooled moments."""

    moments_: Moments
    _form: Polynomial
    _precise = False

    def _adopt(self, moments: Moments, form: Polynomial) -> Self:
        self.moments_, self.classes_, self._form = moments, moments.classes, form
        self._remember_columns(moments.n_features, moments.names)
        return self

    def _evaluate(self, X: Any, finish: Callable[[Array], Array]) -> Array:
        X, names = self._read(off_device(X))
        return evaluate(self._form, X, names, finish, self._precise)

    @piecewise
    def decision_function(self, X: Any) -> np.ndarray:
        """Return `X @ coef_.T + intercept_`; for two classes a vector, positive for the second."""
        return self._evaluate(X, lambda scores: scores[:, 0] if scores.shape[1] == 1 else scores)

    @piecewise
    def predict(self, X: Any) -> np.ndarray:
        """Return the class of each row."""
        return self._labels(
            self._evaluate(
                X, lambda s: (s[:, 0] > 0).astype(np.intp) if s.shape[1] == 1 else argmax(s)
            )
        )

    @property
    def coef_(self) -> np.ndarray:
        """The weights: (K, p), or (1, p) for two classes."""
        self._require_fitted()
        return self._form.linear

    @property
    def intercept_(self) -> np.ndarray:
        """The constants: (K,), or (1,) for two classes."""
        self._require_fitted()
        return self._form.about(None).constant[0]


class FisherDiscriminant(TransformerMixin, LinearClassifier):
    """Fisher's linear discriminant for two classes: w proportional to S_W^-1 (m_2 - m_1).

    Parameters
    ----------
    cut : {"bayes", "midpoint", "min_error"}, default="bayes"
        Where to cut the projected rows: where LDA does, halfway between the class means, or at the
        exact minimum of the weighted training error.
    shrinkage : float or "auto", default="auto"
        As in `LDA`.

    Attributes
    ----------
    direction_ : ndarray of shape (p,)
        w, pointing to the second class and scaled to unit variance within the classes.
    threshold_ : float
        A row goes to the second class where `x @ direction_` exceeds it.
    criterion_ : float
        J(w) at `direction_`.

    Examples
    --------
    >>> from discrim import FisherDiscriminant
    >>> model = FisherDiscriminant(cut="midpoint").fit([[0], [2], [5], [7]], [0, 0, 1, 1])
    >>> model.predict([[3.4], [3.6]])
    array([0, 1])
    """

    def __init__(self, cut: str = "bayes", shrinkage: float | str = "auto") -> None:
        self.cut = cut
        self.shrinkage = shrinkage

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the direction and the cut. The arguments are those of `LDA.fit`."""
        if self.cut != "min_error":
            return self.fit_moments(summarize(off_device(X), y, sample_weight, "pooled"))
        rows = Rows.read(off_device(X), y, sample_weight).without_weightless_classes()
        return self._fit(Moments.of(rows, "pooled"), rows)

    def fit_moments(self, moments: Moments) -> Self:
        """Fit from the result of `summarize`. The cut "min_error" needs the rows."""
        return self._fit(_with_products(moments), None)

    def _fit(self, moments: Moments, rows: Rows | None) -> Self:
        check_choice("cut", self.cut, ("bayes", "midpoint", "min_error"))
        check_number("shrinkage", self.shrinkage, 0.0, 1, ["auto"])
        require_moments(moments)
        if len(moments.classes) > 2:
            raise ValueError(
                f"Only binary classification is supported, and y holds {len(moments.classes)} "
                f"classes: {listed(moments.classes)}. LDA is Fisher's method for more."
            )
        model = Model(moments, Recipe(shrinkage=self.shrinkage))
        projection, centroids = model.canonical.projection, model.canonical.centroids[:, 0]
        cut = (
            centroids.mean()
            if self.cut == "midpoint"
            else fisher.bayes_cut(centroids, moments.counts)
        )
        if self.cut == "min_error":
            if rows is None:
                raise ValueError("cut='min_error' needs the rows, so only fit takes it.")
            rows = rows if rows.weights is None else rows.take(rows.weighted())
            scores = evaluate(projection, rows.X, rows.names, lambda z: z[:, 0], precise=True)
            signed = (2.0 * rows.codes - 1) * (1 if rows.weights is None else rows.weights)
            cut = fisher.least_error_cut(scores, signed, near=cut)
        for note in model.estimate.notes:
            warn(note[-40:], note)
        return self._adopt(moments, replace(projection, constant=np.full((1, 1), -cut)))

    @property
    def _precise(self) -> bool:  # type: ignore[override]
        return self.cut == "min_error"  # the cut may lie between two all but equal scores

    @piecewise
    def transform(self, X: Any) -> np.ndarray:
        """Return `X @ direction_` as one column."""
        return evaluate(
            self._form, *self._read(off_device(X)), lambda scores: scores + self.threshold_
        )

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the name of the column of `transform`."""
        self._match_input_features(input_features)
        return np.array(["fisher0"], dtype=object)

    def criterion(self, w: Any) -> Any:
        """Return J(w) = w'S_B w / w'S_W w.

        S_B is (m_1 - m_2)(m_1 - m_2)', and S_W is the within-class sums of squares and products.

        Parameters
        ----------
        w : array-like of shape (p,) or (directions, p)

        Returns
        -------
        float or ndarray of shape (directions,)
        """
        self._require_fitted()
        w = np.asarray(w, dtype=float)
        if w.ndim not in (1, 2) or w.shape[-1] != self.n_features_in_:
            raise ValueError(
                f"w has shape {w.shape}, but there are {self.n_features_in_} features."
            )
        values = fisher.criterion(self.moments_, np.atleast_2d(w))
        return values if w.ndim == 2 else float(values[0])

    @property
    def direction_(self) -> np.ndarray:
        """Fisher's direction w."""
        return self.coef_[0]

    @property
    def threshold_(self) -> float:
        """The cut-point on `x @ direction_`."""
        return -float(self.intercept_[0])

    @property
    def criterion_(self) -> float:
        """J at Fisher's direction."""
        return self.criterion(self.direction_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit in one pass over the rows. The arguments are those of `LDA.fit`."""
        return self.fit_moments(summarize(off_device(X), y, sample_weight, "pooled"))

    def fit_moments(self, moments: Moments) -> Self:
        """Fit from the result of `summarize`."""
        model = Model(_with_products(moments), Recipe(ddof=0, enough=0))
        form = fisher.least_squares(model)
        if model.estimate.shrinkage.any():
            warn(
                __name__,
                f"{moments.counts.sum():.10g} rows do not determine a regression on "
                f"{moments.n_features} columns, so a ridge penalty was chosen from the data.",
            )
        if len(moments.classes) == 2:
            form = replace(
                form, linear=np.diff(form.linear, axis=0), constant=np.diff(form.constant)
            )
        return self._adopt(model.moments, form)


def _with_products(moments: Moments) -> Moments:
    require_moments(moments)
    if moments.kind == "diagonal":
        raise ValueError("This model needs moments with scatter='pooled'; these are diagonal.")
    return moments.pooled()
