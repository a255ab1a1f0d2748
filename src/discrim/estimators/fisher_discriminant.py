"""Fisher's linear discriminant for two classes."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from discrim.core.errors import listed
from discrim.core.inputs import check_choice, check_number
from discrim.core.notes import warn
from discrim.core.rows import Rows
from discrim.core.types import Array, Data, Finish, Grid, Names
from discrim.estimators.base import Projection
from discrim.estimators.lazy import piecewise
from discrim.estimators.lda import LDA
from discrim.estimators.linear_base import LinearClassifier
from discrim.estimators.with_shrinkage import SHRINKAGES
from discrim.gaussian import fisher
from discrim.gaussian.densities import apply_form
from discrim.gaussian.forms import Polynomial
from discrim.gaussian.learning.sample import Source
from discrim.gaussian.model import Model
from discrim.gaussian.recipe import Recipe
from discrim.moments.moments import Moments


class FisherDiscriminant(Projection, LinearClassifier):
    """Fisher's linear discriminant for two classes: w proportional to S_W^-1 (m_2 - m_1).

    Parameters
    ----------
    cut : {"bayes", "midpoint", "min_error"}, default="bayes"
        Where to cut the projected rows: where LDA does, halfway between the class means, or at the
        exact minimum of the weighted training error.
    shrinkage : float, "auto" or "gcv", default="auto"
        As in `LDA`.

    Examples
    --------
    >>> from discrim import FisherDiscriminant
    >>> model = FisherDiscriminant(cut="midpoint").fit([[0], [2], [5], [7]], [0, 0, 1, 1])
    >>> model.predict([[3.4], [3.6]])
    array([0, 1])
    """

    _prefix = "fisher"
    _n_scores = 1

    def __init__(self, cut: str = "bayes", shrinkage: float | str = "auto") -> None:
        self.cut = cut
        self.shrinkage = shrinkage

    def default_grid(self, rows: Rows) -> Grid:
        return {"shrinkage": SHRINKAGES}

    def _check_parameters(self) -> None:
        check_choice("cut", self.cut, ("bayes", "midpoint", "min_error"))
        check_number("shrinkage", self.shrinkage, 0.0, 1, ["auto", "gcv"])

    def _why_rows(self) -> str | None:
        if self.cut != "min_error":
            return None
        return "cut='min_error' needs the rows, so only fit takes it."

    def _fit_classes(self, classes: np.ndarray, counts: np.ndarray) -> None:
        super()._fit_classes(classes, counts)
        if len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported, and y holds {len(classes)} "
                f"classes: {listed(classes)}. LDA is Fisher's method for more."
            )

    def _recipe_for(self, moments: Moments) -> Recipe:
        calibrate = "auto" if self.shrinkage == "auto" else False
        return Recipe(shrinkage=self.shrinkage, calibrate=calibrate)

    def _stand_in(self, counts: np.ndarray) -> LDA | None:
        return LDA(shrinkage=self.shrinkage) if self.cut == "bayes" and len(counts) == 2 else None

    def _takes_calibration(self) -> bool:
        return self.cut == "bayes"

    def _from_products(
        self, products: np.ndarray, counts: np.ndarray, factor: float = 1
    ) -> np.ndarray:
        first, second = counts.T
        log_odds = np.log(second / first) / factor if self.cut == "bayes" else 0.0
        freedom = first + second - 2
        return fisher.cut_scores(products * freedom[:, None, None], log_odds)[:, None]

    def _fit_knowing(self, moments: Moments, source: Source) -> None:
        self.moments_ = moments.pooled()
        model = Model.solved(self.moments_, self._recipe_for(self.moments_), source)
        centroids = model.canonical.centroids[:, 0]
        bayes_cut = fisher.bayes_cut(
            centroids, self._proportions(moments.counts), model.calibration
        )
        cut = centroids.mean() if self.cut == "midpoint" else bayes_cut
        self._form = replace(model.canonical.projection, constant=np.full((1, 1), -cut))
        for note in model.notes:
            warn(*note)

    def _fit(self, rows: Rows) -> None:
        super()._fit(rows)
        if self.cut == "min_error":
            rows = rows.with_weight()
            projection = replace(self._form, constant=np.zeros((1, 1)))
            scores = apply_form(projection, rows.X, rows.names, lambda z: z[:, 0], precise=True)
            factors = self._proportions(rows.counts) * rows.counts.sum() / rows.counts
            signed = (2.0 * rows.codes - 1) * rows.frequencies * factors[rows.codes]
            cut = fisher.least_error_cut(scores, signed, near=-self._form.constant.item())
            self._form = replace(projection, constant=np.full((1, 1), -cut))

    def _apply(self, X: Array, names: Names, finish: Finish) -> Array:
        precise = self.cut == "min_error"  # the cut may lie between two all but equal scores
        return apply_form(self._form, X, names, finish, precise)

    @piecewise
    def transform(self, X: Data) -> np.ndarray:
        """Return `X @ direction_` as one column."""
        X, names = self._read(X, "transform")
        return apply_form(self._form, X, names, lambda scores: scores + self.threshold_)

    @property
    def _projection(self) -> Polynomial:
        return replace(self._form, constant=self._form.constant + self.threshold_)

    def criterion(self, w: ArrayLike) -> float | np.ndarray:
        """Return J(w) = w'S_B w / w'S_W w.

        S_B is (m_1 - m_2)(m_1 - m_2)', and S_W is the within-class sums of squares and products.

        Parameters
        ----------
        w : array-like of shape (p,) or (directions, p)

        Returns
        -------
        float or ndarray of shape (directions,)
        """
        p = len(self.direction_)
        w = np.asarray(w, dtype=float)
        if w.ndim not in (1, 2) or w.shape[-1] != p:
            raise ValueError(f"w has shape {w.shape}, but there are {p} features.")
        values = fisher.criterion(self.moments_, np.atleast_2d(w))
        return values if w.ndim == 2 else float(values[0])

    @property
    def direction_(self) -> np.ndarray:
        """w, of shape (p,): it points to the second class, with unit variance within classes."""
        return self.coef_[0]

    @property
    def threshold_(self) -> float:
        """The cut-point: a row goes to the second class where `x @ direction_` exceeds it."""
        return -float(self.intercept_[0])

    @property
    def criterion_(self) -> float:
        """J at Fisher's direction."""
        return float(self.criterion(self.direction_))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
