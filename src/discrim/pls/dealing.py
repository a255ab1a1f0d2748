"""Which rows the inner cross-validation holds out together.

As a rule the deal ignores the labels, so that it serves every shuffle of them. It also ignores the
order of rows and columns, and equal rows share a fold, so that weights equal repeats.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from discrim.core import tolerances
from discrim.core.rows import Rows
from discrim.gaussian.learning.held_out import HeldOut, Profile
from discrim.pls.latent import Totals

FOLDS = 7
# With so many separate cases for each distinct row, no case has much of a part in its own score.
_CASES = 3


class Deal(NamedTuple):
    """The rows of each fold, and the weight of each row as evidence."""

    held: list[np.ndarray]
    evidence: np.ndarray  # (n,): a distinct row is worth about one


def are_several(groups: np.ndarray | None) -> bool:
    """Tell whether there are groups to hold out. A single one is as good as none."""
    return groups is not None and bool(np.ptp(groups))


def in_one_cell(codes: np.ndarray, cells: np.ndarray, classes: int) -> np.ndarray:
    """Tell for each class whether all its rows lie in one group or fold."""
    some_cell = np.zeros(classes, cells.dtype)
    some_cell[codes] = cells
    return np.bincount(codes, cells != some_cell[codes], classes) == 0


def deal(rows: Rows, totals: Totals, groups: np.ndarray | None, blind: bool = False) -> Deal | None:
    """Deal distinct rows, or whole groups, in turn by their distance from the mean.

    Unless the deal is to be `blind` to the labels, a class whose groups all fall into one fold is
    dealt again, or no fold could both train on it and test it.

    Return None if nothing can be held out: as in a table of a few categories, where a fold would
    take a category's every case with it.
    """
    weights = rows.frequencies
    profile = Profile.of(rows, totals.moments.grand_mean, totals.variances[None])
    order = np.lexsort((profile.keys, (profile.lengths / rows.X.shape[1]).round(9)))
    ranks = np.empty(len(order), np.intp)
    ranks[order] = np.cumsum(np.abs(np.diff(profile.keys[order], prepend=np.inf)) > tolerances.TIE)
    distinct = ranks.max()
    if groups is not None and are_several(groups):
        ranks, singly = _ranks_of_groups(groups, ranks, weights), ranks
        if not blind:
            ranks = _spread(ranks, singly, rows.codes, len(rows.classes))
    elif distinct < 3 or (weights.sum() > _CASES * distinct and _are_cases(rows, profile)):
        return None
    folds = ranks % FOLDS
    held = [np.flatnonzero(folds == f) for f in np.unique(folds)]
    return Deal(held, weights * distinct / weights.sum())


def _ranks_of_groups(groups: np.ndarray, ranks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give each row the rank of its group, by the ranks of its rows and not by its name."""
    groups = np.unique(groups, return_inverse=True)[1]
    shares = weights / np.bincount(groups, weights)[groups]
    # The means of the roots seldom tie, and the plain means then decide.
    means = [np.bincount(groups, shares * each).round(9) for each in (ranks, np.sqrt(ranks))]
    return np.lexsort(means).argsort()[groups]


def _spread(groups: np.ndarray, singly: np.ndarray, codes: np.ndarray, classes: int) -> np.ndarray:
    """Move whole groups until no class lies in one fold. Only a class of one group is parted."""
    lone = in_one_cell(codes, groups, classes)
    folds = np.arange(groups.max() + 1)
    for _ in range(FOLDS):  # a group of several classes may confine one as it frees another
        confined = in_one_cell(codes, folds[groups] % FOLDS, classes) & ~lone
        for k in np.flatnonzero(confined):
            own = np.unique(groups[codes == k])
            folds[own] += np.arange(len(own))
    folds = folds[groups]
    for k in np.flatnonzero(lone):
        folds[codes == k] += np.unique(singly[codes == k], return_inverse=True)[1]
    return folds


def _are_cases(rows: Rows, profile: Profile) -> bool:
    """Tell whether equal rows are separate cases that coincide, rather than copies."""
    unlabelled = replace(rows, codes=np.zeros_like(rows.codes), classes=rows.classes[:1])
    held = HeldOut.of(unlabelled, profile)
    return bool(held.size > _CASES * held.distinct)
