"""The default's choices for naive Bayes with categories: one calibration of both its parts."""

from dataclasses import replace

import numpy as np

from discrim.core.arrays import as_float, take, to_host
from discrim.core.rows import Rows
from discrim.gaussian.categories.frequencies import Frequencies
from discrim.gaussian.estimate import Estimate, estimate
from discrim.gaussian.learning.choice import agreed, less_bias, naive_evidence
from discrim.gaussian.learning.left_out import LeftOut
from discrim.gaussian.learning.sample import BatchError, Sample, Source
from discrim.gaussian.learning.temperature import calibration_of
from discrim.gaussian.recipe import Recipe, is_textbook
from discrim.gaussian.screening import screen
from discrim.moments.moments import Moments


def settle_beside(
    frequencies: Frequencies, moments: Moments, recipe: Recipe, source: Source
) -> tuple[Recipe, Estimate]:
    """Do what `settle` does, given moments without dummies. A frequency counts as a column."""
    counts = moments.counts
    plain = estimate(moments, recipe)
    if not recipe.learns(counts, moments.n_features):
        return recipe, plain
    p = plain.columns.keep.sum(axis=-1) + frequencies.freedom
    if not recipe.always_calibrates:
        if agreed(is_textbook(counts, p)):
            return recipe, plain
        if agreed(recipe.has_ample_rows(counts, p)):
            return less_bias(recipe, plain, counts), plain
    if moments.origin.ndim > 2:
        raise BatchError("Categories are calibrated for one table at a time.")
    recipe = _calibrated(frequencies, moments, recipe, source)
    return recipe, estimate(moments, recipe)


def _calibrated(
    frequencies: Frequencies, moments: Moments, recipe: Recipe, source: Source
) -> Recipe:
    # With one column for each category, no choice depends on which level is the reference.
    columns = np.union1d(np.flatnonzero(frequencies.is_number), frequencies.levels.first_dummies)
    narrow = moments.select(columns)
    if source is None:
        sample = Sample.of(narrow, screen(narrow), None)
        unsmoothed = replace(frequencies, smoothing=0.0)
        found = unsmoothed.draw(sample.held.codes, np.random.default_rng(0))
    else:
        sample, found = _real_sample(frequencies, columns, source().with_weight().off_device())
    held = sample.held
    if not held.weights.any():
        return recipe
    scores = frequencies.left_out(found, held.codes, held.removed).T
    evidence = LeftOut(np.zeros(scores.shape), np.zeros(len(moments.counts)))
    start = estimate(narrow, recipe)
    if start.columns.keep.any():
        learnt, evidence = naive_evidence(narrow, recipe, start.columns, sample)
        least = np.zeros((1, moments.n_features))
        least[:, columns] = learnt.least
        recipe = replace(recipe, least=least)
    calibration = calibration_of(evidence, held, beside=scores)
    return replace(recipe, chosen=start.shrinkage, calibration=calibration)


def _real_sample(
    frequencies: Frequencies, columns: np.ndarray, rows: Rows
) -> tuple[Sample, np.ndarray]:
    """Return the rows to hold out, and their levels. Rows are copies only if those agree too."""
    found = frequencies.levels.in_rows(rows.X)
    is_number = frequencies.is_number[columns]
    X = as_float(take(rows.X, columns, -1))
    X[:, ~is_number] = frequencies.seen.cumsum()[found] * (found >= 0)
    rows = replace(rows, X=X, names=None)
    moments = Moments.of(rows, "diagonal")
    whole = Sample.of(moments, screen(moments), lambda: rows)
    sample = replace(
        whole,
        residuals=lambda some: to_host(whole.residuals(some)) * is_number,
        units=whole.units * is_number,
    )
    return sample, found[sample.held.positions]
