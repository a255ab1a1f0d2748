"""`LinearDiscriminantAnalysis` and `QuadraticDiscriminantAnalysis`."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.base import BaseEstimator

from discrim.core import tolerances
from discrim.core.arrays import like, reciprocal, to_host, total
from discrim.core.decision import Decision
from discrim.core.errors import name_classes
from discrim.core.inputs import check_choice, check_number, finite_numbers
from discrim.core.notes import warn
from discrim.core.rows import Rows
from discrim.core.types import Array, Caching, Data
from discrim.estimators.base import Projection
from discrim.estimators.lazy import piecewise
from discrim.gaussian.canonical import Canonical
from discrim.gaussian.covariance import Blend
from discrim.gaussian.densities import Gaussians, apply_form
from discrim.gaussian.forms import Polynomial
from discrim.gaussian.screening import screen
from discrim.moments.moments import Moments
from discrim.sklearn.base import GaussianFace
from discrim.sklearn.covariances import Formula, if_regular, truncated


class _DiscriminantAnalysis(GaussianFace):
    _solvers: tuple[str, ...]
    solver: str
    shrinkage: float | str | None
    store_covariance: bool
    tol: float
    covariance_estimator: BaseEstimator | None

    def _check_parameters(self) -> None:
        check_choice("solver", self.solver, self._solvers)
        check_number("shrinkage", self.shrinkage, 0.0, 1, ("auto", None))
        check_choice("store_covariance", self.store_covariance, (False, True))
        check_number("tol", self.tol, 0.0)
        if self.priors is not None and (finite_numbers("priors", self.priors) < 0).any():
            raise ValueError(f"priors must be non-negative; got {self.priors!r}.")
        if self.solver == "svd" and self.shrinkage is not None:
            raise NotImplementedError("shrinkage needs solver='eigen', not 'svd'.")
        if self.solver == "svd" and self.covariance_estimator is not None:
            raise ValueError("covariance_estimator needs solver='eigen', not 'svd'.")
        if self.shrinkage and self.covariance_estimator is not None:
            raise ValueError("Give either covariance_estimator or shrinkage, and not both.")

    def _decide(self) -> Decision:
        priors = None if self.priors is None else finite_numbers("priors", self.priors)
        if priors is not None and priors.any():
            if abs(priors.sum() - 1) > tolerances.PRIOR_SUM:
                warn("priors", "The priors do not sum to 1, so they were scaled to.", UserWarning)
            priors = priors / priors.sum()
        classes, counts = to_host(self.classes_), to_host(self.class_counts_)
        return Decision.resolve(priors, self.costs, classes, counts)

    @property
    def _formula(self) -> Formula:
        return Formula(self.shrinkage, self.covariance_estimator)

    @property
    def means_(self) -> Array:
        """The class means, of shape (K, p)."""
        self._require_fitted()
        return self._as_fitted(self._gaussians.centre + self._gaussians.means)


@dataclass(frozen=True, eq=False)
class _Axes(Caching):
    """The projection, which is found only when it is asked for."""

    gaussians: Gaussians
    priors: np.ndarray
    within: Blend | None = None  # with `whole`, the covariances of the solver "eigen"
    whole: Blend | None = None

    @cached_property
    def found(self) -> tuple[Array, Array]:
        """The axes as rows, and the variance between the classes along each."""
        if self.within is None or self.whole is None:
            canonical = Canonical.of(self.gaussians, self.priors)
            return canonical.projection.linear, canonical.between
        within, whole = (to_host(each.matrices())[0] for each in (self.within, self.whole))
        values, vectors = linalg.eigh(whole - within, within)
        centre = self.gaussians.centre
        return like(vectors.T[::-1].copy(), centre), like(values[::-1].clip(0), centre)


class LinearDiscriminantAnalysis(Projection, _DiscriminantAnalysis):
    """Linear discriminant analysis, with the parameters and the numbers of scikit-learn's class.

    Parameters
    ----------
    solver : {"svd", "lsqr", "eigen"}, default="svd"
        It selects scikit-learn's conventions; the arithmetic is the same. Except with "svd", the
        priors weight the classes' covariances. "lsqr" has no `transform`.
    shrinkage : float or "auto", optional
        Towards a multiple of the identity; "auto" is Ledoit and Wolf's, on standardised columns.
    priors : array-like of shape (K,), optional
    n_components : int, optional
        The columns that `transform` returns.
    store_covariance : bool, default=False
        Give `covariance_` with "svd" too.
    tol : float, default=1e-4
        With "svd", directions in which standardised columns spread less than this are dropped.
    covariance_estimator : estimator, optional
        It is fitted to each class, and must give `covariance_`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from discrim.sklearn import LinearDiscriminantAnalysis
    >>> X, y = load_iris(return_X_y=True)
    >>> LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto").fit(X, y).score(X, y)
    0.98
    """

    _prefix = "lineardiscriminantanalysis"
    _solvers = ("svd", "lsqr", "eigen")
    _reads_blocks = True

    def __init__(
        self,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: ArrayLike | None = None,
        n_components: int | None = None,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: BaseEstimator | None = None,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.n_components = n_components
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator

    def _fit(self, rows: Rows) -> None:
        (n, p), K = rows.X.shape, len(rows.classes)
        if n == K:
            raise ValueError(f"The number of samples must be more than that of classes, {K}.")
        check_number("n_components", self.n_components, 1, others=[None])
        if (self.n_components or 0) > min(p, K - 1):
            raise ValueError(f"n_components cannot be larger than {min(p, K - 1)} here.")
        self._n_scores = self.n_components or min(p, K - 1)
        priors, shares = self._decision.priors, rows.counts / rows.counts.sum()
        by_svd = self.solver == "svd"
        moments, within = self._formula.averaged(rows, shares if by_svd else priors)
        least = max(self.tol**2 if by_svd else 0, tolerances.RANK)
        regular = if_regular(within, least)
        covariance = regular or truncated(within, moments, least)
        shift = like(priors[None], moments.origin) @ moments.centred_means
        self._keep(rows, moments, covariance, shift)
        self._axes = _Axes(self._gaussians, priors)
        if self.solver == "eigen" and regular:
            one_class = replace(rows, codes=0 * rows.codes, classes=rows.classes[:1])
            whole = self._formula.averaged(one_class, np.ones(1))[1]
            self._axes = replace(self._axes, within=within, whole=whole)
        if by_svd and self.store_covariance and self.priors is not None:
            within = self._formula.averaged(rows, priors)[1]
        self._within = within if self.store_covariance or not by_svd else None
        self._functions = self._linear_functions()

    def _linear_functions(self) -> Polynomial:
        """Return the scores, without the priors. Only "svd" measures them from the centre."""
        gaussians = self._gaussians
        if gaussians.means.shape[0] == 2:
            return gaussians.linear.difference(Polynomial)
        if self.solver == "svd":
            return gaussians.linear
        means, spread = gaussians.means + gaussians.centre, gaussians.spread + abs(gaussians.centre)
        return replace(gaussians, centre=0 * gaussians.centre, means=means, spread=spread).linear

    @piecewise
    def decision_function(self, X: Data) -> Array:
        """Return `X @ coef_.T + intercept_`: of shape (n, K), or (n,) for two classes."""
        X, names = self._read(X, "decision_function")
        two = self._functions.linear.shape[0] == 1
        form = self._gaussians.discriminants if two else self._functions
        return apply_form(form, X, names, self._decision_values)

    @piecewise
    def transform(self, X: Data) -> Array:
        """Return the canonical scores. Those of the solver "eigen" are not centred."""
        if self.solver == "lsqr":
            raise NotImplementedError("transform not implemented for 'lsqr'. Use 'svd' or 'eigen'.")
        X, names = self._read(X, "transform")
        return apply_form(self._projection, X, names, lambda z: z)

    @property
    def _projection(self) -> Polynomial:
        centre, spread = self._gaussians.centre, self._gaussians.spread
        axes = self._axes.found[0][: self._n_scores, :]
        constant = centre @ axes.mT * float(self.solver == "eigen")
        return Polynomial(centre, spread, axes, constant)

    @property
    def coef_(self) -> Array:
        """The weights of `decision_function`: (K, p), or (1, p) for two classes."""
        self._require_fitted()
        return self._as_fitted(self._functions.linear)

    @property
    def intercept_(self) -> Array:
        """Its constants, with the log priors: (K,), or (1,)."""
        log_priors = self._decision.log_priors
        constant = self._functions.about(None).constant[0, :]
        lead = np.diff(log_priors) if len(log_priors) == 2 else log_priors
        return self._as_fitted(constant + like(lead, constant))

    @property
    def covariance_(self) -> Array:
        """The mean of the classes' covariances under the priors, of shape (p, p)."""
        self._require_fitted()
        if self._within is None:
            raise AttributeError("With solver='svd', covariance_ needs store_covariance=True.")
        return self._as_fitted(self._within.matrices()[0, ...])

    @property
    def xbar_(self) -> Array:
        """The mean of the class means under the priors, of shape (p,)."""
        self._require_fitted()
        return self._as_fitted(self._gaussians.centre[0, :])

    @property
    def scalings_(self) -> Array:
        """The canonical axes, as columns."""
        self._require_fitted()
        return self._as_fitted(self._axes.found[0].mT)

    @property
    def explained_variance_ratio_(self) -> Array:
        """Each returned component's share of the between-class variance."""
        self._require_fitted()
        between = self._axes.found[1]
        return self._as_fitted((between * reciprocal(total(between, -1)))[: self._n_scores])


