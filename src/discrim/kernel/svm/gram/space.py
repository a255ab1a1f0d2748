"""Rows under a kernel, in float32 for speed or in float64 where its rounding would show."""

import math
from threading import RLock

import numpy as np

from discrim.core.arrays import squared_norms
from discrim.core.types import Array
from discrim.kernel.functions import Kernel
from discrim.kernel.svm.gram.tiles import PRECOMPUTED, Points, embed


class Space:
    """The rows of X as `Points`, each precision laid out when it is first needed."""

    def __init__(self, X: Array, kernel: Kernel, centre: np.ndarray) -> None:
        self.X, self.kernel, self.centre = X, kernel, centre
        self.width = 0 if kernel.name == "precomputed" else X.shape[1]
        self._points: dict[type, Points] = {}
        self._errors: dict[type, np.ndarray] = {}
        self._lock = RLock()

    def points(self, dtype: type) -> Points:
        """Return the rows laid out in float32 or float64; a precomputed matrix stays as it is."""
        with self._lock:
            if dtype not in self._points:
                self._points[dtype] = (
                    Points(self.X, PRECOMPUTED, 0)
                    if self.kernel.name == "precomputed"
                    else embed(self.X, self.kernel, self.centre, dtype)
                )
            return self._points[dtype]

    def rounding(self, dtype: type, index: np.ndarray, beta: np.ndarray) -> float:
        """Estimate the rounding error of sum_i beta_i k(x_i, z), for the rows `index`.

        The errors of the terms add like a random walk. The estimate is not finite if k is not.
        """
        errors = self.errors(dtype)[index]
        with np.errstate(over="ignore", invalid="ignore"):
            terms = beta * errors
            total = math.sqrt(terms @ terms)
        # The RBF kernel's exponent must be accurate even while beta is still zero.
        return max(total, errors.max()) if self.kernel.name == "rbf" else total

    def is_accurate(self, dtype: type, index: np.ndarray, beta: np.ndarray, tol: float) -> bool:
        """Tell whether the rounding is too small to matter to a solution within tol."""
        return self.rounding(dtype, index, beta) < tol / 4

    def errors(self, dtype: type) -> np.ndarray:
        """Return the error of k(x, z) for each row x: a product is off by about eps |x| |z|."""
        with self._lock:
            if dtype not in self._errors:
                with np.errstate(over="ignore", invalid="ignore"):
                    self._errors[dtype] = self._measure_errors(dtype)
            return self._errors[dtype]

    def _measure_errors(self, dtype: type) -> np.ndarray:
        kernel = self.kernel
        if kernel.name == "precomputed":
            return np.zeros(self.X.shape[0])
        if kernel.name == "rbf" and dtype is np.float64:
            return np.full(self.X.shape[0], np.finfo(float).eps)
        norms = self._norms(dtype)
        size = 1 + norms / 2 if kernel.name == "rbf" else np.sqrt(norms) * np.sqrt(norms.max())
        if kernel.name == "sigmoid":
            size += abs(kernel.coef0) + 1
        elif kernel.name == "poly":
            size = kernel.degree * (size + abs(kernel.coef0)) ** kernel.degree
        limits = np.finfo(dtype)
        return np.where(size < float(limits.max) ** 0.5, float(limits.eps) * size, np.inf)

    def _norms(self, dtype: type) -> np.ndarray:
        return squared_norms(self.points(dtype).X[:, :-2]).astype(float)
