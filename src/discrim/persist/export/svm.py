"""The SVM's decision values, votes and probabilities, as graphs."""

from functools import partial
from math import prod

import numpy as np

from discrim.kernel.svm.machine import Machine, pair_numbers
from discrim.kernel.svm.probability import _SUREST
from discrim.persist.export.graph import Tensor, concat, in_blocks
from discrim.persist.export.kernel import against, require_formula


def machine_scores(
    machine: Machine, sigmoids: np.ndarray | None, X: Tensor, dtype: np.dtype
) -> Tensor:
    """Return each class's probability, given `sigmoids`, or else its votes and a tie-breaker."""
    require_formula(machine.kernel)
    K = len(machine.counts)
    finish = _votes if sigmoids is None else partial(_posteriors, sigmoids)
    width = K * K + (int(machine.counts.max()) if machine.w is None else 0)
    return in_blocks(lambda X: finish(_pair_values(machine, X, dtype), K), X, width)


def _pair_values(machine: Machine, X: Tensor, dtype: np.dtype) -> Tensor:
    """Return the decision values, of shape (pairs, n), so that later loops run along the rows."""
    if machine.w is not None:
        return (X.astype(float) @ machine.w.T).T + machine.intercepts[:, None]
    dtype = np.dtype(float) if machine.precise else dtype
    X.graph.require_room(dtype.itemsize * prod(machine.vectors.shape))
    kernel_values = against(machine.kernel, machine.centre, X, dtype)
    parts = []
    for count, end in zip(machine.counts, machine.counts.cumsum(), strict=True):
        own = slice(end - count, end)
        parts.append(kernel_values(machine.vectors[own]) @ machine.coefficients[:, own].T)
    # Each pair has a part from the support vectors of each of its two classes.
    places = pair_numbers(len(machine.counts)).argsort(axis=None).reshape(-1, 2)
    halves = concat(parts).astype(float).T
    first, second = (halves.take(each, axis=0) for each in places.T)
    return first + second + machine.intercepts[:, None]


def _votes(values: Tensor, K: int) -> Tensor:
    if K == 2:
        return values.T @ [[1, -1]]
    is_first = (np.arange(K - 1) >= np.arange(K)[:, None])[..., None]
    signs = np.where(is_first, 1, -1)
    own = values.take(pair_numbers(K), axis=0)
    votes = ((own >= 0).astype(float) * signs).sum(1, keepdims=False) + np.arange(K)[:, None]
    confidence = (own * signs).sum(1, keepdims=False)
    return (votes + confidence / (3 * (abs(confidence) + 1))).T


def _posteriors(sigmoids: np.ndarray, values: Tensor, K: int) -> Tensor:
    log_odds = values * sigmoids[:, :1] + sigmoids[:, 1:]
    if K == 2:
        return _expit(log_odds.T @ [[1, -1]])
    chances = _expit(log_odds.apply("Clip", -_SUREST, _SUREST))
    first, second = np.triu_indices(K, 1)
    pair = np.zeros((K, K), int)
    pair[first, second] = pair[second, first] = np.arange(len(first))
    identity, below = np.eye(K)[..., None], np.tri(K, k=-1)[..., None]
    r = chances.take(pair, axis=0) * (1 - identity - 2 * below) + below  # r_ij, of shape (K, K, n)
    mirrored = r.apply("Transpose", perm=[1, 0, 2])
    Q = 1 - r * mirrored + mirrored.squared_norms() * identity
    p = _solve_for_ones(Q, K).maximum(np.finfo(float).eps)
    return (p / p.sum(0)).T


def _expit(x: Tensor) -> Tensor:
    return 1 / (1 + (-x).exp())


def _solve_for_ones(Q: Tensor, K: int) -> Tensor:
    """Return Q^-1 1 by Gauss-Jordan, as ONNX has no solver. Q is positive definite: no pivoting."""
    A = concat([Q, Q.first(1) * 0 + 1])
    for j, unit in enumerate(np.eye(K)):
        column = A.first(1)
        rest = A.take(np.arange(1, K + 1 - j))
        row = rest.take([j], axis=0) / column.take([j], axis=0)
        A = rest - (column - unit[:, None, None]) * row
    return A.take(0)
