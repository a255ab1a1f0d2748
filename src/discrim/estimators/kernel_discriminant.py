"""Fisher's discriminant in a kernel's feature space."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from discrim.core.arrays import result_dtype, squared_norms
from discrim.core.inputs import check_choice, check_number, require_finite
from discrim.core.memory import has_memory, require_memory
from discrim.core.rows import Rows
from discrim.core.types import Array, Costs, Data, Finish, Grid, Names, Priors
from discrim.estimators.base import Projection
from discrim.estimators.calibrating import Calibrating
from discrim.estimators.kernel_base import KernelEstimator, kernel_grid
from discrim.estimators.lazy import piecewise
from discrim.estimators.remembering import remembered
from discrim.gaussian.feature_space import FEATURE_CELLS, feature_space
from discrim.gaussian.learning.held_out import HeldOut, most_rows
from discrim.gaussian.recipe import Recipe
from discrim.gaussian.shortcuts.dual import DualRelabelled, is_moderate
from discrim.kernel.features import choose_landmarks
from discrim.kernel.functions import against_fitted
from discrim.moments.moments import Moments
from discrim.moments.scatter import WORKING_COPIES


class KernelDiscriminant(Projection, KernelEstimator, Calibrating):
    """Kernel discriminant analysis: a kernel's feature map, followed by shrunk LDA.

    Parameters
    ----------
    kernel : "rbf", "linear", "poly", "sigmoid", "precomputed" or a function, default="rbf"
    gamma : "scale", "auto" or float, default="scale"
    degree : int, default=3
    coef0 : float, default=0.0
        All four as in `SVC`.
    shrinkage : float, default=0.2
        g in (1-g) S + g T, where S is the within-class covariance of the features and T is its
        mean variance times the identity. With 0 and the linear kernel, the axes are LDA's.
    n_landmarks : int, default=1000
        Up to this many distinct rows the feature map is exact. With more it is Nystroem's
        approximation, from a sample of this size.
    n_components : int, optional
        The columns that `transform` returns; by default K-1, if there are that many features.
    priors : None, "equal", sequence or mapping by label, default=None
    costs : array of shape (K, K) or mapping by (true, predicted) pair, optional
    ddof : {1, 0}, default=1
        All three as in `LDA`.
    random_state : int, RandomState or None, default=0
        For the sample of landmarks.
    calibrate : {"auto", True, False}, default="auto"
        As in `LDA`, but "auto" is always True: the features are never few.

    Attributes
    ----------
    centroids_ : ndarray of shape (K, r)
        The mean canonical scores of each class.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from discrim import KernelDiscriminant
    >>> X, y = make_circles(200, noise=0.05, factor=0.5, random_state=0)
    >>> model = KernelDiscriminant().fit(X, y)
    >>> model.score(X, y), model.transform(X).shape
    (1.0, (200, 1))
    """

    stored = ("projection_", "centroids_", "n_components_")
    _prefix = "kerneldiscriminant"
    remembers_along = "shrinkage"

    def __init__(
        self,
        kernel: str | Callable[[Array, Array], ArrayLike] = "rbf",
        gamma: str | float = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        shrinkage: float = 0.2,
        n_landmarks: int = 1000,
        n_components: int | None = None,
        priors: Priors = None,
        costs: Costs = None,
        ddof: int = 1,
        random_state: int | np.random.RandomState | None = 0,
        calibrate: bool | str = "auto",
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.shrinkage = shrinkage
        self.n_landmarks = n_landmarks
        self.n_components = n_components
        self.priors = priors
        self.costs = costs
        self.ddof = ddof
        self.random_state = random_state
        self.calibrate = calibrate

    def default_grid(self, rows: Rows) -> Grid:
        return kernel_grid(self.kernel, rows, shrinkage=[0.9, 0.5, 0.2, 0.03, 0.001])

    def _check_parameters(self) -> None:
        check_number("shrinkage", self.shrinkage, 0.0, 1)
        check_number("n_landmarks", self.n_landmarks, 1)
        check_choice("ddof", self.ddof, (0, 1))
        super()._check_parameters()

    def _fit(self, rows: Rows) -> None:
        check_number("n_components", self.n_components, 1, len(rows.classes) - 1, others=[None])
        present = rows.weighted()
        X, kernel, centre = self._fit_kernel(rows, present)
        weights = None if rows.weights is None else rows.weights[present]
        rows = replace(rows, X=X, codes=rows.codes[present], weights=weights)
        landmarks = None if kernel.name == "linear" else self._landmarks(rows)
        recipe = self._recipe_of_features()
        options = bool(recipe.calibrate), is_moderate(self.shrinkage)
        space = remembered(
            partial(feature_space, rows, kernel, centre, landmarks, *options),
            inputs=(X, rows.codes, weights, kernel, landmarks, options),
        )
        projection, self.centroids_, calibration = space.fisher(recipe)
        if calibration:
            self.calibration_ = calibration
        if kernel.name == "precomputed":
            projection = replace(projection, landmarks=present[projection.landmarks])
        self.projection_ = projection
        self.n_components_ = self.n_components or self.centroids_.shape[1]

    def _recipe_of_features(self) -> Recipe:
        g, calibrate = float(self.shrinkage), bool(self.calibrate)
        return Recipe(shrinkage=g, target="identity", ddof=self.ddof, calibrate=calibrate)

    def _takes_every_row(self, rows: Rows) -> bool:
        """Tell whether no fit on these rows draws a sample, for landmarks or to calibrate on."""
        self._check_parameters()
        n, p = rows.X.shape[-2:]
        return n <= min(self.n_landmarks, most_rows(len(rows.classes), p))

    def _needs_only_distances(self, rows: Rows) -> bool:
        """Tell whether the columns could give way to any others that keep the rows as far apart."""
        return self._takes_every_row(rows) and self.kernel == "rbf" and self.gamma != "auto"

    def _relabelled(self, train: Rows, test: np.ndarray) -> DualRelabelled | None:
        """Decompose a fold once for every labelling, if each row is a landmark and is held out."""
        T, n, _ = train.X.shape
        if self.kernel not in ("rbf", "poly", "sigmoid") or not is_moderate(self.shrinkage):
            return None
        if not self._takes_every_row(train) or train.counts.min() < 2:
            return None
        if T * n * n > FEATURE_CELLS or not has_memory(8 * WORKING_COPIES * T * n * n):
            return None
        every = np.arange(n)
        values = []
        for X, new in zip(train.X, test, strict=True):
            rows = Rows(X, 0 * every, None, train.classes[:1])
            if HeldOut.among(rows, Moments.of(rows, "diagonal")).distinct < n:
                return None
            _, kernel, centre = self._fit_kernel(rows, every)
            values.append(against_fitted(kernel, X, centre)(np.concatenate([X, new])))
        grams, tests = np.split(np.stack(values), [n], axis=1)
        return DualRelabelled.of(grams, tests, train.counts, self._recipe_of_features())

    def _landmarks(self, rows: Rows) -> np.ndarray:
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        chosen = choose_landmarks(rows.X, rows.codes, rows.frequencies, self.n_landmarks, rng)
        require_memory(80 * len(chosen) ** 2, f"{len(chosen):,} landmarks", "Lower n_landmarks.")
        return chosen

    @piecewise
    def transform(self, X: Data) -> np.ndarray:
        """Return `n_components` canonical scores of the features; zero on axes that they lack."""
        X, names = self._read(X, "transform")
        first = np.eye(self.centroids_.shape[1], self.n_components_)
        check = partial(require_finite, X, names)
        return self.projection_.apply(X, lambda Z: (Z @ first).astype(result_dtype(X)), check)

    @property
    def _n_scores(self) -> int:
        return self.n_components_

    def _apply(self, X: Array, names: Names, finish: Finish) -> Array:
        calibration = self._calibration

        def from_scores(Z: np.ndarray) -> Array:
            log_densities = self.centroids_ @ Z.T - squared_norms(self.centroids_)[:, None] / 2
            scores = calibration(log_densities.T) if calibration else log_densities.T
            return finish(scores.astype(result_dtype(X)))

        return self.projection_.apply(X, from_scores, partial(require_finite, X, names))

    @property
    def gamma_(self) -> float:
        """The value of gamma that was used."""
        self._require_fitted()
        return self.projection_.kernel.gamma
