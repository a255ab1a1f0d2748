"""From moments to covariances: pooling, shrinkage, and what the defaults do with hard data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import Array, like, namespace, reciprocal, to_host, zeros
from discrim.core.errors import name_classes, name_columns
from discrim.core.rows import Rows
from discrim.gaussian.blend import Blend
from discrim.gaussian.covariance import Covariance, DenseCovariance, SubsetCovariance
from discrim.gaussian.screening import DOUBT, Columns, is_singular, screen, screen_together
from discrim.gaussian.shrinkage.formulas import by_formula
from discrim.gaussian.shrinkage.risk import least_risk
from discrim.moments.accumulate import Kind
from discrim.moments.moments import Moments
from discrim.moments.scatter import Dense, Diagonal

# With this few columns, the textbook estimate is trusted whenever it exists.
HAND_SIZED = 3


@dataclass(frozen=True, eq=False)
class Recipe:
    """Sigma_k = (1-g) C_k + g T_k, where C_k = (1-pooling) S_k + pooling S.

    Attributes
    ----------
    pooling : float
    diagonal : bool
        Keep the variances alone, as naive Bayes does.
    shrinkage : float, str or ndarray
        g, or the name of a way to choose it. An array of shape (values, 1) gives a batch of
        models, one for each value.
    target : {"diagonal", "identity"}
    ddof : float
    enough : float
        The degrees of freedom per column with which "auto" trusts the textbook estimate.
    chosen : ndarray, optional
        What the named way chose for these moments, as a model file records it.
    """

    pooling: float = 1.0
    diagonal: bool = False
    shrinkage: Any = "auto"
    target: str = "diagonal"
    ddof: float = 1
    enough: float = 3
    chosen: np.ndarray | None = None

    @property
    def kind(self) -> Kind:
        """The least scatter that this recipe needs."""
        return "diagonal" if self.diagonal else "pooled" if self.pooling == 1 else "class"

    @property
    def method(self) -> str | None:
        """The way that shrinkage is chosen, or None if it is given."""
        return self.shrinkage if isinstance(self.shrinkage, str) else None


@dataclass(frozen=True, eq=False)
class Estimate:
    """The covariances, and how they came about.

    Attributes
    ----------
    covariance : Covariance
    blend : Blend
        The same before factoring.
    columns : Columns
    shrinkage, pooling : ndarray of shape (..., G) or (..., 1)
        The values used.
    notes : list of str
        Each departure from the textbook that the user did not ask for.
    """

    covariance: Covariance
    blend: Blend
    columns: Columns
    shrinkage: np.ndarray
    pooling: np.ndarray
    notes: list[str]


def estimate(moments: Moments, recipe: Recipe, rows: Rows | None = None) -> Estimate:
    """Estimate and factor the covariances. Only Ledoit-Wolf needs the `rows`."""
    moments = moments.pooled() if recipe.pooling == 1 else moments
    columns = screen(moments)
    if recipe.diagonal:
        blend = _blend(moments, recipe, columns, pooling := np.full(1, recipe.pooling), np.ones(1))
        return Estimate(
            blend.factor(), blend, columns, np.ones(1), pooling, _notes(moments, columns)
        )

    if plain := _plain(moments, recipe, columns):
        return plain

    columns = screen_together(moments, columns)
    g = _shrinkage(moments, recipe, columns, rows)
    if recipe.method is None and not g.all():
        _require_textbook(moments, recipe, columns)
    pooling = _pooling(moments, recipe, columns)
    blend = _blend(moments, recipe, columns, pooling, g)
    covariance = blend.factor()
    singular = _singular(covariance, blend, moments, columns, g)
    if singular.any() and recipe.method == "auto":
        pooling = _pooling(moments, recipe, columns, singular)
        blend = _blend(moments, recipe, columns, pooling, g)
        covariance = blend.factor()
        singular = np.isnan(to_host(covariance.logdet))
    if singular.any():
        where = "" if recipe.pooling == 1 else f" of {_classes(moments, singular)}"
        raise _undefined(f"The covariance{where} is singular")

    notes = _notes(moments, columns)
    if recipe.method == "auto" and g.any():
        notes.append(
            f"{moments.counts.sum():.10g} rows are few for {columns.keep.sum(-1).max()} columns, "
            f"so the covariance was shrunk towards its {recipe.target} target by {g.max():.3g}. "
            "Pass shrinkage=0 for the textbook estimate, or a number of your own."
        )
    if (borrowing := (pooling > recipe.pooling) & (moments.counts > 0)).any():
        notes.append(
            f"The covariance of {_classes(moments, borrowing)} has too few rows or is singular, so "
            "it borrows from the pooled covariance. Pass shrinkage=0 for the textbook estimate."
        )
    return Estimate(covariance, blend, columns, g, pooling, notes)


def _plain(moments: Moments, recipe: Recipe, columns: Columns) -> Estimate | None:
    """Return the textbook LDA or QDA, if it is wanted and plainly sound: the usual case."""
    scatter, zero = moments.scatter, np.zeros(1)
    if not isinstance(scatter, Dense) or 0 < recipe.pooling < 1 or not columns.squares.all():
        return None
    rows = moments.counts.sum(keepdims=True) if scatter.pooled else moments.counts
    means, p = np.count_nonzero(moments.counts) if scatter.pooled else 1, moments.n_features
    if recipe.method == "auto":
        wanted = rows.min() - means >= recipe.enough * p and (
            recipe.chosen is None or not recipe.chosen.any()
        )
    else:
        wanted = np.ndim(recipe.shrinkage) == 0 and recipe.shrinkage == 0
    if (
        not wanted
        or rows.min() <= means
        or (not scatter.pooled and to_host(moments.constant).any())
    ):
        return None
    weights = 1 / (rows - recipe.ddof * means)
    covariance = DenseCovariance.of(scatter.matrices * like(weights[:, None, None], moments.origin))
    if is_singular(covariance.inverse_root, DOUBT * columns.tolerance[..., None, :]).any():
        return None
    own, shared = (zero, weights) if scatter.pooled else (weights, 0 * weights)
    blend = Blend(scatter, own, shared, zeros(scatter.squares.shape, moments.origin), columns.keep)
    return Estimate(covariance, blend, columns, zero, np.full(len(rows), recipe.pooling), [])


def require_freedom(moments: Moments, columns: Columns, ddof: float) -> float:
    """Return the divisor of the pooled scatter, or refuse weights that leave none."""
    divisor = moments.degrees_of_freedom(ddof)
    if divisor <= 0 and columns.squares.any():
        raise ValueError(
            f"sample_weight sums to {moments.counts.sum():.4g}, which leaves no degrees of freedom "
            f"for {np.count_nonzero(moments.counts)} classes. Weights are frequencies: scale them "
            "to sum to the number of rows."
        )
    return divisor if divisor > 0 else 1.0


def _shrinkage(moments: Moments, recipe: Recipe, columns: Columns, rows: Rows | None) -> np.ndarray:
    if recipe.chosen is not None:
        return recipe.chosen
    if recipe.method is None:
        return np.atleast_1d(np.asarray(recipe.shrinkage, dtype=float))
    used = columns.keep & (columns.squares > 0)
    if recipe.method != "auto":
        own, pooled = (
            by_formula(recipe.method, each, used, recipe.target, recipe.ddof, rows) if share else 0
            for each, share in ((moments, 1 - recipe.pooling), (moments.pooled(), recipe.pooling))
        )
        return np.asarray((1 - recipe.pooling) * own + recipe.pooling * pooled)
    p = columns.keep.sum(axis=-1)
    scarce = columns.starved | (
        (max(moments.degrees_of_freedom(), 0) < recipe.enough * p) & (p > HAND_SIZED)
    )
    if not scarce.any():
        return np.zeros(1)
    target = _target(columns.squares[..., None, :], columns.keep, recipe.target)[..., 0, :]
    return (scarce * least_risk(moments, target * used, columns.starved))[..., None]


def _pooling(
    moments: Moments, recipe: Recipe, columns: Columns, singular: np.ndarray | bool = False
) -> np.ndarray:
    """Return each class's pooling. A weak class takes (W_k + p S) / (v_k + p), if that is more."""
    if recipe.pooling == 1:
        return np.ones(1)
    v, p = np.maximum(moments.counts - 1, 0), np.maximum(columns.keep.sum(-1, keepdims=True), 1)
    weak = singular | (moments.counts <= recipe.ddof)
    if recipe.method == "auto":
        weak = weak | ((v < recipe.enough * p) & (p > HAND_SIZED))
    return np.maximum(recipe.pooling, weak * np.maximum(p / (v + p), tolerances.LEAST_BORROWED))


