"""The base of a classifier that is made of another, and forwards what that one has."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from discrim.core.types import Array, Costs, Data, Labels, Priors
from discrim.estimators.base import Estimator
from discrim.estimators.classifier import Classifier
from discrim.estimators.coding import Coder
from discrim.estimators.lazy import Method


def _inner_has(method: str) -> Callable[[Method], Method]:
    return available_if(lambda self: hasattr(self.inner, method))


def _forwarded(name: str, result: str) -> Any:
    def method(self: "Wrapper", X: Data) -> Array:
        return self._call(name, X)

    method.__name__, method.__doc__ = name, f"Return the model's {result}."
    return _inner_has(name)(method)


class Wrapper(TransformerMixin, Classifier):
    """A subclass keeps the fitted `model` in the attribute `_holder`, and gives `_call`."""

    model: BaseEstimator
    _holder: str

    @property
    def inner(self) -> BaseEstimator:
        """The fitted model inside or, before `fit`, the one given."""
        return vars(self).get(self._holder, self.model)

    @property
    def on_device(self) -> bool:  # type: ignore[override]
        return getattr(self.model, "on_device", False)

    def _coder(self) -> Coder:
        return self.model._coder() if isinstance(self.model, Estimator) else Coder()

    def _counts_levels(self) -> bool:
        return isinstance(self.inner, Estimator) and self.inner._counts_levels()

    def _as_table(self, X: Data) -> Data:
        return self.inner._as_table(X) if isinstance(self.inner, Estimator) else X

    def _call(self, method: str, X: Data, *args: object) -> Array:
        """Return a method of the inner model on X."""
        raise NotImplementedError

    def _forwards(self, name: str) -> bool:
        """Tell whether a further attribute of the inner model also holds for this one."""
        return name in ("priors_", "shrinkage_", "get_support")

    def __getattr__(self, name: str) -> Any:
        if self._holder in vars(self) and self._forwards(name):
            return getattr(self.inner, name)
        raise AttributeError(f"This {type(self).__name__!r} has no attribute {name!r}")

    def predict(self, X: Data) -> Array:
        """Return the model's class for each row."""
        return self._call("predict", X)

    predict_proba = _forwarded("predict_proba", "posterior probabilities")
    predict_log_proba = _forwarded("predict_log_proba", "log posteriors")
    decision_function = _forwarded("decision_function", "decision values")
    mahalanobis = _forwarded("mahalanobis", "squared distances from the class means")
    score_samples = _forwarded("score_samples", "log density of each row, in the units of X")
    score_distance = _forwarded("score_distance", "distances within its components")
    residual_distance = _forwarded("residual_distance", "distances from its components")

    @_inner_has("typicality")
    def typicality(self, X: Data, y: Labels | None = None) -> Array:
        """Return the model's typicality of each row in each class, or in the class `y`."""
        return self._call("typicality", X, y)

    def transform(self, X: Data) -> Array:
        """Return the model's projection of the rows."""
        with config_context(transform_output="default"):  # only this estimator knows X's index
            return self._call("transform", X)

    @_inner_has("get_feature_names_out")
    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """Return the names of the columns of `transform`."""
        self._match_input_features(input_features)
        return self.inner.get_feature_names_out()

    @_inner_has("with_decision")
    def with_decision(self, *args: Priors | Costs, **kwargs: Priors | Costs) -> Self:
        """Return a copy with other `priors` or `costs`, without refitting."""
        self._require_fitted()
        wrapper = copy(self)
        setattr(wrapper, self._holder, self.inner.with_decision(*args, **kwargs))
        wrapper.model = clone(wrapper.inner)
        return wrapper

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(self.model)
        tags.transformer_tags = inner.transformer_tags and tags.transformer_tags
        tags.classifier_tags = inner.classifier_tags or tags.classifier_tags
        return tags


# `set_output` replaces these two when the class is made, so their conditions go on afterwards.
for _name in ("transform", "fit_transform"):
    setattr(Wrapper, _name, _inner_has("transform")(getattr(Wrapper, _name)))
