"""What the kernel estimators share: their kernel parameters, and the default grid."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from discrim.core.errors import listed
from discrim.core.inputs import check_number, require_finite
from discrim.core.rows import Rows
from discrim.core.types import Array, Grid
from discrim.estimators.base import Estimator
from discrim.kernel.functions import LARGEST_VALUE, NAMES, Kernel, centre_and_spread, overflow
from discrim.moments.moments import Moments

LARGEST = 1e100
PENALTIES = [0.01, 0.1, 1.0, 10.0, 100.0]  # the values of C that tuning tries


class KernelEstimator(Estimator):
    """An estimator with scikit-learn's `kernel`, `gamma`, `degree` and `coef0`."""

    depends_on_units = True
    compares_rows = True
    _scale_needs_rows = False  # whether `_scale` uses more than the columns' variances
    kernel: str | Callable[[Array, Array], ArrayLike]
    gamma: str | float
    degree: int
    coef0: float

    @property
    def ignores_origin(self) -> bool:  # type: ignore[override]
        return Kernel(self.kernel).ignores_origin

    def _check_parameters(self) -> None:
        super()._check_parameters()
        named = isinstance(self.kernel, str) and self.kernel in NAMES
        if not (named or callable(self.kernel)):
            raise ValueError(f"kernel must be {listed(NAMES)} or a function; got {self.kernel!r}.")
        check_number("gamma", self.gamma, 0.0, LARGEST, others=("scale", "auto"))
        check_number("degree", self.degree, 0, 1000)
        check_number("coef0", self.coef0, -LARGEST, LARGEST)

    def _fit_kernel(self, rows: Rows, present: np.ndarray) -> tuple[Array, Kernel, np.ndarray]:
        """Return X for the rows `present`, the kernel with gamma resolved, and its centre."""
        X = rows.X
        n, p = X.shape
        if self.kernel == "precomputed" and n != p:
            require_finite(X, rows.names)
            raise ValueError(
                f"With kernel='precomputed', X must be the square kernel matrix of the training "
                f"rows; got shape ({n}, {p})."
            )
        if len(present) < n:
            X = X[present][:, present] if self.kernel == "precomputed" else X[present]
        with np.errstate(all="ignore"):
            if self.kernel == "precomputed":
                centre, spread = np.zeros(0), float(X.sum(dtype=float))
            else:
                centre, spread = centre_and_spread(X, rows.frequencies[present])
        if not abs(spread) < LARGEST_VALUE:
            require_finite(rows.X, rows.names, np.isin(np.arange(n), present))
            raise overflow()
        spread = self._scale(rows, spread) if self.gamma == "scale" else spread
        named = {"scale": 1 / spread if spread > 1e-300 else 1.0, "auto": 1 / p}
        gamma = named[self.gamma] if isinstance(self.gamma, str) else self.gamma
        kernel = Kernel(self.kernel, float(gamma), int(self.degree), float(self.coef0))
        if kernel.name == "poly":
            kernel.require_in_range(X)
        return X, kernel, centre if kernel.ignores_origin else np.zeros(len(centre))

    def _scale(self, rows: Rows, spread: float) -> float:
        """Return one over gamma="scale", given the sum of the columns' variances."""
        return spread

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags


def kernel_grid(kernel: object, rows: Rows, **others: list[float]) -> Grid:
    """Return a grid with values of gamma around its "scale", if the kernel is the RBF."""
    if kernel != "rbf":
        return others
    variance = Moments.of(rows, "diagonal").variances.sum() or 1
    return {**others, "gamma": [float(f"{4.0**i / variance:.3g}") for i in range(-2, 3)]}
