"""Folds side by side, each on a thread of its own, where one fold does not share its work well."""

from collections.abc import Callable, Iterator
from itertools import starmap
from threading import Lock

import numpy as np
from sklearn.base import BaseEstimator

from discrim.core.memory import has_memory
from discrim.core.notes import Note, collecting_notes, warn
from discrim.core.rows import Rows
from discrim.core.threads import Result, Task, parallel_map, thread_count
from discrim.estimators.protocol import fits_on_any_thread
from discrim.evaluation.routes.learner import Learner
from discrim.moments.scatter import WORKING_COPIES
from discrim.moments.thin import is_wide

_SOME_CELLS, _MANY_CELLS = 2**15, 2**19


def fold_size(learner: Learner, rows: Rows) -> float | None:
    """Return the bytes that a fold works with, if it is best given a thread of its own.

    That is so where it holds rows out, or selects among many columns: neither shares work well.
    """
    recipe = learner.recipe
    if type(rows.X) is not np.ndarray or rows.X.ndim > 2 or not is_worth_threads(learner, rows):
        return None
    n, p = rows.X.shape
    if (learner.selector or learner.follows_lda) and is_wide(n, p):
        return 8 * WORKING_COPIES * n * p
    if recipe is None or not recipe.learns(rows.counts, p):
        return None
    matrices = len(rows.classes) if recipe.kind == "class" else 1
    return 8 * WORKING_COPIES * (n * p + matrices * min(n, p) ** 2)


def refit_size(model: BaseEstimator, rows: Rows) -> float | None:
    """Return the same for a fold that is fitted from its rows."""
    X = rows.X
    if type(X) is not np.ndarray or X.ndim != 2 or X.size < _MANY_CELLS or not is_wide(*X.shape):
        return None
    return 8 * WORKING_COPIES * X.size if fits_on_any_thread(model) else None


def is_worth_threads(learner: Learner, rows: Rows) -> bool:
    """Tell whether a table's folds would not just wait for each other at the interpreter."""
    return bool(rows.X.size >= (_MANY_CELLS if learner.kind == "diagonal" else _SOME_CELLS))


def map_folds(
    work: Callable[[int, Task], Result],
    tasks: Iterator[Task],
    count: int,
    size: float | None,
) -> list[Result]:
    """Return `work` of each of so many folds: on threads, if each has room for `size` bytes.

    The notes, and the error that is raised, are those of taking the folds in turn.
    """
    if size is None or not has_memory(size * min(count, thread_count())):
        return list(starmap(work, enumerate(tasks)))
    queue, turn = enumerate(tasks), Lock()
    results: dict[int, Result] = {}
    notes: dict[int, dict[str, Note]] = {}
    errors: dict[int, ValueError] = {}

    def next_fold(_: int) -> None:
        f = count  # an error in the queue comes after all the folds that it has given
        try:
            with turn:
                if errors or (task := next(queue, None)) is None:
                    return
            f = task[0]
            with collecting_notes() as notes[f]:
                results[f] = work(*task)
        except ValueError as error:
            errors[f] = error

    parallel_map(next_fold, range(count))
    last = min(errors, default=count)
    for note in (note for f in sorted(notes) if f <= last for note in notes[f].values()):
        warn(*note)
    if errors:
        raise errors[last]
    return [results[f] for f in range(count)]
