"""Sums, counts and orderings of rows by their class codes."""

import array_api_compat as compat
import numpy as np
from scipy import sparse

from discrim.core.arrays import (
    FEW_CLASSES,
    dense,
    is_sparse,
    namespace,
    off_device,
    on_host,
    to_host,
    zeros,
)
from discrim.core.types import Array


def class_sums(x: Array, codes: Array, classes: int, weights: Array | None = None) -> Array:
    """Sum the weighted rows of each class: (..., n, p) to (..., classes, p)."""
    n = codes.shape[0]
    large = on_host(x) and x.ndim == 2 and classes * x.size > 2**17
    if is_sparse(x) or (large and (classes > 4 or x.shape[1] > 16)):
        data = np.ones(n) if weights is None else weights
        return dense(sparse.csc_array((data, codes, np.arange(n + 1)), shape=(classes, n)) @ x)
    if not class_sums_width(x, classes):
        sums = zeros((*x.shape[:-2], classes, x.shape[-1]), x)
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
        return class_counts(to_host(codes), classes, off_device(weights))
    return to_host(xp.bincount(codes, weights, minlength=classes)).astype(float, copy=False)


def class_order(codes: Array, classes: int) -> Array:
    """Return the stable order that sorts rows by class."""
    if on_host(codes):  # narrow integers get a radix sort
        return codes.astype(np.min_scalar_type(classes)).argsort(kind="stable")
    return namespace(codes).argsort(codes, stable=True)
