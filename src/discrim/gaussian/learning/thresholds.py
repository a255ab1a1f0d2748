"""The thresholds of shrunken centroids, on real folds, since no formula leaves a row out."""

from typing import NamedTuple

import numpy as np

from discrim.core.arrays import dense
from discrim.core.decision import Decision
from discrim.core.rows import Rows
from discrim.gaussian.calibration import Calibration
from discrim.gaussian.centroids import Centroids
from discrim.gaussian.learning.held_out import HeldOut
from discrim.gaussian.learning.left_out import LeftOut
from discrim.gaussian.learning.temperature import calibration_of
from discrim.gaussian.shrinkage.brier import inner_folds, largest_good, row_losses
from discrim.moments.moments import Moments

# Where next to nothing survives in the folds, their scores would ask for any factor at all.
_MOST_FACTOR = 6.0
# Without calibration, a threshold is judged at the best of these, which forgives it for timidity.
_SHARPNESS = np.array([1, 3, 9, 27])


class Trials(NamedTuple):
    """How each of V thresholds did on held-out rows."""

    thresholds: np.ndarray
    scores: np.ndarray  # Brier's
    errors: np.ndarray  # their standard errors
    calibrations: Calibration | None  # as a batch

    @property
    def chosen(self) -> float:
        """The largest threshold, or shortest list, within one standard error of the best.

        The last leaves no column, and so is never chosen.
        """
        scores = self.scores[:-1]
        best = scores.argmin()
        good = np.maximum(scores - self.errors[best], scores[best])
        return float(largest_good(self.thresholds[:-1], good))


def try_thresholds(
    rows: Rows, moments: Moments, thresholds: np.ndarray, most: int | None, calibrates: bool
) -> Trials | None:
    """Cross-validate the thresholds, of which none keeps over `most` columns in any fold.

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
            centroids = Centroids.of(training, most=most)
            found = centroids.scores(dense(rows.X[held.positions[some]]), thresholds)
            scores[..., some] = found + calibrates * centroids.bias(thresholds)[..., None]
    calibrations = None
    if calibrates:
        bias = Centroids.of(moments, most=most).bias(thresholds)
        calibrations = calibration_of(LeftOut(scores, bias), held, _MOST_FACTOR)
        losses = _losses(calibrations(scores.mT - bias[:, None, :]), held)
    else:
        each = np.array([_losses(factor * scores.mT, held) for factor in _SHARPNESS])
        losses = each[held.mean(each)[..., 0].argmin(axis=0), np.arange(len(thresholds))]
    means = held.mean(losses)
    errors = np.sqrt(held.mean((losses - means) ** 2) / np.maximum(held.size - 1, 1))
    return Trials(thresholds, means[:, 0], errors[:, 0], calibrations)


def _losses(scores: np.ndarray, held: HeldOut) -> np.ndarray:
    """Return each row's Brier score, from log densities (V, n, K)."""
    decision = Decision(held.counts / held.counts.sum())
    return row_losses(decision, scores, held.member.T)
