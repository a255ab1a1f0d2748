"""Predictions: what every route of cross-validation returns."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from discrim.core.arrays import as_float, like, namespace, on_host, take, take_or_zero, to_host
from discrim.core.blocks import HOST_CELLS
from discrim.core.decision import Decision, posterior_from
from discrim.core.errors import name_classes
from discrim.core.labels import decode, positions_in
from discrim.core.threads import Team, parallel_map
from discrim.core.types import Array, Data
from discrim.estimators.protocol import takes_matrix

# Log odds are ranked to this many decimals, so that rounding parts no rows of equal posterior.
_DECIMALS = 12


@dataclass(frozen=True, eq=False)
class Predictions:
    """The classes given to m held-out rows."""

    codes: Array  # (..., m)
    evidence: Array  # (..., m, K): values that rise with belief in the class, or NaN without any
    probabilistic: bool = True  # the evidence is the log odds against the most probable class

    @classmethod
    def decided(cls, log_odds: Array, decision: Decision) -> Self:
        """Choose the classes from the result of `decision.log_odds`."""
        return cls(decision.choose_from(log_odds), log_odds)

    @classmethod
    def bare(cls, codes: np.ndarray) -> Self:
        """Keep the classes alone."""
        return cls(codes, np.empty((*codes.shape, 0)), False)

    @classmethod
    def ranked(cls, codes: np.ndarray, values: np.ndarray) -> Self:
        """Keep decision values, which for two classes may be those of the second alone."""
        values = values.reshape(len(codes), -1)
        return cls(codes, np.hstack([-values, values]) if values.shape[1] == 1 else values, False)

    @classmethod
    def probable(cls, codes: np.ndarray, posterior: np.ndarray) -> Self:
        """Keep posteriors."""
        with np.errstate(divide="ignore"):
            return cls(codes, _against_best(np.log(posterior)))

    @classmethod
    def of(cls, model: BaseEstimator, X: Data, classes: np.ndarray, ranked: bool = True) -> Self:
        """Ask any fitted classifier, for its decision values too if `ranked`."""
        known = to_host(getattr(model, "classes_", classes))
        labels = _ask(model, "predict", X)
        order = known.argsort()
        codes = order[known.searchsorted(labels, sorter=order).clip(max=len(known) - 1)]
        if labels.ndim != 1 or (known[codes] != labels).any():
            name = type(model).__name__
            raise ValueError(f"{name} is not a classifier: it predicts other labels.")
        if hasattr(model, "predict_proba"):
            own = cls(codes, _log_odds(model, X))
        elif ranked and hasattr(model, "decision_function"):
            own = cls.ranked(codes, _ask(model, "decision_function", X))
        else:
            own = cls(codes, np.full((len(codes), len(known)), np.nan), False)
        return own.among(known, classes)

    def among(self, known: np.ndarray, classes: np.ndarray) -> Self:
        """Recode the predictions of a model that knows only some of the classes."""
        if known.tolist() == classes.tolist():
            return self
        recode = positions_in(classes, known)
        if recode.min() < 0:
            unknown = name_classes(known[recode < 0])
            raise ValueError(f"The model predicts {unknown}, which y lacks.")
        columns = positions_in(known, classes)
        evidence = take_or_zero(self.evidence, columns, -1)
        evidence = evidence + like(np.where(columns < 0, -np.inf, 0), evidence)
        codes = decode(recode, self.codes)
        return replace(self, codes=codes, evidence=as_float(evidence, self.evidence.dtype))

    @classmethod
    def gathered(cls, parts: Sequence[Self], places: Sequence[np.ndarray]) -> Self:
        """Put the predictions of some rows at a time into their places."""
        codes = _gathered([part.codes[..., None] for part in parts], places)[..., 0]
        evidence = _gathered([part.evidence for part in parts], places)
        return cls(codes, evidence, parts[0].probabilistic)

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """Join predictions along their leading axis."""
        if len(parts) == 1:
            return parts[0]
        xp = namespace(parts[0].codes)
        codes = xp.concat([part.codes for part in parts])
        return cls(codes, xp.concat([part.evidence for part in parts]), parts[0].probabilistic)

    def take(self, positions: np.ndarray) -> Self:
        """Return the predictions of some rows."""
        codes = take(self.codes, positions, -1)
        return replace(self, codes=codes, evidence=take(self.evidence, positions, -2))

    def by_time(self, times: int) -> Self:
        """Part the predictions of some rows at one time point after another: (..., times, m)."""
        xp = namespace(self.codes)
        shape = (*self.codes.shape[:-1], times, self.codes.shape[-1] // times)
        evidence = xp.reshape(self.evidence, (*shape, self.evidence.shape[-1]))
        return replace(self, codes=xp.reshape(self.codes, shape), evidence=evidence)

    def at(self, index: int | tuple[int, ...]) -> Self:
        """Return one entry of the batch."""
        return self.map(lambda x: x[index])

    def map(self, function: Callable[[Array], Array]) -> Self:
        """Apply a function to both arrays, such as one that adds an axis or moves them."""
        return replace(self, codes=function(self.codes), evidence=function(self.evidence))

    def posterior(self) -> Array:
        """Return the posteriors of probabilistic predictions."""
        return posterior_from(self.evidence)

    def ranking(self) -> np.ndarray:
        """Return, on the host, values that rank the rows for each class against all the rest.

        They are log odds where there are posteriors, which would round to 0 or 1 and tie.
        """
        evidence = to_host(self.evidence)
        if not self.probabilistic:
            return evidence
        evidence = as_float(evidence)
        if evidence.shape[-1] == 2:
            return evidence - evidence[..., ::-1]
        best = evidence.argmax(axis=-1, keepdims=True) == np.arange(evidence.shape[-1])
        odds = np.exp(evidence)
        rest = np.log(odds.sum(axis=-1, keepdims=True) - np.where(best, 0, odds))
        # The rest of the best class may be too small for a float, so it is summed in logs.
        rest[best] = np.logaddexp.reduce(np.where(best, -np.inf, evidence), axis=-1).ravel()
        return (evidence - rest).round(_DECIMALS)


def _ask(model: BaseEstimator, method: str, X: Data) -> np.ndarray:
    """Call a method, and keep X for the next: a step with `copy=False` would overwrite it."""
    may_overwrite = on_host(X) and not takes_matrix(model)
    return to_host(getattr(model, method)(deepcopy(X) if may_overwrite else X))


def _log_odds(model: BaseEstimator, X: Data) -> np.ndarray:
    """Return a model's log odds against the most probable class, with the digits that it has."""
    posterior = _ask(model, "predict_proba", X)
    with np.errstate(divide="ignore", invalid="ignore"):
        log_odds = _against_best(np.log(posterior))
        error = np.sqrt(np.finfo(log_odds.dtype).eps)
        if posterior.min() > error:
            return log_odds
        # Some posteriors have rounded. Prefer scores that they follow from, if the model has any.
        for method in ("decision_function", "predict_log_proba"):
            if not hasattr(model, method):
                continue
            values = _ask(model, method, X)
            if values.ndim == 1:
                values = np.column_stack([np.minimum(-values, 0), np.minimum(values, 0)])
            if values.shape == posterior.shape:
                exact = _against_best(values).astype(log_odds.dtype)
                if np.allclose(posterior_from(exact), posterior, rtol=0, atol=error):
                    return exact
    return log_odds


