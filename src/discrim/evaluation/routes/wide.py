"""What the routes for wide tables share."""

from collections.abc import Iterator, Sequence

import numpy as np

from discrim.core.rows import Rows, class_counts
from discrim.evaluation.folds import Folds
from discrim.evaluation.routes.merging import moments_of, training_moments
from discrim.gaussian.shortcuts.hidden_codes import shows_code
from discrim.moments.gather import all_but_each
from discrim.moments.moments import Moments
from discrim.moments.thin import is_wide


def is_plainly_wide(rows: Rows, folds: Folds, fewest: int) -> bool:
    """Tell a wide dense table without weights or codes, whose classes keep the `fewest` rows."""
    if type(rows.X) is not np.ndarray or rows.X.ndim > 2 or not is_wide(*rows.X.shape):
        return False
    if rows.weights is not None or not _keeps_classes(rows, folds, fewest):
        return False
    return not shows_code(rows, map(folds.train, range(folds.count)), fewest_rows(folds))


def fewest_rows(folds: Folds) -> int:
    """Return the number of training rows in the fold that has fewest."""
    return min(len(folds.train(f)) for f in range(folds.count))


def _keeps_classes(rows: Rows, folds: Folds, fewest: int) -> bool:
    if folds.trains is None:
        return bool((rows.counts - folds.class_counts(rows)).min() >= fewest)
    return all(
        len(np.unique(train)) == len(train)
        and class_counts(rows.codes[train], len(rows.classes)).min() >= fewest
        for train in folds.trains
    )


def diagonal_moments(rows: Rows, folds: Folds) -> Iterator[Moments]:
    """Yield each fold's diagonal moments, without holding those of all the folds at once."""
    if folds.trains is not None:
        return training_moments(rows, folds, "diagonal")

    def summarize(places: Sequence[np.ndarray]) -> Moments:
        return moments_of(rows, np.sort(folds.rows[np.concatenate(places)]), "diagonal")

    return all_but_each(folds.places, summarize)
