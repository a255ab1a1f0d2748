"""Nearest shrunken centroids."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from discrim.core.inputs import check_number
from discrim.core.rows import Rows
from discrim.core.types import Array, Costs, Finish, Grid, Kind, Names, Priors, State
from discrim.estimators.calibrating import Calibrating
from discrim.estimators.from_moments import FromMoments
from discrim.gaussian.calibration import Calibration
from discrim.gaussian.centroids import Centroids
from discrim.gaussian.densities import Form, apply_form
from discrim.gaussian.learning.sample import Source
from discrim.gaussian.learning.thresholds import calibrate_thresholds
from discrim.gaussian.recipe import is_textbook
from discrim.gaussian.screening import screen
from discrim.gaussian.shortcuts.paths import PathScores, threshold_path
from discrim.gaussian.shrinkage.brier import brier_scores, largest_good
from discrim.moments.moments import Moments


class ShrunkenCentroids(FromMoments, Calibrating):
    """Diagonal LDA whose class means are shrunk to the grand mean, which drops most columns.

    It suits data with far more columns than rows, of which few tell the classes apart. The columns
    should share a unit, as gene expressions do: the median standard deviation is added to each.

    Parameters
    ----------
    threshold : float or "auto", default="auto"
        How many standard errors each class mean moves towards the grand mean. "auto" takes the
        best of 30 values by the Brier score in five-fold cross-validation.
    priors : None, "equal", sequence or mapping by label, default=None
    costs : array of shape (K, K) or mapping by (true, predicted) pair, optional
    calibrate : {"auto", True, False}, default="auto"
        All three as in `LDA`. Calibration needs the rows.

    Attributes
    ----------
    threshold_ : float
        The threshold in use.
    thresholds_, cv_scores_ : ndarray of shape (30,)
        The thresholds that "auto" tried, and their Brier scores; lower is better.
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
    optional = ("thresholds_", "cv_scores_", "first_format_")
    _scatter = "diagonal"

    def __init__(
        self,
        threshold: float | str = "auto",
        priors: Priors = None,
        costs: Costs = None,
        calibrate: bool | str = "auto",
    ) -> None:
        self.threshold = threshold
        self.priors = priors
        self.costs = costs
        self.calibrate = calibrate

    def default_grid(self, rows: Rows) -> Grid:
        thresholds = Centroids.of(Moments.of(rows, "diagonal")).thresholds()
        return self._keeping_calibration({"threshold": thresholds[::-1].tolist()}, rows)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("threshold", self.threshold, 0.0, others=["auto"])

    def _is_served_by(self, kind: Kind) -> bool:
        return True

    def _why_rows(self) -> str | None:
        if self.threshold != "auto":
            return None
        return "threshold='auto' needs the rows, so only fit takes it. Give a number."

    def _path_parameter(self) -> str:
        return "threshold"

    def _path(self, moments: Moments, values: list[float], source: Source) -> PathScores:
        path = threshold_path(Centroids.of(moments), values)
        found = self._calibrations(moments, np.array(values, float), source)
        return (lambda X: found[0](path(X))) if found else path

    def _calibrations(
        self, moments: Moments, thresholds: np.ndarray, source: Source
    ) -> tuple[Calibration, np.ndarray] | None:
        if not self._calibrates(moments):
            return None
        return calibrate_thresholds(_rows(source), moments, thresholds)

    def _calibrates(self, moments: Moments) -> bool:
        if self.calibrate != "auto":
            return bool(self.calibrate)
        if self.threshold != "auto":
            return False
        return not is_textbook(moments.counts, np.count_nonzero(screen(moments).keep))

    def _fit_knowing(self, moments: Moments, source: Source) -> None:
        chooses = self.threshold == "auto"
        thresholds = Centroids.of(moments).thresholds() if chooses else np.array([self.threshold])
        calibrations, scores = None, np.zeros(1)
        if found := self._calibrations(moments, thresholds, source):
            calibrations, scores = found
        elif chooses:
            path = partial(_forms, thresholds)
            scores = brier_scores(_rows(source), moments, path, sharpness=(1, 3, 9, 27))
        threshold = float(largest_good(thresholds, scores))
        if calibrations:
            self.calibration_ = calibrations.pick(int(thresholds.searchsorted(threshold)))
        self._shrink(threshold)
        if chooses:
            self.thresholds_ = thresholds
            self.cv_scores_ = scores

    def _shrink(self, threshold: float) -> None:
        centroids = Centroids.of(self.moments_, keep_dead="first_format_" in vars(self))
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


def _rows(source: Source) -> Rows:
    if source is None:
        raise ValueError("calibrate=True needs the rows here, so only fit takes it.")
    return source()


def _forms(thresholds: np.ndarray, training: Moments) -> Iterator[Form]:
    centroids = Centroids.of(training)
    return (centroids.gaussians(threshold).linear for threshold in thresholds)