def _against_best(values: np.ndarray) -> np.ndarray:
    return values - values.max(axis=-1, keepdims=True)


def at_every_time(across: Array, held: np.ndarray, batch: tuple[int, ...] = ()) -> Array:
    """Return some rows of (T, n, p) at one time point after another, for each of a batch."""
    xp = namespace(across)
    X = xp.reshape(take(across, held, -2), (-1, across.shape[-1]))
    return xp.broadcast_to(X, (*batch, *X.shape)) if batch else X


def as_slice(positions: np.ndarray) -> np.ndarray | slice:
    """Return consecutive positions as a slice, which indexes without a copy."""
    first, last = int(positions[0]), int(positions[-1])
    consecutive = last - first == len(positions) - 1 and (np.diff(positions) == 1).all()
    return slice(first, last + 1) if consecutive else positions


def _gathered(parts: Sequence[Array], places: Sequence[np.ndarray]) -> Array:
    if not on_host(parts[0]):  # the standard has no assignment by position
        joined = namespace(parts[0]).concat(list(parts), axis=-2)
        return take(joined, np.concatenate(places).argsort(), -2)
    *batch, _, width = parts[0].shape
    whole = np.empty((*batch, sum(map(len, places)), width), parts[0].dtype)

    def put(i: int) -> None:
        whole[..., as_slice(places[i]), :] = parts[i]

    run = parallel_map if parts[0].size > HOST_CELLS else Team().map
    run(put, range(len(parts)))
    return whole
