"""The folds of a wide table, for a rule that follows from an LDA solved within the span."""

from copy import copy

import numpy as np

from discrim.core.arrays import as_float, result_dtype
from discrim.core.notes import collecting_notes, warn, warning_once
from discrim.core.progress import attempting
from discrim.core.rows import Rows
from discrim.core.types import Advance
from discrim.estimators.classifier import best_class
from discrim.evaluation.folds import Folds
from discrim.evaluation.predictions import Predictions
from discrim.evaluation.routes.learner import Learner
from discrim.evaluation.routes.spanning import suits_spanning, wide_table
from discrim.evaluation.routes.threaded import is_worth_threads, map_folds
from discrim.evaluation.routes.wide import diagonal_moments
from discrim.gaussian.fisher import MOST_CLASSES, products_from
from discrim.gaussian.recipe import Recipe
from discrim.gaussian.shortcuts.span import Span, UnusualFoldError
from discrim.moments.moments import Moments
from discrim.moments.thin import is_wide


def by_following(
    learner: Learner, rows: Rows, folds: Folds, advance: Advance
) -> Predictions | None:
    """Return the predictions, or None if the table or any fold needs the full fit."""
    classifier = learner.classifier
    if not (learner.follows_lda and type(rows.X) is np.ndarray and is_wide(*rows.X.shape)):
        return None
    if len(rows.classes) > MOST_CLASSES:
        return None
    try:
        copy(classifier)._fit_classes(rows.classes, rows.counts)  # it may refuse so many classes
        recipe = classifier._recipe_for(Moments.of(rows, "pooled"))
        if recipe.calibrate and not classifier._takes_calibration():
            return None
        if not suits_spanning([recipe], rows, folds):
            return None
        with warning_once(), attempting(advance) as step:
            scores = _scores(learner, recipe, rows, folds, step)
    except ValueError:  # the full fit will cope, or say what is wrong
        return None
    values = as_float(classifier._decision_values(scores), result_dtype(rows.X))
    return Predictions.gathered(
        [Predictions.ranked(best_class(scores), values)], [np.concatenate(folds.places)]
    )


@np.errstate(all="ignore")
def _scores(
    learner: Learner, recipe: Recipe, rows: Rows, folds: Folds, advance: Advance
) -> np.ndarray:
    """Return the scores of the held-out rows, fold by fold."""
    classifier, proportions = learner.classifier, rows.counts / rows.counts.sum()
    table, size = wide_table([recipe], rows, folds)

    def fold(f: int, training: Moments) -> np.ndarray:
        train, test = folds.train(f), folds.rows[folds.places[f]]
        span = Span(table, train, np.concatenate([train, test]), training)
        with collecting_notes() as notes:
            of_lda = span.scores(recipe)
        for note in classifier._notes(list(notes.values()), training, shrunk=True):
            warn(*note)
        products = products_from(of_lda, rows.codes[train], span.factor)
        products /= training.degrees_of_freedom(recipe.ddof)
        counts = np.tile(len(train) * proportions, (len(test), 1))
        scores = np.asarray(classifier._from_products(products, counts, span.factor.item()))
        if not np.isfinite(scores).all():
            raise UnusualFoldError("The class means coincide, or a row lies too far from them.")
        advance(1 / folds.count)
        return scores

    each = size + rows.X.nbytes if is_worth_threads(learner, rows) else None
    return np.concatenate(map_folds(fold, diagonal_moments(table.rows, folds), folds.count, each))
