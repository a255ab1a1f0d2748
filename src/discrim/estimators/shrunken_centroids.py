"""Nearest shrunken centroids."""

from collections.abc import Sequence

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from discrim.core.arrays import take
from discrim.core.inputs import check_number, require_finite
from discrim.core.rows import Rows
from discrim.core.types import Array, Costs, Data, Finish, Grid, Kind, Names, Priors, State
from discrim.estimators.calibrating import Calibrating
from discrim.estimators.from_moments import FromMoments
from discrim.estimators.lazy import piecewise
from discrim.estimators.linear_base import constants_of, weights_of
from discrim.gaussian.centroids import Centroids
from discrim.gaussian.densities import apply_form
from discrim.gaussian.forms import Polynomial
from discrim.gaussian.learning.sample import Source
from discrim.gaussian.learning.thresholds import Trials, try_thresholds
from discrim.gaussian.recipe import is_textbook
from discrim.gaussian.screening import screen
from discrim.gaussian.shortcuts.paths import PathScores, threshold_path
from discrim.moments.moments import Moments


class ShrunkenCentroids(TransformerMixin, FromMoments, Calibrating):
    """Diagonal LDA whose class means are shrunk to the grand mean, which drops most columns.

    It suits data with far more columns than rows, of which few tell the classes apart. The columns
    should share a unit, as gene expressions do: the median standard deviation is added to each.
    That flattens the posteriors of a few columns towards the priors, so with many rows and few
    columns pass `calibrate=True`.

    Parameters
    ----------
    threshold : float or "auto", default="auto"
        How many standard errors each class mean moves towards the grand mean. "auto" takes the
        largest of 30 values, and so the shortest list, whose Brier score in five-fold
        cross-validation is within one standard error of the best. It keeps at least one column.
    priors : None, "equal", sequence or mapping by label, default=None
    costs : array of shape (K, K) or mapping by (true, predicted) pair, optional
    calibrate : {"auto", True, False}, default="auto"
        All three as in `LDA`. Calibration needs the rows.
    max_features : int, optional
        Of the columns that survive the threshold, keep only so many: those whose means differ most.

    Attributes
    ----------
    threshold_ : float
        The threshold in use.
    thresholds_, cv_scores_, cv_errors_ : ndarray of shape (30,)
        The thresholds that "auto" tried, their Brier scores, and the standard errors of those.
    moments_ : Moments

    Examples
    --------
    >>> import numpy as np
    >>> from discrim import ShrunkenCentroids
    >>> X, y = np.random.default_rng(0).normal(size=(40, 1000)), np.arange(40) % 2
    >>> X[:, :3] += 3 * y[:, None]
    >>> ShrunkenCentroids(threshold=2).fit(X, y).get_support(indices=True)
    array([0, 1, 2])
    """

    stored = ("moments_", "threshold_")
    optional = ("thresholds_", "cv_scores_", "cv_errors_", "first_format_")
    _scatter = "diagonal"
    max_features: int | None = None  # a subclass or an old pickle may lack it

    def __init__(
        self,
        threshold: float | str = "auto",
        priors: Priors = None,
        costs: Costs = None,
        calibrate: bool | str = "auto",
        max_features: int | None = None,
    ) -> None:
        self.threshold = threshold
        self.priors = priors
        self.costs = costs
        self.calibrate = calibrate
        self.max_features = max_features

    def default_grid(self, rows: Rows) -> Grid:
        thresholds = Centroids.of(Moments.of(rows, "diagonal")).thresholds()
        return self._keeping_calibration({"threshold": thresholds[::-1].tolist()}, rows)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("threshold", self.threshold, 0.0, others=["auto"])
        check_number("max_features", self.max_features, 1, others=[None])

    def _is_served_by(self, kind: Kind) -> bool:
        return True

    def _why_rows(self) -> str | None:
        if self.threshold != "auto":
            return None
        return "threshold='auto' needs the rows, so only fit takes it. Give a number."

    def _path_parameter(self) -> str:
        return "threshold"

    def _path(self, moments: Moments, values: list[float], source: Source) -> PathScores:
        path = threshold_path(self._centroids(moments), values)
        if not self._calibrates(moments):
            return path
        trials = self._trials(moments, np.array(values, float), source)
        calibrations = trials and trials.calibrations
        return (lambda X: calibrations(path(X))) if calibrations else path

    def _centroids(self, moments: Moments) -> Centroids:
        return Centroids.of(moments, "first_format_" in vars(self), self.max_features)

    def _trials(self, moments: Moments, thresholds: np.ndarray, source: Source) -> Trials | None:
        if source is None:
            raise ValueError("calibrate=True needs the rows here, so only fit takes it.")
        return try_thresholds(source(), moments, thresholds, self.max_features, calibrates=True)

    def _calibrates(self, moments: Moments) -> bool:
        if self.calibrate != "auto":
            return bool(self.calibrate)
        if self.threshold != "auto":
            return False
        if self.max_features:  # the list was not chosen to suit the posteriors
            return True
        return not is_textbook(moments.counts, np.count_nonzero(screen(moments).keep))

    def _fit_knowing(self, moments: Moments, source: Source) -> None:
        chooses = self.threshold == "auto"
        threshold = self._choose_threshold(source) if chooses else float(self.threshold)
        is_cut = self.max_features and self._centroids(moments).least > threshold
        if self._calibrates(moments) and (is_cut or not chooses):
            trials = self._trials(moments, np.array([threshold], float), source)
            if trials and trials.calibrations:
                self.calibration_ = trials.calibrations.pick(0)
        self._shrink(threshold)

    def _choose_threshold(self, source: Source) -> float:
        """Choose it whatever `max_features` says, and keep its calibration and the evidence."""
        assert source
        moments = self.moments_
        thresholds = Centroids.of(moments).thresholds()
        trials = try_thresholds(source(), moments, thresholds, None, self._calibrates(moments))
        if trials is None:
            return 0.0
        self.thresholds_, self.cv_scores_, self.cv_errors_, calibrations = trials
        if calibrations:
            self.calibration_ = calibrations.pick(int(thresholds.searchsorted(trials.chosen)))
        return trials.chosen

    def _shrink(self, threshold: float) -> None:
        centroids = self._centroids(self.moments_)
        self.threshold_ = threshold
        self._gaussians = centroids.gaussians(threshold)
        self._support = centroids.support(threshold)
        form = self._gaussians.discriminants
        self._form = self.calibration_.after(form) if "calibration_" in vars(self) else form

    def _restore(self, state: State) -> None:
        super()._restore(state)
        if "calibrate" not in state["params"]:  # format version 1, whose dead columns count
            self.first_format_ = True
        self._shrink(self.threshold_)
        if "decision_" not in state["fitted"]:
            self._fit_classes(self.moments_.classes, self.moments_.counts)

    def _apply(self, X: Array, names: Names, finish: Finish) -> Array:
        return apply_form(self._form, X, names, finish)

    def get_support(self, indices: bool = False) -> np.ndarray:
        """Return a mask of the columns that the model still uses, or their positions."""
        self._require_fitted()
        return np.flatnonzero(self._support) if indices else self._support.copy()

    @property
    def selected_features_(self) -> np.ndarray:
        """The columns that the model still uses: their names if known, else their positions."""
        positions = self.get_support(indices=True)
        return self.feature_names_in_[positions] if self.moments_.names else positions

    @property
    def centroids_(self) -> np.ndarray:
        """The shrunken class means, of shape (K, p)."""
        self._require_fitted()
        return self._gaussians.centre + self._gaussians.means

    @piecewise
    def transform(self, X: Data) -> Array:
        """Return the columns of X that the model still uses, for another model to work on."""
        X, names = self._read(X, "transform")
        require_finite(X, names)
        return take(X, self.get_support(indices=True), -1)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """Return the names of those columns."""
        self._match_input_features(input_features)
        unnamed = [f"x{j}" for j in range(self.n_features_in_)]
        given = unnamed if input_features is None else input_features
        return np.array(vars(self).get("feature_names_in_", given), dtype=object)[self._support]

    @property
    def _linear(self) -> Polynomial:
        self._require_fitted()
        form = self._gaussians.linear
        return self.calibration_.within(form) if "calibration_" in vars(self) else form

    @property
    def coef_(self) -> np.ndarray:
        """The weights of `decision_function`, zero off the list: (K, p), or (1, p) for two."""
        return weights_of(self._linear)

    @property
    def intercept_(self) -> np.ndarray:
        """The constants of `decision_function`, with the log priors: (K,), or (1,)."""
        return constants_of(self._linear, self._decision)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
