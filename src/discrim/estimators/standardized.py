"""A classifier that sees its columns in standard units."""

from dataclasses import replace
from math import prod
from typing import Self, TypeGuard

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from discrim.core import tolerances
from discrim.core.arrays import as_float, dense, is_lazy, is_sparse, like, on_host, to_host
from discrim.core.coding import CodedNames, dummy_mask
from discrim.core.errors import MissingCellError
from discrim.core.inputs import Matrix, require_finite
from discrim.core.labels import decode
from discrim.core.memory import require_memory
from discrim.core.rows import Rows
from discrim.core.types import Array, Data, Grid, Labels, Names, Weights
from discrim.estimators.coding import Coder
from discrim.estimators.fitting import fit_model, prefixed
from discrim.estimators.from_moments import FromMoments
from discrim.estimators.kernel_base import KernelEstimator
from discrim.estimators.lazy import call_on_pieces
from discrim.estimators.protocol import (
    as_fitted,
    default_grid,
    ignores_origin,
    layers,
    relabelling,
    takes_incomplete,
    takes_matrix,
)
from discrim.estimators.wrapper import Wrapper
from discrim.gaussian.incomplete.gaps import with_gaps
from discrim.moments.moments import Moments


class Standardized(Wrapper):
    """Fit a classifier on columns of mean 0 and variance 1.

    Kernels measure distance, so without this a column in grams drowns one in metres. The command
    line wraps its kernel models so. The Gaussian models do not need it. It has the methods of its
    model that take rows, such as `transform` and `typicality`, and takes the missing cells and
    unseen levels that its model takes.

    Parameters
    ----------
    model : classifier

    Attributes
    ----------
    model_ : classifier
        The fitted copy of `model`.
    mean_, scale_ : ndarray of shape (p,)
        The weighted mean and standard deviation of each column; the scale of a constant is 1.
        For sparse rows `mean_` is zero, so that they stay sparse, unless the model may need them
        centred, as a polynomial kernel, a Pipeline or another library's model may.

    Examples
    --------
    >>> from discrim import LDA, Standardized
    >>> Standardized(LDA()).fit([[0], [0], [10], [10], [2], [8]], [0, 0, 1, 1, 0, 1]).mean_
    array([5.])
    """

    stored = ("model_", "mean_", "scale_")
    _holder = "model_"

    def __init__(self, model: BaseEstimator) -> None:
        self.model = model

    @property
    def takes_incomplete(self) -> bool:  # type: ignore[override]
        return takes_incomplete(self.model)

    def default_grid(self, rows: Rows) -> Grid:
        standard = replace(rows, X=self._scaled(rows, rows.X))
        return prefixed("model", default_grid(self.model, standard))

    def fit(
        self, X: Data, y: Labels, sample_weight: Weights = None, groups: Labels | None = None
    ) -> Self:
        """Standardise the columns, and fit the model. It gets the `groups` if it takes any."""
        X = self._coder()(X, sample_weight)
        rows = Rows.read(X, y, sample_weight).without_weightless_classes()
        rows = rows if self.on_device else rows.off_device()
        with self._fitting(rows.X.shape[1], rows.names) as draft:
            draft.mean_, draft.scale_ = self._mean_and_scale(rows)
            Z = _standardize(rows.X, draft.mean_, draft.scale_)
            if self._keeps_categories(rows.names):
                Z = Matrix(Z, rows.names)
            labels = decode(rows.classes, rows.codes)
            draft.model_ = fit_model(clone(self.model), Z, labels, rows.weights, groups)
            draft.classes_ = draft.model_.classes_
        return self

    def _scaled(self, train: Rows, X: Array) -> Array:
        """Return X in the standard units of some training rows."""
        return _standardize(X, *self._mean_and_scale(train))

    @available_if(lambda self: isinstance(self.model, KernelEstimator) and relabelling(self.model))
    def _relabelled(self, train: Rows, test: np.ndarray) -> object:
        """Standardise each table of a fold once for all the labellings of a kernel model."""
        units = np.array([self._mean_and_scale(replace(train, X=X, axes=())) for X in train.X])
        mean, scale = units[:, :1], units[:, 1:]
        standard = replace(train, X=_standardize(train.X, mean, scale))
        return self.model._relabelled(standard, _standardize(test, mean, scale))

    def _mean_and_scale(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        mean, variances = self._mean_and_variance(rows)
        spread = np.sqrt(variances)
        scale = np.where(spread > tolerances.CONSTANT * np.abs(mean), spread, 1.0)
        if is_sparse(rows.X) and ignores_origin(self.model):
            return np.zeros(len(mean)), scale
        if self._keeps_categories(rows.names):
            dummies = dummy_mask(rows.names)
            return np.where(dummies, 0, mean), np.where(dummies, 1, scale)
        return mean, scale

    def _mean_and_variance(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        try:
            moments = Moments.of(rows, "diagonal")
        except MissingCellError:
            if not self.takes_incomplete:
                raise
            return _of_observed_cells(rows.off_device().with_weight())
        return to_host(moments.grand_mean)[0], moments.variances

    def _keeps_categories(self, names: Names) -> TypeGuard[CodedNames]:
        """Tell whether the model counts levels, for which dummies must stay 0 and 1."""
        if not (isinstance(names, CodedNames) and takes_matrix(self.model)):
            return False
        final = layers(self.model)[-1]
        recipe = final._recipe() if isinstance(final, FromMoments) else None
        return recipe is not None and recipe.kind != "pooled"

    def _coder(self) -> Coder:
        return replace(super()._coder(), sparse=False)

    @property
    def support_vectors_(self) -> np.ndarray:
        """The model's support vectors, if it has any, in the units of X."""
        return dense(self.model_.support_vectors_) * self.scale_ + self.mean_

    def _call(self, method: str, X: Data, *args: object) -> Array:
        if is_lazy(X):
            return call_on_pieces(self, method, X, *args)
        X, names = self._read(X, method)
        if not (self.takes_incomplete or self._counts_levels()):  # else the model judges NaN
            require_finite(X, names)
        Z = _standardize(X, self.mean_, self.scale_)
        result = getattr(self.model_, method)(as_fitted(self.model_, Z), *args)
        return self._in_units_of_x(result, Z) if method == "score_samples" else result

    def _in_units_of_x(self, log_densities: Array, Z: Array) -> Array:
        """Divide each row's density by the scales of the columns that it has."""
        logs = np.log(self.scale_)
        if not self.takes_incomplete:
            return log_densities - float(logs.sum())
        observed = ~np.isnan(to_host(as_float(Z)))
        return log_densities - like(observed @ logs, log_densities, log_densities.dtype)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.takes_incomplete
        return tags


def _of_observed_cells(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and variance without its gaps; zero for an empty column."""
    X = np.ma.masked_invalid(with_gaps(rows.X, rows.names))
    mean = np.ma.average(X, axis=0, weights=rows.weights)
    variances = np.ma.average((X - mean) ** 2, axis=0, weights=rows.weights)
    return np.ma.filled(mean, 0), np.ma.filled(variances, 0)


def _standardize(X: Array, mean: np.ndarray, scale: np.ndarray) -> Array:
    if is_sparse(X) and not mean.any():
        return sparse.csr_array((X.data / scale[X.indices], X.indices, X.indptr), shape=X.shape)
    if on_host(X):
        what = f"Centring {X.shape[0]:,} rows of {X.shape[1]:,} columns"
        require_memory(16 * prod(X.shape), what, "Pass fewer rows, or scale them yourself.")
    Z = as_float(X) - like(mean, X)
    Z /= like(scale, X)
    return Z
