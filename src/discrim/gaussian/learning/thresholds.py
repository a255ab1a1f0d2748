"""The calibration of shrunken centroids. No formula leaves a row out, so it takes real folds."""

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

# Where next to nothing survives in the folds, their scores would ask for any factor at all.
_MOST_FACTOR = 6.0


def calibrate_thresholds(
    rows: Rows, moments: Moments, thresholds: np.ndarray
) -> tuple[Calibration, np.ndarray] | None:
    """Return the calibration for each of V thresholds, as a batch, and its Brier score.

    Return None if no row can be held out.
    """
    rows = rows.with_weight().off_device()
    held = HeldOut.among(rows, moments)
    if not held.weights.any():
        return None
    scores = np.empty((len(thresholds), *held.member.shape))
    for fold, training in inner_folds(rows, moments):
        some = np.isin(held.positions, fold)
        if some.any():
            centroids = Centroids.of(training)
            found = threshold_path(centroids, thresholds)(dense(rows.X[held.positions[some]])[None])
            scores[..., some] = found.mT + centroids.bias(thresholds)[..., None]
    bias = Centroids.of(moments).bias(thresholds)
    calibration = calibration_of(LeftOut(scores, bias), held, _MOST_FACTOR)
    decision = Decision(moments.counts / moments.counts.sum())
    errors = decision.posterior(calibration(scores.mT - bias[:, None, :])) - held.member.T
    return calibration, held.mean(squared_norms(errors))[:, 0] / 2
