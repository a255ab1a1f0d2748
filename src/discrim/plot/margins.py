"""The margins and support vectors of a support vector machine."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from discrim.core.arrays import dense, to_host
from discrim.core.rows import Rows
from discrim.estimators.protocol import layers
from discrim.plot.marks import MOST_POINTS
from discrim.plot.rules import Rule, call, grid
from discrim.plot.style import INK, Entries, stride

_GRID = 120


def margins(ax: Axes, rule: Rule, rows: Rows, limits: np.ndarray) -> Entries:
    """Draw the margins and ring the support vectors, if the model has any; return the legend."""
    machine = layers(rule.model)[-1]
    if not hasattr(machine, "support_vectors_"):
        return []
    entries: Entries = []
    if len(machine.classes_) == 2:
        points = grid(limits, _GRID)
        values = rule("decision_function", points.reshape(-1, 2)).reshape(_GRID, _GRID)
        levels = [level for level in (-1, 1) if values.min() < level < values.max()]
        if levels:
            style: dict = {"colors": INK, "linestyles": "--", "linewidths": 0.7}
            ax.contour(*points.transpose(2, 0, 1), values, levels, **style).set_label("_margin")
            entries.append((Line2D([], [], color=INK, ls="--", lw=0.7), "Margin"))
    vectors = _support_vectors(rule, rows)
    if len(vectors):
        x, y = rule.view.project(vectors[:: stride(len(vectors), MOST_POINTS)]).T
        size, lw = (70, 0.8) if len(x) < 200 else (25, 0.3)
        rings = ax.scatter(x, y, size, facecolors="none", edgecolors=INK, lw=lw, label="_support")
        entries.append((rings, "Support vector"))
    return entries


def _support_vectors(rule: Rule, rows: Rows) -> np.ndarray:
    """Return the support vectors in the units of X. A Pipeline's need X to be its training rows."""
    model = rule.model
    if hasattr(model, "support_vectors_"):
        return to_host(dense(model.support_vectors_))
    machine = layers(model)[-1]
    if not hasattr(model, "steps") or machine.support_.max() >= len(rows.codes):
        return np.empty(0)
    X = dense(rows.X[machine.support_])
    seen = call(model[:-1], "transform", X, rule.original) if len(model) > 1 else X
    return X if np.allclose(seen, dense(machine.support_vectors_)) else np.empty(0)
