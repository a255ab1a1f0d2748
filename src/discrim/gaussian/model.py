"""A Gaussian model: moments and a recipe, solved when first needed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from discrim.core.arrays import Array, as_float, like, namespace, reciprocal, to_host
from discrim.core.blocks import block, block_size, spans
from discrim.core.decision import Decision
from discrim.core.rows import Rows
from discrim.gaussian.canonical import Canonical
from discrim.gaussian.densities import Form, Gaussians, evaluate
from discrim.gaussian.estimate import Estimate, Recipe, estimate
from discrim.gaussian.moments import Moments
from discrim.gaussian.risk import GRID, largest_good

_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Model:
    """Moments -> Covariance -> Gaussians.

    Attributes
    ----------
    moments : Moments
    recipe : Recipe
    rank : int or None
        The canonical dimensions in which rows are classified; None for all.
    """

    moments: Moments
    recipe: Recipe
    rank: int | None = None

    @classmethod
    def of(cls, rows: Rows, recipe: Recipe, rank: int | None = None) -> "Model":
        """Summarise rows, and settle a shrinkage that only the rows can tell."""
        moments = Moments.of(rows, recipe.kind)
        if recipe.method == "cv":
            recipe = replace(recipe, shrinkage=_cross_validate(rows, moments, recipe))
        elif recipe.method == "ledoit-wolf":
            recipe = replace(recipe, shrinkage=estimate(moments, recipe, rows).shrinkage)
        return cls(moments, recipe, rank)

    @cached_property
    def estimate(self) -> Estimate:
        """The covariances."""
        return estimate(self.moments, self.recipe)

    @cached_property
    def gaussians(self) -> Gaussians:
        """The class densities."""
        moments, columns = self.moments, self.estimate.columns
        spread = np.sqrt(columns.squares / moments.counts.sum()) + columns.reach
        return Gaussians(
            moments.grand_mean,
            moments.centred_means,
            self.estimate.covariance,
            like(spread[..., None, :], moments.origin),
            np.asarray(columns.keep.sum(axis=-1)),
        )

    @cached_property
    def canonical(self) -> Canonical:
        """Fisher's axes, for a shared covariance."""
        return Canonical.of(self.gaussians, self.moments.counts)

    @cached_property
    def discriminants(self) -> Form:
        """The log densities up to a constant per row."""
        if self.rank is None:
            return self.gaussians.discriminants
        return self.canonical.discriminants(self.rank)


def _cross_validate(rows: Rows, moments: Moments, recipe: Recipe) -> float:
    """Return the shrinkage with the least Brier score in real refits on five folds."""
    rows, grid = rows.take(rows.weighted()), GRID[::-2][::-1]
    folds = _folds(rows, moments)
    parts = [rows.take(np.flatnonzero(folds == fold)) for fold in np.unique(folds)]
    summaries, risk = [Moments.of(part, recipe.kind) for part in parts], np.zeros(len(grid))
    for held, part in enumerate(parts if len(parts) > 1 else []):
        first, *others = summaries[:held] + summaries[held + 1 :]
        training = sum(others, start=first)
        decision = Decision.resolve(
            None, None, rows.classes, moments.counts * (training.counts > 0)
        )
        for i, g in enumerate(grid):
            model = Model(training, replace(recipe, shrinkage=g, ddof=0))
            risk[i] += _brier(evaluate(model.discriminants, part.X, None, decision.posterior), part)
    return float(largest_good(grid, risk / moments.counts.sum()))


def _brier(posterior: Array, rows: Rows) -> float:
    P, codes = to_host(posterior).astype(float), to_host(rows.codes)
    P[np.arange(len(P)), codes] -= 1
    loss = (P * P).sum(axis=1) / 2
    return loss.sum() if rows.weights is None else loss @ to_host(rows.weights)


def _folds(rows: Rows, moments: Moments) -> np.ndarray:
    """Deal out each class's rows in the order of a fixed random projection.

    The folds then depend on neither the order nor the units of the data, and equal rows share a
    fold, so weights still equal repeats.
    """
    xp, (n, p), codes = namespace(moments.origin), rows.X.shape, to_host(rows.codes)
    direction = like(np.random.default_rng(0).normal(size=p), moments.origin)
    direction = direction * reciprocal(xp.sqrt(xp.abs(moments.squares)))
    blocks = (as_float(block(rows.X, span)) for span in spans(n, block_size(rows.X, p)))
    keys = np.concatenate(
        [to_host(xp.sum((X - moments.grand_mean) * direction, axis=-1)) for X in blocks]
    )
    order = np.lexsort((keys, codes))
    folds = np.empty(n, int)
    folds[order] = np.cumsum(np.diff(keys[order], prepend=np.inf) != 0) % _FOLDS
    return folds
