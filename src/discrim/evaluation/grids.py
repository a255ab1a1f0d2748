"""The grid that `DiscriminantCV` tries by default. Smoother models come first, and so win ties."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from discrim.core.arrays import to_host
from discrim.core.inputs import as_matrix
from discrim.core.rows import Rows
from discrim.estimators.lda import LDA
from discrim.estimators.naive_bayes import NaiveBayes
from discrim.estimators.qda import QDA, RDA
from discrim.estimators.shrunken_centroids import ShrunkenCentroids
from discrim.estimators.standardized import Standardized
from discrim.gaussian.centroids import Centroids
from discrim.gaussian.shrinkage.risk import GRID
from discrim.moments.moments import Moments

# From 1 down to 1e-4, evenly in log(g / (1-g)).
SHRINKAGE = [float(f"{g:.3g}") for g in GRID[::-1][:20]]


def default_grid(model: Any, rows: Rows) -> dict[str, list[Any]]:
    """Return the values to try for each parameter. `rows.X` is as the caller passed it."""
    if isinstance(model, RDA):
        return {"pooling": [1.0, 0.75, 0.5, 0.25, 0.0], "shrinkage": SHRINKAGE}
    if isinstance(model, LDA | QDA):
        return {"shrinkage": SHRINKAGE}
    if isinstance(model, NaiveBayes):
        return {"pooled": [True, False]}
    if isinstance(model, ShrunkenCentroids):
        return {"threshold": Centroids.of(_moments(rows)).thresholds()[::-1].tolist()}
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        if len(model) > 1 and not isinstance(last, LDA | QDA | RDA | NaiveBayes):
            labels = rows.classes[to_host(rows.codes)]
            rows = replace(rows, X=clone(model[:-1]).fit_transform(rows.X, labels))
        return _inside(name, default_grid(last, rows))
    if isinstance(model, Standardized):
        return _inside("model", _by_name(model.model, rows, standard=True))
    return _by_name(model, rows)


def _by_name(model: Any, rows: Rows, standard: bool = False) -> dict[str, list[Any]]:
    """Serve the kernel models, scikit-learn's SVC among them, by the names of their parameters."""
    names = model.get_params(deep=False)
    if "kernel" not in names or not {"C", "shrinkage"} & set(names):
        raise ValueError(
            f"There is no default grid for {type(model).__name__}. Pass grid, a mapping from "
            "parameter names to lists of values."
        )
    grid: dict[str, list[Any]] = {"C": [0.01, 0.1, 1.0, 10.0, 100.0]}
    if "C" not in names:
        grid = {"shrinkage": [0.9, 0.5, 0.2, 0.03, 0.001]}
    if names["kernel"] == "rbf":
        moments = _moments(rows)
        total = to_host(moments.squares) + moments.counts @ to_host(moments.centred_means) ** 2
        variance = np.count_nonzero(total) if standard else total.sum() / moments.counts.sum()
        grid["gamma"] = [float(f"{4.0**i / (variance or 1):.3g}") for i in range(-2, 3)]
    return grid


def _moments(rows: Rows) -> Moments:
    X, names = as_matrix(rows.X)
    return Moments.of(replace(rows, X=X, names=names or rows.names), "diagonal")


def _inside(name: str, grid: dict[str, list[Any]]) -> dict[str, list[Any]]:
    return {f"{name}__{parameter}": values for parameter, values in grid.items()}
