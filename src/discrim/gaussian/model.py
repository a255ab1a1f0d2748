"""A Gaussian model: moments and a recipe, solved when first needed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from discrim.core.arrays import like, namespace, on_host, to_host
from discrim.core.notes import Note
from discrim.core.rows import Rows
from discrim.core.threads import threads_for
from discrim.core.types import Array, Caching
from discrim.gaussian.calibration import Calibration, peaks_of
from discrim.gaussian.canonical import Canonical
from discrim.gaussian.categories.calibrating import settle_beside
from discrim.gaussian.categories.frequencies import Frequencies, WithFrequencies
from discrim.gaussian.categories.rare import rare_notes, with_rare_pooled
from discrim.gaussian.caveats import notes_on
from discrim.gaussian.densities import Form, Gaussians
from discrim.gaussian.estimate import Estimate, estimate
from discrim.gaussian.forms import Polynomial
from discrim.gaussian.incomplete.lacking import neutral, on_own_columns
from discrim.gaussian.incomplete.marginal import Marginals
from discrim.gaussian.learning.choice import settle
from discrim.gaussian.learning.sample import Source
from discrim.gaussian.recipe import Recipe
from discrim.gaussian.shrinkage.brier import SHRINKAGES, brier_scores, largest_good
from discrim.gaussian.typicality import Typicality
from discrim.moments.moments import Moments


@dataclass(frozen=True, eq=False)
class Model(Caching):
    """Moments -> Covariance -> Gaussians."""

    moments: Moments
    recipe: Recipe

    @classmethod
    def of(cls, rows: Rows, recipe: Recipe) -> Self:
        """Summarise rows, and make the choices that only the rows can."""
        moments = Moments.of(rows, recipe.kind)
        if recipe.method == "cv":
            recipe = replace(recipe, shrinkage=_cross_validate(rows, moments, recipe))
        elif recipe.method == "ledoit-wolf":
            recipe = replace(recipe, shrinkage=estimate(moments, recipe, rows).shrinkage)
        return cls.solved(moments, recipe, lambda: rows)

    @classmethod
    def solved(cls, moments: Moments, recipe: Recipe, source: Source) -> Self:
        """Solve now, while `source` can still give the rows behind the moments."""
        solution = cls(moments, recipe)._settle(source)
        model = cls(moments, solution[0])
        vars(model)["_solution"] = solution
        return model

    @cached_property
    def _solution(self) -> tuple[Recipe, Estimate]:
        return self._settle(None)

    def _settle(self, source: Source) -> tuple[Recipe, Estimate]:
        with threads_for(self.moments.scatter.height, self.moments.n_features):
            if self.frequencies:
                return settle_beside(self.frequencies, self.modelled, self.recipe, source)
            return settle(self.modelled, self.recipe, source)

    @cached_property
    def frequencies(self) -> Frequencies | None:
        """The model of the categories, where that is not a Gaussian of their dummies."""
        return Frequencies.of(self.moments, self.recipe)

    @cached_property
    def modelled(self) -> Moments:
        """The moments that the Gaussians describe. Only categories make them differ."""
        if self.frequencies:
            return self.frequencies.beside(self.moments)
        return with_rare_pooled(self.moments, self.recipe)

    @property
    def ignored(self) -> np.ndarray:
        """Which columns play no part."""
        ignored = ~self.estimate.columns.keep
        return ignored & self.frequencies.is_number if self.frequencies else ignored

    @property
    def estimate(self) -> Estimate:
        """The covariances."""
        return self._solution[1]

    @property
    def calibration(self) -> Calibration | None:
        """What turns the log densities into the scores, if they are not the same."""
        return self._solution[0].calibration

    @cached_property
    def notes(self) -> list[Note]:
        """Where the estimate departs from the textbook."""
        made = self.estimate
        return [
            *notes_on(self.moments, self._solution[0], made.columns, made.shrinkage, made.pooling),
            *rare_notes(self.moments, self.recipe),
        ]

    def settled_recipe(self) -> Recipe:
        """Return the recipe with its choices fixed, so that they are not made again."""
        recipe = self._solution[0]
        if recipe.method is None and not recipe.may_learn:
            return recipe
        return replace(recipe, chosen=self.estimate.shrinkage)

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
        moments, columns = self.modelled, self.estimate.columns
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
        return Typicality.of(self.modelled, self._solution[0], self.estimate)

    @cached_property
    def linear(self) -> Polynomial:
        """The linear discriminant functions, for a shared covariance."""
        rank = self.recipe.rank
        form = self.gaussians.linear if rank is None else self.canonical.discriminants(rank)
        return self.calibration.within(form) if self.calibration else form

    @cached_property
    def discriminants(self) -> Form:
        """The class scores: the calibrated log densities, up to a constant per row."""
        if self.frequencies:
            return self._with_frequencies(self.frequencies)
        if self.recipe.rank is not None:
            return self.linear
        form = self.gaussians.discriminants
        if self.calibration is None:
            return form
        peaks = peaks_of(-self.gaussians.logdet / 2, self.moments.counts)
        return self.calibration.after(form, peaks)

    def _with_frequencies(self, frequencies: Frequencies) -> Form:
        """Score the numbers by a model of those alone, so that dummies are never written out."""
        recipe = self.settled_recipe()
        least = None if recipe.least is None else recipe.least[..., frequencies.columns]
        recipe = replace(recipe, least=least, smoothing=None, lacking=None)
        form = Model(self.modelled.select(frequencies.columns), recipe).discriminants
        whole = self.gaussians
        return WithFrequencies(whole.centre, whole.spread, form, frequencies, self.factor)

    @property
    def factor(self) -> float:
        """What calibration multiplies the log frequencies by."""
        return float(self.calibration.factor.flat[0]) if self.calibration else 1.0

    @cached_property
    def marginals(self) -> Marginals:
        """The class densities of incomplete rows, on the host."""
        model = self.beside(self.moments.counts)
        return Marginals(model.gaussians, model.estimate.columns.keep)

    def marginal_scores(self, X: np.ndarray) -> np.ndarray:
        """Return the class scores of incomplete rows."""
        scores = neutral(
            self._marginal_gaussian_scores, X, self.recipe.lacking, self.moments.counts
        )
        return scores + self.factor * self.frequencies(X) if self.frequencies else scores

    def marginal_densities(self, X: np.ndarray) -> np.ndarray:
        """Return their Gaussian log densities."""
        lacking, counts = self.recipe.lacking, self.moments.counts
        return neutral(lambda X: self.marginals(X).log_densities, X, lacking, counts)

    def marginal_distances(self, X: np.ndarray) -> np.ndarray:
        """Return their squared distances."""
        return on_own_columns(lambda X: self.marginals(X).distances, X, self.recipe.lacking)

    def marginal_typicality(self, X: np.ndarray) -> np.ndarray:
        """Return their typicality in each class."""

        def tails(X: np.ndarray) -> np.ndarray:
            found, every = self.marginals(X), np.arange(len(self.moments.counts))
            return self.typicality(found.distances, every, self.gaussians.rank - found.columns)

        return on_own_columns(tails, X, self.recipe.lacking)

    def _marginal_gaussian_scores(self, X: np.ndarray) -> np.ndarray:
        marginals = self.marginals
        if self.recipe.rank is not None:  # the class means are then those within so many dimensions
            weights = self.canonical.discriminants(self.recipe.rank).linear
            means = to_host(self.estimate.blend.times(weights[None, ...]))[0]
            marginals = replace(marginals, gaussians=replace(marginals.gaussians, means=means))
        found = marginals(X, distances=False)
        if self.calibration is None:
            return found.scores
        calibration = self.calibration.for_shares(found.columns / max(self.gaussians.rank, 1))
        return calibration(found.scores, peaks_of(-found.logdet / 2, self.moments.counts))


def _cross_validate(rows: Rows, moments: Moments, recipe: Recipe) -> float:
    """Return the shrinkage with the least Brier score in real refits."""
    recipe = replace(recipe, ddof=0, rank=None, calibrate=False)

    def path(training: Moments) -> Iterator[Form]:
        return (Model(training, replace(recipe, shrinkage=g)).discriminants for g in SHRINKAGES)

    return float(largest_good(SHRINKAGES, brier_scores(rows, moments, path)))
