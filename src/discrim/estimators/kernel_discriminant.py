"""Fisher's discriminant in a kernel's feature space."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from discrim.core.arrays import result_dtype, squared_norms
from discrim.core.blocks import spans
from discrim.core.errors import SingularError
from discrim.core.inputs import check_choice, check_number, require_finite
from discrim.core.memory import require_memory
from discrim.core.progress import progress
from discrim.core.rows import Rows
from discrim.core.types import Array, Costs, Data, Finish, Grid, Names, Priors
from discrim.estimators.base import Projection
from discrim.estimators.calibrating import Calibrating
from discrim.estimators.kernel_base import KernelEstimator, kernel_grid
from discrim.estimators.lazy import piecewise
from discrim.estimators.remembering import remembered
from discrim.gaussian.learning.choice import learned
from discrim.gaussian.learning.held_out import HeldOut
from discrim.gaussian.learning.sample import Sample, residuals_of
from discrim.gaussian.model import Model
from discrim.gaussian.recipe import Recipe
from discrim.kernel.features import FeatureMap, choose_landmarks
from discrim.kernel.functions import Kernel
from discrim.moments.gather import plus
from discrim.moments.moments import Moments

FEATURE_CELLS = 2**23  # features held at a time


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
        features = remembered(
            partial(_Features.of, rows, kernel, centre, landmarks, bool(self.calibrate)),
            inputs=(X, rows.codes, weights, kernel, landmarks, bool(self.calibrate)),
        )
        axes = self._fit_axes(features)
        mean = features.moments.grand_mean[0]
        if features.map is None:
            projection = FeatureMap(kernel, centre, None, axes, (centre - mean) @ axes)
        else:
            projection = features.map.then(axes, -mean @ axes)
        if kernel.name == "precomputed":
            projection = replace(projection, landmarks=present[projection.landmarks])
        self.projection_ = projection
        self.n_components_ = self.n_components or axes.shape[1]

    def _fit_axes(self, features: "_Features") -> np.ndarray:
        """Return Fisher's axes for the features. Keep their centroids, and the calibration."""
        recipe = Recipe(shrinkage=float(self.shrinkage), target="identity", ddof=self.ddof)
        if self.shrinkage:  # a settled recipe spares the search for features that others determine
            recipe = replace(recipe, chosen=np.full(1, recipe.shrinkage), borrowed=np.ones(1))
        model = Model(features.moments, recipe)
        try:
            canonical = model.canonical
        except SingularError:  # its advice is for LDA
            raise SingularError(
                f"With shrinkage={self.shrinkage:g} the within-class covariance of the kernel's "
                "features is singular. Use a larger, positive shrinkage."
            ) from None
        self.centroids_ = canonical.centroids
        if features.sample and model.estimate.columns.squares.any():
            recipe = replace(recipe, calibrate=True)
            recipe = learned(features.moments, recipe, model.estimate, features.sample)
            self.calibration_ = recipe.calibration
        return canonical.projection.linear.T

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


@dataclass(frozen=True, eq=False)
class _Features:
    """The part of a fit that the shrinkage does not change."""

    map: FeatureMap | None  # the linear kernel's features are the columns themselves
    moments: Moments
    sample: Sample | None  # the rows to calibrate on

    @classmethod
    def of(
        cls,
        rows: Rows,
        kernel: Kernel,
        centre: np.ndarray,
        landmarks: np.ndarray | None,
        calibrates: bool,
    ) -> Self:
        held = HeldOut.among(rows, Moments.of(rows, "diagonal")) if calibrates else None
        positions = held.positions if held else np.arange(0)
        if landmarks is None:
            features, moments, kept = None, Moments.of(rows, "pooled"), rows.X[positions]
        else:
            features = FeatureMap.spanning(rows.X, landmarks, kernel, centre)
            moments, kept = _mapped(features, rows, positions)
        if not (held and held.weights.any()):
            return cls(features, moments, None)
        residuals = residuals_of(kept, held, moments)
        in_scatter = moments.scatter.real_rows() is not None
        sample = Sample(held, residuals, units=np.ones(1), in_scatter=in_scatter)
        return cls(features, moments, sample)


def _mapped(features: FeatureMap, rows: Rows, positions: np.ndarray) -> tuple[Moments, np.ndarray]:
    """Return the class moments of the rows' features, and the features at some `positions`."""
    n, r = len(rows.codes), features.matrix.shape[1]
    moments, kept = None, np.empty((len(positions), r))
    with progress("Mapping rows to features", n) as advance:
        for span in spans(n, max(FEATURE_CELLS // r, 4 * r)):
            part = rows.take(span)
            mapped = features.apply(part.X, lambda phi: phi, lambda: None)
            moments = plus(moments, Moments.of(replace(part, X=mapped, names=None), "pooled"))
            within = slice(*positions.searchsorted([span.start, span.stop]))
            kept[within] = mapped[positions[within] - span.start]
            advance(len(mapped))
    assert moments is not None
    return moments, kept
