"""The types that a model file may hold, and the fields that define each of them.

Only these are ever built from a file. Their names and fields are the format: the files in
tests/persist/models_v1 must go on loading, whatever becomes of the classes.
"""

from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

import discrim
from discrim.persist.archive import ModelFileError

_DATA = {
    "Schema": "tables.schema",
    "Moments": "moments.moments",
    "Diagonal": "moments.scatter",
    "Dense": "moments.scatter",
    "Thin": "moments.scatter",
    "Recipe": "gaussian.estimate",
    "Polynomial": "gaussian.forms",
    "Decision": "core.decision",
    "Kernel": "kernel.functions",
    "Machine": "kernel.svm.machine",
    "FeatureMap": "kernel.features",
    "Step": "stats.stepwise",
    "Steps": "estimators.selection",
}
# The fields of each record in a file. They do not follow the classes when those change.
_FIELDS = {
    "Schema": "columns target id weights levels classes left_out categorical missing",
    "Moments": "classes counts origin offset scatter names precision",
    "Diagonal": "squares",
    "Dense": "matrices pooled",
    "Thin": "rows codes weights classes pooled",
    "Recipe": "pooling diagonal shrinkage target ddof enough chosen",
    "Polynomial": "centre spread linear constant square",
    "Decision": "priors costs",
    "Kernel": "name gamma degree coef0",
    "Machine": "kernel centre support vectors counts coefficients intercepts w precise",
    "FeatureMap": "kernel centre landmarks matrix constant",
    "Step": "step action feature F df1 df2 p wilks",
}
_ESTIMATORS = {
    *("LDA", "QDA", "RDA", "NaiveBayes", "ShrunkenCentroids"),
    *("FisherDiscriminant", "LeastSquaresClassifier", "KernelDiscriminant", "SVC"),
    *("Standardized", "DiscriminantCV", "StepwiseSelector"),
}


def is_estimator(value: Any) -> bool:
    """Tell whether a model file can hold a model of this type."""
    name = type(value).__name__
    return name in (*_ESTIMATORS, "Pipeline") and type(value) is _type(name)


def _type(name: str) -> Any:
    if name == "Pipeline":
        return import_module("sklearn.pipeline").Pipeline
    if name in _DATA:
        return getattr(import_module(f"discrim.{_DATA[name]}"), name)
    if name in _ESTIMATORS:
        return getattr(discrim, name)
    raise ModelFileError(f"The file holds a {name!r}, which this version of discrim does not know.")


def describe(value: Any) -> tuple[str, dict[str, Any]] | None:
    """Give the name and fields of an object that a file may hold, and None for any other."""
    name = type(value).__name__
    if sparse.issparse(value):
        matrix = sparse.csr_array(value)
        return "CSR", {key: getattr(matrix, key) for key in ("data", "indices", "indptr", "shape")}
    if name in _DATA and type(value) is _type(name):
        if name == "Steps":
            return name, {"steps": list(value)}
        return name, {field: getattr(value, field) for field in _FIELDS[name].split()}
    if not is_estimator(value):
        return None
    record = {"params": value.get_params(deep=False)}
    record["fitted"] = {key: item for key, item in vars(value).items() if _is_fitted_name(key)}
    if (fitted := vars(value).get("_fitted")) is not None:
        record["gaussian"] = _describe_gaussian(fitted)
    if (form := vars(value).get("_form")) is not None:
        record["linear"] = form
    return name, record


def rebuild(name: str, record: dict[str, Any]) -> Any:
    """Build the object that `describe` described."""
    if name == "CSR":
        matrix = sparse.csr_array(
            (record["data"], record["indices"], record["indptr"]), shape=record["shape"]
        )
        matrix.check_format()
        return matrix
    if name == "Steps":
        return _type(name)(record["steps"])
    if name in _DATA:
        return _checked(_type(name)(**record))
    model = _type(name)(**record["params"])
    if "gaussian" in record:
        model._adopt(_rebuild_gaussian(**record["gaussian"]))
    for key, item in record["fitted"].items():
        if not _is_fitted_name(key):
            raise ValueError(f"{key!r} is not the name of a fitted attribute")
        vars(model).setdefault(key, item)
    if "linear" in record:
        model._adopt(model.moments_, record["linear"])
    if name == "ShrunkenCentroids" and record["fitted"]:
        vars(model._solve(model.moments_, model.threshold_)).update(record["fitted"])
    return model


def _is_fitted_name(key: str) -> bool:
    return key.endswith("_") and not key.startswith("_")


def _describe_gaussian(fitted: Any) -> dict[str, Any]:
    """Keep the moments and the choices made; covariances and factors follow from them."""
    model, recipe = fitted.unsolved, fitted.unsolved.recipe
    if not fitted.partial and recipe.method:  # A later release may choose in another way.
        recipe = replace(recipe, chosen=model.estimate.shrinkage)
    decision = {"priors": fitted.priors, "costs": fitted.costs, "partial": fitted.partial}
    return {"moments": model.moments, "recipe": recipe, "rank": model.rank, **decision}


def _rebuild_gaussian(moments: Any, recipe: Any, rank: Any, **decision: Any) -> Any:
    from discrim.gaussian.model import Model

    fitted = Fitted(Model(moments, recipe, rank), **decision)
    if not fitted.partial:  # Its warnings were given when it was fitted.
        vars(fitted)["model"], _ = fitted.unsolved, fitted.decision
    return fitted


def _checked(data: Any) -> Any:
    """Refuse arrays that disagree in shape, above all those that compiled code will index."""
    shapes: list[tuple[Any, tuple[int, ...]]] = []
    match type(data).__name__:
        case "Moments":
            K, p = len(data.classes), data.n_features
            groups = 1 if data.kind == "pooled" else K
            shapes = [(data.counts, (K,)), (data.origin, (K, p)), (data.offset, (K, p))]
            shapes += [(data.scatter.squares, (groups, p))]
        case "Thin":
            shapes = [(data.codes, data.rows.shape[:1]), (data.weights, data.rows.shape[:1])]
            if data.codes.min() < 0 or data.codes.max() >= data.classes:
                raise ValueError("a class code is out of range")
        case "Machine":
            K, s, p = len(data.counts), int(np.abs(data.counts).sum()), len(data.centre)
            shapes = [(data.support, (int(data.counts.sum()),)), (data.coefficients, (K - 1, s))]
            shapes += [(data.intercepts, (K * (K - 1) // 2,))]
            shapes += [(data.vectors, (s, p))] * (data.kernel.name != "precomputed")
    if any(array.shape != shape for array, shape in shapes):
        raise ValueError(f"the arrays of its {type(data).__name__} disagree in shape")
    return data