def _blend(
    moments: Moments, recipe: Recipe, columns: Columns, pooling: np.ndarray, g: np.ndarray
) -> Blend:
    xp, model = namespace(moments.origin), moments.origin
    divisor = require_freedom(moments, columns, recipe.ddof)
    own, shared = np.zeros(1), pooling / divisor
    variances = pooled = like(columns.squares[..., None, :] / divisor, model)
    if recipe.pooling < 1:
        own = (1 - pooling) * reciprocal(moments.counts - recipe.ddof)
        squares = xp.where(moments.constant, 0.0, moments.scatter.squares)
        variances = like(own[..., None], model) * squares + like(pooling[..., None], model) * pooled
        variances = xp.where(variances > 0, variances, pooled)
    ridge = like(columns.floor[..., None, :], model) + like(g[..., None], model) * _target(
        variances, columns.keep, recipe.target
    )
    scatter = None if recipe.diagonal or isinstance(moments.scatter, Diagonal) else moments.scatter
    return Blend(scatter, (1 - g) * own, (1 - g) * shared, ridge, columns.keep)


def _target(variances: Array, keep: np.ndarray, target: str) -> Array:
    if target == "diagonal":
        return variances
    kept = like(1.0 * keep[..., None, :], variances)
    count = like(np.maximum(keep.sum(axis=-1), 1.0)[..., None, None], variances)
    return kept * namespace(variances).sum(variances * kept / count, axis=-1, keepdims=True)


