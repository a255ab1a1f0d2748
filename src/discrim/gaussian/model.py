"""A Gaussian model: moments and a recipe, solved when first needed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from discrim.core.arrays import like
from discrim.core.rows import Rows
from discrim.gaussian.canonical import Canonical
from discrim.gaussian.densities import Form, Gaussians
from discrim.gaussian.estimate import Estimate, Recipe, estimate
from discrim.gaussian.forms import Polynomial
from discrim.gaussian.shrinkage.brier import brier_scores, largest_good
from discrim.gaussian.shrinkage.risk import GRID
from discrim.gaussian.typicality import Typicality
from discrim.moments.moments import Moments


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
    def typicality(self) -> Typicality:
        """The law of a new row's distance from its class."""
        return Typicality.of(self.moments, self.recipe, self.estimate)

    @cached_property
    def linear(self) -> Polynomial:
        """The linear discriminant functions, for a shared covariance."""
        return (
            self.gaussians.linear if self.rank is None else self.canonical.discriminants(self.rank)
        )

    @property
    def discriminants(self) -> Form:
        """The log densities up to a constant per row."""
        return self.gaussians.discriminants if self.rank is None else self.linear


def _cross_validate(rows: Rows, moments: Moments, recipe: Recipe) -> float:
    """Return the shrinkage with the least Brier score in real refits."""
    grid = GRID[::-2][::-1]

    def path(training: Moments) -> Iterator[Form]:
        return (Model(training, replace(recipe, shrinkage=g, ddof=0)).discriminants for g in grid)

    return float(largest_good(grid, brier_scores(rows, moments, path)))
