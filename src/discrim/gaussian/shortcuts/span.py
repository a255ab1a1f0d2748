"""The folds of a wide table, each solved within the span of the rows.

In the units of a fold's target, n rows of any width are n points in n dimensions. Beyond those the
covariance of every class is the target alone, and no row differs from another. So one product of
the rows with each other serves every pooling and shrinkage, and the held-out rows too.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from discrim.core.arrays import as_float
from discrim.core.coding import BooleanNames, CodedNames
from discrim.core.memory import has_memory
from discrim.core.notes import warn
from discrim.core.rows import Rows
from discrim.core.threads import checkpoint
from discrim.core.types import Kind, Names
from discrim.gaussian.caveats import notes_on
from discrim.gaussian.estimate import blend_of, estimate, examine
from discrim.gaussian.learning.choice import (
    CANDIDATES,
    best_candidate,
    calibrated,
    learned,
    with_units,
)
from discrim.gaussian.learning.held_out import HeldOut, most_rows
from discrim.gaussian.learning.left_out import Spectral
from discrim.gaussian.learning.sample import Sample, Some, wide_units
from discrim.gaussian.learning.temperature import calibration_of
from discrim.gaussian.learning.ties import may_be_one_value
from discrim.gaussian.model import Model
from discrim.gaussian.recipe import Recipe
from discrim.gaussian.screening import Columns
from discrim.gaussian.shortcuts.paths import LEAST_SHRINKAGE
from discrim.gaussian.shortcuts.points import Points, Reference
from discrim.moments.accumulate import origins
from discrim.moments.moments import Moments
from discrim.moments.scatter import WORKING_COPIES, measure
from discrim.moments.thin import is_wide

# With fewer training rows, a class may have to borrow or cannot hold one out.
FEWEST = 3


class UnusualFoldError(ValueError):
    """A fold needs the full fit."""


def suits_span(recipe: Recipe, names: Names) -> bool:
    """Tell whether all classes have one target, or the model is a calibrated naive Bayes."""
    if recipe.diagonal:
        has_levels = isinstance(names, BooleanNames) or (
            isinstance(names, CodedNames) and any(names.categories)
        )
        return bool(recipe.calibrate) and not has_levels  # it would count those
    if recipe.rank is not None:
        return False
    if recipe.method:
        return recipe.method == "auto" and bool(recipe.calibrate)
    return np.min(recipe.shrinkage) >= LEAST_SHRINKAGE and (
        recipe.pooling == 1 or bool(recipe.calibrate)
    )


@dataclass(frozen=True, eq=False)
class WideTable:
    """Distinct dense rows without weights, on the host, and what all their folds share."""

    rows: Rows
    tied: np.ndarray  # the columns that may hold mostly one value in some fold
    reference: Reference | None = None  # under a target that is much like each fold's

    @classmethod
    def of(cls, rows: Rows, recipe: Recipe, fewest: int) -> Self:
        """Make the checks of a fit, once. A fold has the `fewest` training rows, or more."""
        rows = replace(rows, X=np.ascontiguousarray(rows.X), names=None)
        moments = Moments.of(rows, recipe.kind)
        columns = examine(moments, recipe)
        sample = Sample.of(moments, columns, lambda: rows, shrinks=recipe.method == "auto")
        if sample.held.distinct < len(rows.codes):
            raise UnusualFoldError("Equal rows are held out together.")
        return cls(rows, np.flatnonzero(may_be_one_value(rows.X, fewest) & columns.keep))

    def referring_to(self, train: np.ndarray, moments: Moments, recipe: Recipe) -> Self:
        """Multiply the rows once under the target of these training rows, for folds like them."""
        if recipe.diagonal:
            return self
        target = Span(self, train, train[:0], moments).target(recipe)
        return replace(self, reference=Reference.of(self.rows.X, moments.grand_mean, target))

    def points(self, centre: np.ndarray, target: np.ndarray) -> Points:
        """Return the rows as points, in the units of a target."""
        near = self.reference and self.reference.points(target)
        return near or Points.of(self.rows.X, centre, target)

    def sample(self, train: np.ndarray, moments: Moments, columns: Columns) -> Sample:
        """Return the `Sample.of` some rows, with a look at the tied columns alone."""
        X, codes, means = self.rows.X, self.rows.codes[train], moments.means
        if len(train) > most_rows(*means.shape):  # all the columns decide which are held out
            return Sample.of(moments, columns, lambda: self.rows.take(train))
        tied = Rows(X.take(self.tied, axis=1)[train], codes, None, moments.classes)

        def residuals(some: Some) -> np.ndarray:
            D, own = as_float(X.take(train[some], axis=0)), codes[some]
            D -= means[own if np.ptp(own) else own[0]]
            return D

        held = replace(HeldOut.by_class(moments.counts), codes=codes)
        return Sample(held, residuals, wide_units(moments, columns, tied, self.tied))


class Span:
    """One fold. All the recipes that it is given have the same target."""

    def __init__(
        self, table: WideTable, train: np.ndarray, test: np.ndarray, moments: Moments
    ) -> None:
        """Take the positions of the rows, and the diagonal moments of those for training."""
        self.table, self.train, self.test, self.moments = table, train, test, moments
        self.columns = examine(moments, Recipe())
        self.width = int(self.columns.keep.sum())
        if self.columns.floor.any() or not is_wide(len(table.rows.codes), self.width):
            raise UnusualFoldError("Some columns have no variance within the classes.")
        self._points: Points | None = None  # once the target is known

    def under(self, recipe: Recipe) -> np.ndarray:
        """Return the held-out rows' scores, (m, K), under one model."""
        if recipe.method or recipe.diagonal:
            return self.scores(recipe)
        return np.asarray(self.path(recipe, np.array([recipe.shrinkage], float))[0])

    def scores(self, recipe: Recipe) -> np.ndarray:
        """Return the held-out rows' scores, (m, K), under a model that makes its own choices."""
        moments, columns, sample = self.moments, self.columns, self._sample
        if recipe.diagonal:
            return self._by_columns(learned(moments, recipe, estimate(moments, recipe), sample))
        start = with_units(recipe, sample)
        spectra: list[Spectral] = []

        def spectral_at(pooling: np.ndarray) -> Spectral:
            assert not spectra  # a wide table has one pooling to try
            spectra.append(self._spectral(start, pooling, CANDIDATES[1]))
            return spectra[0]

        recipe, evidence = best_candidate(moments, start, columns, sample, spectral_at)
        recipe = calibrated(recipe, evidence, sample.held)
        if recipe.units is None:  # diagonal LDA has won
            return self._by_columns(recipe)
        assert recipe.calibration
        g, pooling = np.asarray(recipe.chosen), np.asarray(recipe.borrowed)
        for note in notes_on(moments, recipe, columns, g, pooling):
            warn(*note)
        scores, peaks = self._log_densities(spectra[0], g)
        return np.asarray(recipe.calibration(scores[0], peaks[0]))

    def path(self, recipe: Recipe, values: np.ndarray) -> np.ndarray:
        """Return them under V values of the shrinkage: (V, m, K)."""
        recipe = with_units(recipe, self._sample) if recipe.calibrate else recipe
        classes = 1 if recipe.pooling == 1 else len(self.moments.counts)
        spectral = self._spectral(recipe, np.full(classes, recipe.pooling), values.min())
        scores, peaks = self._log_densities(spectral, values)
        if not recipe.calibrate:
            return scores
        calibration = calibration_of(spectral.left_out(values[:, None]), spectral.held)
        return np.asarray(calibration(scores, peaks))

    def target(self, recipe: Recipe) -> np.ndarray:
        """Return the diagonal of the target."""
        recipe = with_units(recipe, self._sample) if recipe.calibrate else recipe
        recipe, one = replace(recipe, pooling=1), np.ones(1)
        return np.asarray(blend_of(self.moments, recipe, self.columns, one, one).ridge[0])

    def _by_columns(self, recipe: Recipe) -> np.ndarray:
        """Score under a model that needs the variances alone."""
        model = Model(self.moments, recipe)
        for note in model.notes:
            warn(*note)
        return np.asarray(model.discriminants(self.table.rows.X[self.test]))

    @cached_property
    def _sample(self) -> Sample:
        return self.table.sample(self.train, self.moments, self.columns)

    def _log_densities(self, spectral: Spectral, g: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        assert self._points is not None
        points = self._points.X
        return spectral.log_densities(points[self.test] - points[self.train].mean(axis=0), g)

    def _spectral(self, recipe: Recipe, pooling: np.ndarray, g: float) -> Spectral:
        """Decompose the covariances with this pooling, for a shrinkage of g or more."""
        if self._points is None:
            target = blend_of(self.moments, recipe, self.columns, pooling, np.ones(1)).ridge[0]
            self._points = self.table.points(self.moments.grand_mean, target)
        if not self._points.serve(g):
            raise UnusualFoldError("The points have too few digits for so little shrinkage.")
        rows = replace(self.table.rows, X=self._points.X).take(self.train)
        small = _dense_moments(rows, recipe.kind)
        held = self._sample.held if recipe.calibrate else HeldOut.by_class(small.counts)
        residuals = held.pick(rows.X - small.means[rows.codes])
        ones = np.ones((1, small.n_features))
        plain = blend_of(self.moments, recipe, self.columns, pooling, np.zeros(1))
        sample = Sample(held, residuals.__getitem__, ones)
        return Spectral(small, replace(plain, scatter=small.scatter), ones, sample, self.width)


@dataclass(frozen=True, eq=False)
class Respanned:
    """One fold, which serves a permutation test as `Relabelled` does.

    The checks of the table ignore the labels, and so do the points, but for a common factor.
    """

    table: WideTable  # the training rows, and then the others
    size: int  # of the former
    recipe: Recipe

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, train: Rows, test: np.ndarray, recipe: Recipe) -> Self | None:
        """Return None unless this is one wide table, and the model learns from held-out rows."""
        (T, n, p), m, K = train.X.shape, test.shape[-2], len(train.classes)
        suits = recipe.calibrate and suits_span(recipe, train.names) and is_wide(n + m, p)
        if not (suits and T == 1 and m <= n and train.counts.min() >= FEWEST):
            return None
        if not has_memory(8 * WORKING_COPIES * (n + m) * (p + K * (n + m))):
            return None
        X = np.concatenate([train.X[0], test[0]])
        # As one class, since a shuffle may give any two equal rows the same label.
        rows = Rows(X, np.zeros(n + m, np.intp), None, train.classes[:1])
        try:
            table = WideTable.of(rows, recipe, fewest=n)
            moments = Moments.of(rows.take(slice(n)), "diagonal")
            table = table.referring_to(np.arange(n), moments, recipe)
            return cls(replace(table, rows=replace(rows, classes=train.classes)), n, recipe)
        except ValueError:
            return None

    @np.errstate(all="ignore")
    def log_densities(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores, (1, P, rows, K), and which of the P labellings need a refit."""
        rows = self.table.rows
        train, test = np.split(np.arange(len(rows.codes)), [self.size])
        scores = np.full((len(codes), len(test), len(rows.classes)), np.nan)
        for found, labels in zip(scores, codes, strict=True):
            checkpoint()
            table = replace(self.table, rows=replace(rows, codes=np.pad(labels, (0, len(test)))))
            with suppress(ValueError):
                moments = Moments.of(table.rows.take(slice(self.size)), "diagonal")
                found[...] = Span(table, train, test, moments).under(self.recipe)
        unsafe = ~np.isfinite(scores).all(axis=(1, 2))
        scores[unsafe] = 0
        return scores[None], unsafe


def _dense_moments(rows: Rows, kind: Kind) -> Moments:
    origin = origins(rows, rows.counts)
    return Moments(rows.classes, rows.counts, origin, *measure(rows, origin, kind))
