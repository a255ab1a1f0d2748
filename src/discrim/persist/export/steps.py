"""One estimator of ours as a part of a graph: its transform, or its classes."""

from copy import copy
from typing import NamedTuple

import numpy as np

from discrim.core.arrays import squared_norms, to_host
from discrim.core.notes import warn
from discrim.estimators.base import Estimator, is_customized
from discrim.estimators.classifier import BayesRuleClassifier
from discrim.estimators.protocol import gaussian_model
from discrim.gaussian.covariance import ThinCovariance
from discrim.gaussian.model import Model
from discrim.moments.rotation import without_rows
from discrim.persist.disclosure import require_no_lone_level, warn_of_disclosure
from discrim.persist.export.gaussian import calibrated, values_of
from discrim.persist.export.graph import Tensor


class Choice(NamedTuple):
    """A classifier's result for some rows."""

    codes: Tensor  # (n,): the position of each row's class
    values: Tensor  # (n, K): the probabilities, or else the scores
    scores: Tensor  # (n, K): finite unless the arithmetic overflowed


def require_exportable(model: Estimator) -> None:
    """Refuse a model whose predictions no formula here would match."""
    model._require_fitted()
    name = type(model).__name__
    if is_customized(model):
        raise ValueError(f"{name} has methods of its own, which cannot be exported to ONNX.")
    if len(getattr(model, "classes_", "ab")) < 2:
        raise ValueError("The model knows one class only. Merge it with the other shards first.")
    gaussian = gaussian_model(model)
    if gaussian and gaussian.recipe.lacking is not None:
        raise ValueError(
            f"Some class of this {name} has no value of some column, so it cannot be exported to "
            "ONNX. Fit it without such columns."
        )


def without_training_rows(model: Estimator) -> Estimator:
    """Guard the classes' own covariances as `save` does. A linear model's graph holds none."""
    gaussian = gaussian_model(model)
    if gaussian is None:
        covariance = getattr(vars(model).get("_gaussians"), "covariance", None)
        if isinstance(covariance, ThinCovariance) and len(covariance.scale) > 1:
            text = "With more columns than rows, the graph holds every training row."
            warn("training rows", f"{text} That of discrim.QDA does not.")
        return model
    if gaussian.gaussians.shared:
        return model
    require_no_lone_level(gaussian.moments)
    warn_of_disclosure(gaussian.moments)
    if not gaussian.moments.scatter.kept_as_rows:
        return model
    model = copy(model)
    model._keep(Model(without_rows(gaussian.moments), gaussian.settled_recipe()))
    return model


def transformed(model: Estimator, X: Tensor) -> Tensor:
    """Return `model.transform(X)`."""
    if hasattr(model, "get_support") and not hasattr(model, "_projection"):
        return X.take(model.get_support(indices=True))
    if hasattr(model, "_projection"):
        return values_of(model._projection, X)
    if "projection_" not in vars(model):
        raise _no_formula(model)
    return _mapped(model, X) @ np.eye(model.centroids_.shape[1], model.n_components_)


def chosen(model: Estimator, X: Tensor) -> Choice:
    """Return the classes of `model.predict(X)`, and what they are chosen by."""
    if "n_incomplete_" in vars(model):
        text = "The model was fitted on incomplete rows, but the graph gives such rows no answer."
        warn("incomplete rows", text)
    if "machine_" in vars(model):
        from discrim.persist.export.kernel import machine_scores

        scores = machine_scores(model.machine_, vars(model).get("sigmoids_"), X)
        deciding = scores.apply("Round") if getattr(model, "_by_votes_alone", False) else scores
        return Choice(deciding.argmax(), scores, scores)
    scores = _scores(model, X)
    if not isinstance(model, BayesRuleClassifier):
        scores = scores @ [[-1, 1]] if len(model.classes_) == 2 else scores
        return Choice(scores.argmax(), scores, scores)
    decision = model._decision
    joint = scores + decision.log_priors
    if decision.costs is None:
        return Choice(joint.argmax(), joint.apply("Softmax"), scores)
    posterior = joint.astype(float).apply("Softmax")
    return Choice((posterior @ -decision.costs).argmax(), posterior, scores)


def _scores(model: Estimator, X: Tensor) -> Tensor:
    if gaussian := gaussian_model(model):
        return values_of(gaussian.discriminants, X)
    if hasattr(model, "_form"):
        return values_of(model._form, X)
    if "projection_" not in vars(model):
        raise _no_formula(model)
    centroids = to_host(model.centroids_)
    scores = _mapped(model, X) @ centroids.T - squared_norms(centroids) / 2
    return calibrated(model._calibration, scores) if model._calibration else scores


def _mapped(model: Estimator, X: Tensor) -> Tensor:
    from discrim.persist.export.kernel import mapped  # Only kernel models pay for loading Numba.

    return mapped(model.projection_, X)


def _no_formula(model: Estimator) -> ValueError:
    return ValueError(f"{type(model).__name__} cannot be exported to ONNX: it has no formula here.")
