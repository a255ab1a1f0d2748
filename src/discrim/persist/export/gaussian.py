"""The forms of the Gaussian core, as graphs. Each follows the `__call__` of its class."""

from functools import reduce, singledispatch
from operator import matmul
from typing import Any

import numpy as np

from discrim.core.arrays import dense, like, namespace, to_host
from discrim.gaussian.calibration import Calibration, _Calibrated
from discrim.gaussian.categories.frequencies import WithFrequencies
from discrim.gaussian.covariance import DiagonalCovariance, SubsetCovariance, ThinCovariance
from discrim.gaussian.densities import ByDistance, Gaussians
from discrim.gaussian.forms import Contrast, Polynomial, Triangular
from discrim.persist.export.graph import Tensor, concat, in_blocks

_FLOAT32_DECADES = 15  # In units further from 1, squares come near the ends of its range.


@singledispatch
def values_of(form: object, X: Tensor) -> Tensor:
    """Return a form's values on the rows X."""
    raise ValueError(f"ONNX export has no formula for {type(form).__name__}.")


def _arranged(form: Any, X: Tensor) -> tuple[Any, Tensor]:
    """Return the form in the precision that it needs, and the rows less its centre."""
    spread = to_host(form.spread)
    in_range = (abs(np.log10(spread[spread > 0])) < _FLOAT32_DECADES).all()
    form = form.for_dtype(getattr(namespace(form.centre), X.dtype.name if in_range else "float64"))
    X = X.astype(to_host(form.constant).dtype)
    return form, X if form.centre is None else X - form.centre


@values_of.register
def _polynomial(form: Polynomial, X: Tensor) -> Tensor:
    form, D = _arranged(form, X)
    linear, constant = to_host(form.linear), to_host(form.constant)
    if isinstance(form, Contrast):
        linear, constant = np.vstack([0 * linear, linear]), np.hstack([0 * constant, constant])
    values = D.apply("Gemm", linear.T, constant)
    return values if form.square is None else values + (D * D) @ form.square.mT


@values_of.register
def _triangular(form: Triangular, X: Tensor) -> Tensor:
    K, height, _ = form.panels[0].shape
    return in_blocks(lambda X: _by_panels(*_arranged(form, X)), X, K * height)


def _by_panels(form: Triangular, D: Tensor) -> Tensor:
    total = D.like(form.constant)
    for panel in form.panels:
        K, height, width = panel.shape
        maps = to_host(panel).reshape(K * height, width)
        columns = D if panel is form.panels[-1] else D.first(width - 1)
        Z = columns.apply("Gemm", maps[:, 1:].T, maps[:, 0])
        total = total - Z.reshape([-1, K, height]).squared_norms(2, keepdims=False)
    return total


@values_of.register
def _by_distance(form: ByDistance, X: Tensor) -> Tensor:
    gaussians = form.gaussians
    distances = _shared_distances if gaussians.shared else _own_distances
    width = sum(gaussians.means.shape)
    squares = in_blocks(
        lambda X: distances(gaussians, X.astype(float) - gaussians.centre), X, width
    )
    return (squares + gaussians.logdet) * -0.5


def _shared_distances(gaussians: Gaussians, D: Tensor) -> Tensor:
    """Measure within the span of the whitened means: what lies outside is alike for each class."""
    means = gaussians.whitened_means
    span, centroids = np.linalg.qr(to_host(means).T)
    axes = gaussians.covariance.pull_back(like(span.T[None], means))[0]
    Z = D @ axes.mT
    return concat([(Z - centroid).squared_norms() for centroid in centroids.T])


def _own_distances(gaussians: Gaussians, D: Tensor) -> Tensor:
    covariance, means = gaussians.covariance, to_host(gaussians.means)
    if isinstance(covariance, ThinCovariance):
        return _thin_distances(covariance, means, D)
    if isinstance(covariance, DiagonalCovariance):
        whitened = [(D - mean) * scale for mean, scale in zip(means, covariance.scale, strict=True)]
    else:
        assert isinstance(covariance, SubsetCovariance)
        D, means, inner = D.take(covariance.columns), means[:, covariance.columns], covariance.inner
        each = zip(means, inner.scale, inner.inverse_root, strict=True)
        whitened = [((D - mean) * scale) @ root.mT for mean, scale, root in each]
    return concat([Z.squared_norms() for Z in whitened])


def _thin_distances(covariance: ThinCovariance, means: np.ndarray, D: Tensor) -> Tensor:
    """Regress each row on the few rows R, which the classes share. No p x p matrix is made."""
    basis = covariance.basis
    m, p = basis.residuals.rows.shape
    D.graph.require_room(8.0 * m * p)
    R = D.like(to_host(dense(reduce(matmul, basis.residuals.factors))).reshape(m, p))
    distances = []
    for k, mean in enumerate(means):
        scale, roots = D.like(covariance.scale[k]), D.like(basis._roots[k])
        inverse_root = D.like(covariance.inverse_root[k])
        z = (D - mean) * scale
        moment = (z * scale).apply("Gemm", R, transB=1) * roots
        a = moment.apply("Gemm", inverse_root, transB=1) @ inverse_root
        residual = z - ((a * roots) @ R) * scale
        distances.append(residual.squared_norms() + a.squared_norms())
    return concat(distances)


@values_of.register
def _with_frequencies(form: WithFrequencies, X: Tensor) -> Tensor:
    frequencies = form.frequencies
    numbers = X.take(frequencies.columns)
    if not frequencies.is_number.any():
        numbers = numbers * 0
    logs = X.astype(float) @ frequencies.linear.T + frequencies.constant
    return logs * form.factor + values_of(form.form, numbers)


@values_of.register
def _with_calibration(form: _Calibrated, X: Tensor) -> Tensor:
    return calibrated(form.calibration, values_of(form.form, X), form.peaks)


def calibrated(calibration: Calibration, scores: Tensor, peaks: Any = None) -> Tensor:
    """Calibrate log densities. `peaks` are their values at the class means."""
    usual, bias, knee = calibration.usual, calibration.bias, calibration.knee
    if usual is not None:
        nearest = (scores - peaks).max() * -2
        scores = (scores + bias) * (usual / nearest.maximum(usual))
        if knee is not None:
            best = (scores + np.where(np.isinf(to_host(peaks)), -np.inf, 0)).max()
            gaps = best - scores
            scores = best - (gaps.minimum(knee) + (gaps.maximum(knee) / knee).log() * knee)
        scores = scores - bias
    return scores * calibration.factor + calibration.offsets
