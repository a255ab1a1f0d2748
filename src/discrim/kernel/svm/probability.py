"""Posteriors from a machine: a sigmoid for each pair of classes, fitted on held-out rows.

The sigmoids are those of Platt (1999), coupled by the second method of Wu, Lin and Weng (2004).
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit

from discrim.core.types import Array
from discrim.kernel.svm.distinct import number_distinct
from discrim.kernel.svm.machine import Machine, pair_numbers

FOLDS = 5
_SUREST = 16.0  # log odds; a pair that was certain would leave the coupling without a solution
_STEEP = 10.0  # a slope, in log odds for each standard deviation of the values
_STEPS, _HALVINGS, _SETTLED = 50, 20, 1e-9


def held_out_values(
    X: Array,
    codes: np.ndarray,
    C: np.ndarray,
    whole: Machine,
    fit: Callable[[Array, np.ndarray, np.ndarray], Machine],
) -> np.ndarray:
    """Return each row's value in its K - 1 pairs, from a machine that was fitted without it.

    A class of one distinct row cannot be held out, and takes its values from the `whole` machine.
    """
    numbers = pair_numbers(len(whole.counts))
    fold = inner_folds(X, codes)
    values = np.empty((len(codes), numbers.shape[1]))
    for f in np.unique(fold).tolist():
        machine, rows = whole, X
        if f >= 0:
            train = np.flatnonzero(fold != f)
            rows = X[:, train] if whole.kernel.name == "precomputed" else X
            # Fewer rows at the same C would make a smoother machine, on another scale.
            machine = fit(rows[train], codes[train], C[train] * C.sum() / C[train].sum())
        for k in np.unique(codes[fold == f]).tolist():
            test = np.flatnonzero((fold == f) & (codes == k))
            own_pairs = partial(np.take, indices=numbers[k], axis=1)
            values[test] = machine.apply(rows[test], own_pairs, check=lambda: None)
    return values


def inner_folds(X: Array, codes: np.ndarray) -> np.ndarray:
    """Deal each class's distinct rows to the folds, whatever their order. A lone one gets -1."""
    _, number = number_distinct(X, codes)
    first = np.unique(number, return_index=True)[1]
    return np.where(np.bincount(codes[first])[codes] > 1, number % FOLDS, -1)


def fit_sigmoids(
    values: np.ndarray, codes: np.ndarray, weights: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Return (a, b) for each pair, where a f + b are the log odds of its first class.

    The slope on standardised values has a gamma prior. So it stays positive, and a few rows cannot
    reverse the machine.
    """
    K = len(counts)
    weights = weights * counts.sum() / weights.sum()  # class weights add no evidence
    pair = pair_numbers(K)[codes]
    is_first = np.arange(K - 1) >= codes[:, None]
    doubt = 1 / (counts[codes, None] + 2)
    target = np.where(is_first, 1 - doubt, doubt)

    def summed(terms: Array) -> np.ndarray:
        return np.bincount(pair.ravel(), (weights[:, None] * terms).ravel())

    size = summed(np.ones(pair.shape))
    mean = summed(values) / size
    spread = np.sqrt(summed((values - mean[pair]) ** 2) / size)
    spread[spread < _SETTLED] = 1
    z = (values - mean[pair]) / spread[pair]

    def loss(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        log_odds = a[pair] * z + b[pair]
        return summed(np.logaddexp(0, log_odds) - target * log_odds) + a / _STEEP - np.log(a)

    a, b = np.ones(len(size)), np.zeros(len(size))
    for _ in range(_STEPS):  # Newton's method
        P = expit(a[pair] * z + b[pair])
        curvature = P * (1 - P)
        gradient = np.stack([summed((P - target) * z) + 1 / _STEEP - 1 / a, summed(P - target)], -1)
        mixed = summed(curvature * z)
        hessian = [[summed(curvature * z * z) + 1 / a**2, mixed], [mixed, summed(curvature)]]
        step = -np.linalg.solve(np.transpose(hessian), gradient[..., None])[..., 0].T
        if np.abs(step).max() < _SETTLED:
            break
        step *= a / np.maximum(a, -2 * step[0])  # at most halve the slope
        ceiling = loss(a, b) + _SETTLED * size
        for _ in range(_HALVINGS):
            worse = loss(a + step[0], b + step[1]) > ceiling
            if not worse.any():
                break
            step[:, worse] /= 2
        a, b = a + step[0], b + step[1]
    return np.column_stack([a / spread, b - a * mean / spread])


def posteriors(values: np.ndarray, sigmoids: np.ndarray, classes: int) -> np.ndarray:
    """Turn the pairs' decision values into probabilities, of shape (n, K)."""
    log_odds = values * sigmoids[:, 0] + sigmoids[:, 1]
    if classes == 2:
        return expit(log_odds * [1, -1])
    first, second = np.triu_indices(classes, 1)
    r = np.zeros((len(values), classes, classes))  # r_ij: the chance of i, given i or j
    r[:, first, second] = expit(log_odds.clip(-_SUREST, _SUREST))
    r[:, second, first] = 1 - r[:, first, second]
    # The p that minimises sum (r_ji p_i - r_ij p_j)^2 = 2 p'Qp is in proportion to (Q + 11')^-1 1.
    Q = 1 - r * r.mT
    Q[:, range(classes), range(classes)] += (r * r).sum(axis=1)
    p = np.linalg.solve(Q, np.ones(classes)).clip(min=np.finfo(float).eps)
    return p / p.sum(axis=1, keepdims=True)
