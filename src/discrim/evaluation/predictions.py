"""Predictions: what every route of cross-validation returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from discrim.core.arrays import Array, argmax, like, namespace, on_host, take, to_host
from discrim.core.blocks import HOST_CELLS
from discrim.core.decision import Decision
from discrim.core.threads import parallel_map
from discrim.evaluation import scores


@dataclass(frozen=True, eq=False)
class Predictions:
    """The classes given to m held-out rows.

    Attributes
    ----------
    codes : integer array of shape (..., m)
    evidence : array of shape (..., m, K)
        The posteriors; for a model without them, any values that rise with belief in the class,
        or NaN if it has none.
    probabilistic : bool
        Whether `evidence` holds posteriors.
    """

    codes: Array
    evidence: Array
    probabilistic: bool = True

    @classmethod
    def decided(cls, posterior: Array, decision: Decision) -> Self:
        """Choose the classes from their posteriors."""
        if decision.costs is None:
            return cls(argmax(posterior), posterior)
        return cls(argmax(posterior @ like(-decision.costs, posterior, posterior.dtype)), posterior)

    @classmethod
    def gathered(cls, parts: Sequence[Self], places: Sequence[np.ndarray]) -> Self:
        """Put the predictions of some rows at a time into their places."""
        codes = _gathered([part.codes[..., None] for part in parts], places)[..., 0]
        evidence = _gathered([part.evidence for part in parts], places)
        return cls(codes, evidence, parts[0].probabilistic)

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """Join batches along their leading axis."""
        xp = namespace(parts[0].codes)
        codes = xp.concat([part.codes for part in parts])
        return cls(codes, xp.concat([part.evidence for part in parts]), parts[0].probabilistic)

    def take(self, positions: np.ndarray) -> Self:
        """Return the predictions of some rows."""
        codes, evidence = take(self.codes, positions, -1), take(self.evidence, positions, -2)
        return replace(self, codes=codes, evidence=evidence)

    def as_batch(self) -> Self:
        """Add a leading axis."""
        return replace(self, codes=self.codes[None, ...], evidence=self.evidence[None, ...])

    def outcome(self, scoring: str) -> np.ndarray:
        """Return, on the host, what a score needs: the codes or the evidence."""
        return to_host(self.codes if scoring in scores.FROM_CONFUSION else self.evidence)


def as_slice(positions: np.ndarray) -> np.ndarray | slice:
    """Return consecutive positions as a slice, which indexes without a copy."""
    first, count = int(positions[0]), len(positions)
    consecutive = positions[-1] - first == count - 1 and (np.diff(positions) == 1).all()
    return slice(first, first + count) if consecutive else positions


def _gathered(parts: Sequence[Array], places: Sequence[np.ndarray]) -> Array:
    if not on_host(parts[0]):  # the standard has no assignment by position
        joined = namespace(parts[0]).concat(list(parts), axis=-2)
        return take(joined, np.concatenate(places).argsort(), -2)
    *batch, _, width = parts[0].shape
    whole = np.empty((*batch, sum(map(len, places)), width), parts[0].dtype)

    def put(i: int) -> None:
        whole[..., as_slice(places[i]), :] = parts[i]

    list((parallel_map if parts[0].size > HOST_CELLS else map)(put, range(len(parts))))
    return whole
