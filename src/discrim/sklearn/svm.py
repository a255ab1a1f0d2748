"""`SVC`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from discrim.core.arrays import argmax, is_sparse
from discrim.core.inputs import check_choice
from discrim.core.rows import Rows
from discrim.core.types import Array
from discrim.estimators import svc
from discrim.kernel.functions import centre_and_spread
from discrim.sklearn.base import WithoutDummies


class SVC(WithoutDummies, svc.SVC):
    """The support vector classifier, with the parameters and the numbers of scikit-learn's class.

    It is `discrim.SVC`, except that `gamma="scale"` takes the variance of all the cells together,
    `class_weight="balanced"` counts rows and not their weights, and a tied vote goes to the first
    class unless `break_ties` is set.
    """

    _scale_needs_rows = True

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Callable[[Array, Array], ArrayLike] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Mapping[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | None = None,
    ) -> None:
        given = {
            name: value for name, value in locals().items() if name not in ("self", "__class__")
        }
        super().__init__(**given)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("break_ties", self.break_ties, (False, True))

    def _class_factors(self, rows: Rows) -> np.ndarray:
        return super()._class_factors(replace(rows, weights=None))

    def _scale(self, rows: Rows, spread: float) -> float:
        n, p = rows.X.shape
        if rows.weights is not None:
            spread = centre_and_spread(rows.X, np.ones(n))[1]
        return spread + p * rows.X.mean(axis=0, dtype=float).var()

    @property
    def _by_votes_alone(self) -> bool:
        by_votes = len(self.classes_) > 2 and "sigmoids_" not in vars(self)
        return by_votes and not self.break_ties

    def _choose(self, scores: Array) -> Array:
        return argmax(scores.round()) if self._by_votes_alone else super()._choose(scores)

    def _oriented(self, values: np.ndarray) -> Array:
        values = super()._oriented(values)
        as_sparse = values.ndim == 2 and is_sparse(self.support_vectors_)
        return sparse.csr_matrix(values) if as_sparse else values

    @property
    def probA_(self) -> np.ndarray:
        """With `probability`, A in each pair's 1 / (1 + exp(A f + B)); else empty."""
        self._require_fitted()
        return -vars(self).get("sigmoids_", np.empty((0, 2)))[:, 0]

    @property
    def probB_(self) -> np.ndarray:
        """Its B."""
        self._require_fitted()
        return -vars(self).get("sigmoids_", np.empty((0, 2)))[:, 1]
