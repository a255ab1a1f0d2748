"""Typicality: the probability that a new member of a class lies farther out than a given row.

The estimated mean and covariance are noisy, so the squared distance of a new row is larger than
chi-square. For the textbook estimates its law is a scaled F. Under shrinkage or partial pooling it
has no closed form, and is simulated by leaving one row out, from the moments alone.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc, fdtrc

from discrim.core import tolerances
from discrim.core.arrays import Array, like, reciprocal, squared_norms, to_host
from discrim.core.blocks import spans
from discrim.core.linalg import outer_scaled
from discrim.gaussian.covariance import Covariance, solve
from discrim.gaussian.estimate import Estimate, Recipe
from discrim.moments.moments import Moments
from discrim.moments.scatter import Dense, Thin

# Fewer draws for a model so large that each costs over half a million products.
_DRAWS, _FEWEST_DRAWS, _PRODUCTS = 8000, 1000, 4e9
# The shares of draws beyond each knot of a simulated law.
_LEVELS = 1 / (1 + np.exp(np.linspace(-6, 5.3, 60)))
# With this many degrees of freedom, F is chi-square to rounding.
_KNOWN = 1e10


@dataclass(frozen=True, eq=False)
class Typicality:
    """The law of a new member's squared distance from its class.

    Attributes
    ----------
    inflation : ndarray of shape (K,)
        1 + 1/n_k, for the error in the mean.
    columns : int
    scale, freedom : ndarray of shape (G,)
        Distance / inflation / scale follows F(columns, freedom),
    knots : dict
        except in these groups, for which they hold simulated quantiles of its logarithm.
    """

    inflation: np.ndarray
    columns: int
    scale: np.ndarray
    freedom: np.ndarray
    knots: dict[int, np.ndarray]

    @classmethod
    def of(cls, moments: Moments, recipe: Recipe, estimate: Estimate) -> Self:
        """Work out the law for each group of the covariance."""
        p = max(int(np.sum(estimate.columns.keep & (estimate.columns.squares > 0))), 1)
        pooling, g = np.broadcast_arrays(estimate.pooling, estimate.shrinkage)
        own = np.zeros(1, bool) if recipe.pooling == 1 else (pooling < 1) & (moments.counts > 1)
        v = np.maximum(
            np.where(own, moments.counts - 1, moments.degrees_of_freedom())[: len(own)], 1
        )
        divisor = np.where(
            own, moments.counts - recipe.ddof, moments.degrees_of_freedom(recipe.ddof)
        )
        divisor, knots = np.maximum(divisor[: len(own)], 1), {}
        if recipe.diagonal:  # a sum of p independent F(1, v), matched in mean and variance
            freedom = np.maximum(v, 4 + (p + 2) * (v - 4) / 3)
            ratio = v * (freedom - 2) * reciprocal((v - 2) * freedom)
            scale = p * divisor / v * np.where(v > 4, ratio, 1)
        else:  # Hotelling's T^2
            freedom = np.maximum(v - p + 1, 1)
            scale = p * divisor / freedom
            for k in np.flatnonzero((g > 0) | (pooling % 1 > 0)).tolist():
                if estimate.columns.squares.any() and (len(own) == 1 or moments.counts[k]):
                    draws = _left_out_distances(moments, recipe, estimate, k)
                    knots[k] = np.log(np.quantile(draws, 1 - _LEVELS)) - np.log(scale[k])
        inflation = np.where(moments.counts > 0, 1 + reciprocal(moments.counts), np.nan)
        return cls(inflation, p, scale, freedom, knots)

    def __call__(self, distances: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return the typicality at squared distances from the classes `codes`."""
        groups = np.minimum(codes, len(self.scale) - 1)
        F, freedom = distances / (self.inflation[codes] * self.scale[groups]), self.freedom[groups]
        if len(self.knots) == len(self.scale):
            tail = np.empty(F.shape)
        elif self.freedom.min() > _KNOWN:
            tail = chdtrc(self.columns, self.columns * F)
        else:
            tail = fdtrc(self.columns, freedom, F)
        for k, knots in self.knots.items():
            with np.errstate(divide="ignore"):  # a row may lie on its class mean
                tail[..., groups == k] = _interpolate(np.log(F[..., groups == k]), knots)
        return np.nan_to_num(tail)  # nothing is typical of a class without rows


