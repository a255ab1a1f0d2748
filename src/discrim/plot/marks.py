"""Classes drawn as points, ellipses and histograms."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.patches import Ellipse, Patch

from discrim.core.rows import Rows, class_order
from discrim.plot.style import INK, Entries, colour, crowded, marker, name_point, shortened, stride

MOST_POINTS = 4000
_MOST_NAMES = 60


def _members(rows: Rows) -> list[np.ndarray]:
    """Return the positions of each class's rows."""
    sizes = np.bincount(rows.codes, minlength=len(rows.classes))
    return np.split(class_order(rows.codes, len(sizes)), sizes.cumsum()[:-1])


def sample(rows: Rows) -> Rows:
    """Return about `MOST_POINTS` rows in the proportions of the classes, but miss no rare class."""
    rng = np.random.default_rng(0)
    chosen = []
    for own in _members(rows):
        count = max(30, int(MOST_POINTS / len(rows.codes) * len(own)))
        chosen.append(rng.choice(own, min(count, len(own)), replace=False))
    return rows.take(np.concatenate(chosen))


def points(ax: Axes, rows: Rows) -> Entries:
    """Draw rows of two columns, and return their legend."""
    members = _members(rows)
    n = len(rows.codes)
    size = np.clip(480 / np.sqrt(n), 6, 20)
    style: dict = {"alpha": 0.85 if n < 1000 else 0.45, "lw": 0, "rasterized": n > 1000}
    # Many points are drawn in layers, each with a part of every class, so that none is buried.
    layers = 4 if n > 1000 and len(members) <= _MOST_NAMES else 1
    for layer in range(layers):
        for k in np.argsort(-rows.counts, kind="stable"):
            x, y = rows.X[members[k][layer::layers]].T
            ax.scatter(x, y, size, colour(k), marker=marker(k), **style)
    if crowded(rows.classes):
        return []
    return [
        (Line2D([], [], color=colour(k), marker=marker(k), ls="", ms=5), label)
        for k, label in enumerate(shortened(rows.classes))
    ]


def class_moments(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Return each class's mean and covariance; NaN where it has too few rows."""
    means = np.full((len(rows.classes), rows.X.shape[1]), np.nan)
    covariances = np.full((*means.shape, rows.X.shape[1]), np.nan)
    for k, own in enumerate(map(rows.take, _members(rows))):
        if len(own.X):
            means[k] = np.average(own.X, axis=0, weights=own.frequencies)
        if len(own.X) > 1 and own.frequencies.sum() > 1:
            D = own.X - means[k]
            covariances[k] = (D.T * own.frequencies) @ D / (own.frequencies.sum() - 1)
    return means, covariances


def ellipses(
    ax: Axes, means: np.ndarray, covariances: np.ndarray, coverage: float | None
) -> Entries:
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
    oval = MarkerStyle("o").scaled(1, 0.5)
    ring = Line2D([], [], color="#777777", marker=oval, mfc="none", ls="", ms=15)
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


def cuts(ax: Axes, x: np.ndarray, predicted: np.ndarray, dashes: str = "-") -> dict[float, Line2D]:
    """Draw a line wherever the prediction changes along x, and return the lines by position."""
    changes = ((x[1:] + x[:-1]) / 2)[predicted[1:] != predicted[:-1]]
    return {at: ax.axvline(at, color=INK, ls=dashes, lw=1.2, label="_boundary") for at in changes}


def histograms(ax: Axes, rows: Rows, areas: np.ndarray, alpha: float = 0.45) -> Entries:
    """Draw rows of one column as histograms with the given areas, and return their legend."""
    x = rows.X[:, 0]
    edges = _bin_edges(x)
    labels = shortened(rows.classes)
    for k, own in enumerate(_members(rows)):
        if len(own):
            weights = None if rows.weights is None else rows.weights[own]
            density = areas[k] * np.histogram(x[own], edges, weights=weights, density=True)[0]
            ax.stairs(density, edges, fill=True, color=colour(k), alpha=alpha, lw=0)
            if crowded(rows.classes) and k < _MOST_NAMES:
                name_point(ax, labels[k], np.median(x[own]), density.max())
    if crowded(rows.classes):
        return []
    return [(Patch(color=colour(k), alpha=0.7), label) for k, label in enumerate(labels)]


def _bin_edges(x: np.ndarray) -> np.ndarray:
    """Return 10 to 60 bins or so. For rounded values, each spans the same number of them."""
    count = int(np.clip(1.5 * np.sqrt(len(x)), 10, 60))
    values = np.unique(x[:: stride(len(x), MOST_POINTS)])
    step = np.diff(values).min(initial=np.inf)
    if not np.ptp(x) / 1000 < step < np.inf or len(values) > len(x) / 2:
        return np.histogram_bin_edges(x, count)
    width = step * np.ceil(np.ptp(x) / count / step)
    return np.arange(x.min() - step / 2, x.max() + width, width)
