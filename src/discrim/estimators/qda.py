"""Quadratic and regularised discriminant analysis."""

from typing import Any

from discrim.estimators.gaussian import shrunk_recipe
from discrim.estimators.generative import GaussianDensities
from discrim.gaussian.estimate import Recipe


class QDA(GaussianDensities):
    """Quadratic discriminant analysis: Gaussian classes, each with its own covariance.

    Parameters
    ----------
    priors : None, "equal", sequence or mapping by label, default=None
        None takes the class proportions.
    shrinkage : float, "auto", "cv", "oas" or "ledoit-wolf", default="auto"
        g in (1-g) S_k + g T_k. "auto" is the textbook estimator for a class with at least three
        degrees of freedom per column; a smaller or singular class borrows from the pooled
        covariance, with a warning. 0 is always the textbook estimator, and raises an error where
        that is undefined.
    target : {"diagonal", "identity"}, default="diagonal"
        T_k: the class's variances, or their mean times the identity.
    costs : array of shape (K, K) or mapping by (true, predicted) pair, optional
        `predict` then minimises the expected cost.
    ddof : {1, 0}, default=1
        1 divides a class's scatter by n_k-1, and 0 by n_k.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from discrim import QDA
    >>> X, y = load_iris(return_X_y=True)
    >>> QDA().fit(X, y).predict_proba(X[[70]]).round(3)
    array([[0.   , 0.336, 0.664]])
    """

    def __init__(
        self,
        priors: Any = None,
        shrinkage: float | str = "auto",
        target: str = "diagonal",
        costs: Any = None,
        ddof: int = 1,
    ) -> None:
        self.priors = priors
        self.shrinkage = shrinkage
        self.target = target
        self.costs = costs
        self.ddof = ddof

    def _recipe(self) -> Recipe:
        return shrunk_recipe(self, pooling=0.0)


class RDA(GaussianDensities):
    """Regularised discriminant analysis: between QDA and LDA.

    Parameters
    ----------
    pooling : float, default=0.5
        Class k has the covariance (1-pooling) S_k + pooling S: 0 is QDA and 1 is LDA.
    priors : None, "equal", sequence or mapping by label, default=None
    shrinkage : float, "auto", "cv", "oas" or "ledoit-wolf", default="auto"
        As in `QDA`, like the other parameters. It comes after pooling.
    target : {"diagonal", "identity"}, default="diagonal"
    costs : array of shape (K, K) or mapping by (true, predicted) pair, optional
    ddof : {1, 0}, default=1

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from discrim import RDA
    >>> X, y = load_iris(return_X_y=True)
    >>> RDA(pooling=0.3).fit(X, y).covariance_.shape
    (3, 4, 4)
    """

    def __init__(
        self,
        pooling: float = 0.5,
        priors: Any = None,
        shrinkage: float | str = "auto",
        target: str = "diagonal",
        costs: Any = None,
        ddof: int = 1,
    ) -> None:
        self.pooling = pooling
        self.priors = priors
        self.shrinkage = shrinkage
        self.target = target
        self.costs = costs
        self.ddof = ddof

    def _recipe(self) -> Recipe:
        return shrunk_recipe(self, self.pooling)