class QuadraticDiscriminantAnalysis(_DiscriminantAnalysis):
    """Quadratic discriminant analysis, with the parameters and the numbers of scikit-learn's class.

    Parameters
    ----------
    solver : {"svd", "eigen"}, default="svd"
        "svd" takes `reg_param`, and "eigen" takes `shrinkage` or `covariance_estimator`.
    shrinkage : float or "auto", optional
    priors : array-like of shape (K,), optional
        Both as in `LinearDiscriminantAnalysis`.
    reg_param : float, default=0.0
        r in (1-r) S_k + r I.
    store_covariance : bool, default=False
        Give `covariance_`.
    tol : float, default=1e-4
        Without effect: a covariance is refused only if it is singular, whatever its units.
    covariance_estimator : estimator, optional
    """

    _solvers = ("svd", "eigen")

    def __init__(
        self,
        *,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: ArrayLike | None = None,
        reg_param: float = 0.0,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: BaseEstimator | None = None,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.reg_param = reg_param
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator

    def _fit(self, rows: Rows) -> None:
        check_number("reg_param", self.reg_param, 0.0, 1)
        lone = rows.classes[rows.counts == 1]
        if len(lone) and rows.weights is None:
            raise ValueError(f"y has only 1 sample in {name_classes(lone)}, and so no covariance.")
        moments = Moments.of(rows, "class")
        blend = self._formula.of_each(rows, moments)
        if self.solver == "svd":
            blend = replace(
                blend, own=(1 - self.reg_param) * blend.own, ridge=blend.ridge + self.reg_param
            )
        singular = ~to_host(blend.ridge).all(axis=1)
        if not (singular.any() and blend.scatter.kept_as_rows):
            covariance = blend.factor()
            singular &= covariance.is_singular(screen(moments).tolerance)
        if singular.any():
            raise np.linalg.LinAlgError(
                f"The covariance matrix of {name_classes(rows.classes[singular][:1])} is not full "
                f"rank. Raise {'reg_param' if self.solver == 'svd' else 'shrinkage'}, or use "
                "discrim.QDA, which needs neither."
            )
        self._keep(rows, moments, covariance)
        self._blend = blend

    @property
    def covariance_(self) -> list[Array]:
        """Each class's covariance, with `store_covariance`."""
        if not self.store_covariance:
            raise AttributeError("covariance_ needs store_covariance=True.")
        return self._each(self._matrices())

    @property
    def scalings_(self) -> list[Array]:
        """The eigenvalues of each class's covariance, largest first."""
        return self._each(np.linalg.eigvalsh(self._matrices())[..., ::-1])

    @property
    def rotations_(self) -> list[Array]:
        """Their eigenvectors, as columns."""
        return self._each(np.linalg.eigh(self._matrices())[1][..., ::-1])

    def _matrices(self) -> np.ndarray:
        self._require_fitted()
        return to_host(self._blend.matrices())

    def _each(self, stack: np.ndarray) -> list[Array]:
        return [self._as_fitted(each.copy()) for each in stack]
