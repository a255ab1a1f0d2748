"""Decision: from log densities, priors and costs to posteriors and classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import Array, argmax, largest, like, namespace, to_host, total
from discrim.core.errors import listed, name_classes, require_memory


@dataclass(frozen=True, eq=False)
class Decision:
    """Bayes' rule.

    Its methods take `scores` of shape (..., n, K), the log densities up to a constant per row,
    and may overwrite them.

    Attributes
    ----------
    priors : ndarray of shape (K,)
    costs : ndarray of shape (K, K), or None
        `costs[true, predicted]`.
    """

    priors: np.ndarray
    costs: np.ndarray | None = None

    @classmethod
    def resolve(
        cls, priors: Any, costs: Any, classes: np.ndarray, counts: np.ndarray, partial: bool = False
    ) -> Self:
        """Turn the `priors` and `costs` parameters into arrays in the order of `classes`.

        A class without rows gets a prior of zero. With `partial`, more classes may yet arrive, so
        a mapping may name labels not seen so far.
        """
        shares = _priors(priors, classes, counts, partial) * (counts > 0)
        if not shares.any():
            raise ValueError("priors are zero for every class that has rows.")
        return cls(shares / shares.sum(), _costs(costs, classes, partial))

    @cached_property
    def log_priors(self) -> np.ndarray:
        """The log priors; minus infinity for a prior of zero."""
        return np.log(self.priors, out=np.full(len(self.priors), -np.inf), where=self.priors > 0)

    def log_joint(self, scores: Array) -> Array:
        """Return log(prior x density)."""
        scores += self._beside("log_priors", scores)
        return scores

    def posterior(self, scores: Array) -> Array:
        """Return the posterior probabilities."""
        xp = namespace(scores)
        odds = xp.exp(self._log_odds(scores))
        odds /= total(odds, -1)
        return odds

    def log_posterior(self, scores: Array) -> Array:
        """Return the log posteriors, from the scores, so that the tails keep their digits."""
        xp, log_odds = namespace(scores), self._log_odds(scores)
        return log_odds - xp.log(total(xp.exp(log_odds), -1))

    def log_evidence(self, scores: Array) -> Array:
        """Return the log of the sum over the classes of prior x density."""
        xp, joint = namespace(scores), self.log_joint(scores)
        top = largest(joint, -1)
        top = xp.where(xp.isfinite(top), top, 0.0)
        return top[..., 0] + xp.log(xp.sum(xp.exp(joint - top), axis=-1))

    def choose(self, scores: Array) -> Array:
        """Return the code of the most probable class, or of the least expected cost."""
        if self.costs is None:
            return argmax(self.log_joint(scores))
        xp = namespace(scores)
        posterior = self.posterior(xp.astype(scores, xp.float64, copy=False))
        return argmax((-self._beside("costs", posterior).mT @ posterior.mT).mT)

    @cached_property
    def _copies(self) -> dict[str, Array]:
        return {}

    def _beside(self, name: str, scores: Array) -> Array:
        """Return an attribute beside `scores`. A copy to a device waits for it, so is made once."""
        if type(scores) is np.ndarray:
            return np.asarray(getattr(self, name), scores.dtype)
        if (key := f"{name} {scores.dtype} {scores.device}") not in self._copies:
            self._copies[key] = like(getattr(self, name), scores, scores.dtype)
        return self._copies[key]

    def _log_odds(self, scores: Array) -> Array:
        joint = self.log_joint(scores)
        joint -= largest(joint, -1)
        return joint


def check_decision(priors: Any, costs: Any) -> None:
    """Check all of `priors` and `costs` that can be checked before the classes are known."""
    if isinstance(priors, str):
        if priors != "equal":
            raise ValueError(
                f"priors must be None, 'equal', a sequence or a mapping; got {priors!r}."
            )
    elif priors is not None:
        values = numbers("priors", priors)
        if (values < 0).any():
            raise ValueError(f"priors must not be negative; got {listed(values[values < 0])}.")
        if abs(values.sum() - 1) > tolerances.PRIOR_SUM:
            raise ValueError(f"priors must sum to 1, but sum to {values.sum():.6g}.")
    if costs is not None and ((values := numbers("costs", costs)) < 0).any():
        raise ValueError(f"costs must not be negative; got {listed(values[values < 0])}.")


def numbers(name: str, given: Any) -> np.ndarray:
    """Return a parameter, or the values of a mapping, as an array of finite numbers."""
    try:
        values = to_host(list(given.values()) if isinstance(given, Mapping) else given)
        values = values.astype(float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold numbers; got {given!r}.") from None
    if not np.isfinite(values).all():
        raise ValueError(f"{name} must be finite; got {listed(values[~np.isfinite(values)])}.")
    return values


def _is_labelled(index: Any, labels: list[Any]) -> bool:
    """Tell whether a pandas index names classes, rather than just counting from zero."""
    return set(index) >= set(labels) or list(index) != list(range(len(index)))


def _priors(priors: Any, classes: np.ndarray, counts: np.ndarray, partial: bool) -> np.ndarray:
    if priors is None:
        return counts
    check_decision(priors, None)
    if isinstance(priors, str):
        return np.ones(len(classes))
    labels = classes.tolist()
    if hasattr(priors, "to_dict") and _is_labelled(priors.index, labels):
        priors = priors.to_dict()
    if isinstance(priors, Mapping):
        if not partial:
            _require_known("priors", set(priors), labels)
        if missing := [label for label in labels if label not in priors]:
            raise ValueError(f"priors has no entry for {name_classes(missing)}.")
        priors = [priors[label] for label in labels]
    values = numbers("priors", priors)
    if values.shape != classes.shape:
        raise ValueError(
            f"priors has {values.size} values, but there are {len(labels)} classes: "
            f"{listed(labels)}."
        )
    return values


def _costs(costs: Any, classes: np.ndarray, partial: bool) -> np.ndarray | None:
    if costs is None:
        return None
    check_decision(None, costs)
    labels, K = classes.tolist(), len(classes)
    if hasattr(costs, "iloc") and costs.ndim == 2 and _is_labelled(costs.index, labels):
        costs = costs.stack().to_dict()
    if not isinstance(costs, Mapping):
        matrix = numbers("costs", costs)
        if matrix.shape != (K, K):
            raise ValueError(f"costs has shape {matrix.shape}; {K} classes need ({K}, {K}).")
        return matrix
    if odd := [pair for pair in costs if not (isinstance(pair, tuple) and len(pair) == 2)]:
        raise ValueError(f"The keys of costs must be (true, predicted) pairs; got {listed(odd)}.")
    if not partial:
        _require_known("costs", {label for pair in costs for label in pair}, labels)
    require_memory(24 * K * K, f"The costs of {K:,} classes", "Use priors instead.")
    matrix, code = 1 - np.eye(K), {label: k for k, label in enumerate(labels)}
    for (true, predicted), cost in costs.items():
        if true in code and predicted in code:
            matrix[code[true], code[predicted]] = cost
    return matrix


def _require_known(name: str, mentioned: set[Any], labels: list[Any]) -> None:
    if unknown := sorted(mentioned - set(labels), key=str):
        raise ValueError(
            f"{name} names {name_classes(unknown)}, but the classes are {listed(labels)}."
        )