def _singular(
    covariance: Covariance, blend: Blend, moments: Moments, columns: Columns, g: np.ndarray
) -> np.ndarray:
    """Tell which groups have no usable covariance, of shape (..., G)."""
    if g.all() or not blend.own.any():
        return np.isnan(to_host(covariance.logdet)) if g.any() else np.zeros(1, bool)
    tolerance, varies = columns.tolerance, columns.keep & (columns.floor == 0)
    constant = (to_host(moments.constant) & varies[..., None, :]).any(axis=-1)
    if isinstance(covariance, SubsetCovariance):
        tolerance, covariance = tolerance[..., covariance.columns], covariance.inner
    assert isinstance(covariance, DenseCovariance)
    dependent = is_singular(covariance.inverse_root, tolerance[..., None, :])
    return (dependent | (constant & (blend.shared == 0))) & (g == 0)


def _require_textbook(moments: Moments, recipe: Recipe, columns: Columns) -> None:
    if columns.starved.any():
        raise _undefined(
            f"The covariance is singular: {moments.counts.sum():.10g} rows in "
            f"{np.count_nonzero(moments.counts)} classes are too few for "
            f"{moments.n_features} columns"
        )
    if not columns.keep.all():
        where = _columns(moments, ~columns.keep)
        raise _undefined(
            f"The covariance is singular: other columns or a constant determine {where}"
        )
    if columns.floor.any():
        where = _columns(moments, columns.floor > 0)
        raise _undefined(
            f"The covariance is singular: there is no within-class variance in {where}"
        )
    lone = (moments.counts > 0) & (moments.counts <= recipe.ddof)
    if recipe.pooling < 1 and lone.any():
        raise _undefined(f"There is one row only in {_classes(moments, lone)}")


def _undefined(cause: str) -> ValueError:
    return ValueError(
        f"{cause}, so the textbook estimate is undefined. Use shrinkage='auto', or a larger value."
    )


def _notes(moments: Moments, columns: Columns) -> list[str]:
    notes = []
    if columns.floor.any():
        notes.append(
            f"The classes differ along {_columns(moments, columns.floor > 0)} with no variance "
            "within them, so that direction all but decides the class. Check that it is not a "
            "leaked label."
        )
    if np.count_nonzero(columns.keep) == 1 and np.count_nonzero(columns.squares) > 2:
        notes.append(
            f"To rounding, {_columns(moments, columns.keep)} determines all others, so it alone "
            "is used. Check for a row that holds a huge code for missing values, such as 999999999."
        )
    return notes


def _columns(moments: Moments, mask: np.ndarray) -> str:
    return name_columns(np.unique(np.nonzero(mask)[-1]), moments.names)


def _classes(moments: Moments, mask: np.ndarray) -> str:
    return name_classes(moments.classes[np.unique(np.nonzero(mask)[-1])])
