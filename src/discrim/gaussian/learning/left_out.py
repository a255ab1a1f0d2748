"""The score of each held-out row under the model without it, in closed form.

Taking weight u of a row x out of its class, whose mean is m and whose weight is n, leaves

    x - m' = s d        W' = W - u s dd'        where d = x - m and s = n / (n - u)

The noise of a class mean adds to every squared distance from it, in proportion to its variance.
That bias is measured on the same rows, and taken out.
"""

from typing import NamedTuple

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import like, reciprocal, squared_norms, to_host, total
from discrim.core.types import Array
from discrim.gaussian.calibration import damping
from discrim.gaussian.covariance import Blend
from discrim.gaussian.learning.held_out import HeldOut
from discrim.gaussian.learning.sample import Sample
from discrim.moments.moments import Moments

# Unshrunk, a row that alone spans a direction leaves none of it, and rounding would decide.
_LEAST_LEFT = 1e-9


class LeftOut(NamedTuple):
    """The evidence on V candidate models."""

    scores: np.ndarray  # (V, ..., K, n): the log densities without the bias
    bias: np.ndarray  # (V, ..., K): what the model of all the rows must add to its own
    usual: np.ndarray | None = None  # (V, ..., 1): the scores of rows beyond this were damped

    @classmethod
    def joined(cls, parts: list["LeftOut"]) -> "LeftOut":
        """Return the candidates of all the parts."""
        fields = zip(*parts, strict=True)
        return cls(*(np.concatenate(field) for field in fields if field[0] is not None))

    def alone(self) -> "LeftOut":
        """Return the evidence on one model as that on a single candidate."""
        return LeftOut(*(field[None] for field in self if field is not None))

    def pick(self, best: np.ndarray | int) -> "LeftOut":
        """Keep one candidate, which may differ between the tables of a batch."""
        at = (best, *np.indices(np.shape(best)))
        return LeftOut(*(field[at] for field in self if field is not None))


