"""What the kernel estimators share: their kernel parameters, and the rows that they fit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from discrim.core.arrays import Array, to_host
from discrim.core.errors import listed
from discrim.core.inputs import as_matrix, require_finite
from discrim.core.parameters import check_number
from discrim.core.rows import Rows
from discrim.estimators.base import Estimator
from discrim.kernel.functions import (
    LARGEST_VALUE,
    NAMES,
    Kernel,
    centre_and_spread,
    overflow,
    require_in_range,
)

LARGEST = 1e100


def _host_matrix(X: Array) -> Array:
    """Return X as a NumPy array, or as a CSR array without duplicate entries."""
    if not sparse.issparse(X):
        return to_host(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def weights_of(rows: Rows) -> np.ndarray:
    """Return the rows' weights, which are one by default."""
    return np.ones(len(rows.codes)) if rows.weights is None else rows.weights


class KernelEstimator(Estimator):
    """An estimator with scikit-learn's `kernel`, `gamma`, `degree` and `coef0`."""

    kernel: Any
    gamma: Any
    degree: int
    coef0: float

    def _read_training(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        """Check the kernel parameters, and return the rows on the host."""
        if not callable(self.kernel) and not (
            isinstance(self.kernel, str) and self.kernel in NAMES
        ):
            raise ValueError(f"kernel must be {listed(NAMES)} or a function; got {self.kernel!r}.")
        check_number("gamma", self.gamma, 0.0, LARGEST, others=("scale", "auto"))
        check_number("degree", self.degree, 0, 1000)
        check_number("coef0", self.coef0, -LARGEST, LARGEST)
        rows = Rows.read(X, y, sample_weight)
        n, p = rows.X.shape
        if self.kernel == "precomputed" and n != p:
            require_finite(rows.X, rows.names)
            raise ValueError(
                f"With kernel='precomputed', X must be the square kernel matrix of the training "
                f"rows; got shape ({n}, {p})."
            )
        weights = None if rows.weights is None else to_host(rows.weights)
        return replace(rows, X=_host_matrix(rows.X), codes=to_host(rows.codes), weights=weights)

    def _fit_kernel(self, rows: Rows, present: np.ndarray) -> tuple[Array, Kernel, np.ndarray]:
        """Return X for the rows `present`, the kernel with gamma resolved, and its centre."""
        X, (n, p), weights = rows.X, rows.X.shape, weights_of(rows)
        if len(present) < n:
            X = X[present][:, present] if self.kernel == "precomputed" else X[present]
        with np.errstate(all="ignore"):
            if self.kernel == "precomputed":
                centre, spread = np.zeros(0), float(X.sum(dtype=float))
            else:
                centre, spread = centre_and_spread(X, weights[present])
        if not abs(spread) < LARGEST_VALUE:
            require_finite(rows.X, rows.names, np.isin(np.arange(n), present))
            raise overflow()
        gamma = {"scale": 1 / spread if spread > 1e-300 else 1.0, "auto": 1 / p}.get(
            self.gamma, self.gamma
        )
        kernel = Kernel(self.kernel, float(gamma), int(self.degree), float(self.coef0))
        if kernel.name == "poly":
            require_in_range(kernel, X)
        return X, kernel, centre if kernel.ignores_origin else np.zeros(len(centre))

    def _read_new(self, X: Any) -> tuple[Array, Callable[[], None]]:
        """Return new rows on the host, and the function that names a cell that is not finite."""
        self._require_fitted()
        X, names = as_matrix(X)
        check = partial(require_finite, X, names)
        if X.shape[1] != self.n_features_in_:
            check()  # of two faults, scikit-learn names this one
        self._match_columns(X.shape[1], names)
        return _host_matrix(X), check

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags
