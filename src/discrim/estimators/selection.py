"""Stepwise selection as a scikit-learn selector."""

import numpy as np
from sklearn.feature_selection import SelectorMixin

from discrim.core.arrays import is_sparse, take
from discrim.core.inputs import check_choice, check_number, require_finite
from discrim.core.text import aligned
from discrim.core.types import Array, Data
from discrim.estimators.base import Projection
from discrim.estimators.from_moments import FromMoments
from discrim.estimators.lazy import piecewise
from discrim.moments.moments import Moments
from discrim.stats.stepwise import Step, Stepwise


class Steps(list[Step]):
    """A list of named tuples that prints as a table. `pandas.DataFrame` takes it as it is."""

    def __repr__(self) -> str:
        cells = [[f"{x:.6g}" if isinstance(x, float) else str(x) for x in step] for step in self]
        return aligned([list(Step._fields), *cells])


class StepwiseSelector(SelectorMixin, Projection, FromMoments):
    """Select columns one at a time by Wilks' lambda, with the default rules of SPSS.

    Put it in a Pipeline before the classifier, so that `evaluate` repeats the selection in every
    fold. At least one column is always kept.

    Parameters
    ----------
    direction : {"both", "forward", "backward"}, default="both"
        "forward" starts from no columns and enters them, "both" also removes any that later ones
        have made needless, and "backward" starts from all the columns and removes them.
    f_enter : float, default=3.84
        The F that a column must reach to enter.
    f_remove : float, default=2.71
        A column whose F falls under this is removed.
    tolerance : float, default=0.001
        The least share of each chosen column's within-class variance that the others must leave
        unexplained.
    max_features : int, optional
        The most columns to keep.

    Attributes
    ----------
    support_ : ndarray of bool, of shape (p,)
        The chosen columns.
    steps_ : list of named tuples
        `step`, `action` ("enter" or "remove"), `feature` (its name if known, else its position),
        the test of that step (`F`, `df1`, `df2`, `p`), and `wilks` after it. The p-values ignore
        the search, so they overstate the evidence.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from discrim import StepwiseSelector
    >>> X, y = load_iris(return_X_y=True)
    >>> [step.feature for step in StepwiseSelector(f_enter=10).fit(X, y).steps_]
    [2, 1, 3]
    """

    stored = ("support_", "steps_")
    _scatter = "pooled"

    def __init__(
        self,
        direction: str = "both",
        f_enter: float = 3.84,
        f_remove: float = 2.71,
        tolerance: float = 0.001,
        max_features: int | None = None,
    ) -> None:
        self.direction = direction
        self.f_enter = f_enter
        self.f_remove = f_remove
        self.tolerance = tolerance
        self.max_features = max_features

    def _check_parameters(self) -> None:
        check_choice("direction", self.direction, ("both", "forward", "backward"))
        check_number("f_enter", self.f_enter, 0.0)
        check_number("f_remove", self.f_remove, 0.0)
        check_number("tolerance", self.tolerance, 0.0, 1)
        check_number("max_features", self.max_features, 1, others=[None])
        if self.direction == "both" and self.f_remove > self.f_enter:
            raise ValueError(
                f"f_remove={self.f_remove:g} exceeds f_enter={self.f_enter:g}, so a column could "
                "enter and leave for ever. Lower f_remove, or use direction='forward'."
            )

    def _fit_moments(self, moments: Moments) -> None:
        rules = self.direction, self.f_enter, self.f_remove, self.tolerance, self.max_features
        chosen, steps = Stepwise(*rules).run(moments)
        self.support_ = np.isin(np.arange(moments.n_features), chosen)
        self.steps_ = Steps(steps)
        del self.moments_  # they would keep the columns that were dropped, and wide rows whole

    @piecewise
    def transform(self, X: Data) -> Array:
        """Return the chosen columns of X."""
        X = self._features(X)
        if hasattr(X, "columns") or is_sparse(X):  # scikit-learn keeps their types
            return super().transform(X)
        X, names = self._read(X, "transform")
        require_finite(X, names)
        return take(X, self.get_support(indices=True), -1)

    def _get_support_mask(self) -> np.ndarray:
        self._require_fitted()
        return self.support_
