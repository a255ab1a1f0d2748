"""Stepwise selection as a scikit-learn selector."""

from collections.abc import Sequence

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
from discrim.stats.stepwise import F_ENTER, F_REMOVE, Step, Stepwise, default_f_enter


class Steps(list[Step]):
    """A list of named tuples that prints as a table. `pandas.DataFrame` takes it as it is."""

    def __repr__(self) -> str:
        cells = [[f"{x:.6g}" if isinstance(x, float) else str(x) for x in step] for step in self]
        return aligned([list(Step._fields), *cells])


class StepwiseSelector(SelectorMixin, Projection, FromMoments):
    """Select columns one at a time by Wilks' lambda, as SPSS does.

    Put it in a Pipeline before the classifier, so that `evaluate` repeats the selection in every
    fold. At least one column is always kept.

    Parameters
    ----------
    direction : {"both", "forward", "backward"}, default="both"
        "forward" starts from no columns and enters them, "both" also removes any that later ones
        have made needless, and "backward" starts from all the columns and removes them.
    f_enter : float or "auto", default="auto"
        The F that a column must reach to enter. "auto" is SPSS's 3.84, unless there are more than
        20 columns and fewer than 10 rows for each. It is then the F at which all the columns of
        noise together have a chance of 10% to put one in.
    f_remove : float or "auto", default="auto"
        A column whose F falls under this is removed. "auto" is SPSS's 2.71, and rises in
        proportion where an automatic `f_enter` does.
    tolerance : float, default=0.001
        The least share of each chosen column's within-class variance that the others must leave
        unexplained.
    max_features : int, optional
        The most columns to keep. A term of several counts as one.
    terms : sequence of shape (p,), optional
        The name of the term that each column belongs to. Columns of one term, such as a factor's
        dummies, enter and leave together, by the F at which one column would have their p-value.

    Attributes
    ----------
    support_ : ndarray of bool, of shape (p,)
        The chosen columns.
    f_enter_, f_remove_ : float
        The limits that were used.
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
    optional = ("f_enter_", "f_remove_")  # older model files lack them
    _scatter = "pooled"

    def __init__(
        self,
        direction: str = "both",
        f_enter: float | str = "auto",
        f_remove: float | str = "auto",
        tolerance: float = 0.001,
        max_features: int | None = None,
        terms: Sequence[str] | None = None,
    ) -> None:
        self.direction = direction
        self.f_enter = f_enter
        self.f_remove = f_remove
        self.tolerance = tolerance
        self.max_features = max_features
        self.terms = terms

    def _check_parameters(self) -> None:
        check_choice("direction", self.direction, ("both", "forward", "backward"))
        check_number("f_enter", self.f_enter, 0.0, others=["auto"])
        check_number("f_remove", self.f_remove, 0.0, others=["auto"])
        check_number("tolerance", self.tolerance, 0.0, 1)
        check_number("max_features", self.max_features, 1, others=[None])
        if self.f_enter != "auto":
            self._limits(F_ENTER)  # for its check

    def _limits(self, automatic: float) -> tuple[float, float]:
        """Return F to enter and to remove, given what "auto" stands for in the first."""
        rise = automatic / F_ENTER if self.f_enter == "auto" else 1
        f_enter = automatic if self.f_enter == "auto" else float(self.f_enter)
        f_remove = rise * F_REMOVE if self.f_remove == "auto" else float(self.f_remove)
        if self.direction == "both" and f_remove > f_enter:
            raise ValueError(
                f"f_remove={f_remove:g} exceeds f_enter={f_enter:g}, so a column could "
                "enter and leave for ever. Lower f_remove, or use direction='forward'."
            )
        return f_enter, f_remove

    def _fit_moments(self, moments: Moments) -> None:
        if self.terms is not None and np.shape(self.terms) != (moments.n_features,):
            raise ValueError(
                f"terms must name one term for each of the {moments.n_features} columns."
            )
        terms = None if self.terms is None else np.asarray(self.terms).tolist()
        self.f_enter_, self.f_remove_ = self._limits(default_f_enter(moments))
        rules = self.direction, self.f_enter_, self.f_remove_, self.tolerance, self.max_features
        chosen, steps = Stepwise(*rules, terms).run(moments)
        self.support_ = np.isin(np.arange(moments.n_features), chosen)
        self.steps_ = Steps(steps)
        del self.moments_  # they would keep the columns that were dropped, and wide rows whole

    @piecewise
    def transform(self, X: Data) -> Array:
        """Return the chosen columns of X."""
        X = self._features(X)
        values, names = self._read(X, "transform")
        require_finite(values, names)
        # scikit-learn keeps the types, but cannot read columns of vectors or names of mixed types.
        is_plain_frame = hasattr(X, "columns") and (names is None or tuple(X.columns) == names)
        if is_plain_frame or is_sparse(X):
            return super().transform(X)
        return take(values, self.get_support(indices=True), -1)

    def _get_support_mask(self) -> np.ndarray:
        self._require_fitted()
        return self.support_
