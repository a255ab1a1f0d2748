"""Cross-validation of a wide table, within the span of its rows and for many models at once."""

from collections import defaultdict
from collections.abc import Sequence
from typing import cast

import numpy as np

from discrim.core.arrays import as_float, result_dtype
from discrim.core.decision import Decision
from discrim.core.memory import require_memory
from discrim.core.notes import collecting_notes, warn
from discrim.core.progress import attempting
from discrim.core.rows import Rows
from discrim.core.types import Advance
from discrim.estimators.protocol import whole_decision
from discrim.evaluation.folds import Folds
from discrim.evaluation.predictions import Predictions
from discrim.evaluation.routes.learner import Learner
from discrim.evaluation.routes.threaded import is_worth_threads, map_folds
from discrim.evaluation.routes.wide import diagonal_moments, fewest_rows, is_plainly_wide
from discrim.gaussian.recipe import Recipe
from discrim.gaussian.shortcuts.span import FEWEST, Span, WideTable, suits_span
from discrim.moments.moments import Moments
from discrim.moments.scatter import WORKING_COPIES

# In multiplications: a decomposition for each n^3, and a full fit's passes for each cell.
_EIGEN, _PASSES = 12, 300
_SLACK = 1.5  # by these counts the span looks dearer than it is


def by_spanning(
    learners: Sequence[Learner], rows: Rows, folds: Folds, advance: Advance
) -> list[Predictions] | None:
    """Return each learner's predictions, or None if the table or any fold needs the full fit."""
    recipes = [learner.recipe for learner in learners if learner.recipe]
    if len(recipes) < len(learners) or not suits_spanning(recipes, rows, folds):
        return None
    try:
        with collecting_notes() as notes, attempting(advance) as step:
            scores = _scores(recipes, rows, folds, step, is_worth_threads(learners[0], rows))
    except ValueError:  # the full fit will cope, or say what is wrong
        return None
    for note in notes.values():
        warn(*note)

    def decided(learner: Learner, scores: np.ndarray) -> Predictions:
        decision = cast(Decision, whole_decision(learner.classifier, rows.classes, rows.counts))
        return Predictions.decided(as_float(decision.log_odds(scores), dtype), decision)

    dtype = result_dtype(rows.X)
    return list(map(decided, learners, scores))


def suits_spanning(recipes: list[Recipe], rows: Rows, folds: Folds) -> bool:
    """Tell whether these models can be solved within the span, and gain by it."""
    targets = {(each.diagonal, each.target, each.ddof, bool(each.calibrate)) for each in recipes}
    if len(targets) > 1 or not all(suits_span(recipe, rows.names) for recipe in recipes):
        return False
    return is_plainly_wide(rows, folds, FEWEST) and _pays(recipes, rows, fewest_rows(folds))


def _pays(recipes: list[Recipe], rows: Rows, m: int) -> bool:
    """Weigh decompositions in the span of all n rows against full fits of a fold's m rows."""
    n, p = rows.X.shape
    G = _matrices(recipes, rows)
    poolings = len({recipe.pooling for recipe in recipes})
    span = n * n * (p + _EIGEN * G * poolings * n)
    decomposes = len(recipes) > 1 or bool(recipes[0].calibrate)  # else Cholesky's factor serves
    fit = m * m * (2 * p + _EIGEN * G * decomposes * m) + _PASSES * G * m * p
    fits = len(recipes) if G > 1 else 1  # LDA's candidates share a path
    return bool(G == 0 or span < _SLACK * fits * fit)


def _matrices(recipes: list[Recipe], rows: Rows) -> int:
    """Return the most covariance matrices that any of the models has."""
    return max({"diagonal": 0, "pooled": 1, "class": len(rows.classes)}[r.kind] for r in recipes)


def wide_table(recipes: list[Recipe], rows: Rows, folds: Folds) -> tuple[WideTable, float]:
    """Return what the folds share, and the bytes that each needs for its matrices."""
    n = len(rows.codes)
    size = 8 * WORKING_COPIES * _matrices(recipes, rows) * n * n
    require_memory(size, f"A fold of {n:,} rows", "")
    strictest = max(recipes, key=lambda recipe: recipe.method == "auto")
    return WideTable.of(rows, strictest, fewest_rows(folds)), size


def _scores(
    recipes: list[Recipe], rows: Rows, folds: Folds, advance: Advance, on_threads: bool
) -> np.ndarray:
    """Return the scores of every prediction under each recipe, of shape (recipes, m, K)."""
    table, size = wide_table(recipes, rows, folds)
    K = len(rows.classes)
    scores = np.empty((len(recipes), len(folds.rows), K))

    paths: dict[float, list[int]] = defaultdict(list)  # by pooling: the recipes of given shrinkage
    choosers: list[int] = []
    for i, recipe in enumerate(recipes):
        (choosers if recipe.method or recipe.diagonal else paths[recipe.pooling]).append(i)

    def fold(f: int, training: Moments) -> None:
        span = Span(table, folds.train(f), folds.rows[folds.places[f]], training)
        for i in choosers:
            scores[i, folds.places[f]] = span.scores(recipes[i])
        for path in paths.values():
            values = np.array([recipes[i].shrinkage for i in path], float)
            scores[np.ix_(np.array(path), folds.places[f])] = span.path(recipes[path[0]], values)
        advance(1 / folds.count)

    each = size + rows.X.nbytes if on_threads else None
    with np.errstate(all="ignore"):
        map_folds(fold, diagonal_moments(table.rows, folds), folds.count, each)
    if not np.isfinite(scores).all():
        raise ValueError("A held-out row lies too far from the others.")
    return scores
