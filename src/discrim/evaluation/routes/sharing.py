"""The SVM in many folds, at many C and gamma or under many labellings, on one shared matrix.

A fit that may not come out as a refit would, for whatever cause, is left to a refit. That also
raises its errors and gives its warnings.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Number
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from discrim.core.arrays import on_host
from discrim.core.inputs import as_matrix
from discrim.core.rows import Rows
from discrim.core.types import Advance
from discrim.estimators.protocol import sharing_matrix
from discrim.evaluation.folds import Folds
from discrim.evaluation.predictions import Predictions
from discrim.evaluation.routes.refit import refit_some


@dataclass(frozen=True, eq=False)
class Begun:
    """One model's predictions under P labellings, and the folds in which they are known."""

    model: BaseEstimator
    rows: Rows
    folds: Folds
    labellings: np.ndarray  # (P, n)
    said: Predictions  # (P, m)
    solved: np.ndarray  # (P, folds)

    def completed(self, advance: Advance) -> Predictions:
        """Refit the other folds."""
        for i in np.flatnonzero(~self.solved.all(axis=1)).tolist():
            rows = replace(self.rows, codes=self.labellings[i])
            left = np.flatnonzero(~self.solved[i]).tolist()
            refit_some(self.model, rows, self.folds, left, self.said.at(i), advance)
        return self.said


def by_sharing(
    models: list[BaseEstimator],
    rows: Rows,
    folds: Folds,
    advance: Advance,
    labellings: np.ndarray | None = None,
) -> dict[int, Begun]:
    """Begin the predictions of the models that gain by it, and return them by their positions.

    `advance` counts the cross-validations: one for each model and each row of `labellings`.
    """
    families = _families(models) if on_host(rows.codes) else []
    if not families:
        return {}
    from discrim.evaluation.routes.family import Family  # only an SVM may load Numba

    try:
        numeric = replace(rows, X=as_matrix(rows.X).values)
    except (ValueError, TypeError):  # a Pipeline's X is as it was passed
        return {}
    codes = (rows.codes[None] if labellings is None else labellings).astype(np.intp)
    begun = {}
    for scaler, series in families:
        family = Family(scaler, series, numeric, folds, codes, advance)
        if family.pays():
            for i, (said, solved) in family.run().items():
                begun[i] = Begun(models[i], rows, folds, codes, said, solved)
    return begun


def _families(models: list[BaseEstimator]) -> list[tuple[Any, list[dict[int, Any]]]]:
    """Sort the SVMs by scaler and kernel, and then into series that differ in C alone."""
    scalers = {}
    families: dict[tuple, dict[tuple, dict[int, Any]]] = defaultdict(lambda: defaultdict(dict))
    for i, model in enumerate(models):
        with suppress(ValueError):
            if steps := sharing_matrix(model):
                scaler, svm = steps
                family = _settings(scaler, "model"), svm.kernel
                scalers[family] = scaler
                families[family][_settings(svm, "C")][i] = svm
    return [(scalers[family], list(series.values())) for family, series in families.items()]


def _settings(model: BaseEstimator | None, ignored: str) -> tuple:
    """Return what tells a model from others, but for one parameter."""

    def hashable(value: object) -> object:
        if value is None or isinstance(value, str | Number):
            return value
        return repr(value) if isinstance(value, dict | tuple) else id(value)

    values = getattr(model, "__dict__", {}).items()
    return type(model), *(hashable(value) for name, value in values if name != ignored)
