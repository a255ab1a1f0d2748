"""Kernel functions and feature maps, as graphs."""

from collections.abc import Callable
from math import prod

import numpy as np
from numpy.typing import DTypeLike

from discrim.core.arrays import dense, squared_norms
from discrim.core.types import Array
from discrim.kernel.features import FeatureMap
from discrim.kernel.functions import Kernel
from discrim.persist.export.graph import Tensor, concat, in_blocks


def require_formula(kernel: Kernel) -> None:
    """Refuse a kernel that is no formula of the columns."""
    if callable(kernel.name) or kernel.name == "precomputed":
        raise ValueError(
            "A kernel that is a function, or precomputed, cannot be exported to ONNX. Use "
            "'linear', 'rbf', 'poly' or 'sigmoid'."
        )


def against(
    kernel: Kernel, centre: np.ndarray, X: Tensor, dtype: DTypeLike
) -> Callable[..., Tensor]:
    """Return the function B -> k(X, B), having done once the work on X alone."""
    unit = kernel.gamma**0.5
    D = ((X.astype(float) - centre) * unit).astype(dtype)  # No offset or unit then costs digits.
    if kernel.name == "rbf":  # With two more columns, one product gives the squared distances.
        lengths = D.squared_norms()
        D = concat([D, lengths, lengths * 0 + 1])

    def values(B: Array) -> Tensor:
        X.graph.require_room(D.dtype.itemsize * prod(B.shape))
        B = (dense(B) - centre) * unit
        if kernel.name == "rbf":
            terms = np.vstack([-2 * B.T, np.ones(len(B)), squared_norms(B)])
            return (D @ -terms).exp()
        inner = D @ B.T + kernel.coef0
        return inner.apply("Tanh") if kernel.name == "sigmoid" else _power(inner, kernel.degree)

    return values


def _power(K: Tensor, degree: int) -> Tensor:
    if degree < 2:
        return K if degree else K * 0 + 1
    root = _power(K, degree // 2)
    return root * root * K if degree % 2 else root * root


def mapped(features: FeatureMap, X: Tensor) -> Tensor:
    """Return the rows' coordinates in a kernel's feature space."""
    require_formula(features.kernel)

    def coordinates(X: Tensor) -> Tensor:
        if features.landmarks is None:
            return (X.astype(float) - features.centre) @ features.matrix
        K = against(features.kernel, features.centre, X, float)(features.landmarks)
        return K @ features.matrix

    return in_blocks(coordinates, X, len(features.matrix)) + features.constant
