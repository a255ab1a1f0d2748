"""Keep a sample's class proportions in a fold by the choice of its training rows.

Holding out rows of one class leaves fewer of it to train on. A model that favours the larger class
then leans against just the rows that it is asked about, and scores noise below chance.
"""

import numpy as np

from discrim.core.arrays import to_host
from discrim.core.rows import Rows
from discrim.evaluation.folds import Folds

# Folds count as stratified while less than this share of their rows is of classes in excess.
_STRATIFIED = 0.1


def lean_against(folds: Folds, data: Rows) -> bool:
    """Tell whether the training rows lean against the held-out rows enough to matter.

    The rows that a splitter names are respected, unless some fold lacks a class altogether.
    """
    if folds.trains is not None or folds.parts_cells:
        return False
    if folds.single_rows:
        return True
    live = 1.0 * (data.frequencies > 0)
    counts = folds.tabulate(to_host(data.codes), len(data.classes), live)
    if folds.given and counts.all():
        return False
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return bool(np.maximum(counts - expected, 0).sum() >= _STRATIFIED * counts.sum())


def in_proportion(data: Rows, train: np.ndarray, start: int) -> np.ndarray:
    """Return the positions in `train` of the most rows that have the proportions of the sample.

    Rows are dropped from row `start` onward, so that no row is missing from every fold.
    """
    codes, K = to_host(data.codes), len(data.classes)
    whole = np.bincount(codes[data.frequencies > 0], minlength=K)
    own = np.bincount(codes[train], minlength=K)
    # A class of very few rows must not take most of the others' with it.
    share = max(np.min(own / whole, where=own > 0, initial=1), len(train) / whole.sum() / 2)
    excess = own - np.maximum(np.round(share * whole), 1).astype(int)
    turn = np.roll(np.arange(len(train)), -train.searchsorted(start))
    dropped = [turn[codes[train[turn]] == k][: excess[k]] for k in np.flatnonzero(excess > 0)]
    return np.delete(np.arange(len(train)), np.concatenate([turn[:0], *dropped]))
