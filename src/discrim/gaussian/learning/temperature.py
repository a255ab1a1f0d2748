"""The calibration that gives held-out rows the least log loss.

The factor t has the prior t exp(-t m), where m is the usual margin between a row's class and its
nearest rival. That is one more row, wrong by the usual margin, so that a few rows without an error
cannot make the model certain; and t stays positive, so that it never reverses the ranking.
"""

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import largest, reciprocal, total
from discrim.gaussian.calibration import Calibration
from discrim.gaussian.learning.held_out import HeldOut
from discrim.gaussian.learning.left_out import LeftOut

# A fixed number of steps keeps the result a continuous function of the data.
_NEWTON_STEPS, _OFFSET_STEPS = 6, 3
# With this many rows the prior counts double: they are too few to show the outliers to come.
_FEW = 20
# The precision of the prior on each class's offset, in log odds.
_OFFSET_RIDGE = 1.0


def fit_factor(scores: np.ndarray, held: HeldOut) -> tuple[np.ndarray, np.ndarray]:
    """Return the best factor on scores of shape (..., K, n), and the summed loss: both (...)."""
    own = total(scores * held.member, -2)
    S = scores - own  # against the row's own class
    log_priors = _log_priors(held)
    rival = largest(np.where(held.member | np.isinf(log_priors), -np.inf, S), -2)[..., 0, :]
    margin = held.mean(np.sqrt(np.abs(rival))) ** 2
    unit = np.where(margin > 0, reciprocal(margin), 1)
    S *= unit[..., None]
    doubt = 1 + _FEW / total(held.weights, -1)
    t = np.full(unit.shape, 2.0)
    for _ in range(_NEWTON_STEPS):  # in log t
        P, _ = _posterior(t[..., None] * S + log_priors)
        P *= S
        mean = total(P, -2)[..., 0, :]
        variance = np.einsum("...kn,...kn->...n", P, S) - mean * mean
        slope = t * (np.vecdot(mean, held.weights)[..., None] + doubt)
        curvature = t * t * np.vecdot(variance, held.weights)[..., None] + np.maximum(slope, 1)
        t = t * np.exp(np.clip((1 - slope) / curvature, -1.5, 1))
    _, log_sum = _posterior(t[..., None] * S + log_priors)
    loss = np.vecdot(log_sum[..., 0, :], held.weights)[..., None] + doubt * t - np.log(t)
    return (t * unit)[..., 0], loss[..., 0]


def calibration_of(evidence: LeftOut, held: HeldOut) -> Calibration:
    """Return the best factor, and as offsets the bias plus what the rows still show."""
    factor = fit_factor(evidence.scores, held)[0][..., None, None]
    extra = np.zeros(evidence.bias.shape)
    scores = factor * evidence.scores + _log_priors(held)
    for _ in range(_OFFSET_STEPS if held.complete else 0):
        P, _ = _posterior(scores + extra[..., None])
        excess = np.vecdot(held.member - P, held.weights[..., None, :]) - _OFFSET_RIDGE * extra
        extra += excess / (2 * np.vecdot(P * (1 - P), held.weights[..., None, :]) + _OFFSET_RIDGE)
    return Calibration(factor, factor * evidence.bias[..., None, :] + extra[..., None, :])


def _log_priors(held: HeldOut) -> np.ndarray:
    """Return the log class sizes as a column, without the classes that cannot be held out."""
    present = held.effective > 1 + tolerances.LOADING
    present = np.where(present.sum(axis=-1, keepdims=True) > 1, present, held.counts > 0)
    return np.log(held.counts, out=np.full(present.shape, -np.inf), where=present)[..., None]


def _posterior(joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Overwrite log joint probabilities with the posteriors. Also return the log of their sum."""
    top = largest(joint, -2)
    joint -= top
    np.exp(joint, out=joint)
    sums = total(joint, -2)
    joint /= sums
    return joint, top + np.log(sums)
