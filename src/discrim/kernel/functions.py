"""Kernel functions: the facts about the data that they need, and their values for new rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from discrim.core.arrays import as_float, dense, squared_norms, take
from discrim.core.blocks import block_size, map_blocks, spans
from discrim.core.types import Array, Finish

NAMES = ("linear", "rbf", "poly", "sigmoid", "precomputed")
LARGEST_VALUE = 1e150  # of a kernel, so that its square is finite
RowFunction = Callable[[Array], np.ndarray]


@dataclass(frozen=True)
class Kernel:
    """A kernel function k(x, z), with its parameters resolved to numbers.

    k is exp(-gamma |x - z|^2), (gamma x.z + coef0)^degree or tanh(gamma x.z + coef0).
    """

    name: str | Callable[[Array, Array], Array]  # one of NAMES, or the user's own function
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    @property
    def ignores_origin(self) -> bool:
        """Whether a classifier with an intercept is unchanged by an offset on a column."""
        return self.name in ("linear", "rbf")

    def against(self, B: Array) -> Callable[[Array], np.ndarray]:
        """Return the function A -> k(A, B) in float64, having done once the work on B alone."""
        if callable(self.name):
            function = self.name
            return lambda A: _checked(function(A, B), (A.shape[0], B.shape[0]))
        B = B.astype(float, copy=False)
        Bt = B.T.tocsr() if sparse.issparse(B) else B.T
        half_norms = squared_norms(B) / 2 if self.name == "rbf" else None

        def values(A: Array) -> np.ndarray:
            A = A.astype(float, copy=False)
            with np.errstate(over="ignore", invalid="ignore"):
                K = dense(A @ Bt)
                if self.name == "linear":
                    return K
                if self.name == "rbf":
                    K -= half_norms
                    K -= squared_norms(A)[:, None] / 2
                    K *= 2 * self.gamma
                    return np.exp(np.minimum(K, 0, out=K), out=K)
                K *= self.gamma
                K += self.coef0
                return np.tanh(K, out=K) if self.name == "sigmoid" else _power(K, self.degree)

        return values

    def require_in_range(self, X: Array) -> None:
        """Refuse rows on which the polynomial kernel would overflow."""
        parts = spans(X.shape[0], block_size(X, 1 if sparse.issparse(X) else X.shape[1]))
        longest = max(squared_norms(X[part].astype(float, copy=False)).max() for part in parts)
        base = self.gamma * float(longest) + abs(self.coef0)
        if base > LARGEST_VALUE ** (1 / max(self.degree, 1)):
            raise overflow()


def _power(K: np.ndarray, degree: int) -> np.ndarray:
    """Raise to a whole power by repeated squaring, which is many times faster than `pow`."""
    if degree < 2:
        return K if degree else np.ones_like(K)
    square = np.square(_power(K, degree // 2))
    return np.multiply(square, K, out=square) if degree % 2 else square


def _checked(values: Array, shape: tuple[int, int]) -> np.ndarray:
    K = np.asarray(dense(values), dtype=float)
    if K.shape != shape:
        raise ValueError(
            "kernel(A, B) must return one value for each row of A and each row of B: "
            f"expected shape {shape}, got {K.shape}."
        )
    if not np.isfinite(K).all():
        raise ValueError("kernel(A, B) returned NaN or infinity.")
    return K


def overflow() -> ValueError:
    """Return the error for finite input whose kernel values are not."""
    return ValueError("The kernel overflows: X is too large. Scale it, as StandardScaler does.")


def centre_and_spread(X: Array, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Return a point amid the rows, and the sum of the columns' weighted variances.

    The point is the mean, except that a sparse column that is mostly zero keeps its zero: its
    mean is no larger than its standard deviation, and centring would fill it in.
    """
    shares = weights / weights.sum()
    if sparse.issparse(X):
        filled = np.bincount(X.indices, minlength=X.shape[1]) > X.shape[0] / 2
        origin = (shares @ X) * filled
        rows = shifted(X, origin)
        mean = shares @ rows
        mean_square = shares.repeat(np.diff(rows.indptr)) @ rows.data**2
        return origin, max(float(mean_square - mean @ mean), 0.0)
    # Measured from a data row, a constant column is exactly zero and an offset cannot cancel.
    origin = as_float(X[shares.argmax()])
    mean = np.zeros(X.shape[1])
    mean_square = 0.0
    for span in spans(len(X), block_size(X, X.shape[1])):
        rows = X[span] - origin
        mean += shares[span] @ rows
        mean_square += shares[span] @ squared_norms(rows)
    return origin + mean, max(float(mean_square - mean @ mean), 0.0)


def shifted(X: Array, centre: np.ndarray) -> Array:
    """Return X - centre in float64, sparse if X is."""
    if not sparse.issparse(X):
        return X - centre
    if not centre.any():
        return X.astype(float, copy=False)
    return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(centre[None])


def against_fitted(kernel: Kernel, kept: Array, centre: np.ndarray) -> RowFunction:
    """Return the function from new rows to their kernel values with the training rows `kept`.

    For a precomputed kernel, `kept` holds positions and the new rows are kernel values.
    """
    if kernel.name == "precomputed":
        return lambda X: as_float(take(X, kept, -1))
    if not kernel.ignores_origin:
        return kernel.against(kept)
    values = kernel.against(shifted(kept, centre))
    return lambda X: values(shifted(X, centre))


def score_in_blocks(
    kernel: Kernel,
    X: Array,
    size: int,
    scores: Sequence[RowFunction],
    finish: Finish,
    check: Callable[[], None],
) -> np.ndarray:
    """Return `finish` of the scores of X, `size` rows at a time; `check` raises if X is not finite.

    The first of `scores` is used, and the last for a block on which the first overflows.
    """

    def score(rows: Array) -> np.ndarray:
        values = scores[0](rows)
        if kernel.name != "linear":  # an infinite cell can give a finite kernel value
            values += 0.0 * rows.sum()  # NaN unless every cell is finite
        return values

    def rescue(rows: Array) -> np.ndarray:
        check()
        values = scores[-1](rows)
        if not np.isfinite(values).all():
            raise overflow()
        return values

    if callable(kernel.name):  # the user's function may not be safe on threads
        check()
        return np.concatenate([finish(scores[-1](X[span])) for span in spans(X.shape[0], size)])
    return map_blocks(X, size, score, finish, rescue)
