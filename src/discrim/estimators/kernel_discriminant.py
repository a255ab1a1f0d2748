"""Fisher's discriminant in a kernel's feature space."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import check_random_state

from discrim.core.arrays import Array, result_dtype, squared_norms
from discrim.core.blocks import spans
from discrim.core.decision import Decision
from discrim.core.memory import require_memory
from discrim.core.parameters import check_choice, check_number
from discrim.core.progress import progress
from discrim.core.rows import Rows, require_two_classes
from discrim.estimators.base import RULES, BayesRuleClassifier
from discrim.estimators.kernel_base import KernelEstimator, weights_of
from discrim.gaussian.canonical import Canonical
from discrim.gaussian.estimate import Recipe
from discrim.gaussian.model import Model
from discrim.kernel.features import FeatureMap, choose_landmarks
from discrim.moments.moments import Moments

FEATURE_CELLS = 2**23  # features held at a time


class KernelDiscriminant(TransformerMixin, BayesRuleClassifier, KernelEstimator):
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
        mean variance times the identity. With 0 and the linear kernel, the model is LDA.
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

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
    centroids_ : ndarray of shape (K, r)
        The mean canonical scores of each class.
    gamma_ : float
    priors_ : ndarray of shape (K,)

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from discrim import KernelDiscriminant
    >>> X, y = make_circles(200, noise=0.05, factor=0.5, random_state=0)
    >>> model = KernelDiscriminant().fit(X, y)
    >>> model.score(X, y), model.transform(X).shape
    (1.0, (200, 1))
    """

    def __init__(
        self,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        gamma: str | float = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        shrinkage: float = 0.2,
        n_landmarks: int = 1000,
        n_components: int | None = None,
        priors: Any = None,
        costs: Any = None,
        ddof: int = 1,
        random_state: Any = 0,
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit in one pass over the rows, holding the features of a few thousand at a time.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, p)
            With `kernel="precomputed"`, the (n, n) kernel matrix.
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional
            Frequencies: weight 2 is the row twice, and weight 0 is the row absent.

        Returns
        -------
        self
        """
        check_number("shrinkage", self.shrinkage, 0.0, 1)
        check_number("n_landmarks", self.n_landmarks, 1)
        check_choice("ddof", self.ddof, (0, 1))
        given = self._read_training(X, y, sample_weight).without_weightless_classes()
        classes, counts, present = given.classes, given.counts, given.weighted()
        require_two_classes(classes)
        check_number("n_components", self.n_components, 1, len(classes) - 1, others=[None])
        decision = Decision.resolve(self.priors, self.costs, classes, counts)
        X, kernel, centre = self._fit_kernel(given, present)
        weights = None if given.weights is None else given.weights[present]
        rows = replace(given, X=X, codes=given.codes[present], weights=weights)

        recipe = Recipe(shrinkage=float(self.shrinkage), target="identity", ddof=self.ddof)
        if kernel.name == "linear":
            moments = Moments.of(rows, "pooled")
            canonical = _canonical(Model(moments, recipe))
            axes = canonical.projection.linear.T
            offset = (centre - moments.grand_mean[0]) @ axes
            projection = FeatureMap(kernel, centre, None, axes, offset)
        else:
            features = FeatureMap.spanning(X, self._landmarks(rows), kernel, centre)
            moments = _moments(features, rows)
            canonical = _canonical(Model(moments, recipe))
            axes = canonical.projection.linear.T
            projection = features.then(axes, -moments.grand_mean[0] @ axes)
        if kernel.name == "precomputed":
            projection = replace(projection, landmarks=present[projection.landmarks])

        self.classes_, self.class_counts_ = classes, counts
        self.projection_, self.centroids_ = projection, canonical.centroids
        self.decision_, self.n_components_ = decision, self.n_components or axes.shape[1]
        self._remember_columns(given.X.shape[1], given.names)
        return self

    def _landmarks(self, rows: Rows) -> np.ndarray:
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        chosen = choose_landmarks(rows.X, rows.codes, weights_of(rows), self.n_landmarks, rng)
        require_memory(80 * len(chosen) ** 2, f"{len(chosen):,} landmarks", "Lower n_landmarks.")
        return chosen

    def transform(self, X: Any) -> np.ndarray:
        """Project rows onto the canonical axes of the feature space.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, p)

        Returns
        -------
        ndarray of shape (n, n_components)
            Scores with mean zero. Axes that the features lack score zero.
        """
        X, check = self._read_new(X)
        first = np.eye(self.centroids_.shape[1], self.n_components_)
        return self.projection_.apply(X, lambda Z: (Z @ first).astype(result_dtype(X)), check)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns of `transform`: kerneldiscriminant0 and so on."""
        self._require_fitted()
        if input_features is not None:
            self._match_input_features(input_features)
        return np.array([f"kerneldiscriminant{j}" for j in range(self.n_components_)], dtype=object)

    def _apply(self, X: Any, method: str) -> Array:
        X, check = self._read_new(X)

        def finish(Z: np.ndarray) -> Array:
            log_densities = self.centroids_ @ Z.T - squared_norms(self.centroids_)[:, None] / 2
            return RULES[method](self.decision_, log_densities.T.astype(result_dtype(X)))

        return self.projection_.apply(X, finish, check)

    def _decide_again(self) -> None:
        self.decision_ = Decision.resolve(
            self.priors, self.costs, self.classes_, self.class_counts_
        )

    @property
    def gamma_(self) -> float:
        """The value of gamma that was used."""
        self._require_fitted()
        return self.projection_.kernel.gamma

    @property
    def priors_(self) -> np.ndarray:
        """The priors in use."""
        self._require_fitted()
        return self.decision_.priors


def _canonical(model: Model) -> Canonical:
    """Return Fisher's axes. The core's advice on a singular covariance is for LDA, so give ours."""
    try:
        return model.canonical
    except ValueError as error:
        if model.recipe.shrinkage or "singular" not in str(error):
            raise
        raise ValueError(
            "With shrinkage=0 the within-class covariance of the kernel's features is singular. "
            "Use a positive shrinkage."
        ) from None


def _moments(features: FeatureMap, rows: Rows) -> Moments:
    """Return the class moments of the rows' features, a part of the rows at a time."""
    n, r = len(rows.codes), features.matrix.shape[1]
    total: Any = 0
    with progress("Mapping rows to features", n) as advance:
        for span in spans(n, max(FEATURE_CELLS // r, 4 * r)):
            mapped = features.apply(rows.X[span], lambda phi: phi, lambda: None)
            weights = None if rows.weights is None else rows.weights[span]
            total += Moments.of(Rows(mapped, rows.codes[span], weights, rows.classes), "pooled")
            advance(len(mapped))
    return total
