"""How the columns bear on the components of a PLS-DA."""

import re

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from sklearn.base import BaseEstimator

from discrim.core.arrays import as_float, reciprocal, squared_norms
from discrim.core.inputs import check_number
from discrim.core.types import Data
from discrim.estimators.base import fitted_names
from discrim.estimators.pls_da import PLSDA
from discrim.plot import style
from discrim.plot.pls.naming import component_names, fitted_pls
from discrim.plot.style import INK, PALETTE

_LEAST_SPECTRUM = 30  # columns
_MOST_BARS = 15
_NO_UNITS = ("", "x", "v", "column")


def component_loadings(model: BaseEstimator, X: Data, *, ax: Axes | None = None) -> Axes:
    """Draw the loadings of a PLS-DA's first two components: curves for a spectrum, else bars.

    Parameters
    ----------
    model : PLSDA
        Fitted.
    X : array-like, data frame or sparse matrix of shape (n, p)
        Its columns are a spectrum if neighbours are far more alike than others, and any names
        that they have are numbered in order, as "nm1100" and "nm1104" are.
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from discrim import PLSDA, plot
    >>> X, y = load_wine(return_X_y=True)
    >>> len(plot.component_loadings(PLSDA(2).fit(X, y), X).get_yticks())
    13
    """
    model = fitted_pls(model)
    loadings, names = model.x_loadings_[:, :2], component_names(model)[:2]
    columns = _column_names(model)
    ax = style.axes(ax)
    axis = _axis_of(columns)
    if axis and _is_smooth(model, X):
        label, at = axis
        ax.axhline(0, color=INK, lw=0.6)
        for j, values in enumerate(loadings.T):
            ax.plot(at, values, color=PALETTE[j], lw=1.3)
        ax.set_xlim(at[0], at[-1])
        style.name_axes(ax, label, "Loading")
        lines = (Line2D([], [], color=colour) for colour in PALETTE)
        style.legend(ax, list(zip(lines, names, strict=False)))
        return ax
    best = np.argsort(-model.vip_, kind="stable")[: min(_MOST_BARS, model.get_support().sum() or 1)]
    at, height = np.arange(len(best)), 0.75 / len(names)
    for j, values in enumerate(loadings[best].T):
        ax.barh(at + height * (j - (len(names) - 1) / 2), values, height, color=PALETTE[j])
    ax.axvline(0, color=INK, lw=0.6)
    ax.set_ylim(1.2 * len(best) - 0.4, -0.6)  # with room for the legend
    style.name_ticks(ax.yaxis, at, [columns[j] for j in best])
    shown = f"The {len(best)} of {len(columns):,} with most VIP" if len(best) < len(columns) else ""
    style.name_axes(ax, "Loading", shown)
    style.legend(
        ax, list(zip((Patch(color=c) for c in PALETTE), names, strict=False)), "lower right"
    )
    return ax


def _is_smooth(model: PLSDA, X: Data) -> bool:
    values, names = model._read(X, "transform")
    n, p = values.shape
    if p < _LEAST_SPECTRUM:
        return False
    Z = as_float(model._completed(values[:: style.stride(n, 500)], names))
    Z = (Z - Z.mean(axis=0)) * reciprocal(Z.std(axis=0))
    near, far = (np.median(squared_norms(Z - np.roll(Z, k, axis=1), -2)) for k in (1, p // 3))
    return bool(near < far / 4)


def _axis_of(columns: list[str]) -> tuple[str, np.ndarray] | None:
    """Return the unit and the numbers in the names, if they are in order."""
    parts = [re.fullmatch(r"(\D*?)(-?\d+(?:\.\d+)?)(.*)", name) for name in columns]
    affixes = {part and (part[1].strip(" _."), part[3].strip(" _.")) for part in parts}
    affix = affixes.pop()
    if affix is None or affixes:
        return None
    at = np.array([float(part[2]) for part in parts if part])
    if not ((np.diff(at) > 0).all() or (np.diff(at) < 0).all()):
        return None
    before, after = affix
    unit = after or before  # R writes "900 nm" as "X900.nm"
    return ("Position in the spectrum" if unit.lower() in _NO_UNITS else unit), at


def s_plot(model: BaseEstimator, *, named: int = 6, ax: Axes | None = None) -> Axes:
    """Draw each scaled column's correlation with the first score against their covariance.

    Columns at the two ends are both large and reliable. With `scale="unit"` the S is a line.

    Parameters
    ----------
    model : PLSDA
        Fitted, as a rule with `orthogonal=True` and `scale="pareto"`.
    named : int, default=6
        How many columns to name, half at each end.
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from discrim import PLSDA, plot
    >>> model = PLSDA(2, "pareto", orthogonal=True).fit(*load_breast_cancer(return_X_y=True))
    >>> plot.s_plot(model).get_ylabel()
    'Correlation with the predictive score'
    """
    check_number("named", named, 0)
    model = fitted_pls(model)
    covariance, correlation = model._latent.with_first_score
    ax = style.axes(ax)
    ax.axhline(0, color=INK, lw=0.6)
    ax.axvline(0, color=INK, lw=0.6)
    ax.scatter(
        covariance, correlation, 10, PALETTE[0], alpha=0.6, lw=0, rasterized=len(covariance) > 1000
    )
    ax.set_ylim(-1.05, 1.05)
    ax.set_xlim(np.array([-1.1, 1.1]) * (np.abs(covariance).max() or 1))
    best = _ends(covariance, correlation)[:named]
    labels = dict(zip(best, style.shortened(np.take(_column_names(model), best), 24), strict=True))
    line = {"arrowstyle": "-", "color": "#777777", "lw": 0.5, "shrinkB": 2}
    for side in (-1, 1):  # the two corners that the S leaves empty have room for the names
        own = sorted(
            (j for j in best if side * covariance[j] > 0), key=lambda j: -abs(correlation[j])
        )
        for i, j in enumerate(own):
            at = 0.5 - 0.03 * side, 0.5 + side * (0.45 - min(0.055, 0.42 / len(own)) * i)
            look: dict = {"ha": "right" if side > 0 else "left", "va": "center", "size": "small"}
            arrow = line | {"relpos": (side > 0, 0.5)}
            point = covariance[j], correlation[j]
            ax.annotate(
                labels[j],
                point,
                at,
                textcoords="axes fraction",
                arrowprops=arrow,
                **look,
                **style.LITERAL,
            )
    score = "the predictive score" if model.orthogonal else "the first score"
    style.name_axes(ax, f"Covariance with {score}", f"Correlation with {score}")
    return ax


def _ends(covariance: np.ndarray, correlation: np.ndarray) -> np.ndarray:
    """Order the columns from the two ends of the S inwards, taking each end in turn."""
    order = np.argsort(-covariance * correlation, kind="stable")
    order = order[covariance[order] != 0]
    raised = covariance[order] > 0
    places = np.where(raised, raised.cumsum(), (~raised).cumsum())
    return order[places.argsort(kind="stable")]


def _column_names(model: PLSDA) -> list[str]:
    return list(fitted_names(model) or (f"x{j}" for j in range(model.n_features_in_)))
