"""The folds of a wide table, each solved within the span of the rows.

In the units of a fold's target, n rows of any width are n points in n dimensions. Beyond those the
covariance of every class is the target alone, and no row differs from another. So one product of
the rows with each other serves every pooling and shrinkage, and the held-out rows too.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from discrim.core import tolerances
from discrim.core.arrays import as_float, reciprocal
from discrim.core.notes import warn
from discrim.core.rows import Rows
from discrim.core.types import Kind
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
from discrim.gaussian.learning.sample import Sample, wide_units
from discrim.gaussian.learning.temperature import calibration_of
from discrim.gaussian.learning.ties import may_be_one_value
from discrim.gaussian.model import Model
from discrim.gaussian.recipe import Recipe
from discrim.gaussian.screening import Columns
from discrim.gaussian.shortcuts.paths import LEAST_SHRINKAGE
from discrim.moments.accumulate import origins
from discrim.moments.moments import Moments
from discrim.moments.scatter import measure
from discrim.moments.thin import gram_of, is_wide

# The rounding of the rows' products may be this share of the least variance, and no more.
_ROUNDING = 1e-7


class UnusualFoldError(ValueError):
    """A fold needs the full fit."""


def suits_span(recipe: Recipe) -> bool:
    """Tell whether all classes have one target, or the model is a calibrated naive Bayes."""
    if recipe.diagonal:
        return bool(recipe.calibrate)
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

    def sample(self, train: np.ndarray, moments: Moments, columns: Columns) -> Sample:
        """Return the `Sample.of` some rows, with a look at the tied columns alone."""
        X, codes, means = self.rows.X, self.rows.codes[train], moments.means
        if len(train) > most_rows(*means.shape):  # all the columns decide which are held out
            return Sample.of(moments, columns, lambda: self.rows.take(train))
        tied = Rows(X.take(self.tied, axis=1)[train], codes, None, moments.classes)

        def residuals(some: slice) -> np.ndarray:
            D = as_float(X[train[some]])
            for row, k in zip(D, codes[some], strict=True):
                row -= means[k]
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
        self._points: _Points | None = None  # once the target is known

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
            self._points = _Points.of(self.table.rows.X, self.moments.grand_mean, target)
        if not self._points.rounding < _ROUNDING * (self._points.least + g):
            raise UnusualFoldError("The points have too few digits for so little shrinkage.")
        rows = replace(self.table.rows, X=self._points.X).take(self.train)
        small = _dense_moments(rows, recipe.kind)
        held = self._sample.held if recipe.calibrate else HeldOut.by_class(small.counts)
        residuals = held.pick(rows.X - small.means[rows.codes])
        ones = np.ones((1, small.n_features))
        plain = blend_of(self.moments, recipe, self.columns, pooling, np.zeros(1))
        sample = Sample(held, residuals.__getitem__, ones)
        return Spectral(small, replace(plain, scatter=small.scatter), ones, sample, self.width)


class _Points(NamedTuple):
    """n points that lie to each other as the rows do, in the units of the target."""

    X: np.ndarray  # (n, r)
    least: float  # about their least variance, along any direction that n rows can span
    rounding: float  # the error in that

    @classmethod
    def of(cls, X: np.ndarray, centre: np.ndarray, target: np.ndarray) -> Self:
        n = len(X)
        gram = gram_of(X, reciprocal(np.sqrt(target)), centre)
        lower, order, rank, _ = lapack.dpstrf(gram, lower=True)  # Cholesky's factor, of any rank
        least = lower[n - 2, n - 2] ** 2 if rank >= n - 1 else 0.0  # the centre takes one
        rounding = tolerances.EPSILON * float(np.linalg.norm(gram))
        return cls(np.tril(lower)[order.argsort(), :rank], least / n, rounding / n)


def _dense_moments(rows: Rows, kind: Kind) -> Moments:
    origin = origins(rows, rows.counts)
    return Moments(rows.classes, rows.counts, origin, *measure(rows, origin, kind))
