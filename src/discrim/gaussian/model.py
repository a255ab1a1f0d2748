"""A Gaussian model: moments and a recipe, solved when first needed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from discrim.core.arrays import like, namespace, on_host
from discrim.core.notes import Note
from discrim.core.rows import Rows
from discrim.core.types import Array, Caching
from discrim.gaussian.canonical import Canonical
from discrim.gaussian.caveats import notes_on
from discrim.gaussian.densities import Form, Gaussians
from discrim.gaussian.estimate import Estimate, estimate
from discrim.gaussian.forms import Polynomial
from discrim.gaussian.recipe import Recipe
from discrim.gaussian.shrinkage.brier import brier_scores, largest_good
from discrim.gaussian.shrinkage.risk import GRID
from discrim.gaussian.typicality import Typicality
from discrim.moments.moments import Moments


@dataclass(frozen=True, eq=False)
class Model(Caching):
    """Moments -> Covariance -> Gaussians."""

    moments: Moments
    recipe: Recipe

    @classmethod
    def of(cls, rows: Rows, recipe: Recipe) -> Self:
        """Summarise rows, and settle a shrinkage that only the rows can tell."""
        moments = Moments.of(rows, recipe.kind)
        if recipe.method == "cv":
            recipe = replace(recipe, shrinkage=_cross_validate(rows, moments, recipe))
        elif recipe.method == "ledoit-wolf":
            recipe = replace(recipe, shrinkage=estimate(moments, recipe, rows).shrinkage)
        return cls(moments, recipe)

    @cached_property
    def estimate(self) -> Estimate:
        """The covariances."""
        return estimate(self.moments, self.recipe)

    @cached_property
    def notes(self) -> list[Note]:
        """Where the estimate departs from the textbook."""
        made = self.estimate
        return [*notes_on(self.moments, self.recipe, made.columns, made.shrinkage, made.pooling)]

    def settled_recipe(self) -> Recipe:
        """Return the recipe with its choice of shrinkage fixed, so that it is not made again."""
        if self.recipe.method is None:
            return self.recipe
        return replace(self.recipe, chosen=self.estimate.shrinkage)

    def beside(self, X: Array) -> "Model":
        """Return this model in the library and on the device of X. A copy is made only once."""
        origin = self.moments.origin
        if on_host(X) and on_host(origin):
            return self
        if namespace(X) is namespace(origin) and X.device == origin.device:
            return self
        place = f"{namespace(X).__name__} {getattr(X, 'device', '')}"
        if place not in self._copies:
            self._copies[place] = Model(self.moments.to_device(X), self.settled_recipe())
        return self._copies[place]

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
        rank = self.recipe.rank
        return self.gaussians.linear if rank is None else self.canonical.discriminants(rank)

    @property
    def discriminants(self) -> Form:
        """The log densities up to a constant per row."""
        return self.gaussians.discriminants if self.recipe.rank is None else self.linear


def _cross_validate(rows: Rows, moments: Moments, recipe: Recipe) -> float:
    """Return the shrinkage with the least Brier score in real refits."""
    grid = GRID[::-2][::-1]
    recipe = replace(recipe, ddof=0, rank=None)

    def path(training: Moments) -> Iterator[Form]:
        return (Model(training, replace(recipe, shrinkage=g)).discriminants for g in grid)

    return float(largest_good(grid, brier_scores(rows, moments, path)))
