"""Columns that alone all but predict the class. Such a one is often the class by another name."""

from collections.abc import Iterator

import numpy as np

from discrim.core.rows import class_sums
from discrim.tables.table import Table

_LEAST_ROWS = 20
_MOST_CELLS, _ENOUGH_ROWS = 1 << 20, 2_000  # A larger table is judged by a sample.
_TRIED = 5  # Of the numeric columns, only those that vary most between the classes.
# The errors that a column may make, as shares of the rows and of the errors of a blind guess.
_ERRORS, _ERRORS_OF_GUESSING = 0.02, 0.1


def giveaways(table: Table) -> Iterator[str]:
    """Give a sentence for each such column."""
    rows = np.flatnonzero(table.used)
    size = max(_ENOUGH_ROWS, _MOST_CELLS // table.X.shape[1])
    if len(rows) > size:
        rows = np.random.default_rng(0).choice(rows, size, replace=False)
    classes = np.unique(table.codes[rows], return_inverse=True)[1]
    blind_errors = len(rows) - np.bincount(classes).max()
    if len(rows) < _LEAST_ROWS or blind_errors < _LEAST_ROWS / 4:
        return
    allowed = min(_ERRORS * len(rows), _ERRORS_OF_GUESSING * blind_errors)
    for name, errors in _errors(table, table.X[rows], classes):
        if errors <= allowed:
            share = "every row" if errors == 0 else f"{1 - errors / len(rows):.1%} of the rows"
            yield (
                f"{name} alone gives the group of {share}. If it is not known before the group "
                "is, pass it to --exclude; if it names subjects, to --groups."
            )


def _errors(table: Table, X: np.ndarray, classes: np.ndarray) -> Iterator[tuple[str, int]]:
    features = table.schema.features
    columns = np.array([name for name, _ in features], dtype=object)
    for name in table.schema.levels:
        dummies = X[:, columns == name]
        levels = dummies @ np.arange(1, dummies.shape[1] + 1)
        yield name, _errors_by_level(levels.astype(np.int64), classes)
    numeric = np.flatnonzero([level is None for _, level in features])
    for j in numeric[_most_different(X[:, numeric], classes)]:
        yield columns[j], _errors_by_cuts(X[:, j], classes)


def _most_different(X: np.ndarray, classes: np.ndarray) -> np.ndarray:
    centred = X - X.mean(axis=0)
    sizes = np.bincount(classes)
    sums = class_sums(centred, classes, len(sizes))
    between = (sums**2 / sizes[:, None]).sum(axis=0)
    total = (centred**2).sum(axis=0)
    return np.argsort(-between / np.where(total > 0, total, 1))[:_TRIED]


def _errors_by_level(levels: np.ndarray, classes: np.ndarray) -> int:
    """Give each level its commonest class. A level of one row proves nothing, so it errs."""
    K = classes.max() + 1
    pairs, counts = np.unique(levels * K + classes, return_counts=True)
    right = np.zeros(levels.max() + 1, int)
    np.maximum.at(right, pairs // K, counts)
    return len(levels) - int(right[right > 1].sum())


def _errors_by_cuts(values: np.ndarray, classes: np.ndarray) -> int:
    """Cut the sorted values into runs as long as the classes, in the order of their mean ranks."""
    _, place, ties = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (ties.cumsum() - ties / 2)[place]
    sizes = np.bincount(classes)
    order = np.argsort(np.bincount(classes, ranks) / sizes)
    predicted = order[np.searchsorted(sizes[order].cumsum(), ranks)]
    return int((predicted != classes).sum())
