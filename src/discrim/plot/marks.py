"""Classes drawn as points, ellipses and histograms."""

from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.patches import Ellipse, Patch

from discrim.core.arrays import class_order
from discrim.core.rows import Rows
from discrim.plot.style import Key, colour, crowded, marker, name_point, shortened

MOST_POINTS = 4000
_LEAST_PER_CLASS = 30
_LAYERS = 4
_MOST_NAMES = 60


def members(rows: Rows) -> list[np.ndarray]:
    """Return the positions of each class's rows."""
    K = len(rows.classes)
    ends = np.cumsum([0, *np.bincount(rows.codes, minlength=K)])
    order = class_order(rows.codes, K)
    return [order[start:end] for start, end in pairwise(ends)]


def sample(rows: Rows) -> Rows:
    """Return about `MOST_POINTS` rows in the proportions of the classes, but miss no rare class."""
    rng, share = np.random.default_rng(0), MOST_POINTS / len(rows.codes)
    chosen = [
        rng.choice(own, min(len(own), max(_LEAST_PER_CLASS, int(share * len(own)))), replace=False)
        for own in members(rows)
    ]
    return rows.take(np.concatenate(chosen))


def points(ax: Axes, rows: Rows) -> Key:
    """Draw rows of two columns, and return their legend."""
    n, groups = len(rows.codes), members(rows)
    size, alpha = np.clip(480 / np.sqrt(n), 6, 20), 0.85 if n < 1000 else 0.45
    layers = _LAYERS if n > 1000 and len(groups) <= _MOST_NAMES else 1  # so no class buries another
    for layer in range(layers):
        for k in np.argsort(-rows.counts, kind="stable"):
            x, y = rows.X[groups[k][layer::layers]].T
            ax.scatter(
                x, y, size, colour(k), marker=marker(k), alpha=alpha, lw=0, rasterized=n > 1000
            )
    if crowded(rows.classes):
        return []
    return [
        (Line2D([], [], color=colour(k), marker=marker(k), ls="", ms=5), label)
        for k, label in enumerate(shortened(rows.classes))
    ]


def class_moments(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Return each class's mean and covariance; NaN where it has too few rows."""
    K, d = len(rows.classes), rows.X.shape[1]
    means, covariances = np.full((K, d), np.nan), np.full((K, d, d), np.nan)
    for k, own in enumerate(members(rows)):
        weights = np.ones(len(own)) if rows.weights is None else rows.weights[own]
        if len(own):
            means[k] = np.average(rows.X[own], axis=0, weights=weights)
        if len(own) > 1 and weights.sum() > 1:
            D = rows.X[own] - means[k]
            covariances[k] = (D.T * weights) @ D / (weights.sum() - 1)
    return means, covariances


def ellipses(ax: Axes, means: np.ndarray, covariances: np.ndarray, coverage: float | None) -> Key:
    """Draw the ellipse that holds `coverage` of each Gaussian, and return the legend."""
    if coverage is None:
        coverage = 0.5 if crowded(means) else 0.95
    radius = np.sqrt(-2 * np.log1p(-coverage))
    for k, (mean, covariance) in enumerate(zip(means, covariances, strict=True)):
        if coverage and np.isfinite(covariance).all():
            variances, directions = np.linalg.eigh(covariance)
            width, height = 2 * radius * np.sqrt(variances.clip(0))
            angle = np.degrees(np.arctan2(directions[1, 0], directions[0, 0]))
            outline = Ellipse(mean, width, height, angle=angle, fill=False, color=colour(k))
            outline.set(zorder=3, linewidth=0.8 if crowded(means) else 1.4)
            ax.add_patch(outline)
    ring = Line2D(
        [], [], color="#777777", marker=MarkerStyle("o").scaled(1, 0.5), mfc="none", ls="", ms=15
    )
    return [(ring, f"{100 * coverage:g}% ellipse")] if coverage else []


def centres(ax: Axes, rows: Rows, means: np.ndarray) -> None:
    """Mark the class means; by name when there are too many classes for a legend."""
    labels = shortened(rows.classes, 16)
    for k in np.argsort(-rows.counts, kind="stable")[:_MOST_NAMES]:
        if not np.isfinite(means[k]).all():
            continue
        if crowded(rows.classes):
            name_point(ax, labels[k], *means[k], weight="bold")
        else:
            ax.plot(*means[k], marker(k), color=colour(k), mec="black", ms=8, zorder=5)


def histograms(ax: Axes, rows: Rows, heights: np.ndarray, alpha: float = 0.45) -> Key:
    """Draw rows of one column as histograms with the given areas, and return their legend."""
    x, labels, key = rows.X[:, 0], shortened(rows.classes), Key()
    count = int(np.clip(1.5 * np.sqrt(len(x)), 10, 60))
    edges = _edges(x, count)
    for k, own in enumerate(members(rows)):
        key.append((Patch(color=colour(k), alpha=0.7), labels[k]))
        if len(own):
            weights = None if rows.weights is None else rows.weights[own]
            density = heights[k] * np.histogram(x[own], edges, weights=weights, density=True)[0]
            ax.stairs(density, edges, fill=True, color=colour(k), alpha=alpha, lw=0)
            if crowded(rows.classes) and k < _MOST_NAMES:
                name_point(ax, labels[k], np.median(x[own]), density.max())
    return [] if crowded(rows.classes) else key


def _edges(x: np.ndarray, count: int) -> np.ndarray:
    """Return about `count` bins. For rounded values, each spans the same number of them."""
    values = np.unique(x[:: -(-len(x) // MOST_POINTS)])
    step = np.diff(values).min(initial=np.inf)
    if not np.ptp(x) / 1000 < step < np.inf or len(values) > len(x) / 2:
        return np.histogram_bin_edges(x, count)
    width = step * np.ceil(np.ptp(x) / count / step)
    return np.arange(x.min() - step / 2, x.max() + width, width)
