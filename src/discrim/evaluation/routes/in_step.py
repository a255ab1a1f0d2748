"""Candidates that are refitted in step, a fold at a time, so that each reuses the last one's work.

A candidate that fails in some fold is left to an ordinary refit, which raises its error.
"""

from collections import defaultdict
from contextlib import suppress
from itertools import product
from typing import Any

from sklearn.base import BaseEstimator

from discrim.core.arrays import like, on_host
from discrim.core.rows import Rows
from discrim.core.threads import checkpoint
from discrim.core.types import Advance
from discrim.estimators.protocol import layers, takes_matrix
from discrim.estimators.remembering import remembering
from discrim.evaluation.folds import Folds
from discrim.evaluation.predictions import Predictions
from discrim.evaluation.routes.narrowing import Narrowing
from discrim.evaluation.routes.refit import refit_fold
from discrim.evaluation.routes.threaded import map_folds
from discrim.moments.scatter import WORKING_COPIES

# Threads would wait for the interpreter with fewer rows. With more, one fit keeps them all busy.
_FEW_ROWS, _MANY_ROWS = 200, 2500
_MANY_CELLS = 2**19  # with which even few rows gain


def in_step(
    models: list[BaseEstimator],
    grid: list[dict[str, Any]],
    rows: Rows,
    folds: Folds,
    advance: Advance,
) -> dict[int, Predictions]:
    """Return the predictions of the models that gain by it, by their positions in the grid."""
    families = _families(models, grid)
    return _refitted(models, families, rows, folds, advance) if families else {}


def alone(model: BaseEstimator, rows: Rows, folds: Folds, advance: Advance) -> Predictions | None:
    """Predict with one such model, if its folds gain from threads or from narrowing."""
    if not getattr(layers(model)[-1], "remembers_along", None):
        return None
    if not (_fold_size([model], rows) or Narrowing(rows, folds).suits(model)):
        return None
    return _refitted([model], [[0]], rows, folds, advance).get(0)


def _refitted(
    models: list[BaseEstimator],
    families: list[list[int]],
    rows: Rows,
    folds: Folds,
    advance: Advance,
) -> dict[int, Predictions]:
    narrowing = Narrowing(rows, folds)
    parts: dict[int, dict[int, Predictions]] = {i: {} for family in families for i in family}
    failed = set()

    def refit(_: int, task: tuple[list[int], int]) -> None:
        family, f = task
        with suppress(ValueError), remembering():
            points = narrowing.points(models[family[0]], f)
            for i in [i for i in family if i not in failed]:
                checkpoint()
                try:
                    if points:
                        parts[i][f] = narrowing.predict(models[i], points, f)
                    else:
                        parts[i][f] = refit_fold(models[i], rows, folds, f)
                    advance(1 / folds.count)
                except ValueError:
                    failed.add(i)

    tasks = list(product(families, range(folds.count)))
    map_folds(refit, iter(tasks), len(tasks), _fold_size(models, rows))
    found = {}
    for i in [i for i in parts if len(parts[i]) == folds.count]:
        in_order = [part for _, part in sorted(parts.pop(i).items())]
        found[i] = Predictions.gathered(in_order, folds.places).map(lambda x: like(x, rows.X))
    advance(-sum(map(len, parts.values())) / folds.count)  # the others will start again
    return found


def _families(models: list[BaseEstimator], grid: list[dict[str, Any]]) -> list[list[int]]:
    """Put together the candidates that differ only in the parameter that they remember along."""
    families = defaultdict(list)
    for i, (model, values) in enumerate(zip(models, grid, strict=True)):
        if along := getattr(layers(model)[-1], "remembers_along", None):
            # Values may be arrays, so they are compared by identity, which the grid preserves.
            others = ((name, id(v)) for name, v in values.items() if name.split("__")[-1] != along)
            families[tuple(others)].append(i)
    return [family for family in families.values() if len(family) > 1]


def _fold_size(models: list[BaseEstimator], rows: Rows) -> float | None:
    """Return the bytes that a fold works with, if it is best given a thread of its own."""
    if not (all(map(_is_safe_on_threads, models)) and on_host(rows.X)):
        return None
    n, p = rows.X.shape
    gains = n <= _MANY_ROWS and (n >= _FEW_ROWS or n * p >= _MANY_CELLS)
    return 8 * WORKING_COPIES * n * (2 * n + p) if gains else None


def _is_safe_on_threads(model: BaseEstimator) -> bool:
    """Tell whether a fit runs no code of the user's, such as a kernel function."""
    final = layers(model)[-1]
    return takes_matrix(model) and not any(map(callable, final.get_params().values()))
