"""What every classifier shares: reading X at prediction time, and Bayes' rule."""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from discrim.core.arrays import Array, is_dask, like, off_device, on_host, take, to_host
from discrim.core.decision import Decision
from discrim.core.inputs import Names, as_matrix, require_same_names
from discrim.core.notes import warn
from discrim.estimators.lazy import piecewise

UNCHANGED: Any = object()


class Estimator(BaseEstimator):
    """An estimator that checks its columns without scikit-learn's slower `validate_data`."""

    n_features_in_: int
    feature_names_in_: np.ndarray
    schema_: Any

    def _remember_columns(self, count: int, names: Names) -> None:
        """Record the columns. Call this last in `fit`, when nothing more can fail."""
        self.n_features_in_ = count
        if "schema_" in self.__dict__ and list(names or ()) != self.schema_.feature_names:
            del self.schema_
        if names is None:
            self.__dict__.pop("feature_names_in_", None)
        else:
            self.feature_names_in_ = np.array(names, dtype=object)

    def _read(self, X: Any) -> tuple[Array, Names]:
        """Return X as a matrix with the columns of the fit, and their names."""
        self._require_fitted()
        X, names = as_matrix(self._coded(X))
        return X, self._match_columns(X.shape[-1], names)

    def _coded(self, X: Any) -> Any:
        """Return the features of a table, if the model was fitted on one and has its schema."""
        if "schema_" not in self.__dict__:
            return X
        from discrim.tables.table import features_of

        return features_of(X, self.schema_)

    def _match_columns(self, count: int, names: Names) -> Names:
        model, fitted = type(self).__name__, self.__dict__.get("feature_names_in_")
        if fitted is not None and names is not None:
            require_same_names(names, fitted)
        if count != self.n_features_in_:
            raise ValueError(
                f"X has {count} features, but {model} is expecting {self.n_features_in_} "
                "features as input."
            )
        if fitted is not None and names is None:
            warn(
                "feature names",
                f"X does not have valid feature names, but {model} was fitted with feature names",
                UserWarning,
            )
        return names

    def _match_input_features(self, input_features: Any) -> None:
        """Check the argument of `get_feature_names_out`, in the words that scikit-learn uses."""
        self._require_fitted()
        if input_features is None:
            return
        fitted = self.__dict__.get("feature_names_in_")
        if fitted is not None and list(input_features) != list(fitted):
            raise ValueError("input_features is not equal to feature_names_in_")
        if len(input_features) != self.n_features_in_:
            raise ValueError(
                "input_features should have length equal to number of features "
                f"({self.n_features_in_}), got {len(input_features)}"
            )

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call 'fit' first.")

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class Classifier(ClassifierMixin, Estimator):
    """The base of every classifier."""

    classes_: Array

    def _labels(self, codes: Array) -> Array:
        """Return the labels of class codes, beside the codes unless the labels are text."""
        if on_host(self.classes_):
            return self.classes_.take(to_host(codes))
        return take(like(self.classes_, codes), codes, -1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the rows, or of their weight, that `predict` gets right.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, p)
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional

        Returns
        -------
        float
        """
        from sklearn.metrics import accuracy_score

        y, predicted, weights = (
            to_host(each) if is_dask(each) else off_device(each)
            for each in (y, self.predict(X), sample_weight)
        )
        return accuracy_score(y, predicted, sample_weight=weights)


class BayesRuleClassifier(Classifier):
    """A classifier that applies a `Decision` to class densities."""

    priors: Any
    costs: Any

    def _apply(self, X: Any, method: str) -> Array:
        """Return `RULES[method](decision, log densities of X)`."""
        raise NotImplementedError

    def _decide_again(self) -> None:
        """Rebuild the decision from the current `priors` and `costs`."""
        raise NotImplementedError

    @piecewise
    def predict(self, X: Any) -> Array:
        """Return the most probable class, or that of least expected cost under `costs`.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, p)

        Returns
        -------
        array of shape (n,)
        """
        return self._labels(self._apply(X, "predict"))

    @piecewise
    def predict_proba(self, X: Any) -> Array:
        """Return the posterior probability of each class.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, p)

        Returns
        -------
        array of shape (n, K)
            Columns are in the order of `classes_`.
        """
        return self._apply(X, "predict_proba")

    @piecewise
    def predict_log_proba(self, X: Any) -> Array:
        """Return the log posteriors, which stay accurate where the posteriors round to zero.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, p)

        Returns
        -------
        array of shape (n, K)
        """
        return self._apply(X, "predict_log_proba")

    @piecewise
    def decision_function(self, X: Any) -> Array:
        """Return the discriminant scores: log(prior x density), up to a constant per row.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, p)

        Returns
        -------
        array of shape (n, K), or (n,) for two classes
            For two classes, the log odds of the second.
        """
        return self._apply(X, "decision_function")

    def with_decision(self, priors: Any = UNCHANGED, costs: Any = UNCHANGED) -> Self:
        """Return this model with other priors or costs, without refitting.

        Parameters
        ----------
        priors : None, "equal", sequence or mapping by label, optional
            As in the constructor. If not given, they stay as they are.
        costs : None, array of shape (K, K) or mapping by (true, predicted) pair, optional
            Likewise.

        Returns
        -------
        estimator
            A new fitted model; this one is unchanged.
        """
        self._require_fitted()
        model = copy.copy(self)
        model.priors = self.priors if priors is UNCHANGED else priors
        model.costs = self.costs if costs is UNCHANGED else costs
        model._decide_again()
        return model


def _discriminant_scores(decision: Decision, scores: Array) -> Array:
    joint = decision.log_joint(scores)
    return joint[..., 1] - joint[..., 0] if joint.shape[-1] == 2 else joint


RULES: dict[str, Callable[[Decision, Array], Array]] = {
    "predict": Decision.choose,
    "predict_proba": Decision.posterior,
    "predict_log_proba": Decision.log_posterior,
    "decision_function": _discriminant_scores,
}
