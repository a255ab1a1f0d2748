"""One estimator of ours as a part of a graph: its transform, or its classes."""

from copy import copy
from typing import NamedTuple

import numpy as np

from discrim.core.arrays import squared_norms
from discrim.core.notes import warn
from discrim.estimators.base import Estimator
from discrim.estimators.classifier import BayesRuleClassifier
from discrim.estimators.protocol import gaussian_model
from discrim.gaussian.calibration import Calibration
from discrim.gaussian.covariance import ThinCovariance
from discrim.gaussian.forms import Polynomial, Triangular
from discrim.gaussian.model import Model
from discrim.kernel.features import FeatureMap
from discrim.moments.rotation import without_rows
from discrim.persist.disclosure import require_no_lone_level, warn_of_disclosure
from discrim.persist.export.gaussian import calibrated, values_of
from discrim.persist.export.graph import Tensor
from discrim.persist.export.kernel import mapped


class Choice(NamedTuple):
    """A classifier's result for some rows."""

    codes: Tensor  # (n,): the position of each row's class
    values: Tensor  # (n, K): the probabilities, or else the scores
    witnesses: list[Tensor]  # matrices that show a missing cell, an infinite one or an overflow


def require_exportable(model: Estimator) -> None:
    """Refuse a model whose predictions no formula here would match."""
    model._require_fitted()
    name = type(model).__name__
    if hasattr(model, "classes_") and len(model.classes_) < 2:
        raise ValueError("The model knows one class only. Merge it with the other shards first.")
    gaussian = gaussian_model(model)
    if gaussian and gaussian.recipe.lacking is not None:
        raise ValueError(
            f"Some class of this {name} has no value of some column, so it cannot be exported to "
            "ONNX. Fit it without such columns."
        )


def without_training_rows(model: Estimator) -> Estimator:
    """Guard the classes' own covariances and frequencies as `save` does, if there are any."""
    gaussian = gaussian_model(model)
    if gaussian is None:
        covariance = getattr(vars(model).get("_gaussians"), "covariance", None)
        if isinstance(covariance, ThinCovariance) and len(covariance.scale) > 1:
            text = "With more columns than rows, the graph holds every training row."
            warn("training rows", f"{text} That of discrim.QDA does not.")
        return model
    if gaussian.gaussians.shared and not gaussian.frequencies:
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
    if hasattr(model, "_projection"):
        return values_of(model._projection, X)
    if hasattr(model, "get_support"):
        return X.take(model.get_support(indices=True))
    return _mapped(model, X) @ np.eye(model.centroids_.shape[1], model.n_components_)


def chosen(model: Estimator, X: Tensor, dtype: np.dtype) -> Choice:
    """Return the classes of `model.predict(X)`, and what they are chosen by."""
    if "n_incomplete_" in vars(model):
        text = "The model was fitted on incomplete rows, but the graph gives such rows no answer."
        warn("incomplete rows", text)
    if "machine_" in vars(model):
        from discrim.persist.export.svm import machine_scores  # It loads Numba.

        scores = machine_scores(model.machine_, vars(model).get("sigmoids_"), X, dtype)
        deciding = scores.apply("Round") if getattr(model, "_by_votes_alone", False) else scores
        return Choice(deciding.argmax(), scores, [X, scores])
    gaussian = gaussian_model(model)
    form = gaussian.discriminants if gaussian else getattr(model, "_form", None)
    decision = model._decision if isinstance(model, BayesRuleClassifier) else None
    # Priors cost nothing in a polynomial's constant, but one of zero would pass for an overflow.
    if decision and isinstance(form, Polynomial) and decision.priors.all():
        form = Calibration(np.ones((1, 1)), decision.log_priors[None]).within(form)
        joint = scores = values_of(form, X)
    else:
        scores = _kernel_scores(model, X) if form is None else values_of(form, X)
        joint = scores + decision.log_priors if decision else scores
    # Every cell enters these forms, which spares a pass over X.
    witnesses = [scores] if isinstance(form, Polynomial | Triangular) else [X, scores]
    if decision is None:
        scores = scores @ [[-1, 1]] if len(model.classes_) == 2 else scores
        return Choice(scores.argmax(), scores, witnesses)
    if decision.costs is None:
        return Choice(joint.argmax(), joint.apply("Softmax"), witnesses)
    posterior = joint.astype(float).apply("Softmax")
    return Choice((posterior @ -decision.costs).argmax(), posterior, witnesses)


def _kernel_scores(model: Estimator, X: Tensor) -> Tensor:
    scores = _mapped(model, X) @ model.centroids_.T - squared_norms(model.centroids_) / 2
    return calibrated(model._calibration, scores) if model._calibration else scores


def _mapped(model: Estimator, X: Tensor) -> Tensor:
    if not isinstance(vars(model).get("projection_"), FeatureMap):
        raise ValueError(f"{type(model).__name__} cannot be exported to ONNX.")
    return mapped(model.projection_, X)
