"""Decision: from log densities, priors and costs to posteriors and classes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import argmax, as_float, largest, like, namespace, total
from discrim.core.errors import listed, name_classes
from discrim.core.inputs import finite_numbers
from discrim.core.memory import require_memory
from discrim.core.types import Array, Caching, Costs, Priors


@dataclass(frozen=True, eq=False)
class Decision(Caching):
    """Bayes' rule.

    Its methods take `scores` of shape (..., n, K), the log densities up to a constant per row,
    and may overwrite them.
    """

    priors: np.ndarray  # (K,)
    costs: np.ndarray | None = None  # costs[true, predicted]

    @classmethod
    def resolve(
        cls,
        priors: Priors,
        costs: Costs,
        classes: np.ndarray,
        counts: np.ndarray,
        partial: bool = False,
    ) -> Self:
        """Turn the `priors` and `costs` parameters into arrays in the order of `classes`.

        A class without rows gets a prior of zero. With `partial`, more classes may yet arrive, so
        a mapping may name labels not seen so far.
        """
        check_decision(priors, costs)
        shares = _priors(priors, classes, counts, partial) * (counts > 0)
        return cls(_normalised(shares), _costs(costs, classes, partial))

    def among(self, present: np.ndarray) -> Self:
        """Return the decision between some of the classes, given as a mask."""
        if present.all():
            return self
        costs = None if self.costs is None else self.costs[np.ix_(present, present)]
        return type(self)(_normalised(self.priors[present]), costs)

    @cached_property
    def log_priors(self) -> np.ndarray:
        """The log priors; minus infinity for a prior of zero."""
        return np.log(self.priors, out=np.full(len(self.priors), -np.inf), where=self.priors > 0)

    def log_joint(self, scores: Array) -> Array:
        """Return log(prior x density)."""
        scores += self._beside("log_priors", scores)
        return scores

    def discriminant_scores(self, scores: Array) -> Array:
        """Return log(prior x density), or for two classes the log odds of the second."""
        joint = self.log_joint(scores)
        return joint[..., 1] - joint[..., 0] if joint.shape[-1] == 2 else joint

    def log_odds(self, scores: Array) -> Array:
        """Return each class's log odds against the most probable. Unlike posteriors, none round."""
        joint = self.log_joint(scores)
        joint -= largest(joint, -1)
        return joint

    def posterior(self, scores: Array) -> Array:
        """Return the posterior probabilities."""
        return posterior_from(self.log_odds(scores))

    def log_posterior(self, scores: Array) -> Array:
        """Return the log posteriors, from the scores, so that the tails keep their digits."""
        xp = namespace(scores)
        log_odds = self.log_odds(scores)
        return log_odds - xp.log(total(xp.exp(log_odds), -1))

    def log_evidence(self, scores: Array) -> Array:
        """Return the log of the sum over the classes of prior x density."""
        xp = namespace(scores)
        joint = self.log_joint(scores)
        top = largest(joint, -1)
        top = xp.where(xp.isfinite(top), top, 0.0)
        return top[..., 0] + xp.log(xp.sum(xp.exp(joint - top), axis=-1))

    def choose(self, scores: Array) -> Array:
        """Return the code of the most probable class, or of the least expected cost."""
        if self.costs is None:
            return argmax(self.log_joint(scores))
        return self.choose_from(self.log_odds(as_float(scores)))

    def choose_from(self, log_odds: Array) -> Array:
        """Return the same choice, given the `log_odds`."""
        if self.costs is None:
            return argmax(log_odds)
        posterior = posterior_from(as_float(log_odds))
        expected_cost = (self._beside("costs", posterior).mT @ posterior.mT).mT
        return argmax(-expected_cost)

    def _beside(self, name: str, scores: Array) -> Array:
        """Return an attribute beside `scores`. A copy to a device waits for it, so is made once."""
        if type(scores) is np.ndarray:
            return np.asarray(getattr(self, name), scores.dtype)
        key = f"{name} {scores.dtype} {scores.device}"
        if key not in self._copies:
            self._copies[key] = like(getattr(self, name), scores, scores.dtype)
        return self._copies[key]


def posterior_from(log_odds: Array) -> Array:
    """Return the posteriors, given each class's log odds against the most probable."""
    odds = namespace(log_odds).exp(log_odds)
    odds /= total(odds, -1)
    return odds


def check_decision(priors: Priors, costs: Costs) -> None:
    """Check all of `priors` and `costs` that can be checked before the classes are known."""
    if isinstance(priors, str) and priors != "equal":
        raise ValueError(f"priors must be None, 'equal', a sequence or a mapping; got {priors!r}.")
    if priors is not None and not isinstance(priors, str):
        whole = _not_negative("priors", priors).sum()
        if abs(whole - 1) > tolerances.PRIOR_SUM:
            raise ValueError(f"priors must sum to 1, but sum to {whole:.6g}.")
    if costs is not None:
        _not_negative("costs", costs)


def _normalised(priors: np.ndarray) -> np.ndarray:
    whole = total(priors)
    if whole == 0:
        raise ValueError("priors are zero for every class that has rows.")
    return priors / whole


def _not_negative(name: str, given: object) -> np.ndarray:
    values = finite_numbers(name, given)
    if (values < 0).any():
        raise ValueError(f"{name} must not be negative; got {listed(values[values < 0])}.")
    return values


def _is_labelled(index: Collection[object], labels: list[object]) -> bool:
    """Tell whether a pandas index names classes, rather than just counting from zero."""
    return set(index) >= set(labels) or list(index) != list(range(len(index)))


def _priors(priors: Any, classes: np.ndarray, counts: np.ndarray, partial: bool) -> np.ndarray:
    if priors is None:
        return counts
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
    values = finite_numbers("priors", priors)
    if values.shape != classes.shape:
        raise ValueError(
            f"priors has {values.size} values, but there are {len(labels)} classes: "
            f"{listed(labels)}."
        )
    return values


def _costs(costs: Any, classes: np.ndarray, partial: bool) -> np.ndarray | None:
    if costs is None:
        return None
    labels = classes.tolist()
    K = len(labels)
    if hasattr(costs, "iloc") and costs.ndim == 2 and _is_labelled(costs.index, labels):
        costs = costs.stack().to_dict()
    if not isinstance(costs, Mapping):
        matrix = finite_numbers("costs", costs)
        if matrix.shape != (K, K):
            raise ValueError(f"costs has shape {matrix.shape}; {K} classes need ({K}, {K}).")
        return matrix
    if odd := [pair for pair in costs if not (isinstance(pair, tuple) and len(pair) == 2)]:
        raise ValueError(f"The keys of costs must be (true, predicted) pairs; got {listed(odd)}.")
    if not partial:
        _require_known("costs", {label for pair in costs for label in pair}, labels)
    require_memory(24 * K * K, f"The costs of {K:,} classes", "Use priors instead.")
    matrix = 1 - np.eye(K)
    code = {label: k for k, label in enumerate(labels)}
    for (true, predicted), cost in costs.items():
        if true in code and predicted in code:
            matrix[code[true], code[predicted]] = cost
    return matrix


def _require_known(name: str, mentioned: set[object], labels: list[object]) -> None:
    if unknown := sorted(mentioned - set(labels), key=str):
        raise ValueError(
            f"{name} names {name_classes(unknown)}, but the classes are {listed(labels)}."
        )
