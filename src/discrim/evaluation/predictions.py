"""Predictions: what every route of cross-validation returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from discrim.core.arrays import as_float, like, namespace, on_host, take, take_or_zero, to_host
from discrim.core.blocks import HOST_CELLS
from discrim.core.decision import Decision
from discrim.core.errors import name_classes
from discrim.core.labels import decode, positions_in
from discrim.core.threads import Team, parallel_map
from discrim.core.types import Array, Data
from discrim.evaluation import scores


@dataclass(frozen=True, eq=False)
class Predictions:
    """The classes given to m held-out rows."""

    codes: Array  # (..., m)
    evidence: Array  # (..., m, K): values that rise with belief in the class, or NaN without any
    probabilistic: bool = True  # the evidence is the posteriors

    @classmethod
    def decided(cls, posterior: Array, decision: Decision) -> Self:
        """Choose the classes from their posteriors."""
        return cls(decision.choose_from(posterior), posterior)

    @classmethod
    def ranked(cls, codes: np.ndarray, values: np.ndarray) -> Self:
        """Keep decision values, which for two classes may be those of the second alone."""
        values = values.reshape(len(codes), -1)
        return cls(codes, np.hstack([-values, values]) if values.shape[1] == 1 else values, False)

    @classmethod
    def of(cls, model: BaseEstimator, X: Data, classes: np.ndarray, ranked: bool = True) -> Self:
        """Ask any fitted classifier, for its decision values too if `ranked`."""
        known = to_host(getattr(model, "classes_", classes))
        labels = to_host(model.predict(X))
        order = known.argsort()
        codes = order[known.searchsorted(labels, sorter=order).clip(max=len(known) - 1)]
        if labels.ndim != 1 or (known[codes] != labels).any():
            name = type(model).__name__
            raise ValueError(f"{name} is not a classifier: it predicts other labels.")
        if hasattr(model, "predict_proba"):
            own = cls(codes, to_host(model.predict_proba(X)))
        elif ranked and hasattr(model, "decision_function"):
            own = cls.ranked(codes, to_host(model.decision_function(X)))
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
        if not self.probabilistic:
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
        xp = namespace(parts[0].codes)
        codes = xp.concat([part.codes for part in parts])
        return cls(codes, xp.concat([part.evidence for part in parts]), parts[0].probabilistic)

    def take(self, positions: np.ndarray) -> Self:
        """Return the predictions of some rows."""
        codes = take(self.codes, positions, -1)
        return replace(self, codes=codes, evidence=take(self.evidence, positions, -2))

    def map(self, function: Callable[[Array], Array]) -> Self:
        """Apply a function to both arrays, such as one that adds an axis or moves them."""
        return replace(self, codes=function(self.codes), evidence=function(self.evidence))

    def needed_for(self, scoring: str) -> np.ndarray:
        """Return, on the host, what a score needs: the codes or the evidence."""
        return to_host(self.codes if scoring in scores.FROM_CONFUSION else self.evidence)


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
