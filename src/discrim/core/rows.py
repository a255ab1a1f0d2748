"""Rows: validated training data, and sums over the rows of each class."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import array_api_compat as compat
import numpy as np
from scipy import sparse

from discrim.core.arrays import dense, is_sparse, like, namespace, on_host, take, to_host
from discrim.core.blocks import FEW_CLASSES, block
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
        weights = None if self.weights is None else to_host(self.weights)
        return replace(self, X=to_host(self.X), codes=to_host(self.codes), weights=weights)

    def weighted(self) -> Array:
        """Return the positions of the rows that have weight."""
        xp = namespace(self.codes)
        return xp.nonzero(self.codes >= 0 if self.weights is None else self.weights > 0)[0]

    def with_weight(self) -> Self:
        """Return the rows that have weight."""
        return (
            self if self.weights is None or self.frequencies.all() else self.take(self.weighted())
        )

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


def class_sums(x: Array, codes: Array, classes: int, weights: Array | None = None) -> Array:
    """Sum the weighted rows of each class: (..., n, p) to (..., classes, p)."""
    n = codes.shape[0]
    large = on_host(x) and x.ndim == 2 and classes * x.size > 2**17
    if is_sparse(x) or (large and (classes > 4 or x.shape[1] > 16)):
        data = np.ones(n) if weights is None else weights
        return dense(sparse.csc_array((data, codes, np.arange(n + 1)), shape=(classes, n)) @ x)
    if not class_sums_width(x, classes):
        sums = x.new_zeros((*x.shape[:-2], classes, x.shape[-1]))
        return sums.index_add_(-2, codes, x if weights is None else x * weights[:, None])
    xp = namespace(x)
    member = codes == xp.arange(classes, dtype=codes.dtype, device=x.device)[:, None]
    indicators = xp.astype(member, x.dtype)
    return (indicators if weights is None else indicators * weights) @ x


def class_sums_width(x: Array, classes: int) -> int:
    """Return the indicators that `class_sums` holds for each row on a device."""
    return 0 if classes > FEW_CLASSES and compat.is_torch_array(x) else classes


def class_counts(codes: Array, classes: int, weights: Array | None = None) -> np.ndarray:
    """Count the rows of each class, or sum their weights, into a float64 array on the host."""
    xp = namespace(codes)
    if not hasattr(xp, "bincount"):
        return class_counts(to_host(codes), classes, None if weights is None else to_host(weights))
    return to_host(xp.bincount(codes, weights, minlength=classes)).astype(float, copy=False)


def class_order(codes: Array, classes: int) -> Array:
    """Return the stable order that sorts rows by class."""
    if on_host(codes):  # narrow integers get a radix sort
        return codes.astype(np.min_scalar_type(classes)).argsort(kind="stable")
    return namespace(codes).argsort(codes, stable=True)