def _interpolate(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Interpolate the log tail probability, and go on past the last knot at its last slope."""
    levels = np.log(_LEVELS)
    slope = (levels[-1] - levels[-8]) / max(knots[-1] - knots[-8], tolerances.EPSILON)
    return np.exp(np.interp(x, knots, levels, left=0) + slope * np.maximum(x - knots[-1], 0))


def _left_out_distances(moments: Moments, recipe: Recipe, estimate: Estimate, k: int) -> np.ndarray:
    """Draw the squared distance of a training row from the model fitted without it.

    Given its scatter W = R'R, a Gaussian sample of v rows is QR for a uniformly random frame Q. So
    z = uR, with u on the unit sphere in v dimensions, is a fair draw of one row, and W - zz' is the
    scatter of the others.
    """
    pooling, g = (
        np.broadcast_to(x, moments.counts.shape)[k] for x in (estimate.pooling, estimate.shrinkage)
    )
    own = pooling < 1 and moments.counts[k] >= 3
    v = moments.counts[k] - 1 if own else moments.degrees_of_freedom()
    weight = pooling / moments.degrees_of_freedom(recipe.ddof)  # of one row, in the covariance
    weight += (1 - pooling) / (moments.counts[k] - recipe.ddof) if own else 0
    weight = min(weight, 0.5)
    keep, covariance = estimate.columns.keep, estimate.covariance.groups(slice(k, k + 1))
    root, rng, draws = _root(moments, estimate, k if own else None), np.random.default_rng(0), []
    if len(root) == 0:
        root = _root(moments, estimate, None)
    count = int(np.clip(_PRODUCTS / max(root.size, 1), _FEWEST_DRAWS, _DRAWS))
    for span in spans(count, max(64, 2**21 // len(keep))):
        u = rng.standard_normal((span.stop - span.start, len(root)))
        rest = rng.gamma(max(v - len(root), 0) / 2, 2, len(u))
        z = (u / np.sqrt(squared_norms(u) + rest)[:, None]) @ root
        share = (
            z * z if recipe.target == "diagonal" else squared_norms(z)[:, None] / keep.sum() * keep
        )
        q = _form_without(covariance, z, np.sqrt(g * weight * share), moments.origin)
        draws.append((1 - weight) * q / np.maximum(1 - (1 - g) * weight * q, tolerances.EPSILON))
    return np.concatenate(draws)


def _root(moments: Moments, estimate: Estimate, k: int | None) -> np.ndarray:
    """Return independent rows R with R'R the scatter of class k, or the pooled scatter."""
    scatter = moments.pooled().scatter if k is None else moments.scatter
    deviations = np.sqrt(estimate.columns.squares * estimate.columns.keep)
    scale = like(reciprocal(deviations), moments.origin)
    if isinstance(scatter, Thin):
        member = scatter.membership()[k or 0, :]
        values, vectors = np.linalg.eigh(
            to_host(outer_scaled(scatter.gram(scale[None, :])[0, ...], member))
        )
        root = to_host(scatter.combine(like(vectors.T[None], scale)))[0] * (deviations > 0)
    else:
        assert isinstance(scatter, Dense)
        values, vectors = np.linalg.eigh(
            to_host(outer_scaled(scatter.matrices[k or 0, ...], scale))
        )
        root = np.sqrt(np.abs(values))[:, None] * vectors.T * deviations
    return root[values > tolerances.RANK * values[-1]]


def _form_without(covariance: Covariance, z: np.ndarray, e: np.ndarray, model: Array) -> np.ndarray:
    """Return z'(Sigma - diag(e^2))^-1 z for each row of z and e, by conjugate gradients.

    The row also leaves the shrinkage target; ignoring that is what makes naive leave-one-out leak.
    """

    def inverse(rows: np.ndarray) -> np.ndarray:
        return to_host(solve(covariance, like(rows[None], model)))[0]

    solved = inverse(z)
    form, residual = np.vecdot(z, solved), e * solved
    direction, size = residual, squared_norms(residual)
    for _ in range(20):
        if size.mean() < 1e-5 * form.mean():
            break
        image = direction - e * inverse(e * direction)
        step = size * reciprocal(np.vecdot(direction, image))
        form, residual = form + step * size, residual - step[:, None] * image
        size, before = squared_norms(residual), size
        direction = residual + (size * reciprocal(before))[:, None] * direction
    return form
