"""The folds of a wide table, each solved within the span of the rows.

In the units of a fold's target, n rows of any width are n points in n dimensions. Beyond those the
covariance of every class is the target alone, and no row differs from another. So one product of
the rows with each other serves every pooling and shrinkage, and the held-out rows too.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from discrim.core.arrays import as_float
from discrim.core.coding import BooleanNames, CodedNames
from discrim.core.notes import warn
from discrim.core.rows import Rows
from discrim.core.types import Kind, Names
from discrim.gaussian.caveats import notes_on
from discrim.gaussian.estimate import blend_of, examine
from discrim.gaussian.learning import naive
from discrim.gaussian.learning.choice import (
    CANDIDATES,
    best_candidate,
    calibrated,
    naive_evidence,
    with_units,
)
from discrim.gaussian.learning.held_out import HeldOut, most_rows
from discrim.gaussian.learning.left_out import Spectral
from discrim.gaussian.learning.sample import Sample, Some, wide_units
from discrim.gaussian.learning.temperature import calibration_of
from discrim.gaussian.learning.ties import may_be_one_value
from discrim.gaussian.recipe import Recipe
from discrim.gaussian.screening import Columns
from discrim.gaussian.shortcuts.paths import LEAST_SHRINKAGE
from discrim.gaussian.shortcuts.points import Points, Reference
from discrim.moments.accumulate import origins
from discrim.moments.moments import Moments
from discrim.moments.scatter import measure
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
    reference: Reference | None = None  # under a target of which those of the folds are multiples
    units: np.ndarray | None = None  # if all the folds train on the same rows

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

    def referring_to(self, span: "Span", recipe: Recipe) -> Self:
        """Multiply the rows once under the target of one fold, for its multiples."""
        if recipe.diagonal:
            return self
        target = span.target(recipe)
        points = Points.of(self.rows.X, span.moments.grand_mean, target)
        return replace(self, reference=Reference(target, points))

    def points(self, centre: np.ndarray, target: np.ndarray) -> list[Points]:
        """Return the rows as points, in the units of each target of shape (..., 1, p)."""
        X, p = self.rows.X, target.shape[-1]
        return [
            (self.reference and self.reference.points(own)) or Points.of(X, middle, own)
            for middle, own in zip(centre.reshape(-1, 1, p), target.reshape(-1, p), strict=True)
        ]

    def sample(
        self, train: np.ndarray, codes: np.ndarray, moments: Moments, columns: Columns
    ) -> Sample:
        """Return the `Sample.of` some rows, with a look at the tied columns alone."""
        X, means = self.rows.X, moments.means

        def rows_of(X: np.ndarray) -> Rows:
            return Rows(X.take(train, axis=0), codes, None, moments.classes)

        def residuals(some: Some) -> np.ndarray:
            D, own = as_float(X.take(train[..., some], axis=0)), codes[some]
            D -= means[..., own, :] if (own != own[0]).any() else means[..., own[0], None, :]
            return D

        if len(codes) > most_rows(*means.shape[-2:]):  # all the columns decide which are held out
            return Sample.of(moments, columns, lambda: rows_of(X))
        held, units = replace(HeldOut.by_class(moments.counts), codes=codes), self.units
        if units is None:
            units = wide_units(moments, columns, rows_of(X.take(self.tied, axis=1)), self.tied)
        return Sample(held, residuals, units)


class Span:
    """One fold, or a batch with the same labels. All the recipes it is given have one target."""

    def __init__(
        self,
        table: WideTable,
        train: np.ndarray,
        test: np.ndarray,
        moments: Moments,
        codes: np.ndarray | None = None,
    ) -> None:
        """Take the positions of the rows, and the diagonal moments of those for training.

        For a batch, `train` has the shape (B, n), and `codes` holds the label of each place in it.
        """
        self.table, self.train, self.test, self.moments = table, train, test, moments
        self.codes = table.rows.codes[train] if codes is None else codes
        self.columns = examine(moments, Recipe())
        self.width = self.columns.keep.sum(axis=-1, keepdims=True)
        if self.columns.floor.any() or not is_wide(len(table.rows.codes), int(self.width.min())):
            raise UnusualFoldError("Some columns have no variance within the classes.")
        self._points: Points | None = None  # once the target is known
        self.factor = np.ones((1, 1))  # of the calibration, once a candidate is chosen

    def scores(self, recipe: Recipe) -> np.ndarray:
        """Return the held-out rows' scores, (..., m, K), under one model."""
        if recipe.diagonal:
            return self._naive(recipe)
        if recipe.method:
            return self._chosen(recipe)
        return np.asarray(self.path(recipe, np.array([recipe.shrinkage], float))[0])

    def path(self, recipe: Recipe, values: np.ndarray) -> np.ndarray:
        """Return them under V values of the shrinkage: (V, ..., m, K)."""
        recipe = with_units(recipe, self.sample) if recipe.calibrate else recipe
        classes = 1 if recipe.pooling == 1 else len(self.moments.counts)
        spectral = self._spectral(recipe, np.full(classes, recipe.pooling), values.min())
        scores, peaks = self._log_densities(spectral, values)
        if not recipe.calibrate:
            return scores
        calibration = calibration_of(spectral.left_out(values[:, None]), spectral.held)
        return np.asarray(calibration(scores, peaks))

    def target(self, recipe: Recipe) -> np.ndarray:
        """Return the diagonal of one fold's target."""
        recipe = with_units(recipe, self.sample) if recipe.calibrate else recipe
        recipe, one = replace(recipe, pooling=1), np.ones(1)
        return np.asarray(blend_of(self.moments, recipe, self.columns, one, one).ridge[0])

    @cached_property
    def sample(self) -> Sample:
        """The training rows, to be held out in turn."""
        return self.table.sample(self.train, self.codes, self.moments, self.columns)

    def _naive(self, recipe: Recipe) -> np.ndarray:
        recipe, evidence = naive_evidence(self.moments, recipe, self.columns, self.sample)
        recipe = calibrated(recipe, evidence, self.sample.held)
        return self._by_columns(recipe, np.array([recipe.pooling]))

    def _chosen(self, recipe: Recipe) -> np.ndarray:
        """Score under the best of the candidates."""
        moments, columns, sample = self.moments, self.columns, self.sample
        start = with_units(recipe, sample)
        spectra: list[Spectral] = []

        def spectral_at(pooling: np.ndarray) -> Spectral:
            assert not spectra  # a wide table has one pooling to try
            spectra.append(self._spectral(start, pooling, CANDIDATES[1]))
            return spectra[0]

        recipe, evidence = best_candidate(moments, start, columns, sample, spectral_at)
        recipe = calibrated(recipe, evidence, sample.held)
        assert recipe.calibration
        self.factor = recipe.calibration.factor
        g, pooling = np.asarray(recipe.chosen), np.asarray(recipe.borrowed)
        for note in notes_on(moments, recipe, columns, g, pooling):
            warn(*note)
        if recipe.units is None:  # diagonal LDA has won
            return self._by_columns(recipe, pooling)
        scores, peaks = self._log_densities(spectra[0], g)
        scores = recipe.calibration(scores[0], peaks[0])
        if recipe.least is None:
            return np.asarray(scores)
        wins = recipe.least.any(axis=-1, keepdims=True)  # in part of a batch
        return np.where(wins, self._by_columns(recipe, pooling), scores)

    def _by_columns(self, recipe: Recipe, pooling: np.ndarray) -> np.ndarray:
        """Score under a calibrated model that needs the variances alone."""
        assert recipe.calibration
        moments, columns = self.moments, self.columns
        variances = blend_of(moments, recipe, columns, pooling, np.ones(1)).ridge
        variances *= columns.keep[..., None, :]
        Z = self.table.rows.X[self.test] - moments.grand_mean
        scores, peaks = naive.log_densities(Z, moments.centred_means, variances)
        return np.asarray(recipe.calibration(scores, peaks))

    def _log_densities(self, spectral: Spectral, g: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        assert self._points is not None
        points = self._points.X
        centre = self._training(points).mean(axis=-2, keepdims=True)
        return spectral.log_densities(points[..., self.test, :] - centre, g)

    def _training(self, points: np.ndarray) -> np.ndarray:
        batch = np.indices(self.train.shape, sparse=True)[:-1]
        return np.asarray(points[(*batch, self.train)])

    def _spectral(self, recipe: Recipe, pooling: np.ndarray, g: float) -> Spectral:
        """Decompose the covariances with this pooling, for a shrinkage of g or more."""
        if self._points is None:
            target = blend_of(self.moments, recipe, self.columns, pooling, np.ones(1)).ridge
            each = self.table.points(self.moments.grand_mean, target[..., :1, :])
            self._points = Points.stacked(each) if self.train.ndim > 1 else each[0]
        if not self._points.serve(g):
            raise UnusualFoldError("The points have too few digits for so little shrinkage.")
        rows = Rows(self._training(self._points.X), self.codes, None, self.moments.classes)
        small = _dense_moments(rows, recipe.kind)
        held = self.sample.held if recipe.calibrate else HeldOut.by_class(small.counts)
        residuals = held.pick(rows.X - small.means[..., rows.codes, :])
        ones = np.ones((1, small.n_features))
        plain = blend_of(self.moments, recipe, self.columns, pooling, np.zeros(1))
        sample = Sample(held, lambda some: residuals[..., some, :], ones)
        return Spectral(small, replace(plain, scatter=small.scatter), ones, sample, self.width)


def _dense_moments(rows: Rows, kind: Kind) -> Moments:
    origin = origins(rows, rows.counts)
    return Moments(rows.classes, rows.counts, origin, *measure(rows, origin, kind))
