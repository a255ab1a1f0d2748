"""A whole model as a chain of steps, from its features to its answers."""

from functools import reduce
from itertools import pairwise
from operator import add
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from discrim.core.arrays import to_host
from discrim.estimators.base import Estimator, is_customized
from discrim.estimators.gaps import _imputes
from discrim.estimators.protocol import tuned
from discrim.estimators.standardized import Standardized
from discrim.persist.export import foreign
from discrim.persist.export import steps as ours
from discrim.persist.export.columns import Inputs
from discrim.persist.export.graph import Tensor


class Answers(NamedTuple):
    """What a graph says of each row."""

    labels: Tensor  # (n,)
    values: Tensor  # (n, K): the probabilities, or else the scores
    answered: Tensor  # (n,)


def steps_of(model: BaseEstimator) -> list[BaseEstimator]:
    """Open Pipelines, searches and wrappers. A `Standardized` then stands for its scaling alone."""
    is_container = isinstance(model, Pipeline | FrozenEstimator) or tuned(model) is not model
    if (is_container or isinstance(model, Estimator)) and is_customized(model):
        name = type(model).__name__
        raise ValueError(f"{name} has methods of its own, which cannot be exported to ONNX.")
    if isinstance(model, Estimator):
        ours.require_exportable(model)
    if isinstance(model, Pipeline):
        given = [step for _, step in model.steps if step not in (None, "passthrough")]
        _require_early_coding(given)
        return [each for step in given for each in steps_of(step)]
    if isinstance(model, FrozenEstimator):
        return steps_of(model.estimator)
    if isinstance(model, Standardized):
        return [model, *steps_of(model.inner)]
    return [model] if tuned(model) is model else steps_of(tuned(model))


def _require_early_coding(steps: list[BaseEstimator]) -> None:
    """Refuse a later step that makes dummies: a graph makes them of its inputs alone."""
    for before, step in pairwise(steps):
        if "schema_" in vars(step) and "schema_" not in vars(before):
            raise ValueError(
                f"{type(step).__name__} codes categories after the step {type(before).__name__}, "
                "which cannot be exported to ONNX. Make it the first step, or use a OneHotEncoder."
            )


def labels_of(model: BaseEstimator) -> np.ndarray:
    """Return the classes as booleans, int64, float64 or text, which is what ONNX has."""
    classes = to_host(model.classes_)
    classes = np.array(classes.tolist()) if classes.dtype == object else classes
    dtype = {"b": bool, "i": np.int64, "u": np.int64, "f": np.float64}.get(classes.dtype.kind)
    if dtype and classes.astype(dtype).tolist() == classes.tolist():
        return classes.astype(dtype)
    return classes.astype(str).astype(object)


def no_label(labels: np.ndarray) -> object:
    """Return the label of a row without an answer: no class, unless they are booleans."""
    if labels.dtype == np.int64:
        return min(labels.min(), 0) - 1
    return {"b": False, "f": np.nan, "O": ""}[labels.dtype.kind]


def transformed(model: BaseEstimator, inputs: Inputs) -> Tensor:
    """Return the model's `transform`, with NaN in the rows that it cannot take."""
    Z, met = _through(steps_of(model), inputs)
    return Z + _doubt([*met, Z])


def answers(model: BaseEstimator, inputs: Inputs, labels: np.ndarray, keep_rows: bool) -> Answers:
    """Classify the rows, with these labels for the classes."""
    *before, final = steps_of(model)
    X, met = _through(before, inputs)
    if isinstance(final, Estimator):
        final = final if keep_rows else ours.without_training_rows(final)
        codes, values, witnesses = ours.chosen(final, X, inputs.dtype)
    else:
        label, values = foreign.classified(final, X, inputs.dtype)
        keys = labels.tolist() if label.dtype == object else map(int, final.classes_)
        codes = label.looked_up({key: k for k, key in enumerate(keys)}).astype(np.int64)
        witnesses = [X, values]
    doubt = _doubt(met + witnesses)
    answered = doubt.is_number().reshape([-1])
    choices = X.graph.constant(np.array([*labels, no_label(labels)], object), labels.dtype)
    codes = codes.like(len(labels)).unless(answered, codes)
    return Answers(choices.take(codes, axis=0), values + doubt, answered)


def _through(steps: list[BaseEstimator], inputs: Inputs) -> tuple[Tensor, list[Tensor]]:
    """Apply transformers. Also return the matrices on the way whose NaN a step might hide."""
    X, met = inputs.matrix, [*inputs.positions]
    for i, step in enumerate(steps):
        if isinstance(step, Standardized):
            X = (X.astype(float) - step.mean_) / step.scale_
        elif isinstance(step, Estimator):
            met.append(X)
            X = ours.transformed(step, X)
        else:
            if X.dtype != object and not any(map(_imputes, steps[i:])):
                met.append(X)
            given = inputs.by_name if i == 0 and inputs.by_name else {"X": X}
            X = foreign.transformed(step, given, inputs.dtype)
            X = X.astype(np.result_type(X.dtype, inputs.dtype))  # An encoder gives float32.
    return X, met


def _doubt(matrices: list[Tensor]) -> Tensor:
    """Return a column with zero for the rows that are finite in every matrix, and else NaN."""
    total = reduce(add, (each.sum() for each in matrices))
    return total - total