class Spectral:
    """Covariances (1-g) C_k + g T for any g, from one eigendecomposition of each C_k."""

    def __init__(
        self, moments: Moments, plain: Blend, target: np.ndarray, sample: Sample, width: Array = 0
    ) -> None:
        """Take the C_k as `plain`, and the diagonal of T, of shape (..., 1, p).

        If the rows are given by their coordinates in a subspace, the whole space has this `width`.
        """
        self.held = held = sample.held
        self.columns = np.maximum(np.count_nonzero(target, axis=-1), width)  # (..., 1)
        scale = like(reciprocal(np.sqrt(target)), moments.origin)
        spectrum = plain.mixed.spectrum(scale)
        means = (moments.centred_means * scale)[..., None, :, :]
        self.along = spectrum.along
        self.values = to_host(spectrum.values)  # (..., G, r)
        self.means = to_host(spectrum.along(means))  # (..., G, K, r)
        beyond = _squared_distances(to_host(spectrum.outside(means)))
        self.beyond = np.broadcast_to(beyond, (*self.means.shape[:-1], len(held.counts)))
        # The rows of one class do not span those of the others, unless it borrows from them.
        spanned = not moments.scatter.kept_as_rows or bool(plain.shared.all())
        self.stray: np.ndarray | None = None  # (..., K, n)
        if spanned and sample.in_scatter and spectrum.rows:
            rows = held.pick(spectrum.rows())
        else:
            residuals = (sample.residuals(slice(None)) * scale)[..., None, :, :]
            rows = spectrum.along(residuals)
            if not spanned:
                self.stray = _stray(to_host(spectrum.outside(residuals)), to_host(means), held)
        self.rows = to_host(rows)  # (..., G, n, r)
        # The multiple of dd' that each row takes out of each C_k: (..., G, n).
        own = plain.own[..., None] * held.member[: self.values.shape[-2]]
        self.losses = (own + plain.shared[..., None]) * (held.removed * held.stretch)[..., None, :]

    def pool(self, distances: np.ndarray, freedom: float) -> None:
        """Allow for dummies whose covariance is pooled, in which rows have these squared distances.

        A row takes only its share of the pooled scatter from those. The one multiple of dd' that
        stands for both parts moves its own distance as far, to first order.
        """
        whole = np.vecdot(self.rows**2, reciprocal(self.values)[..., None, :])
        own = np.maximum(1 - distances[..., None, :] * reciprocal(whole), 0) ** 2
        pooled = (self.held.removed * self.held.stretch)[..., None, :] / freedom
        self.losses = own * self.losses + (1 - own) * pooled

    @property
    def invertible(self) -> np.ndarray:
        """Whether every C_k is so, of shape (...)."""
        return (np.count_nonzero(self.values, axis=-1) >= self.columns).all(axis=-1)

    def left_out(self, g: np.ndarray) -> LeftOut:
        """Score the rows under V values of the shrinkage, of shape (..., V, G) or (V, 1)."""
        held = self.held
        *batch, G, K, _ = self.means.shape
        g = np.broadcast_to(g, (*batch, g.shape[-2], G))
        distances = np.empty((*g.shape[:-1], K, len(held.codes)))
        logdet = np.empty((*g.shape, 1))
        for j in range(G):
            classes = slice(K) if G == 1 else slice(j, j + 1)
            measured = self._measure(j, g[..., j, None], classes)
            distances[..., classes, :], logdet[..., j, :] = measured
        distances, logdet = np.moveaxis(distances, -3, 0), np.moveaxis(logdet, -3, 0)
        trace = trace_of(held.own(distances), held)
        return evidence_of(distances, logdet if G > 1 else None, trace, held)

    def log_densities(self, Z: np.ndarray, g: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Score new rows, (..., m, p), where the scatter is dense, under values (..., V) of g.

        They are centred, and in the units of T. Return (V, ..., m, K), and the peaks,
        (V, ..., 1, G). Both lack a term that the classes share.
        """
        G, K, _ = self.means.shape[-3:]
        g = g[..., None, :, None]
        eigenvalues = (1 - g) * self.values[..., None, :] + g  # (..., G, V, r)
        rows, H = self.along(Z[..., None, :, :]), reciprocal(eigenvalues).mT

        def from_mean(k: int) -> np.ndarray:
            D = rows[..., k % G, :, :] - self.means[..., k % G, k, None, :]
            return np.asarray(np.square(D, out=D) @ H[..., k % G, :, :])

        distances = np.stack([from_mean(k) for k in range(K)], axis=-3)  # (..., K, m, V)
        peaks = -total(np.log(eigenvalues), -1).mT / 2
        scores, peaks = (np.moveaxis(x, -1, 0).mT for x in (peaks - distances / 2, peaks))
        return scores, peaks

    def _measure(self, j: int, g: np.ndarray, classes: slice) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances from the classes that use covariance j, and its log determinant."""
        held, codes = self.held, self.held.codes
        d, means = self.rows[..., j, :, :], self.means[..., j, :, :]
        eigenvalues = (1 - g) * self.values[..., j, None, :] + g
        H = reciprocal(eigenvalues)  # (..., V, r)
        length = H @ (d * d).mT
        c = (1 - g) * self.losses[..., j, None, :]

        # A row of class a lies at d + m_a - m_k from the mean of class k.
        slopes = H[..., None, :] * means[..., None, classes, :]  # (..., V, k, r)
        products = _times(slopes, d.mT)
        has_all = products.shape[-2] == len(held.counts)
        own = held.own(products) if has_all else H @ (d * means[..., codes, :]).mT
        along = np.subtract((length + own)[..., None, :], products, out=products)
        apart = self._apart(j, H, g, classes).take(codes, axis=-1)
        if self.stray is not None:
            apart += (self.stray[..., j, None, :] * reciprocal(g))[..., None, :]
        distances = distances_without(length, along, apart, c, g, held, classes)
        unspanned = self.columns[..., None] - H.shape[-1]
        return distances, total(log_of_positive(eigenvalues), -1) + unspanned * log_of_positive(g)

    def _apart(self, j: int, H: np.ndarray, g: np.ndarray, classes: slice) -> np.ndarray:
        """Return the distances from the means of some classes to all, of shape (..., V, k, K)."""
        means = self.means[..., j, :, :]
        some = np.unstack(means[..., classes, :], axis=-2)
        spanned = np.stack([H @ np.square(means - mean[..., None, :]).mT for mean in some], -2)
        return spanned + self.beyond[..., j, None, classes, :] * reciprocal(g)[..., None]


def distances_without(
    length: np.ndarray,
    along: np.ndarray,
    apart: np.ndarray,
    c: np.ndarray,
    g: np.ndarray,
    held: HeldOut,
    classes: slice = slice(None),
) -> np.ndarray:
    """Return each row's squared distances from some classes, once the covariance loses c dd'."""
    left = left_without(length, c, g)
    own = held.stretch[..., None, :] ** 2 * length / left
    distances = from_other_means(length, along, apart, c / left)
    np.copyto(distances, own[..., None, :], where=held.member[classes])
    return distances


def left_without(length: np.ndarray, c: np.ndarray, g: np.ndarray) -> np.ndarray:
    """Return the share of the variance along d that is left without c dd'; `length` is d'Hd."""
    left = c * length
    least = np.where(g > 0, tolerances.EPSILON, _LEAST_LEFT).astype(left.dtype)
    np.subtract(1, left, out=left)
    return left if left.min(initial=1) > _LEAST_LEFT else np.maximum(left, least)


def from_other_means(
    length: np.ndarray, along: np.ndarray, apart: np.ndarray, gain: np.ndarray
) -> np.ndarray:
    """Return the squared distances d + e, of shape (..., k, n), once H gains `gain` Hdd'H.

    That is Sherman-Morrison's formula. `length` is d'Hd, `along` d'H(d + e), and `apart` e'He.
    """
    other = along * gain[..., None, :]
    other += 2
    other *= along
    other -= length[..., None, :]
    other += apart
    return other


def _stray(outside: np.ndarray, means: np.ndarray, held: HeldOut) -> np.ndarray:
    """Return what the part of each row outside each class's span adds to its distance from it."""
    products = outside @ means.mT  # (..., K, n, K)
    with_own = held.own(products.mT)
    with_class = np.diagonal(products, axis1=-3, axis2=-1).mT
    return squared_norms(outside) + 2 * (with_own - with_class)


def _times(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Multiply (..., V, k, r) by (..., r, n) in one product, rather than V small ones."""
    *batch, V, k, r = A.shape
    return (A.reshape(*batch, V * k, r) @ B).reshape(*batch, V, k, -1)


def trace_of(own: np.ndarray, held: HeldOut) -> np.ndarray:
    """Estimate tr(Sigma H) from the rows' distances to their own class.

    The mean is geometric, as an outlier inflates its own distance and not that of a usual row.
    """
    return geometric_mean(own / (1 + held.own(held.noise)), held)


def geometric_mean(values: np.ndarray, held: HeldOut) -> np.ndarray:
    """Average over the held-out rows, whose axis is kept."""
    return np.exp(held.mean(log_of_positive(values)))


def class_means_of(values: np.ndarray, held: HeldOut, default: np.ndarray) -> np.ndarray:
    """Return the geometric mean in each class, or the default in one without a positive value."""
    weights = (held.weights * (values > 0))[..., None, :] * held.member
    counts = weights.sum(axis=-1)
    means = np.exp(np.vecdot(weights, log_of_positive(values)[..., None, :]) * reciprocal(counts))
    return np.where(counts > 0, means, default)


def evidence_of(
    distances: np.ndarray, logdet: np.ndarray | None, trace: np.ndarray, held: HeldOut
) -> LeftOut:
    """Turn distances into evidence, given tr(Sigma H), which the noise of a mean multiplies."""
    whole = trace * reciprocal(held.effective)
    return unbiased(distances, logdet, trace[..., None] * held.noise, whole, held)


def unbiased(
    distances: np.ndarray,
    logdet: np.ndarray | None,
    bias: np.ndarray,
    whole: np.ndarray,
    held: HeldOut,
    share: np.ndarray | float = 1.0,
) -> LeftOut:
    """Take the `bias` out of the distances. `whole` is that under the model of all the rows.

    A shared covariance has no `logdet` that matters, and needs no damping. `share` is the part of
    the columns that each row has.
    """
    scores = bias - distances
    if logdet is None:
        scores /= 2
        return LeftOut(scores, whole / 2)
    scores -= logdet
    nearest = distances[..., held.counts > 0, :].min(axis=-2) / share
    usual = geometric_mean(nearest, held)
    scores *= damping(nearest, usual)[..., None, :] / 2
    return LeftOut(scores, whole / 2, usual)


def _squared_distances(points: np.ndarray) -> np.ndarray:
    lengths = squared_norms(points)
    return np.maximum(lengths[..., None] + lengths[..., None, :] - 2 * points @ points.mT, 0)


def log_of_positive(x: np.ndarray) -> np.ndarray:
    """Return the logarithm where x is positive, and 0 elsewhere."""
    return np.log(x if x.min(initial=1) > 0 else np.where(x > 0, x, 1))
