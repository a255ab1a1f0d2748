"""Rows: validated training data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from discrim.core.arrays import like, namespace, off_device, on_host, take, to_host
from discrim.core.blocks import block
from discrim.core.by_class import class_counts
from discrim.core.errors import name_classes
from discrim.core.inputs import as_matrix, as_weights, require_same_rows
from discrim.core.labels import encode
from discrim.core.types import Array, Data, Labels, Names, Weights


@dataclass(frozen=True, eq=False)
class Rows:
    """Features, class codes and weights, all in one array library."""

    X: Array  # (..., n, p), dense or CSR, in the caller's dtype; not yet checked for NaN
    codes: Array  # (n,): each row's position in `classes`
    weights: Array | None  # (n,): frequencies, in float64
    classes: np.ndarray  # the sorted labels
    names: Names = None  # of the columns
    axes: tuple[str, ...] = ()  # the names of the batch axes that lead X, such as ("time",)

    @classmethod
    def read(cls, X: Data, y: Labels, sample_weight: Weights = None) -> Self:
        """Validate what a caller passed to `fit`."""
        X, names = as_matrix(X)
        classes, codes = encode(y)
        require_same_rows(X.shape, codes.shape[0])
        return cls(X, like(codes, X), as_weights(sample_weight, X), classes, names)

    @cached_property
    def counts(self) -> np.ndarray:
        """The total weight of each class."""
        return class_counts(self.codes, len(self.classes), self.weights)

    @property
    def frequencies(self) -> np.ndarray:
        """The weights on the host, which are one by default."""
        return np.ones(self.codes.shape[0]) if self.weights is None else to_host(self.weights)

    def take(self, which: Array | slice) -> Self:
        """Return some rows, with the same classes: a view of a slice, or else a copy."""
        weights = take_weights(self.weights, which)
        if isinstance(which, slice):
            return replace(self, X=block(self.X, which), codes=self.codes[which], weights=weights)
        codes = take(self.codes, which, -1)
        return replace(self, X=take(self.X, which, -2), codes=codes, weights=weights)

    def off_device(self) -> Self:
        """Return these rows in NumPy."""
        if on_host(self.codes):
            return self
        weights = off_device(self.weights)
        return replace(self, X=to_host(self.X), codes=to_host(self.codes), weights=weights)

    def weighted(self) -> Array:
        """Return the positions of the rows that have weight."""
        xp = namespace(self.codes)
        return xp.nonzero(self.codes >= 0 if self.weights is None else self.weights > 0)[0]

    def without_weightless_classes(self) -> Self:
        """Forget the classes that have no weight. Their rows stay, under another class's code."""
        if self.weights is None:
            return self
        present = self.counts > 0
        if present.all():
            return self
        if not present.any():
            raise ValueError("sample_weight is zero for every row: no weight is left to fit.")
        recode = like(np.maximum(present.cumsum() - 1, 0), self.codes)
        return replace(self, codes=take(recode, self.codes, -1), classes=self.classes[present])


def take_weights(weights: Array | None, which: Array | slice) -> Array | None:
    """Return the weights of some rows, if there are weights."""
    if weights is None:
        return None
    return weights[which] if isinstance(which, slice) else take(weights, which, -1)


def require_two_classes(classes: np.ndarray) -> None:
    """Refuse data that leave nothing to tell apart."""
    if len(classes) < 2:
        raise ValueError(f"y holds one class only, {name_classes(classes)}; two are needed.")
