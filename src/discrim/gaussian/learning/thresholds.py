"""The calibration of shrunken centroids. No formula leaves a row out, so it takes real folds."""

from collections.abc import Iterable

import numpy as np

from discrim.core.arrays import dense, squared_norms
from discrim.core.decision import Decision
from discrim.core.rows import Rows
from discrim.gaussian.calibration import Calibration
from discrim.gaussian.centroids import Centroids
from discrim.gaussian.learning.held_out import HeldOut
from discrim.gaussian.learning.left_out import LeftOut
from discrim.gaussian.learning.temperature import calibration_of
from discrim.gaussian.shortcuts.paths import threshold_path
from discrim.gaussian.shrinkage.brier import inner_folds
from discrim.moments.moments import Moments

# With so many separate cases for each distinct row, no case has much of a part in its own score.
_CASES = 3


def calibrate_thresholds(
    rows: Rows, moments: Moments, thresholds: np.ndarray
) -> tuple[Calibration, np.ndarray]:
    """Return the calibration for each of V thresholds, as a batch, and its Brier score."""
    rows = rows.with_weight().off_device()
    held = HeldOut.among(rows, moments)
    scores = np.empty((len(thresholds), *held.member.shape))
    folds: Iterable[tuple[np.ndarray, Moments]] = inner_folds(rows, moments)
    if held.size > _CASES * held.distinct:  # a fold would take a category's every case with it
        folds = [(held.positions, moments)]
    for fold, training in folds:
        some = np.isin(held.positions, fold)
        if some.any():
            centroids = Centroids.of(training)
            found = threshold_path(centroids, thresholds)(dense(rows.X[held.positions[some]])[None])
            scores[..., some] = found.mT + centroids.bias(thresholds)[..., None]
    bias = Centroids.of(moments).bias(thresholds)
    calibration = calibration_of(LeftOut(scores, bias), held)
    decision = Decision(moments.counts / moments.counts.sum())
    errors = decision.posterior(calibration(scores.mT - bias[:, None, :])) - held.member.T
    return calibration, held.mean(squared_norms(errors))[:, 0] / 2
