"""The SVM in many folds, at many C and gamma or under many labellings, on one shared matrix.

A fit that may not come out as a refit would, for whatever cause, is left to a refit, which
also gives its warnings.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from numbers import Number
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from discrim.core.arrays import on_host
from discrim.core.inputs import as_matrix
from discrim.core.memory import has_memory
from discrim.core.notes import Note, collecting_notes, warn
from discrim.core.rows import Rows
from discrim.core.threads import checkpoint, parallel_map, thread_count
from discrim.core.types import Advance
from discrim.estimators.protocol import layers, sharing_matrix
from discrim.estimators.remembering import remembering
from discrim.evaluation.folds import Folds
from discrim.evaluation.predictions import Predictions
from discrim.evaluation.routes.refit import refit_fold
from discrim.moments.scatter import WORKING_COPIES

Path = tuple[list[int], int, int]  # models that differ in a rising C alone, a labelling and a fold


def by_sharing(
    models: list[BaseEstimator],
    rows: Rows,
    folds: Folds,
    advance: Advance,
    labellings: np.ndarray | None = None,
) -> dict[int, Predictions]:
    """Return, by position, the predictions of the models that gain by it: (labellings, m).

    A model that fails is left out, so that the caller's own refits raise the error. `advance`
    counts the cross-validations: one for each model and each row of `labellings`.
    """
    families = _families(models) if on_host(rows.codes) else []
    if not families:
        return {}
    from discrim.evaluation.routes.family import Family  # only an SVM may load Numba

    try:
        numeric = replace(rows, X=as_matrix(rows.X).values)
    except (ValueError, TypeError):  # a Pipeline's X is as it was passed
        return {}
    codes = (rows.codes[None] if labellings is None else labellings).astype(np.intp)
    found: dict[int, Predictions] = {}
    left: list[Path] = []
    for scaler, series in families:
        family = Family(scaler, series, numeric, folds, codes, advance)
        results = family.run()
        found |= {i: said for i, (said, _) in results.items()}
        left += [path for each in series for path in _paths(each, results)]
    if left:
        threads = _threads_for(len(left), numeric)
        _refit(models, rows, folds, codes, left, found, advance, threads)
    return found


def _paths(series: dict[int, Any], results: dict[int, tuple[Any, np.ndarray]]) -> list[Path]:
    """List the fits of a series that are not solved, by labelling and fold."""
    paths = defaultdict(list)
    for i in sorted(series.keys() & results.keys(), key=lambda i: series[i].C):
        for j, f in np.argwhere(~results[i][1]).tolist():
            paths[j, f].append(i)
    return [(path, j, f) for (j, f), path in sorted(paths.items())]


def _threads_for(paths: int, rows: Rows) -> int:
    """Count the paths to refit at once. With few paths or little memory, threads share each fit."""
    threads = min(thread_count(), paths)
    has_room = has_memory(threads * 8 * WORKING_COPIES * rows.X.size)
    return threads if has_room and 2 * paths > thread_count() else 1


def _refit(
    models: list[BaseEstimator],
    rows: Rows,
    folds: Folds,
    labellings: np.ndarray,
    left: list[Path],
    found: dict[int, Predictions],
    advance: Advance,
    threads: int,
) -> None:
    """Fill in the fits that are `left`, and drop the models that fail.

    Each thread takes a path of its own, along which a fit starts from the solution of the last.
    """
    used = {i for path, _, _ in left for i in path}
    modest = {i: _with_cache_for(threads, models[i]) for i in used}
    failed = set()

    def refit(i: int, j: int, f: int) -> dict[str, Note]:
        checkpoint()
        with collecting_notes() as notes:
            try:
                if i not in failed:
                    part = refit_fold(modest[i], replace(rows, codes=labellings[j]), folds, f)
                    found[i].codes[j, folds.places[f]] = part.codes
                    found[i].evidence[j, folds.places[f]] = part.evidence
                    advance(1 / folds.count)
            except ValueError:
                failed.add(i)
        return notes

    def refit_path(task: Path) -> dict[tuple, dict[str, Note]]:
        path, j, f = task
        with remembering():
            return {(i, j, f): refit(i, j, f) for i in path}

    tasks = left[::-1]  # grids mostly end with their slowest values
    heard = parallel_map(refit_path, tasks) if threads > 1 else map(refit_path, tasks)
    for (i, _, _), notes in sorted(item for path in heard for item in path.items()):
        for note in () if i in failed else notes.values():
            warn(*note)
    for i in failed:
        del found[i]


def _with_cache_for(threads: int, model: BaseEstimator) -> BaseEstimator:
    """Return a clone with one thread's share of `cache_size`."""
    model = clone(model)
    layers(model)[-1].cache_size /= threads
    return model


def _families(models: list[BaseEstimator]) -> list[tuple[Any, list[dict[int, Any]]]]:
    """Sort the SVMs by scaler and kernel, and then into series that differ in C alone."""
    scalers = {}
    families: dict[tuple, dict[tuple, dict[int, Any]]] = defaultdict(lambda: defaultdict(dict))
    for i, model in enumerate(models):
        with suppress(ValueError):
            if steps := sharing_matrix(model):
                scaler, svm = steps
                family = _settings(scaler, "model"), svm.kernel
                scalers[family] = scaler
                families[family][_settings(svm, "C")][i] = svm
    return [(scalers[family], list(series.values())) for family, series in families.items()]


def _settings(model: BaseEstimator | None, ignored: str) -> tuple:
    """Return what tells a model from others, but for one parameter."""

    def hashable(value: object) -> object:
        if value is None or isinstance(value, str | Number):
            return value
        return repr(value) if isinstance(value, dict | tuple) else id(value)

    values = getattr(model, "__dict__", {}).items()
    return type(model), *(hashable(value) for name, value in values if name != ignored)
