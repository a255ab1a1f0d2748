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


def in_proportion(data: Rows, trained: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Mark, among each fold's `trained` rows, the most that have the proportions of the sample.

    A fold drops rows from its start onward, so that no row is missing from every fold.
    """
    codes, K = to_host(data.codes), len(data.classes)
    members = [np.flatnonzero(codes == k) for k in range(K)]
    whole = np.bincount(codes[data.frequencies > 0], minlength=K)
    own = np.column_stack([trained[:, rows].sum(axis=1) for rows in members])
    share = np.min(own / whole, axis=1, where=own > 0, initial=1)
    # A class of very few rows must not take most of the others' with it.
    share = np.maximum(share, own.sum(axis=1) / whole.sum() / 2)
    excess = own - np.maximum(np.round(share[:, None] * whole), 1)
    kept = trained.copy()
    for k in np.flatnonzero((excess > 0).any(axis=0)):
        rows = members[k]
        mine = trained[:, rows]
        turn = mine.cumsum(axis=1) - (mine & (rows < starts[:, None])).sum(axis=1, keepdims=True)
        turn += own[:, [k]] * (turn <= 0)  # the rows before the start come last
        kept[:, rows] = mine & (turn > excess[:, [k]])
    return kept
