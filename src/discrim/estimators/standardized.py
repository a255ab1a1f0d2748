"""A classifier that sees its columns in standard units."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if

from discrim.core.arrays import as_float
from discrim.core.inputs import require_finite
from discrim.core.rows import Rows
from discrim.core.tolerances import CONSTANT
from discrim.estimators.base import Classifier
from discrim.moments.moments import Moments


def _wrapped_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.model, method))


class Standardized(Classifier):
    """Fit a classifier on columns of mean 0 and variance 1.

    Kernels measure distance, so without this a column in grams drowns one in metres. The command
    line wraps its kernel models so. The Gaussian models do not need it.

    Parameters
    ----------
    model : classifier

    Attributes
    ----------
    model_ : classifier
        The fitted copy of `model`.
    mean_, scale_ : ndarray of shape (p,)
        The weighted mean and standard deviation of each column; the scale of a constant is 1.

    Examples
    --------
    >>> from discrim import LDA, Standardized
    >>> Standardized(LDA()).fit([[0], [0], [10], [10], [2], [8]], [0, 0, 1, 1, 0, 1]).mean_
    array([5.])
    """

    def __init__(self, model: Any) -> None:
        self.model = model

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Standardise the columns, and fit the model on them."""
        rows = Rows.read(X, y, sample_weight)
        moments = Moments.of(rows.without_weightless_classes(), "diagonal")
        mean, total = moments.grand_mean[0], moments.counts.sum()
        spread = np.sqrt((moments.squares + moments.counts @ moments.centred_means**2) / total)
        scale = np.where(spread > CONSTANT * np.abs(mean), spread, 1.0)
        weights = {} if rows.weights is None else {"sample_weight": rows.weights}
        Z = (as_float(rows.X) - mean) / scale
        model = clone(self.model).fit(Z, rows.classes[rows.codes], **weights)
        self.model_, self.classes_, self.mean_, self.scale_ = model, model.classes_, mean, scale
        self._remember_columns(len(mean), rows.names)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the model's class for each row."""
        return self._call("predict", X)

    @_wrapped_has("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the model's posterior probabilities."""
        return self._call("predict_proba", X)

    @_wrapped_has("decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the model's decision values."""
        return self._call("decision_function", X)

    def _call(self, method: str, X: Any) -> np.ndarray:
        X, names = self._read(X)
        require_finite(X, names)
        return getattr(self.model_, method)((as_float(X) - self.mean_) / self.scale_)
