"""The margins and support vectors of a support vector machine."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from sklearn.pipeline import Pipeline

from discrim.core.arrays import dense, to_host
from discrim.core.rows import Rows
from discrim.estimators.standardized import Standardized
from discrim.plot.marks import MOST_POINTS
from discrim.plot.rules import Rule, call, grid
from discrim.plot.style import INK, Key

_GRID = 120


def innermost(model: Any) -> Any:
    """Return the classifier inside a Pipeline or a `Standardized`."""
    if isinstance(model, Pipeline):
        return innermost(model[-1])
    return innermost(model.model_) if isinstance(model, Standardized) else model


def margins(ax: Axes, rule: Rule, rows: Rows, limits: np.ndarray) -> Key:
    """Draw the margins and ring the support vectors, if the model has any; return the legend."""
    machine, key = innermost(rule.model), Key()
    if not hasattr(machine, "support_vectors_"):
        return key
    if len(machine.classes_) == 2:
        points = grid(limits, _GRID)
        values = rule("decision_function", points.reshape(-1, 2)).reshape(_GRID, _GRID)
        if levels := [level for level in (-1, 1) if values.min() < level < values.max()]:
            style: dict[str, Any] = {"colors": INK, "linestyles": "--", "linewidths": 0.7}
            ax.contour(*points.transpose(2, 0, 1), values, levels, **style).set_label("_margin")
            key.append((Line2D([], [], color=INK, ls="--", lw=0.7), "Margin"))
    if len(vectors := _support_vectors(rule, rows)):
        x, y = rule.view.project(vectors[:: -(-len(vectors) // MOST_POINTS)]).T
        size, width = (70, 0.8) if len(x) < 200 else (25, 0.3)
        rings = ax.scatter(
            x, y, size, facecolors="none", edgecolors=INK, lw=width, label="_support"
        )
        key.append((rings, "Support vector"))
    return key


def _support_vectors(rule: Rule, rows: Rows) -> np.ndarray:
    """Return the support vectors in the units of X. A Pipeline's need X to be its training rows."""
    model, machine = rule.model, innermost(rule.model)
    vectors, support = to_host(dense(machine.support_vectors_)), to_host(machine.support_)
    if model is machine:
        return vectors
    if isinstance(model, Standardized):
        return vectors * model.scale_ + model.mean_ if model.model_ is machine else vectors[:0]
    if support.max() >= len(rows.codes):
        return vectors[:0]
    X = dense(rows.X[support])
    seen = call(model[:-1], "transform", X, rule.original) if len(model) > 1 else X
    return X if np.allclose(seen, vectors) else vectors[:0]
