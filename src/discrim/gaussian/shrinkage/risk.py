"""The shrinkage of `"auto"`: the value whose LDA has the least expected Brier score on new rows.

Leave-one-out would need the rows. This takes its expectation for Gaussian classes instead, as
generalised cross-validation does for ridge regression, and so needs the moments alone: weights,
streams and shards all choose the same value.

With H = ((1-g) S + g T)^-1 and d = m_a - m_b, a new row of class a has log odds against b with

    mean      d'Hd / 2 - tr(SH) / (n_a (1 - u))
    variance  d'HSHd / (1 - u)^2                   where u = (1-g) tr(SH) / v

and u, the mean leverage of a training row, undoes the optimism of measuring H by its own S. The
estimate rests on few degrees of freedom where the model nearly interpolates the rows, so each g is
charged about one standard error.
"""

import numpy as np
from scipy.special import ndtr

from discrim.core import tolerances
from discrim.core.arrays import like, reciprocal, take, to_host
from discrim.moments.moments import Moments

# Evenly spaced in log(g / (1-g)): wide data need fine steps near 1 as well as near 0.
_ODDS = np.concatenate([np.logspace(-10, -5, 6), np.logspace(-4, 2, 19)])
GRID = np.append(_ODDS / (1 + _ODDS), 1.0)

# Pairs grow as K^2, and a sample of the classes chooses as well as all of them.
_MOST_CLASSES = 128
# The Brier loss at log odds t, 1 / (1 + e^t)^2, is close to Phi(-(t + 0.95) / sqrt(2)).
_BRIER_SHIFT, _BRIER_VARIANCE = 0.95, 2.0
# The standard deviation of one row's Brier loss, for a hard problem.
_LOSS_DEVIATION = 0.35
# With less than this share of the degrees of freedom left, the estimate is soon worthless.
_FRAGILE = 1 / 8
# Real rows have uneven leverages, which near interpolation add this much to the Gaussian noise.
_UNEVEN, _ONSET = 0.6, 6
# Where the risk is flat, prefer the middle of the grid to its ends.
_PREFERENCE = 0.002 * np.log1p(np.abs(np.log(np.append(_ODDS, 1e3)) - 0.5))


def least_risk(moments: Moments, target: np.ndarray, too_few_rows: np.ndarray) -> np.ndarray:
    """Choose g for each batch entry. `target` is the diagonal of vT; zero leaves a column out."""
    present = np.flatnonzero(moments.counts)
    some = present[np.linspace(0, len(present) - 1, min(len(present), _MOST_CLASSES)).astype(int)]
    scale = like(reciprocal(np.sqrt(target)), moments.origin)[..., None, :]
    spectrum = moments.scatter.as_pooled().spectrum(scale)
    scaled = (take(moments.centred_means, some, -2) * scale)[..., None, :, :]
    values = to_host(spectrum.values)  # the axis of the one pooled matrix will hold the grid
    means = to_host(spectrum.along(scaled))
    outside = to_host(spectrum.outside(scaled))

    # Repeated rows count in the degrees of freedom, yet show no new directions.
    rank = np.maximum((values > 0).sum(axis=(-2, -1)), 1)
    nominal = max(moments.degrees_of_freedom(), 1)
    v = np.where(too_few_rows, rank, np.maximum(rank, nominal))[..., None]
    counts = 1 + np.maximum(moments.counts[some] - 1, 0) * v / nominal

    g = GRID[:, None]
    H = 1 / ((1 - g) * values + g)
    trace = (values * H).sum(axis=-1)
    slack = np.maximum(1 - (1 - GRID) * trace / v, tolerances.EPSILON)[..., None, None]

    inner = (means * H[..., None, :]) @ means.mT + outside @ outside.mT / g[..., None]
    margin = 1 + _UNEVEN * (1 - slack) ** _ONSET
    bias = margin * trace[..., None, None] / (slack * counts[..., None, :, None])
    mean = nominal * _distances(inner) / 2 - bias
    variance = nominal * _distances((means * (values * H * H)[..., None, :]) @ means.mT) / slack**2

    wins = ndtr((mean + _BRIER_SHIFT) / np.sqrt(margin * variance + _BRIER_VARIANCE))
    loss = 1 - wins.prod(axis=-1, where=~np.eye(len(some), dtype=bool))
    risk = loss @ moments.counts[some] / moments.counts[some].sum()

    # One over Satterthwaite's count of the residual degrees of freedom.
    residual = g * H * (values > 0)
    untouched = v - rank[..., None]
    squares = (residual**2).sum(axis=-1) + untouched
    scarcity = squares * reciprocal((residual.sum(axis=-1) + untouched) ** 2)
    standard_error = _LOSS_DEVIATION * np.sqrt(scarcity) * (1 + (_FRAGILE * v * scarcity) ** 2)
    return GRID[(risk + standard_error + _PREFERENCE).argmin(axis=-1)]


def _distances(inner: np.ndarray) -> np.ndarray:
    """Return squared distances from inner products."""
    lengths = np.linalg.diagonal(inner)
    return np.maximum(lengths[..., :, None] + lengths[..., None, :] - 2 * inner, 0)
