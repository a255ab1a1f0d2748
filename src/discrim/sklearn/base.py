"""What the classes with scikit-learn's interface share."""

from dataclasses import dataclass

import numpy as np

from discrim.core.arrays import like, namespace, result_dtype
from discrim.core.labels import labels_like
from discrim.core.rows import Rows
from discrim.core.types import Array, Data, DType, Finish, Names, Weights
from discrim.estimators.base import Estimator
from discrim.estimators.classifier import BayesRuleClassifier
from discrim.estimators.coding import Coder
from discrim.gaussian.covariance import Covariance
from discrim.gaussian.densities import Form, Gaussians, apply_form
from discrim.moments.moments import Moments


@dataclass(frozen=True)
class _Uncoded(Coder):
    def __call__(self, X: Data, weights: Weights = None, partial: bool = False) -> Data:
        return X


class WithoutDummies(Estimator):
    """An estimator to which a category whose levels are numbers is just those numbers."""

    def _coder(self) -> Coder:
        return _Uncoded()


class GaussianFace(WithoutDummies, BayesRuleClassifier):
    """Bayes' rule over Gaussians whose covariances follow scikit-learn's formulas."""

    on_device = True
    _gaussians: Gaussians
    _dtype: DType

    def _keep(self, rows: Rows, moments: Moments, covariance: Covariance, shift: Array = 0) -> None:
        """Take up a fit, with its centre at `shift` from the grand mean."""
        spread = like(np.sqrt(moments.variances)[None], moments.origin)
        centre, means = moments.grand_mean + shift, moments.centred_means - shift
        self._gaussians = Gaussians(centre, means, covariance, spread, np.array(moments.n_features))
        self._dtype = result_dtype(rows.X)
        self.class_counts_ = like(moments.counts, moments.origin)
        self.classes_ = labels_like(moments.classes, moments.origin)

    def _as_fitted(self, values: Array) -> Array:
        """Return an attribute in the library and the precision of the training rows."""
        return like(values, self._gaussians.centre, self._dtype)

    def _read(self, X: Data, method: str) -> tuple[Array, Names]:
        values, names = super()._read(X, method)
        self._require_namespace(namespace(self._gaussians.centre), values, method)
        return values, names

    @property
    def _form(self) -> Form:
        return self._gaussians.discriminants

    def _apply(self, X: Array, names: Names, finish: Finish) -> Array:
        return apply_form(self._form, X, names, finish)

    @property
    def priors_(self) -> Array:
        """The priors in use, of shape (K,)."""
        return self._as_fitted(self._decision.priors)
